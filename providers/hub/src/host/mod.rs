//! One stash on the host's side: a store, shared among any number of connections.
//!
//! The host is the store's only writer, so it knows the current revision without asking. It looks
//! again after any failure. It attaches no meaning to names or bytes.

mod log;
mod parts;
mod serve;
mod spool;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use lru::LruCache;
use parking_lot::Mutex;
use stash_engine::provider::{
    Content, Fingerprint, Listing, ListingChanges, Objects, Push, Pushed, RemoteError,
    RemoteErrorKind, RemoteResult, Revision, Store, Tail,
};
use tokio::sync::{Semaphore, watch};

use self::log::Log;
pub use self::serve::Guest;
use self::spool::Spool;
use crate::protocol::MAX_OBJECT;
use crate::{blocking, sha256};

/// How many answers are read from the store at once. Each can be some 16 MiB.
const READERS: usize = 4;

/// About the most bytes in an answer of tails.
const MAX_TAILS: usize = 16 << 20;

/// The most bytes of growing objects that are kept at hand, since every replica wants their tails.
const MAX_RECENT: usize = 4 << 20;

/// Serves one stash, which it keeps in a store.
pub struct Host {
    store: Arc<dyn Store>,
    scratch: PathBuf,
    /// Held while the store is changed, or asked for its revision.
    writing: tokio::sync::Mutex<()>,
    log: Mutex<Log>,
    /// Whether the log ends at the store's revision.
    is_current: AtomicBool,
    announced: watch::Sender<Option<Revision>>,
    recent: Mutex<LruCache<Fingerprint, Arc<Vec<u8>>>>,
    readers: Semaphore,
}

impl Host {
    /// Large transfers wait in nameless files in `scratch`. It fails unless the store's
    /// fingerprints are SHA-256, which is what clients check, and it can be purged.
    pub fn new(store: Arc<dyn Store>, scratch: PathBuf) -> RemoteResult<Arc<Self>> {
        if store.fingerprint(&[]) != sha256([]) || !store.can_purge() {
            return Err(RemoteError::rejected(
                "A hub keeps stashes in a dir: or s3: store, and not in a repository",
            ));
        }
        let (writing, log, is_current, announced) = Default::default();
        let (recent, readers) = (Mutex::new(LruCache::unbounded()), Semaphore::new(READERS));
        Ok(Arc::new(Self { store, scratch, writing, log, is_current, announced, recent, readers }))
    }

    async fn head(&self) -> RemoteResult<Option<Revision>> {
        if !self.is_current.load(SeqCst) {
            let _writing = self.writing.lock().await;
            self.catch_up().await?;
        }
        Ok(self.log.lock().head())
    }

    /// The caller holds `writing`.
    async fn catch_up(&self) -> RemoteResult<()> {
        if self.is_current.load(SeqCst) {
            return Ok(());
        }
        let known = self.log.lock().stored_head();
        let found = self.store.head(known.as_ref()).await;
        match &found {
            Ok(same) if *same == known => {}
            Ok(Some(other)) => self.log.lock().add(other.clone(), None),
            Err(error) if error.kind() != RemoteErrorKind::NotFound => {}
            _ => *self.log.lock() = Log::default(),
        }
        self.is_current.store(found.is_ok(), SeqCst);
        self.announce();
        self.vet(found).map(drop)
    }

    fn announce(&self) {
        let head = self.log.lock().head();
        self.announced.send_if_modified(|last| std::mem::replace(last, head.clone()) != head);
    }

    /// Makes the store's failure fit for a client, who is to learn nothing of where the store is.
    fn vet<T>(&self, result: RemoteResult<T>) -> RemoteResult<T> {
        result.map_err(|error| {
            self.is_current.store(false, SeqCst);
            if !matches!(error.kind(), RemoteErrorKind::LostRace | RemoteErrorKind::NotFound) {
                tracing::warn!(%error, "the store of a hosted stash failed");
            }
            match error.kind() {
                RemoteErrorKind::LostRace => error,
                RemoteErrorKind::NotFound => {
                    RemoteError::not_found("The hub no longer has this stash")
                }
                RemoteErrorKind::Corrupt => {
                    RemoteError::corrupt("The hub's copy is damaged; its log says how")
                }
                _ => RemoteError::network("The hub cannot use its storage; its log says why"),
            }
        })
    }

    async fn exists(&self) -> RemoteResult<bool> {
        self.vet(self.store.exists().await)
    }

    /// Creates the stash, or deletes it.
    async fn set_existence(&self, exists: bool) -> RemoteResult<()> {
        let _writing = self.writing.lock().await;
        self.is_current.store(false, SeqCst);
        self.recent.lock().clear();
        match (exists, self.exists().await?) {
            (true, true) => {}
            (true, false) => self.vet(self.store.create().await)?,
            (false, _) => self.vet(self.store.delete().await)?,
        }
        // That it is not found is the news that a deletion has to announce.
        self.catch_up().await.or(Ok(()))
    }

