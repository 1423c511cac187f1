//! One client's connection to a host.
//!
//! A client is never waited for while anything shared is held. What it sends is gathered before the
//! store is touched, and what it is sent has left the host's memory if it is large.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use stash_engine::provider::{
    ListingChanges, Objects, Push, RemoteError, RemoteResult, Revision, async_trait,
};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::Host;
use super::parts::{Steps, Uploads};
use super::spool::{IN_MEMORY, Spool};
use crate::blocking;
use crate::protocol::{HEARTBEAT, PROTOCOL, Reply, Request, SILENCE, read_only};
use crate::wire::{Wire, encode, malformed, silent};

/// Who is at the other end of a connection.
#[async_trait]
pub trait Guest: Send + Sync {
    /// Whether it may only read.
    fn is_read_only(&self) -> bool;

    /// Asked before each request is carried out. A no ends the connection.
    async fn is_welcome(&self) -> bool;

    /// Hears that it is about to delete the stash or, with `false`, to create it. A failure stops that.
    async fn note_deletion(&self, _is_deleted: bool) -> RemoteResult<()> {
        Ok(())
    }
}

struct Conversation<'a> {
    host: &'a Arc<Host>,
    guest: &'a dyn Guest,
    wire: Wire,
    announced: watch::Receiver<Option<Revision>>,
    uploads: Uploads,
    steps: Steps,
}

/// The frames of an answer.
enum Frames {
    Few(Vec<u8>),
    Many(Spool),
}

impl Host {
    /// Serves a client until the connection ends, and returns why it did. Dropping the future ends
    /// the connection, and a publish that has begun is still finished.
    pub async fn serve(self: &Arc<Self>, wire: Wire, guest: &dyn Guest) -> io::Error {
        let (uploads, steps) = (Uploads::new(&self.scratch), Steps::new(&self.scratch));
        let announced = self.announced.subscribe();
        let Err(error) =
            Conversation { host: self, guest, wire, announced, uploads, steps }.run().await;
        if self.announced.receiver_count() == 0 {
            self.recent.lock().clear();
        }
        error
    }

    /// Carries out a request that has an answer. `push` is what has been gathered for it.
    async fn answer(self: Arc<Self>, request: Request, push: Push) -> RemoteResult<Frames> {
        let is_large = matches!(
            request,
            Request::List { since: None, .. } | Request::Read { .. } | Request::ReadTails { .. }
        );
        let _turn = if is_large { self.readers.acquire().await.ok() } else { None };
        let (mut entries, mut objects) = (ListingChanges::new(), Objects::new());
        let (mut yes, mut revision) = (true, None);
        match request {
            Request::Exists => yes = self.exists().await?,
            Request::Create => self.set_existence(true).await?,
            Request::Delete => self.set_existence(false).await?,
            Request::Purge => self.purge().await?,
            Request::Head => revision = self.head().await?,
            Request::List { at, since: None } => {
                entries
                    .extend(self.list(&at).await?.into_iter().map(|(name, it)| (name, Some(it))));
            }
            Request::List { at, since: Some(since) } => {
                let changes = self.log.lock().changes(&since, &at);
                (yes, entries) = (changes.is_some(), changes.unwrap_or_default());
            }
            Request::Read { at, wanted } => objects = self.read(&at, &wanted).await?,
            Request::ReadTails { at, wanted } => objects = self.read_tails(&at, wanted).await?,
            Request::Publish { base } => {
                let pushed = self.publish(base, push).await?;
                entries.extend(pushed.fingerprints.into_iter().map(|(name, it)| (name, Some(it))));
                revision = Some(pushed.revision);
            }
            Request::Heartbeat
            | Request::Upload { .. }
            | Request::Put { .. }
            | Request::Remove { .. } => {}
        }

        let mut bytes = Vec::new();
        for (name, fingerprint) in entries {
            encode(&Reply::Entry { name, fingerprint }, &mut bytes);
        }
        for (name, object) in objects {
            encode(&Reply::Object { name, size: object.len() as u64 }, &mut bytes);
            bytes.extend(object);
        }
        encode(&Reply::Done { yes, revision }, &mut bytes);
        if bytes.len() <= IN_MEMORY {
            return Ok(Frames::Few(bytes));
        }
        let mut spool = Spool::new(&self.scratch);
        spool.append(bytes).await.map(|()| Frames::Many(spool))
    }
}

