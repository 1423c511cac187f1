//! Runs the suite on a remote with a protocol of its own: a log of documents that only grows.

use std::sync::{Arc, Mutex};

use stash_engine::provider::{
    About, Context, Objects, Provider, Remote, RemoteError, RemoteResult, Replica, SyncProvider,
    async_trait,
};

use crate::conformance::{Fixture, checks, run};

#[derive(Clone, Default)]
struct Log {
    entries: Arc<Mutex<Option<Vec<Objects>>>>,
    /// A flaw: each push replaces the log, as if it held the whole stash.
    forgets: bool,
}

impl Provider for Log {
    fn about(&self) -> About {
        About::new("log", "A log of documents", "log:NAME")
    }

    fn open(&self, _location: &str, _context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::custom(self.clone()))
    }
}

#[async_trait]
impl SyncProvider for Log {
    async fn sync(&self, replica: &Replica) -> stash_engine::Result<()> {
        let entries = self.entries.lock().unwrap().clone();
        for entry in entries.ok_or_else(|| RemoteError::not_found("There is no log"))? {
            replica.merge(entry).await?;
        }
        let changed = replica.changed().await?;
        if changed.is_empty() || !replica.may_publish() {
            return Ok(());
        }
        let (mut entry, mut sent) = (Objects::new(), Vec::new());
        for name in changed {
            let document = replica.document(&name).await?.unwrap();
            entry.insert(name, document.bytes().to_vec());
            sent.push(document);
        }
        if let Some(entries) = &mut *self.entries.lock().unwrap() {
            entries.retain(|_| !self.forgets);
            entries.push(entry);
        }
        replica.sent(sent).await
    }

    async fn exists(&self) -> RemoteResult<bool> {
        Ok(self.entries.lock().unwrap().is_some())
    }

    async fn create(&self) -> RemoteResult<()> {
        *self.entries.lock().unwrap() = Some(Vec::new());
        Ok(())
    }

    async fn delete(&self) -> RemoteResult<()> {
        *self.entries.lock().unwrap() = None;
        Ok(())
    }
}

crate::conformance!(custom: || Fixture::new(Log::default(), "notes"));

#[test]
fn catches_a_remote_that_forgets_earlier_pushes() {
    let fixture = || Fixture::new(Log { forgets: true, ..Log::default() }, "notes");
    let violation = run(fixture, checks::edits_made_apart_are_merged).unwrap_err();
    assert!(violation.rule.contains("every edit"), "{violation:?}");
}

#[test]
fn a_check_of_stores_does_not_pass_by_default() {
    let violation = run(|| Fixture::new(Log::default(), "notes"), checks::a_race_has_one_winner);
    assert!(violation.unwrap_err().rule.contains("custom:"));
}
