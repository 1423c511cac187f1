//! The numbered events that phones follow, of which the latest are kept for those that resume.
//!
//! Each phone reads at its own position, so a slow one costs no memory and holds up no other.

use std::collections::VecDeque;

use axum::extract::ws::Utf8Bytes;
use tokio::sync::watch;

use crate::view::Event;

const MAX_EVENTS: usize = 20_000;
const MAX_BYTES: usize = 32 << 20;

/// How many events a phone takes at once.
const HELPING: usize = 64;

pub(crate) struct Feed {
    /// Tells this run's numbers from those of another.
    epoch: String,
    newest: watch::Sender<u64>,
    kept: VecDeque<Utf8Bytes>,
    bytes: usize,
}

impl Feed {
    pub(crate) fn new(epoch: String) -> Self {
        Self { epoch, newest: watch::Sender::new(0), kept: VecDeque::new(), bytes: 0 }
    }

    pub(crate) fn publish(&mut self, event: &Event) {
        let seq = self.position() + 1;
        let frame = event.numbered(seq);
        while self.kept.len() >= MAX_EVENTS || self.bytes + frame.len() > MAX_BYTES {
            let Some(oldest) = self.kept.pop_front() else { break };
            self.bytes -= oldest.len();
        }
        self.bytes += frame.len();
        self.kept.push_back(frame.into());
        self.newest.send_replace(seq);
    }

    /// The number of the newest event.
    pub(crate) fn position(&self) -> u64 {
        *self.newest.borrow()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<u64> {
        self.newest.subscribe()
    }

    pub(crate) fn cursor(&self) -> String {
        self.cursor_at(self.position())
    }

    pub(crate) fn cursor_at(&self, position: u64) -> String {
        format!("{}.{position}", self.epoch)
    }

    /// The position of a cursor, if every event since is still here.
    pub(crate) fn resume(&self, cursor: &str) -> Option<u64> {
        let position = cursor.strip_prefix(&self.epoch)?.strip_prefix('.')?.parse().ok()?;
        self.index_after(position).map(|_| position)
    }

    /// The next few events, or `None` if some have been let go.
    pub(crate) fn after(&self, position: u64) -> Option<Vec<Utf8Bytes>> {
        Some(self.kept.range(self.index_after(position)?..).take(HELPING).cloned().collect())
    }

    fn index_after(&self, position: u64) -> Option<usize> {
        self.kept.len().checked_sub(self.position().checked_sub(position)?.try_into().ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_resumes_only_in_its_own_run_and_while_nothing_since_is_lost() {
        let mut feed = Feed::new("run".to_owned());
        (0..MAX_EVENTS + 2).for_each(|_| feed.publish(&Event::session_gone("s")));
        assert_eq!(feed.resume("run.2"), Some(2));
        assert_eq!(
            feed.after(2).unwrap()[0].as_str(),
            r#"{"seq":3,"type":"session_gone","session":"s"}"#
        );
        assert_eq!(feed.after(feed.position()).unwrap().len(), 0);
        for stale in ["run.1", "other.2", "run.20003", "run.-1", "run", ""] {
            assert_eq!(feed.resume(stale), None, "{stale}");
        }
    }

    #[test]
    fn large_events_are_let_go_sooner() {
        let mut feed = Feed::new("run".to_owned());
        let event = Event::session_gone(&"s".repeat(1 << 20));
        (0..40).for_each(|_| feed.publish(&event));
        assert_eq!((feed.resume("run.8"), feed.resume("run.9")), (None, Some(9)));
    }
}
