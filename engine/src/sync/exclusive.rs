//! A write that happens only if it is published onto the file as its writer saw it.
//!
//! It is made on copies of the documents, and kept only once the remote's conditional write has
//! taken it. So of any number of rivals, one succeeds and the others leave no trace.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::exchange::publish;
use super::pass::{Mode, Pass};
use super::receive::receive;
use super::retry::Retry;
use super::send::{PreparedPush, note_published, summary};
use super::spool::Spool;
use super::state::{OutsideState, RemoteState};
use super::syncer::Syncer;
use crate::env::Blocking;
use crate::files::{Expected, Proposal, Written, describe_write, propose};
use crate::model::{
    DocId, Edit, Error, FilePath, MassDeletion, RemoteError, RemoteErrorKind, Result, Seen,
    SyncOptions, Version,
};
use crate::provider::{Remote, Revision};
use crate::replica::{RemoteCopy, Replica, Transaction};

/// How long it goes on trying. Clients give up on a tool call after a minute.
const DEADLINE: Duration = Duration::from_secs(45);

/// The pause between questions to a remote that may have taken the write.
const ASK_AGAIN: Duration = Duration::from_secs(1);

/// One exclusive write, over all its attempts.
struct Attempts {
    path: FilePath,
    edit: Edit,
    expected: Expected,
    /// What has been sent and may have been published. A push that is reported as lost counts too,
    /// since a store cannot always tell.
    sent: Mutex<Vec<Sent>>,
}

#[derive(Clone)]
struct Sent {
    version: Version,
    base: Option<Version>,
    edits: Seen,
    /// The revision that it was to follow.
    on: Option<Revision>,
    /// Whether the remote has answered that it did not take it.
    is_declined: bool,
}

enum Next {
    Done(Result<Written>),
    Publish(Box<(Proposal, PreparedPush, Option<Revision>)>),
}

impl Syncer {
    /// Makes an edit if the file is as `expected`, here and at the remote.
    pub(crate) async fn write_exclusively(
        &self,
        path: FilePath,
        edit: Edit,
        expected: Expected,
    ) -> Result<Written> {
        let attempts = Arc::new(Attempts { path, edit, expected, sent: Mutex::default() });
        let (env, mut retry) = (self.replica.env(), Retry::default());
        let mut failure = Error::from(RemoteError::network("The remote is too slow to answer"));
        let trying = async {
            loop {
                let attempt = |pass| attempts.clone().make(pass);
                let options = SyncOptions::default();
                failure = match self
                    .attempt_then(Mode::Explicit, &options, Arc::default(), attempt)
                    .await
                {
                    Ok(Some(outcome)) => return Some(outcome),
                    Ok(None) => return Some(self.write_alone(attempts.clone()).await),
                    Err(error) => error,
                };
                let pause = retry.after(&failure, env.entropy.next());
                let is_passing = matches!(
                    failure.remote_kind(),
                    Some(RemoteErrorKind::Network | RemoteErrorKind::RateLimited(_))
                );
                let pause = match attempts.is_in_doubt() && is_passing {
                    true => ASK_AGAIN,
                    false => pause.filter(|pause| *pause < DEADLINE / 4)?,
                };
                env.clock.sleep(pause).await;
            }
        };
        let outcome = tokio::time::timeout(DEADLINE, trying).await.ok().flatten();
        outcome.unwrap_or_else(|| {
            let (path, failure) =
                (attempts.path.clone(), self.replica.disclose(failure.to_string()));
            Err(match attempts.is_in_doubt() {
                true => Error::InDoubt { path, cause: failure },
                false => Error::Contested {
                    path,
                    reason: format!("an exclusive write must reach the remote. {failure}"),
                },
            })
        })
    }

    /// In a stash with no remote, the only rivals are on this machine.
    async fn write_alone(&self, attempts: Arc<Attempts>) -> Result<Written> {
        let lock = self.lock().await?;
        let write = move |replica: &Replica| {
            let Attempts { path, edit, expected, .. } = &*attempts;
            let proposal = replica.transact(|tx| propose(tx, path, edit, expected))?;
            let (version, base) = (proposal.version.clone(), proposal.base.clone());
            receive(replica, documents(proposal), Mode::Explicit, MassDeletion::Pause)?;
            drop(lock);
            replica.transact(|tx| describe_write(tx, path, version, base))
        };
        self.replica.blocking(write).await
    }
}

impl Attempts {
    fn is_in_doubt(&self) -> bool {
        self.sent.lock().iter().any(|sent| !sent.is_declined)
    }

