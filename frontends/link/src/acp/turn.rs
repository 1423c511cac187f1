//! A turn, from its prompt to its end.

use std::pin::pin;
use std::sync::Arc;

use agent_client_protocol::v1::schema::{ContentBlock, PromptRequest, StopReason, TextContent};
use stash_relay::RefusalKind::{Conflict, Failed};
use stash_relay::Status;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Acp;
use super::sessions::{Conversation, Turn};
use crate::Answer;
use crate::agent::present::{CUT_AT_LIMIT, one_line};

impl Acp {
    /// Returns once the prompt is stored. Whatever then goes wrong is how the turn ends.
    pub(super) async fn begin_turn(self: Arc<Self>, id: &str, text: &str) -> Answer<()> {
        self.read_log(id).await?;
        let stop =
            self.sessions.change(id, |it| it.turn.is_none().then(|| it.begin(text)).flatten())?;
        let stop = stop.ok_or_else(|| Conflict.because("A turn is under way"))?;
        self.sessions.save().await;
        tokio::spawn(self.take_turns(id.to_owned(), text.to_owned(), stop));
        Ok(())
    }

    async fn take_turns(self: Arc<Self>, id: String, text: String, stop: CancellationToken) {
        let mut next = Some((text, stop));
        while let Some((text, stop)) = next {
            let name = &self.spec.name;
            let failed = |reason| ((Status::Failed, Some(reason)), None);
            let (ending, note) = match self.take_turn(&id, text, &stop).await {
                Ok(StopReason::Cancelled) => ((Status::Stopped, None), None),
                Ok(StopReason::MaxTokens) => ((Status::Idle, None), Some(CUT_AT_LIMIT.to_owned())),
                Ok(StopReason::MaxTurnRequests) => {
                    failed(format!("{name} reached its limit on steps in a turn"))
                }
                Ok(StopReason::Refusal) => failed("The model declined to go on".to_owned()),
                Ok(_) if stop.is_cancelled() => ((Status::Stopped, None), None),
                Ok(_) => ((Status::Idle, None), None),
                Err(refusal) => failed(refusal.message),
            };
            let end = |it: &mut Conversation| {
                it.permissions.clear();
                it.touch();
                if it.turn.as_ref().is_some_and(|turn| turn.is_sent) {
                    it.head.seen = it.head.session.updated;
                }
                if let Some(log) = &mut it.log {
                    log.end(ending, note);
                }
                let text = it.turn.take()?.next?;
                it.begin(&text).map(|stop| (text, stop))
            };
            next = self.sessions.change(&id, end).ok().flatten();
            self.sessions.save().await;
        }
    }

    async fn take_turn(
        self: &Arc<Self>,
        id: &str,
        text: String,
        stop: &CancellationToken,
    ) -> Answer<StopReason> {
        // In a task of its own, so that Stop does not leave a session half open.
        let opening = tokio::spawn(self.clone().open(id.to_owned()));
        let connection = tokio::select! {
            biased;
            () = stop.cancelled() => return Ok(StopReason::Cancelled),
            opened = opening => opened.map_err(|error| Failed.because(error))??,
        };
        let native = self.sessions.alter(id, |it| {
            it.turn.iter_mut().for_each(|turn| turn.is_sent = true);
            it.head.native.clone()
        })?;
        let prompt =
            PromptRequest::new(native.clone(), vec![ContentBlock::Text(TextContent::new(text))]);
        let mut reply = pin!(connection.request(prompt));
        let reply = tokio::select! {
            biased;
            reply = &mut reply => reply,
            () = stop.cancelled() => {
                // Once more, in case the first overtook the prompt.
                connection.cancel(&native);
                timeout(self.second * 15, reply).await.unwrap_or_else(|_| Err(connection.give_up()))
            }
        };
        let reply = reply.map_err(|failure| self.refusal(failure))?;
        self.note_sign_in(true);
        Ok(reply.stop_reason)
    }
}

impl Conversation {
    fn begin(&mut self, prompt: &str) -> Option<CancellationToken> {
        self.log.as_mut()?.begin(prompt);
        self.touch();
        if self.head.session.title.is_empty() {
            self.head.session.title = one_line(prompt);
        }
        Some(self.turn.insert(Turn::default()).stop.clone())
    }

    /// Has the agent end the turn, and then hear `next`. It must be told before its requests are
    /// answered, or it would go on.
    pub(super) fn interrupt(&mut self, next: Option<String>) {
        let Some(turn) = &mut self.turn else { return };
        self.connection.upgrade().inspect(|connection| connection.cancel(&self.head.native));
        turn.next = next;
        turn.stop.cancel();
    }
}