impl Conversation<'_> {
    async fn run(mut self) -> io::Result<Infallible> {
        let read_only = self.guest.is_read_only();
        self.wire.send(&Reply::Hello { protocol: PROTOCOL, read_only }).await?;
        self.announced.mark_changed();
        let mut heard = Instant::now();
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.announced.changed() => {
                    self.announce().await?;
                    self.wire.flush().await?;
                }
                ready = self.wire.readable() => {
                    ready?;
                    let request = self.wire.receive().await?;
                    self.take(request).await?;
                    heard = Instant::now();
                }
                // A client speaks a heartbeat after it has read an answer, which may still be on its way.
                () = sleep_until(heard + 2 * SILENCE) => return Err(silent()),
            }
        }
    }

    async fn announce(&mut self) -> io::Result<()> {
        let revision = self.announced.borrow_and_update().clone();
        let clients = self.host.announced.receiver_count().try_into().unwrap_or(u32::MAX);
        self.wire.send(&Reply::Announce { revision, clients }).await
    }

    async fn take(&mut self, request: Request) -> io::Result<()> {
        let is_change = matches!(
            request,
            Request::Create | Request::Delete | Request::Purge | Request::Publish { .. }
        );
        match request {
            Request::Upload { .. } | Request::Put { .. } | Request::Remove { .. } => {
                self.gather(request).await
            }
            _ if !self.guest.is_welcome().await => Err(io::Error::other("it has been revoked")),
            _ if is_change && self.guest.is_read_only() => self.reply(Err(read_only())).await,
            _ => {
                let is_deletion = matches!(request, Request::Delete);
                if (is_deletion || matches!(request, Request::Create))
                    && let Err(error) = self.guest.note_deletion(is_deletion).await
                {
                    return self.reply(Err(error)).await;
                }
                let is_publish = matches!(request, Request::Publish { .. });
                let push = if is_publish { self.take_push().await } else { Ok(Push::default()) };
                let answer = self.work(request, push.map_err(io::Error::other)?).await?;
                if is_publish && answer.is_ok() {
                    self.uploads = Uploads::new(&self.host.scratch);
                }
                self.reply(answer).await
            }
        }
    }

    /// Takes in a part of a push.
    async fn gather(&mut self, request: Request) -> io::Result<()> {
        if self.guest.is_read_only() {
            self.reply(Err(read_only())).await?;
            return Err(malformed("it may only read, and began a push"));
        }
        match request {
            Request::Upload { size } => self.uploads.receive(&mut self.wire, size).await,
            step => self.steps.add(&step, &self.uploads).await,
        }
    }

    async fn take_push(&mut self) -> RemoteResult<Push> {
        let steps = std::mem::replace(&mut self.steps, Steps::new(&self.host.scratch));
        let uploads = self.uploads.contents();
        blocking(move || steps.into_push(&uploads)).await
    }

    /// Has the host work in a task of its own, and shows meanwhile that it is alive.
    async fn work(&mut self, request: Request, push: Push) -> io::Result<RemoteResult<Frames>> {
        let mut task = tokio::spawn(self.host.clone().answer(request, push));
        loop {
            tokio::select! {
                done = &mut task => return Ok(done.unwrap_or_else(|_| Err(RemoteError::network("The hub failed")))),
                () = sleep(HEARTBEAT) => {
                    self.wire.send(&Reply::Heartbeat).await?;
                    self.wire.flush().await?;
                }
            }
        }
    }

    async fn reply(&mut self, answer: RemoteResult<Frames>) -> io::Result<()> {
        // First, so that a client who has lost a race knows of the winner when it hears that.
        if self.announced.has_changed().unwrap_or_default() {
            self.announce().await?;
        }
        match answer {
            Ok(Frames::Few(bytes)) => self.wire.send_bytes(&bytes).await?,
            Ok(Frames::Many(spool)) => {
                for start in (0..spool.len()).step_by(IN_MEMORY) {
                    let piece = spool.content(start..spool.len().min(start + IN_MEMORY as u64));
                    let piece = blocking(move || piece.read()).await.map_err(io::Error::other)?;
                    self.wire.send_bytes(&piece).await?;
                }
            }
            Err(error) => self.wire.send(&Reply::from(error)).await?,
        }
        self.wire.flush().await
    }
}
