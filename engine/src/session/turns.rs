//! Taking turns: waiting for someone else's change, and writing only if nobody else has.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::caller::Caller;
use super::{Reply, Session, SyncState};
use crate::env::Blocking;
use crate::files::Written;
use crate::mirror::Demand;
use crate::model::{Address, Edit, Error, Result, StashName, Version};
use crate::stash::Stash;

/// How often a waiting call looks whether the stash has changed.
const TICK: Duration = Duration::from_millis(20);

/// How often it has a linked folder mirrored, or less often if that takes over a tenth of its time.
const MIRROR_EVERY: Duration = Duration::from_millis(500);

impl Session {
    /// As [`query`](Self::query), and runs `look` again after each change to the stash, until it
    /// gives something that `is_ready` or `wait` has passed.
    ///
    /// Changes from other machines come only while [`keep_synced`](Self::keep_synced) runs.
    pub async fn query_until<T: Send + 'static>(
        &self,
        name: &StashName,
        wait: Duration,
        look: impl Fn(&Stash) -> Result<T> + Send + Sync + 'static,
        is_ready: impl Fn(&T) -> bool,
    ) -> Result<Reply<T>> {
        let (started, look) = (Instant::now(), Arc::new(look));
        let marked_look = move |stash: &Stash| Ok((stash.replica.change_mark(), look(stash)?));
        let first = marked_look.clone();
        let (reply, call) = self.call(name, None, move |caller| first(&caller.stash)).await?;
        let (Reply { value: (mut mark, mut value), sync, sync_error }, stash) =
            (reply, call.stash());
        let mut next_mirror = Instant::now() + MIRROR_EVERY;
        while !is_ready(&value) && started.elapsed() < wait && !self.is_ending.load(Relaxed) {
            sleep(TICK).await;
            self.activity.note(name);
            if let Some(before) = Some(Instant::now()).filter(|now| *now >= next_mirror) {
                call.mirror(Demand::Reported).await;
                next_mirror = Instant::now() + MIRROR_EVERY.max(10 * before.elapsed());
            }
            if stash.replica.blocking(|replica| Ok(replica.change_mark())).await? != mark {
                (mark, value) = stash.blocking(marked_look.clone()).await?;
            }
        }
        Ok(Reply { value, sync, sync_error })
    }

    /// Has every call that is waiting, now or later, return what it has. For a server that is stopping.
    pub fn end_waits(&self) {
        self.is_ending.store(true, Relaxed);
    }

    /// As [`write`](Self::write), but the change is made only if it is published onto the file as the
    /// caller saw it. For replacements, that is a file in which they still match. A caller that has
    /// not read the file, and gives no `base`, can only create it.
    ///
    /// # Errors
    ///
    /// [`Error::Contested`] if the file is otherwise, or the remote is out of reach. Nothing has then
    /// changed. [`Error::InDoubt`] if the remote stayed out of reach after the change was sent.
    pub async fn write_exclusively(
        &self,
        address: &Address,
        edit: Edit,
        base: Option<Version>,
    ) -> Result<Reply<Written>> {
        if self.options.read_only {
            return Err(Error::ReadOnly);
        }
        let (path, own) = (address.file()?.clone(), address.file()?.clone());
        let expect = move |caller: &Caller| Ok((caller.expectation(&own, &edit, base), edit));
        let (reply, call) = self.call(&address.stash, Some(&path), expect).await?;
        let (expected, edit) = reply.value;
        let mut value =
            call.stash().syncer.write_exclusively(path.clone(), edit.clone(), expected).await?;
        call.caller.note_write(&path, &edit, &mut value);
        let sync =
            if reply.sync == SyncState::Local { SyncState::Local } else { SyncState::Synced };
        Ok(Reply { value, sync, sync_error: call.mirror(Demand::Reported).await })
    }
}
