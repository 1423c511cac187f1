//! What a session does around each call: mirror the linked folder, and sync.

use super::{Reply, Session, SyncState};
use crate::stash::Base;
use crate::{Error, FilePath, Result, Stash, StashName, Written};

/// What a stash exchanges changes with, around a call.
pub(super) struct Surroundings {
    stash: Stash,
    is_linked: bool,
    syncs: bool,
    /// The state of a call that does not sync.
    unsynced: SyncState,
}

/// How far a call got in its first trip to a blocking thread.
enum Begun<T, F> {
    Done(T),
    /// The work must wait for changes from elsewhere. The base is the file as it was before those.
    Waiting {
        work: F,
        base: Base,
        has_saves: bool,
    },
}

impl Session {
    /// A stash that this session may see, crediting its author. It blocks.
    pub(super) fn stash(&self, name: &StashName) -> Result<Stash> {
        if !self.can_see(name) {
            return Err(Error::StashNotFound(name.clone()));
        }
        let stash = self.home.stash(name)?;
        Ok(self.author.as_ref().map_or_else(|| stash.clone(), |author| stash.with_author(author)))
    }

    /// Runs `work` once the stash is up to date, or at least the one file that the call concerns.
    pub(super) async fn call<T: Send + 'static>(
        &self,
        name: &StashName,
        file: Option<&FilePath>,
        work: impl FnOnce(&Stash, Base) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Surroundings)> {
        let (session, name, file) = (self.clone(), name.clone(), file.cloned());
        let (begun, around) = crate::blocking(move || {
            let stash = session.stash(&name)?;
            let (link, has_remote) = (stash.linked()?, stash.key()?.is_some());
            let syncs = has_remote && session.home.settings().sync.on_call;
            let has_saves = link.as_ref().is_some_and(|link| {
                file.as_ref().is_none_or(|path| stash.may_have_save(link, path))
            });
            let begun = if syncs || has_saves {
                let seen =
                    file.map(|path| stash.query(|locked| locked.version(&path))).transpose()?;
                let base = seen
                    .map_or(Base::Current, |version| version.map_or(Base::Absent, Base::Recent));
                Begun::Waiting { work, base, has_saves }
            } else {
                Begun::Done(work(&stash, Base::Current)?)
            };
            let unsynced = if has_remote { SyncState::Pending } else { SyncState::Local };
            Ok((begun, Surroundings { stash, is_linked: link.is_some(), syncs, unsynced }))
        })
        .await?;

        let reply = match begun {
            Begun::Done(value) => Reply { value, sync: around.unsynced, sync_error: None },
            Begun::Waiting { work, base, has_saves } => {
                let Reply { sync, sync_error, .. } = around.exchange(has_saves, ()).await;
                Reply {
                    value: around.stash.blocking(|stash| work(stash, base)).await?,
                    sync,
                    sync_error,
                }
            }
        };
        Ok((reply, around))
    }

    /// As [`call`](Self::call), and sends the change on afterwards.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        name: &StashName,
        file: Option<&FilePath>,
        work: impl FnOnce(&Stash, Base) -> Result<T> + Send + 'static,
    ) -> Result<(Reply<T>, Surroundings)> {
        if self.options.read_only {
            return Err(Error::ReadOnly);
        }
        let (reply, around) = self.call(name, file, work).await?;
        Ok((around.exchange(around.is_linked, reply.value).await, around))
    }

    /// As [`change`](Self::change), and describes the write as the second exchange left it.
    pub(super) async fn change_file(
        &self,
        name: &StashName,
        file: &FilePath,
        work: impl FnOnce(&Stash, Base) -> Result<Written> + Send + 'static,
    ) -> Result<Reply<Written>> {
        let (mut reply, around) = self.change(name, Some(file), work).await?;
        if around.syncs || around.is_linked {
            let Written { path, version, .. } = reply.value.clone();
            let now = around
                .stash
                .blocking(move |stash| stash.locked(|locked| locked.written(&path, version, None)));
            // The write is on disk, so a failure to look again must not be reported as its own.
            if let Ok(now) = now.await {
                (reply.value.path, reply.value.merged) = (now.path, now.merged);
            }
        }
        Ok(reply)
    }
}

impl Surroundings {
    async fn exchange<T>(&self, mirrors: bool, value: T) -> Reply<T> {
        if mirrors {
            self.stash.mirror_quietly().await;
        }
        if !self.syncs {
            return Reply { value, sync: self.unsynced, sync_error: None };
        }
        let prompted = self.stash.sync_briefly().await;
        let sync = if prompted.is_synced { SyncState::Synced } else { SyncState::Pending };
        Reply { value, sync, sync_error: prompted.error }
    }
}
