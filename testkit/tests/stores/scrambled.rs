//! A store that wraps another and hides what it holds, as encryption would. It is no cryptography.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use stash_engine::provider::{
    About, Batch, Budget, Changes, Content, Context, Listing, Objects, Provider, Push, Pushed,
    Remote, RemoteResult, Revision, Store, async_trait,
};

const PREFIX: usize = 8;

/// A provider whose stores are wrapped, or one such store.
pub(crate) struct Scrambled<T>(pub(crate) T);

/// Scrambles bytes, or unscrambles them.
fn scramble(prefix: [u8; PREFIX], bytes: &mut [u8]) {
    let mut state = u64::from_le_bytes(prefix) | 1;
    for byte in bytes {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        *byte ^= (state >> 56) as u8;
    }
}

/// Noise that compression cannot shrink, and that differs with `seed`.
pub(crate) fn noise(seed: usize, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    scramble((seed as u64 * 2).to_le_bytes(), &mut bytes);
    bytes
}

fn seal(plain: Content) -> Content {
    // It is drawn here and not at each reading, since a content must give the same bytes each time.
    let prefix = RandomState::new().hash_one(()).to_le_bytes();
    Content::new(PREFIX as u64 + plain.size(), move || {
        let mut bytes = plain.read()?;
        scramble(prefix, &mut bytes);
        Ok([&prefix[..], &bytes].concat())
    })
}

fn unseal(sealed: &[u8]) -> Option<Vec<u8>> {
    let (prefix, rest) = sealed.split_first_chunk()?;
    let mut bytes = rest.to_vec();
    scramble(*prefix, &mut bytes);
    Some(bytes)
}

#[async_trait]
impl<P: Provider> Provider for Scrambled<P> {
    fn about(&self) -> About {
        self.0.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let Remote::Store(store) = self.0.open(location, context)? else { panic!("not a store") };
        Ok(Remote::store(Scrambled(store)))
    }

    async fn locate(&self, answer: &str, context: &Context) -> RemoteResult<String> {
        self.0.locate(answer, context).await
    }
}

#[async_trait]
impl Store for Scrambled<Arc<dyn Store>> {
    async fn exists(&self) -> RemoteResult<bool> {
        self.0.exists().await
    }

    async fn create(&self) -> RemoteResult<()> {
        self.0.create().await
    }

    async fn is_public(&self) -> RemoteResult<bool> {
        self.0.is_public().await
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.0.delete().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        self.0.head(last).await
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        self.0.list(at).await
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        let mut wanted = wanted.clone();
        // An empty answer would say that all are lost, so it asks on while only damage comes.
        loop {
            let (sealed, mut plain) = (self.0.read(at, &wanted).await?, Objects::new());
            for (name, bytes) in &sealed {
                if wanted.remove(name).is_some_and(|listed| self.0.verify(bytes, &listed)) {
                    plain.extend(unseal(bytes).map(|bytes| (name.clone(), bytes)));
                }
            }
            if !plain.is_empty() || sealed.is_empty() || wanted.is_empty() {
                return Ok(plain);
            }
        }
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let mut sealed = Push::default();
        sealed.put = push.put.iter().map(|(name, it)| (name.clone(), seal(it.clone()))).collect();
        sealed.remove.clone_from(&push.remove);
        self.0.push(base, &sealed).await
    }

    fn verify(&self, _bytes: &[u8], _fingerprint: &str) -> bool {
        true
    }

    fn changes(&self) -> Option<Changes> {
        self.0.changes()
    }

    fn budget(&self) -> Option<Budget> {
        self.0.budget()
    }
}
