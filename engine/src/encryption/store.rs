//! The store that seals what it is given, and opens what it reads.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::header::{FORMAT, HEADER, Header, is_vouched_for};
use super::keys::{Cipher, Keys, Nonce, OVERHEAD, Passphrase, Wrapped};
use crate::env::Blocking;
use crate::model::{DocId, Error, Key, Result, digest};
use crate::provider::{
    Batch, Budget, Changes, Content, Fingerprint, Listing, Objects, Push, Pushed, RemoteError,
    RemoteResult, Revision, Store, async_trait,
};

/// A store whose objects are encrypted in another. It renders no files, and moves documents whole.
#[derive(Clone, derive_more::Debug)]
#[debug("Encrypted")]
pub struct Encrypted {
    inner: Arc<dyn Store>,
    keys: Keys,
    memory: Arc<Mutex<Memory>>,
    /// Set if damage is to be passed over and then mended, in place of being an error.
    damage: Option<Arc<Mutex<Damage>>>,
}

/// What one use of a remote leaves for the next.
#[derive(Default)]
pub(crate) struct Memory {
    /// The key that the rest goes with.
    key: Option<Cipher>,
    /// The last revision whose header was found good.
    known: Option<Arc<Known>>,
    /// How each content of a push that has not landed was sealed, by its name and what tells its
    /// bytes apart. The same bytes then go again, and a store can spare their upload.
    sealed: HashMap<(String, String), (Nonce, Fingerprint)>,
}

struct Known {
    revision: Revision,
    /// With the header.
    listing: Listing,
    wrapped: Wrapped,
}

#[derive(Default)]
struct Damage {
    header: bool,
    objects: BTreeSet<String>,
}

impl Encrypted {
    /// Wraps a store that is empty, or was encrypted with these keys.
    pub fn new(inner: Arc<dyn Store>, keys: Keys) -> Self {
        Self::remembering(inner, keys, Arc::default())
    }

    pub(crate) fn remembering(
        inner: Arc<dyn Store>,
        keys: Keys,
        memory: Arc<Mutex<Memory>>,
    ) -> Self {
        if memory.lock().key.as_ref() != Some(&keys.key) {
            *memory.lock() = Memory { key: Some(keys.key.clone()), ..Memory::default() };
        }
        Self { inner, keys, memory, damage: None }
    }

    /// Wraps the store at `key`, with the keys that its passphrase opens.
    pub async fn unlock(inner: Arc<dyn Store>, key: &Key, passphrase: &Passphrase) -> Result<Self> {
        let Some(head) = inner.head(None).await? else {
            return Err(Error::RemoteEmpty(key.clone()));
        };
        let listing = inner.list(&head).await?;
        if !listing.contains_key(HEADER) {
            return Err(Error::Encryption(format!(
                "{key} is not encrypted. If it should be, its {HEADER} has been removed"
            )));
        }
        let header =
            Header::read(&*inner, &head, &listing).await?.ok_or_else(|| altered(HEADER))?;
        let keys = passphrase.blocking(|it| Ok(header.wrapped.unwrap_with(it))).await?;
        Ok(Self::new(inner, keys.ok_or_else(|| Error::WrongPassphrase(key.clone()))?))
    }

    /// Has it take what does not open for lost, and seal the listing anew with its next push.
    pub(crate) fn mending(self) -> Self {
        self.memory.lock().known = None;
        Self { damage: Some(Arc::default()), ..self }
    }

    /// Whether it has met damage that a push would mend.
    pub(crate) fn has_damage(&self) -> bool {
        self.damage
            .as_ref()
            .map(|it| it.lock())
            .is_some_and(|it| it.header || !it.objects.is_empty())
    }

    /// The keys, under the passphrase that the remote was last seen to have.
    pub(crate) fn keys(&self) -> Keys {
        let known = self.memory.lock().known.as_ref().map(|known| known.wrapped.clone());
        Keys { wrapped: known.unwrap_or_else(|| self.keys.wrapped.clone()), ..self.keys.clone() }
    }

    /// Publishes the same key under the passphrase of `keys`.
    pub(crate) async fn rewrap(&self, keys: &Keys) -> RemoteResult<()> {
        let head = self.inner.head(None).await?;
        self.seal_and_push(head.as_ref(), &Push::default(), Some(&keys.wrapped)).await.map(drop)
    }

