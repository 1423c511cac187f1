//! What a session does around each call: mirror the linked folder, and sync.

use super::caller::{Caller, Keeper};
use super::mirroring::Mirroring;
use super::{Reply, Session, SyncState};
use crate::env::Blocking;
use crate::files;
use crate::files::{Base, Written};
use crate::mirror::Demand;
use crate::model::{Address, Error, FilePath, Result, StashName};
use crate::stash::Stash;

/// A call on one stash, and what that exchanges changes with before and after it.
pub(super) struct Call {
    pub(super) caller: Caller,
    mirroring: Mirroring,
    is_linked: bool,
    syncs: bool,
    /// The state of a call that does not sync.
    unsynced: SyncState,
}

/// How far a call got in its first trip to a blocking thread.
enum Begun<T, F> {
    Done(T),
    /// The work must wait for changes from elsewhere.
    Waiting {
        work: F,
        /// The saves that it must see, if there may be any.
        saves: Option<Demand>,
    },
}

impl Session {
    /// A stash as this session may see it, crediting its author. It blocks, and syncs nothing.
    pub fn stash(&self, name: &StashName) -> Result<Stash> {
        if !self.can_see(name) {
            return Err(Error::StashNotFound(name.clone()));
        }
        let stash = self.home.stash(name)?.with_access(self.options.access.clone());
        Ok(self.author.as_ref().map_or_else(|| stash.clone(), |author| stash.with_author(author)))
    }

    /// Runs `work` once the stash is up to date, or at least the one file that the call concerns.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        name: &StashName,
        file: Option<&FilePath>,
        work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Call)> {
        let (name, file) = (name.clone(), file.cloned());
        let begin = move |session: &Self| {
            let stash = session.stash(&name)?;
            session.activity.note(&name);
            let (links, has_remote) = (stash.links()?, stash.key()?.is_some());
            let syncs = has_remote && session.home.settings().sync.on_call;
            let has_saves = links.iter().any(|link| {
                file.as_ref().is_none_or(|path| stash.mirror.may_have_save(link, path))
            });
            let keep = |identity| Keeper::Process(identity, session.memories.clone());
            let keeper = session.caller.clone().map_or(Keeper::Nowhere, keep);
            let mut caller = Caller { stash, keeper, unread: Base::Unknown(None) };
            let begun = if syncs || has_saves {
                if let Some(path) = &file {
                    let seen = caller.stash.replica.query(|tx| tx.version(path))?;
                    caller.unread = seen.map_or(Base::Absent, |it| Base::Unknown(Some(it)));
                }
                let saves = has_saves.then(|| file.map_or(Demand::Finished, Demand::File));
                Begun::Waiting { work, saves }
            } else {
                Begun::Done(work(&caller)?)
            };
            let unsynced = if has_remote { SyncState::Pending } else { SyncState::Local };
            let (mirroring, is_linked) = (session.mirroring.clone(), !links.is_empty());
            Ok((begun, Call { caller, mirroring, is_linked, syncs, unsynced }))
        };
        let (begun, call) = self.blocking(begin).await?;

        let reply = match begun {
            Begun::Done(value) => Reply { value, sync: call.unsynced, sync_error: None },
            Begun::Waiting { work, saves } => {
                let Reply { sync, sync_error, .. } = call.exchange(saves, ()).await;
                Reply { value: call.caller.blocking(work).await?, sync, sync_error }
            }
        };
        Ok((reply, call))
    }

    /// As [`call`](Self::call), and sends the change on afterwards.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        name: &StashName,
        file: Option<&FilePath>,
        work: impl FnOnce(&Caller) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Call)> {
        if self.options.read_only {
            return Err(Error::ReadOnly);
        }
        let (reply, call) = self.call(name, file, work).await?;
        Ok((call.exchange(Some(Demand::Reported), reply.value).await, call))
    }

    /// As [`change`](Self::change), and describes the write as the second exchange left it.
    pub(super) async fn change_file(
        &self,
        address: &Address,
        work: impl FnOnce(&Caller, &FilePath) -> Result<Written> + Send + 'static,
    ) -> Result<Reply<Written>> {
        let path = address.file()?.clone();
        let change = self.change(&address.stash, Some(address.file()?), move |it| work(it, &path));
        let (mut reply, call) = change.await?;
        if call.syncs || call.is_linked {
            let Written { path, version, .. } = reply.value.clone();
            let now = call.caller.stash.replica.blocking(move |replica| {
                replica.transact(|tx| files::describe_write(tx, &path, version, None))
            });
            // The write is on disk, so a failure to look again must not be reported as its own.
            if let Ok(now) = now.await {
                if now.path != reply.value.path {
                    call.caller.wrote(&reply.value.path, &now);
                }
                let Written { path, conflicts, is_overruled, .. } = &mut reply.value;
                (*path, *conflicts, *is_overruled) = (now.path, now.conflicts, now.is_overruled);
                reply.value.merged |= now.merged;
            }
        }
        Ok(reply)
    }
}

impl Call {
    pub(super) fn stash(&self) -> &Stash {
        &self.caller.stash
    }

    /// Mirrors the linked folder, if there is one, and says why that failed if it did.
    pub(super) async fn mirror(&self, demand: Demand) -> Option<String> {
        let mirrored =
            self.is_linked.then(|| self.mirroring.run_for_call(self.stash(), None, demand));
        let failure = format!("The linked folder was not mirrored: {}", mirrored?.await.err()?);
        Some(self.stash().replica.disclose(failure))
    }

    async fn exchange<T>(&self, saves: Option<Demand>, value: T) -> Reply<T> {
        let sync_error = match saves {
            Some(demand) => self.mirror(demand).await,
            None => None,
        };
        if !self.syncs {
            return Reply { value, sync: self.unsynced, sync_error };
        }
        let answer = self.stash().syncer.sync_briefly().await;
        let sync = if answer.is_synced { SyncState::Synced } else { SyncState::Pending };
        let failure = answer.error.map(|failure| self.stash().replica.disclose(failure));
        Reply { value, sync, sync_error: failure.or(sync_error) }
    }
}
