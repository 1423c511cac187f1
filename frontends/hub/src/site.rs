//! What all of a running hub's tasks share, and the work that keeps memory and database alike.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::DeviceKind;
use crate::admission::Admission;
use crate::board::{Board, Caller};
use crate::error::Result;
use crate::hosting::Hosting;
use crate::push::Services;
use crate::store::{DeviceRecord, Records};

/// How long changes gather before they are saved. A crash loses them, and machines report them
/// again.
const SAVE_EVERY: Duration = Duration::from_millis(250);

const TICK: Duration = Duration::from_secs(1);

/// How long a request waits to hear from the database that its device is not revoked.
pub(crate) const CHECK_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Site {
    board: Mutex<Board>,
    admission: Mutex<Admission>,
    pub(crate) records: Records,
    pub(crate) hosting: Hosting,
    pub(crate) push_services: Services,
    /// The public half of the VAPID key, if the hub can push.
    pub(crate) push_key: Option<String>,
    pub(crate) public_origin: Option<String>,
    pub(crate) sockets: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Site {
    pub(crate) fn new(
        board: Board,
        records: Records,
        hosting: Hosting,
        push_services: Services,
        push_key: Option<String>,
        public_origin: Option<String>,
    ) -> Self {
        Self {
            board: Mutex::new(board),
            admission: Mutex::new(Admission::new()),
            records,
            hosting,
            push_services,
            push_key,
            public_origin,
            sockets: TaskTracker::new(),
            stopping: CancellationToken::new(),
        }
    }

    pub(crate) fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn admission(&self) -> MutexGuard<'_, Admission> {
        self.admission.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The device of this kind whose credential has this hash.
    pub(crate) async fn identify(&self, kind: DeviceKind, credential: &str) -> Option<Caller> {
        // Memory goes first, so that strangers cannot put load on the database.
        let caller = self.board().identify(kind, credential)?;
        // If the database is away, nobody can be revoking, and approvals should still get through.
        let _ = timeout(CHECK_PATIENCE, self.drop_revoked()).await;
        Some(caller).filter(|caller| !caller.revoked.is_cancelled())
    }

    pub(crate) async fn admit(&self, device: DeviceRecord) -> Result<()> {
        self.records.add_device(&device).await?;
        tracing::info!(id = device.id, name = device.name, "a {} was let in", device.kind);
        self.board().add(device);
        Ok(())
    }

    pub(crate) async fn revoke(&self, id: &str) -> Result<()> {
        self.records.remove_device(id).await?;
        self.board().remove(id);
        Ok(())
    }

    /// Notices what other processes have revoked.
    pub(crate) async fn follow_revocations(&self) {
        let mut trouble = Trouble::new("check for revoked devices");
        loop {
            sleep(TICK).await;
            trouble.note(
                self.drop_revoked().await.and(self.hosting.drop_revoked(&self.records).await),
            );
        }
    }

    pub(crate) async fn keep_saved(&self) {
        let mut trouble = Trouble::new("save the history");
        loop {
            sleep(if trouble.is_present { TICK } else { SAVE_EVERY }).await;
            trouble.note(self.save().await);
        }
    }

    pub(crate) async fn keep_time(&self) {
        loop {
            sleep(TICK).await;
            self.board().tick(Instant::now());
        }
    }

    /// Writes all that is unsaved.
    pub(crate) async fn save(&self) -> Result<()> {
        loop {
            let Some((changes, receipt)) = self.board().unsaved() else { return Ok(()) };
            self.records.save(changes).await?;
            let is_whole = receipt.is_whole;
            self.board().saved(receipt);
            if is_whole {
                return Ok(());
            }
        }
    }

    async fn drop_revoked(&self) -> Result<()> {
        // Listed first, or a device let in during the query would be taken for a revoked one.
        let known = self.board().device_ids();
        let stored = self.records.device_ids().await?;
        known.iter().filter(|id| !stored.contains(*id)).for_each(|id| self.board().remove(id));
        Ok(())
    }
}

/// Logs when a repeated job starts and stops failing, and not each failure.
struct Trouble {
    job: &'static str,
    is_present: bool,
}

impl Trouble {
    fn new(job: &'static str) -> Self {
        Self { job, is_present: false }
    }

    fn note(&mut self, result: Result<()>) {
        match (std::mem::replace(&mut self.is_present, result.is_err()), result) {
            (false, Err(error)) => tracing::warn!(%error, "cannot {}; still trying", self.job),
            (true, Ok(())) => tracing::info!("able to {} again", self.job),
            _ => {}
        }
    }
}