    /// The listing at a revision, once its header has vouched for it.
    async fn known(&self, at: &Revision) -> RemoteResult<Arc<Known>> {
        let last = self.memory.lock().known.clone();
        let changes = match (&last, self.inner.deltas()) {
            (Some(last), _) if last.revision == *at => return Ok(last.clone()),
            (Some(last), Some(deltas)) => deltas.list_since(&last.revision, at).await?,
            _ => None,
        };
        let listing = match last.zip(changes) {
            Some((last, changes)) => changed(last.listing.clone(), changes),
            None => self.inner.list(at).await?,
        };
        let header = Header::read(&*self.inner, at, &listing).await?;
        let is_empty = !listing.keys().any(|name| name == HEADER || is_vouched_for(name));
        let known = |wrapped, listing| Arc::new(Known { revision: at.clone(), listing, wrapped });
        match (header, &self.damage) {
            (Some(header), _) if header.vouches_for(&self.keys.key, &listing) => {
                Ok(self.memory.lock().known.insert(known(header.wrapped, listing)).clone())
            }
            _ if is_empty => Ok(known(self.keys.wrapped.clone(), listing)),
            (_, Some(damage)) if self.is_own(at, &listing).await? => {
                damage.lock().header = true;
                Ok(known(self.keys.wrapped.clone(), listing))
            }
            _ if listing.contains_key(HEADER) => Err(RemoteError::corrupt(
                "The remote's objects are not those that were sealed with this stash's key: one has \
                 been changed, swapped or removed. Nothing was taken from it",
            )),
            _ => Err(RemoteError::corrupt(format!(
                "This stash is encrypted, and the remote has lost its {HEADER} or holds a plain \
                 stash. Nothing was taken from it or sent to it"
            ))),
        }
    }

    /// Whether the structure there opens with this key, or the remote has lost it.
    async fn is_own(&self, at: &Revision, listing: &Listing) -> RemoteResult<bool> {
        let structure = listing.get_key_value(&DocId::structure().object_name());
        let Some((name, fingerprint)) = structure else { return Ok(true) };
        let wanted = Listing::from([(name.clone(), fingerprint.clone())]);
        if self.open(at, &wanted).await?.1.is_empty() {
            return Ok(true);
        }
        let others = listing.iter().filter(|(name, _)| name.starts_with("docs/")).take(16);
        let others: Listing = others.map(|(name, it)| (name.clone(), it.clone())).collect();
        Ok(!others.is_empty() && !self.open(at, &others).await?.0.is_empty())
    }

    /// Reads once. Returns what opens, and what came and does not or is lost.
    async fn open(&self, at: &Revision, wanted: &Listing) -> RemoteResult<(Objects, Listing)> {
        let (mut plain, mut bad) = (Objects::new(), Listing::new());
        for (name, bytes) in self.inner.read(at, wanted).await? {
            let Some(fingerprint) = wanted.get(&name) else { continue };
            let opened = match self.inner.verify(&bytes, fingerprint) {
                true if name == FORMAT => Some(bytes),
                true => self.keys.key.open(name.as_bytes(), &bytes),
                false => None,
            };
            match opened {
                Some(bytes) => drop(plain.insert(name, bytes)),
                None => drop(bad.insert(name, fingerprint.clone())),
            }
        }
        Ok(if plain.is_empty() && bad.is_empty() { (plain, wanted.clone()) } else { (plain, bad) })
    }

    /// Each content sealed, with the fingerprint that it then has. It blocks.
    fn seal(&self, push: &Push) -> RemoteResult<Vec<(String, Content, Fingerprint)>> {
        let (mut all, mut remembered) = (Vec::new(), HashMap::new());
        for (name, plain) in push.put.clone() {
            if name == FORMAT {
                let fingerprint = self.inner.fingerprint(&plain.read()?);
                all.push((name, plain, fingerprint));
                continue;
            }
            let mark =
                plain.label().map_or_else(|| Ok(digest(&plain.read()?)), |it| Ok(it.to_owned()));
            let id = (name.clone(), mark?);
            let earlier = self.memory.lock().sealed.get(&id).cloned();
            let nonce = earlier.as_ref().map_or_else(rand::random, |(nonce, _)| *nonce);
            let (key, label, size) = (self.keys.key.clone(), name.clone(), plain.size() + OVERHEAD);
            let read = move || Ok(key.seal(&nonce, label.as_bytes(), &plain.read()?));
            let content = Content::new(size, read).labelled(hex::encode(nonce));
            let fingerprint = match earlier {
                Some((_, fingerprint)) => fingerprint,
                None => self.inner.fingerprint(&content.read()?),
            };
            remembered.insert(id, (nonce, fingerprint.clone()));
            all.push((name, content, fingerprint));
        }
        self.memory.lock().sealed = remembered;
        Ok(all)
    }

