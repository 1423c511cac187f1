//! What is to be read from the agent next, and when.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Task {
    /// Compare every project's sessions with what the hub holds.
    Survey,
    Requests,
    /// Read a session after a hint.
    Look(String),
    /// Read a session without one.
    Review(String),
}

#[derive(Default)]
pub(super) struct Agenda {
    due: HashMap<Task, Instant>,
    /// Sessions to review when nothing is due, so that history never holds up a live turn.
    pub(super) backlog: VecDeque<String>,
}

impl Agenda {
    /// Has `task` done within `delay`. A task that is planned twice is done once.
    pub(super) fn plan(&mut self, task: Task, delay: Duration) {
        let at = Instant::now() + delay;
        self.due.entry(task).and_modify(|due| *due = at.min(*due)).or_insert(at);
    }

    /// Waits for a task. Dropping the future loses none.
    pub(super) async fn next(&mut self) -> Task {
        let first = self.due.iter().min_by_key(|(_, at)| **at).map(|(it, at)| (it.clone(), *at));
        if first.as_ref().is_none_or(|(_, at)| *at > Instant::now())
            && let Some(session) = self.backlog.pop_front()
        {
            return Task::Review(session);
        }
        let Some((task, at)) = first else { return std::future::pending().await };
        sleep_until(at).await;
        self.due.remove(&task);
        task
    }
}
