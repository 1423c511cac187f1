//! The commands in flight on one connection to a machine.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use stash_relay::{Outcome, Refusal};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

const MAX_IN_FLIGHT: usize = 64;

type Reply = Result<Outcome, Refusal>;

pub(crate) struct Line {
    frames: mpsc::Sender<String>,
    waiting: Mutex<HashMap<String, watch::Sender<Option<Reply>>>>,
    /// Cancelled once this is no longer the machine's connection.
    pub(crate) ended: CancellationToken,
}

/// Why a command has no reply. Unless the machine was `Swamped`, it may have acted.
pub(crate) enum Unanswered {
    Swamped,
    Cut,
    Late,
}

impl Line {
    /// Also gives the frames that are to be sent.
    pub(crate) fn new() -> (Self, mpsc::Receiver<String>) {
        let (frames, outgoing) = mpsc::channel(MAX_IN_FLIGHT);
        (Self { frames, waiting: Mutex::default(), ended: CancellationToken::new() }, outgoing)
    }

    /// Sends the command in `frame` and waits for its reply. If a command with this id is still
    /// awaited, it waits for that one.
    pub(crate) async fn call(
        &self,
        id: String,
        frame: String,
        patience: Duration,
    ) -> Result<Reply, Unanswered> {
        let mut reply = self.send(id, frame)?;
        tokio::select! {
            biased;
            reply = reply.wait_for(Option::is_some) => {
                reply.ok().and_then(|reply| reply.clone()).ok_or(Unanswered::Cut)
            }
            () = self.ended.cancelled() => Err(Unanswered::Cut),
            () = tokio::time::sleep(patience) => Err(Unanswered::Late),
        }
    }

    pub(crate) fn answer(&self, id: &str, reply: Reply) {
        if let Some(callers) = self.waiting().remove(id) {
            callers.send_replace(Some(reply));
        }
    }

    fn send(
        &self,
        id: String,
        frame: String,
    ) -> Result<watch::Receiver<Option<Reply>>, Unanswered> {
        let mut waiting = self.waiting();
        waiting.retain(|_, callers| !callers.is_closed());
        if let Some(callers) = waiting.get(&id) {
            return Ok(callers.subscribe());
        }
        if waiting.len() >= MAX_IN_FLIGHT {
            return Err(Unanswered::Swamped);
        }
        self.frames.try_send(frame).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => Unanswered::Swamped,
            mpsc::error::TrySendError::Closed(_) => Unanswered::Cut,
        })?;
        let (callers, reply) = watch::channel(None);
        waiting.insert(id, callers);
        Ok(reply)
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<Option<Reply>>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    #[tokio::test]
    async fn a_retry_shares_the_reply_of_the_command_in_flight() {
        let (line, outgoing) = Line::new();
        let call = || line.call("id".to_owned(), "frame".to_owned(), PATIENCE).boxed();
        let (mut first, mut retry) = (call(), call());
        assert!((&mut first).now_or_never().is_none() && (&mut retry).now_or_never().is_none());
        line.answer("id", Ok(Outcome::Done));
        assert!(matches!((first.await, retry.await), (Ok(Ok(_)), Ok(Ok(_)))));
        assert_eq!(outgoing.len(), 1);
    }

    #[tokio::test]
    async fn commands_in_flight_are_capped_and_abandoned_ones_make_room() {
        let (line, mut outgoing) = Line::new();
        let mut awaited = Vec::new();
        for id in 0..MAX_IN_FLIGHT {
            awaited.push(line.send(id.to_string(), String::new()));
            outgoing.recv().await.unwrap();
        }
        assert!(matches!(line.send("more".to_owned(), String::new()), Err(Unanswered::Swamped)));
        awaited.pop();
        assert!(line.send("more".to_owned(), String::new()).is_ok());
    }
}
