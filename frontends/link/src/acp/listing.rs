//! Learning of the sessions that were begun or carried on at the machine.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ListSessionsRequest, SessionInfo};
use tokio::time::Instant;

use super::Acp;
use super::connection::Connection;
use super::sessions::Conversation;
use crate::agent::MAX_SESSIONS;
use crate::agent::present::one_line;
use crate::now;

/// For how many milliseconds after the link saw a turn end the agent may still be writing it down.
const SLACK: u64 = 5000;

impl Acp {
    /// Takes in the sessions that the agent knows of, without their messages.
    pub(super) async fn list(&self, connection: &Connection) {
        if !connection.can("list") {
            return;
        }
        *self.listed.lock() = Some(Instant::now());
        for project in self.projects.iter() {
            let answer =
                connection.ask(ListSessionsRequest::new().cwd(PathBuf::from(project))).await;
            let listed = answer.map_err(|failure| self.refusal(failure)).map(|it| it.sessions);
            let own = listed.unwrap_or_default().into_iter().filter(|it| it.cwd == **project);
            own.take(MAX_SESSIONS).for_each(|listed| self.take_in(project, listed));
        }
    }

    fn take_in(
        &self,
        project: &str,
        SessionInfo { session_id, title, updated_at, .. }: SessionInfo,
    ) {
        let time = updated_at.and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let updated = time.map(|time| time.as_millisecond().unsigned_abs());
        let is_news = |it: &Conversation| {
            !it.turn.as_ref().is_some_and(|turn| turn.is_sent)
                && updated.is_some_and(|at| at > it.head.seen + SLACK)
        };
        let (native, updated) = (&*session_id.0, updated.unwrap_or_else(now));
        let id = match self.sessions.id_of(native) {
            Some(id) if self.sessions.look(&id, is_news) == Ok(true) => id,
            // Otherwise it is a false start, which the link has since replaced.
            None if self.sessions.look(&self.sessions.first_id(native), |_| ()).is_err() => {
                self.sessions.add(project, native, updated)
            }
            _ => return,
        };
        let take = |Conversation { head, .. }: &mut Conversation| {
            (head.has_history, head.is_behind, head.seen) = (true, true, updated);
            head.session.updated = head.session.updated.max(updated);
            head.session.title = title.map_or(head.session.title.clone(), |it| one_line(&it));
        };
        self.sessions.change(&id, take).ok();
    }
}
