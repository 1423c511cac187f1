//! Acting once on each command, however often it arrives and across restarts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use stash_engine::Home;
use stash_relay::RefusalKind::Failed;
use tokio::sync::Mutex;

use crate::locks::Locks;
use crate::{Answer, blocking, folder};

const FILE: &str = "commands.json";

/// How many answers are remembered. A retry follows within minutes.
const CAPACITY: usize = 256;

pub(super) struct Ledger {
    home: Home,
    book: Mutex<Book>,
    /// A lock for each command under way, on which its repeats wait.
    turns: Locks,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Book {
    answers: VecDeque<(String, Answer)>,
}

impl Ledger {
    pub(super) async fn open(home: &Home) -> Self {
        let own_home = home.clone();
        let book = blocking(move || folder::read(&own_home, FILE)).await;
        let book = book.inspect_err(|error| tracing::warn!(%error, "forgetting earlier commands"));
        let book = Mutex::new(book.ok().flatten().unwrap_or_default());
        Self { home: home.clone(), book, turns: Locks::default() }
    }

    /// The answer that `id` was given before, or else what `act` comes to.
    pub(super) async fn once(&self, id: &str, act: impl Future<Output = Answer>) -> Answer {
        let _turn = self.turns.lock(id).await;
        if let Some((_, answer)) = self.book.lock().await.answers.iter().find(|it| it.0 == id) {
            return answer.clone();
        }
        // This is the answer that stands if the process ends before there is a better one.
        let unsure = "The machine restarted while doing this; see whether it took effect";
        self.note(id, Some(Err(Failed.because(unsure)))).await;
        let answer = act.await;
        let may_have_acted = answer.as_ref().err().is_none_or(|refusal| refusal.kind == Failed);
        self.note(id, may_have_acted.then(|| answer.clone())).await;
        answer
    }

    async fn note(&self, id: &str, answer: Option<Answer>) {
        let mut book = self.book.lock().await;
        book.answers.retain(|(other, _)| other != id);
        book.answers.extend(answer.map(|answer| (id.to_owned(), answer)));
        if book.answers.len() > CAPACITY {
            book.answers.pop_front();
        }
        let (home, copy) = (self.home.clone(), book.clone());
        // A full disk must not keep a person from stopping the agent that is filling it.
        if let Err(error) = blocking(move || folder::write(&home, FILE, &copy)).await {
            tracing::warn!(%error, "cannot record a command");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use stash_engine::HomeOptions;
    use stash_relay::Outcome;
    use stash_relay::RefusalKind::Unavailable;

    use super::*;
    use crate::releases;

    #[tokio::test]
    async fn what_the_first_release_answered_is_not_done_again() {
        let (_folder, home) = releases::home("0.1.0");
        let ledger = Ledger::open(&home).await;
        let repeat = async |id| ledger.once(id, async { Err(Unavailable.because("again")) }).await;
        assert_eq!(repeat("prompt").await, Ok(Outcome::Done));
        assert!(matches!(repeat("create").await, Ok(Outcome::Session { .. })));
        assert!(matches!(repeat("ship").await, Ok(Outcome::Shipped { pushed: false, .. })));
        assert!(matches!(repeat("write").await, Ok(Outcome::Written { merged: true, .. })));
        assert!(repeat("cut").await.unwrap_err().message.contains("restarted"));
        releases::assert_rewritten_alike::<Book>(&home, FILE);
    }

    #[tokio::test]
    async fn a_command_acts_once_unless_it_was_turned_away() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(&folder, HomeOptions::default()).unwrap();
        let (ledger, count) = (Ledger::open(&home).await, Cell::new(0));
        let act = async || {
            count.set(count.get() + 1);
            tokio::task::yield_now().await;
            Ok(Outcome::Done)
        };
        ledger.once("a", async { Err(Unavailable.because("later")) }).await.unwrap_err();
        let answers = tokio::join!(ledger.once("a", act()), ledger.once("a", act()));
        assert_eq!((answers, count.get()), ((Ok(Outcome::Done), Ok(Outcome::Done)), 1));

        let (begun, has_begun) = tokio::sync::oneshot::channel();
        let cut_short = async {
            begun.send(()).unwrap();
            std::future::pending().await
        };
        tokio::select! {
            _ = ledger.once("b", cut_short) => {}
            _ = has_begun => {}
        }
        let restarted = Ledger::open(&home).await;
        assert_eq!(restarted.once("a", act()).await, Ok(Outcome::Done));
        assert!(restarted.once("b", act()).await.unwrap_err().message.contains("restarted"));
        assert_eq!(count.get(), 1);
    }
}