    async fn seal_and_push(
        &self,
        base: Option<&Revision>,
        push: &Push,
        wrapped: Option<&Wrapped>,
    ) -> RemoteResult<Pushed> {
        let (listing, current) = match base {
            Some(base) => {
                self.known(base).await.map(|it| (it.listing.clone(), it.wrapped.clone()))?
            }
            None => (Listing::new(), self.keys.wrapped.clone()),
        };
        let own = push.clone();
        let contents = self.blocking(move |store| Ok(store.seal(&own))).await;
        let contents = contents.map_err(|error| RemoteError::network(error.to_string()))??;

        // What does not open goes, so that a replica which has it whole sends it again.
        let mut gone = self.damage.as_ref().map(|it| it.lock().objects.clone()).unwrap_or_default();
        gone.retain(|name| listing.contains_key(name) && !push.put.contains_key(name));
        gone.extend(push.remove.iter().cloned());
        let put = contents.iter().map(|(name, _, it)| (name.clone(), Some(it.clone())));
        let mut listing = changed(listing, gone.iter().map(|name| (name.clone(), None)).chain(put));
        let header = Header::new(&self.keys.key, wrapped.cloned().unwrap_or(current), &listing);
        listing.insert(HEADER.to_owned(), self.inner.fingerprint(&header.to_bytes()));

        let mut sealed = Push { remove: gone.into_iter().collect(), ..Push::default() };
        sealed.put.extend(contents.into_iter().map(|(name, content, _)| (name, content)));
        sealed.put.insert(HEADER.to_owned(), header.to_bytes().into());
        let mut pushed = self.inner.push(base, &sealed).await?;
        pushed.fingerprints.remove(HEADER);

        let known = Known { revision: pushed.revision.clone(), listing, wrapped: header.wrapped };
        let mut memory = self.memory.lock();
        (memory.known, memory.sealed) = (Some(Arc::new(known)), HashMap::new());
        self.damage.iter().for_each(|damage| *damage.lock() = Damage::default());
        Ok(pushed)
    }
}

fn changed(
    mut listing: Listing,
    changes: impl IntoIterator<Item = (String, Option<Fingerprint>)>,
) -> Listing {
    for (name, fingerprint) in changes {
        match fingerprint {
            Some(fingerprint) => listing.insert(name, fingerprint),
            None => listing.remove(&name),
        };
    }
    listing
}

fn altered(name: &str) -> RemoteError {
    RemoteError::corrupt(format!(
        "The remote's {name} cannot be decrypted: it has been changed, swapped or lost"
    ))
}

#[async_trait]
impl Store for Encrypted {
    async fn exists(&self) -> RemoteResult<bool> {
        self.inner.exists().await
    }

    async fn create(&self) -> RemoteResult<()> {
        self.inner.create().await
    }

    async fn is_public(&self) -> RemoteResult<bool> {
        self.inner.is_public().await
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.inner.delete().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        self.inner.head(last).await
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        let mut listing = self.known(at).await?.listing.clone();
        listing.remove(HEADER);
        Ok(listing)
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        let (mut plain, mut rest) = (Objects::new(), wanted.clone());
        // An empty answer would say that all are lost, so it asks on while only damage comes.
        while plain.is_empty() && !rest.is_empty() {
            let doubted;
            (plain, doubted) = self.open(at, &rest).await?;
            if doubted.is_empty() {
                break;
            }
            let (late, bad) = self.open(at, &doubted).await?;
            plain.extend(late);
            for name in bad.into_keys() {
                rest.remove(&name);
                self.damage.as_ref().ok_or_else(|| altered(&name))?.lock().objects.insert(name);
            }
        }
        Ok(plain)
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        self.seal_and_push(base, push, None).await
    }

    fn can_purge(&self) -> bool {
        self.inner.can_purge()
    }

    async fn purge(&self) -> RemoteResult<()> {
        self.inner.purge().await
    }

    /// Whatever [`read`](Self::read) gives has been checked.
    fn verify(&self, _bytes: &[u8], _fingerprint: &str) -> bool {
        true
    }

    fn changes(&self) -> Option<Changes> {
        self.inner.changes()
    }

    fn is_still_at(&self, revision: &Revision) -> bool {
        self.inner.is_still_at(revision)
    }

    fn poll_interval(&self) -> Option<Duration> {
        self.inner.poll_interval()
    }

    fn fingerprint(&self, bytes: &[u8]) -> Fingerprint {
        self.inner.fingerprint(bytes)
    }

    fn budget(&self) -> Option<Budget> {
        self.inner.budget()
    }
}