    /// One attempt, straight after a sync. The outer error is the sync's, and the inner the write's.
    async fn make(self: Arc<Self>, pass: Pass) -> Result<Result<Written>> {
        let Remote::Store(store) = pass.remote.clone() else {
            let reason = format!("{} has no conditional write", pass.key);
            return Ok(Err(Error::Contested { path: self.path.clone(), reason }));
        };
        let (this, renders, appends) =
            (self.clone(), store.rendering().is_some(), store.deltas().is_some());
        let (proposal, prepared, on) =
            match pass.record(move |tx| this.plan(tx, renders, appends)).await? {
                Next::Done(outcome) => return Ok(outcome),
                Next::Publish(all) => *all,
            };
        let (version, base) = (proposal.version.clone(), proposal.base.clone());
        let edits = proposal.edits.clone();
        let sent = Sent {
            version: version.clone(),
            base: base.clone(),
            edits,
            on: on.clone(),
            is_declined: false,
        };
        self.sent.lock().push(sent);
        let pushed =
            publish(&pass, &*store, on.as_ref(), &prepared.push).await.inspect_err(|error| {
                use RemoteErrorKind::{Auth, RateLimited, Rejected};
                if let Some(last) = self.sent.lock().last_mut() {
                    last.is_declined =
                        matches!(error.remote_kind(), Some(Auth | RateLimited(_) | Rejected));
                }
            })?;

        let (path, written) = (self.path.clone(), Written::new(self.path.clone(), version.clone()));
        let keep = move |pass: &Pass| {
            let (replica, lengths) = (pass.replica(), prepared.lengths.clone().unwrap_or_default());
            replica.record(|tx| note_published(tx, on.as_ref(), pushed, &prepared))?;
            receive(replica, documents(proposal), Mode::Explicit, MassDeletion::Pause)?;
            replica.transact(|tx| {
                tx.remote().set_ends(&lengths)?;
                describe_write(tx, &path, version, base)
            })
        };
        // The remote has it, so after a failure here the next sync brings it.
        Ok(Ok(pass.blocking(keep).await.unwrap_or(written)))
    }

    fn plan(&self, tx: &mut Transaction<'_>, renders: bool, appends: bool) -> Result<Next> {
        let (Self { path, edit, expected, .. }, state) = (self, RemoteState::read(tx)?);
        let earlier = self.sent.lock().clone();
        for Sent { version, base, edits, .. } in earlier {
            if has_arrived(tx, &version.doc, &edits)? {
                let written = describe_write(tx, path, version.clone(), base);
                return Ok(Next::Done(
                    written.or_else(|_| Ok(Written::new(path.clone(), version))),
                ));
            }
        }
        // A push that is still on its way can land only on the revision that it names.
        self.sent.lock().retain(|sent| sent.on == state.revision);
        if renders && state.outside == OutsideState::Declined {
            return Err(RemoteError::auth("This replica may not write to the remote").into());
        }
        let file = tx.paths().entry(path.as_str())?.map(|entry| entry.doc);
        for id in file.into_iter().chain([DocId::structure()]) {
            let here = tx.summary(&id)?.map(|summary| RemoteCopy::Merged(summary.heads));
            if here.is_some() && here != Some(tx.remote().copy(&id)?) {
                return Err(RemoteError::lost_race().into());
            }
        }
        if renders && state.outside != OutsideState::Clear {
            return Err(RemoteError::lost_race().into());
        }

        let proposal = match propose(tx, path, edit, expected) {
            Err(error) if error.is_storage() || matches!(error, Error::IndexDamaged) => {
                return Err(error);
            }
            Err(refusal) => return Ok(Next::Done(Err(refusal))),
            Ok(Proposal { documents, version, base, .. }) if documents.is_empty() => {
                return Ok(Next::Done(describe_write(tx, path, version, base)));
            }
            Ok(proposal) => proposal,
        };
        let (mut prepared, spool) = (PreparedPush::new(appends), Spool::new(tx.layout().scratch()));
        for (id, bytes, heads) in &proposal.documents {
            prepared.add(tx, id, (bytes, heads.clone()), &spool)?;
        }
        let (push, verb) =
            (&mut prepared.push, if proposal.base.is_some() { "Update" } else { "Add" });
        push.render.extend(renders.then(|| (path.clone(), spool.add(&proposal.content))));
        push.keep = state.skip_list.0.fingerprints();
        push.summary = summary(&format!("{verb} {path}"), &tx.replica.author());
        Ok(Next::Publish(Box::new((proposal, prepared, state.revision))))
    }
}

/// Whether these edits have come back from the remote, if only as what someone saw and deleted.
fn has_arrived(tx: &mut Transaction<'_>, id: &DocId, edits: &Seen) -> Result<bool> {
    let here = tx.summary(id)?.map(|summary| tx.seen(&summary)).transpose()?;
    let deleted = tx.paths().tombstone(id)?.map(|tombstone| tombstone.seen);
    Ok(here.iter().chain(&deleted).any(|seen| seen.covers(edits)))
}

fn documents(proposal: Proposal) -> Vec<(DocId, Option<Vec<u8>>)> {
    proposal.documents.into_iter().map(|(id, bytes, _)| (id, Some(bytes))).collect()
}