    async fn purge(&self) -> RemoteResult<()> {
        let _writing = self.writing.lock().await;
        self.is_current.store(false, SeqCst);
        self.vet(self.store.purge().await)?;
        self.recent.lock().clear();
        self.catch_up().await
    }

    /// The store's name for a revision.
    async fn stored(&self, revision: &Revision) -> RemoteResult<Revision> {
        self.head().await?;
        self.log.lock().stored(revision)
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.vet(self.store.list(&self.stored(at).await?).await)
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.vet(self.store.read(&self.stored(at).await?, wanted).await)
    }

    async fn read_tails(
        &self,
        at: &Revision,
        wanted: BTreeMap<String, Tail>,
    ) -> RemoteResult<Objects> {
        let (at, mut tails, mut size) = (self.stored(at).await?, Objects::new(), 0);
        for (name, Tail { fingerprint, after, offset, .. }) in wanted {
            let Some(bytes) = self.object(&at, &name, &fingerprint).await? else { continue };
            let parts = usize::try_from(offset).ok().and_then(|it| bytes.split_at_checked(it));
            if let Some((_, tail)) = parts.filter(|(start, _)| sha256(start) == after) {
                size += tail.len();
                tails.insert(name, tail.to_vec());
            }
            if size > MAX_TAILS {
                break;
            }
        }
        Ok(tails)
    }

    /// An object's bytes, if they have this fingerprint. `at` is the store's name for the revision.
    async fn object(
        &self,
        at: &Revision,
        name: &str,
        fingerprint: &Fingerprint,
    ) -> RemoteResult<Option<Arc<Vec<u8>>>> {
        if let Some(bytes) = self.recent.lock().get(fingerprint) {
            return Ok(Some(bytes.clone()));
        }
        let wanted = Listing::from([(name.to_owned(), fingerprint.clone())]);
        let bytes = self.vet(self.store.read(at, &wanted).await)?.remove(name);
        let bytes = bytes.filter(|bytes| sha256(bytes) == *fingerprint).map(Arc::new);
        Ok(bytes.inspect(|bytes| self.remember(fingerprint.clone(), bytes.clone())))
    }

    fn remember(&self, fingerprint: Fingerprint, bytes: Arc<Vec<u8>>) {
        let mut recent = self.recent.lock();
        recent.put(fingerprint, bytes);
        let mut size: usize = recent.iter().map(|(_, bytes)| bytes.len() + 1024).sum();
        while size > MAX_RECENT {
            size -= recent.pop_lru().map_or(size, |(_, bytes)| bytes.len() + 1024);
        }
    }

    /// Returns once the store has made the push durable. It must not be dropped halfway.
    async fn publish(&self, base: Option<Revision>, mut push: Push) -> RemoteResult<Pushed> {
        let _writing = self.writing.lock().await;
        self.catch_up().await?;
        let (head, stored) = {
            let log = self.log.lock();
            (log.head(), log.stored_head())
        };
        if head != base {
            return Err(RemoteError::lost_race());
        }
        let mut spool = Spool::new(&self.scratch);
        for (name, after) in std::mem::take(&mut push.append_to) {
            let lacking =
                || RemoteError::corrupt("The hub lacks an object that was to be added to");
            let start = self.object(stored.as_ref().ok_or_else(lacking)?, &name, &after).await?;
            let (start, tail) = start.zip(push.put.remove(&name)).ok_or_else(lacking)?;
            push.put.insert(name, self.join(start, tail, &mut spool).await?);
        }
        let Pushed { revision, fingerprints, .. } =
            self.vet(self.store.push(stored.as_ref(), &push).await)?;
        let put = fingerprints.iter().map(|(name, new)| (name.clone(), Some(new.clone())));
        let changes: ListingChanges =
            push.remove.into_iter().map(|name| (name, None)).chain(put).collect();
        self.log.lock().add(revision, Some(changes));
        self.announce();
        Ok(Pushed::new(self.log.lock().head().unwrap_or_default(), fingerprints))
    }

    async fn join(
        &self,
        start: Arc<Vec<u8>>,
        tail: Content,
        spool: &mut Spool,
    ) -> RemoteResult<Content> {
        if start.len() as u64 + tail.size() > MAX_OBJECT {
            return Err(RemoteError::rejected(
                "An object would be over the 128 MiB that a hub takes",
            ));
        }
        let (fingerprint, whole) = blocking(move || {
            let whole = [&start[..], &tail.read()?].concat();
            Ok((sha256(&whole), whole))
        })
        .await?;
        let from = spool.len();
        self.remember(fingerprint, Arc::new(whole.clone()));
        spool.append(whole).await?;
        Ok(spool.content(from..spool.len()))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("connections", &self.announced.receiver_count()).finish()
    }
}
