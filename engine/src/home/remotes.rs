//! The operations of a home that involve a remote: keys, credentials, and the life of a stash.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Home;
use super::claim::{keys_of, set_keys};
use crate::encryption::Passphrase;
use crate::env::Blocking;
use crate::model::{
    DocId, Error, Key, Progress, Remedy, RemoteErrorKind, RemoteResult, Result, StashName,
    SyncOptions, SyncReport, digest,
};
use crate::provider::{Context, Remote, Store};
use crate::replica::{Meta, RemoteCopy, Replica};
use crate::settings;
use crate::stash::Stash;
use crate::sync::{Mode, retrying};

/// How to join.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JoinOptions {
    /// Makes a stash of a remote that has only plain files. That needs write access.
    pub adopt: bool,
    /// Allows `adopt` at a remote that anyone may read.
    pub public: bool,
    /// Makes a replica that follows the remote, sends nothing and refuses every change.
    pub read_only: bool,
    /// Opens an encrypted remote, which is otherwise [`Error::PassphraseNeeded`]. With one, a remote
    /// that is not encrypted is refused.
    pub passphrase: Option<Passphrase>,
    /// Hears how far it has come.
    pub progress: Progress,
}

/// How to give a stash a remote. A `&Progress` stands for the defaults with that progress.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// Allows a remote that anyone may read, which is otherwise [`Error::RemotePublic`].
    pub public: bool,
    /// Encrypts a remote that has never been used, with a new key. A stash that is encrypted already
    /// stays so without this, and keeps its key.
    pub encrypt: bool,
    /// Wraps that new key, or opens a remote that is encrypted already.
    pub passphrase: Option<Passphrase>,
    /// Hears how far it has come.
    pub progress: Progress,
}

impl From<&Progress> for ConnectOptions {
    fn from(progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..Self::default() }
    }
}

impl Home {
    /// Turns a key as a person typed it, such as `github:notes` or a repository's web address, into
    /// the key to store. The provider may ask its server.
    pub async fn locate(&self, text: &str) -> Result<Key> {
        let typed = text.to_owned();
        let (key, context) = self
            .blocking(move |home| {
                home.recognise(&typed)
                    .and_then(|key| Ok((key.clone(), home.context(key.prefix())?)))
            })
            .await?;
        let (prefix, answer) = (key.prefix(), key.location());
        let provider = self.registry().get(prefix)?;
        let location =
            self.call(&Progress::default(), || provider.locate(answer, &context)).await?;
        format!("{prefix}:{location}").parse()
    }

    /// The part of [`locate`](Self::locate) that asks no server, which tells the provider. It blocks.
    pub fn recognise(&self, text: &str) -> Result<Key> {
        let text = text.trim();
        for provider in self.registry().iter() {
            let prefix = provider.about().prefix;
            if let Some(location) = provider.recognise(text, &self.context(prefix)?) {
                return format!("{prefix}:{location}").parse();
            }
        }
        let start = text.split_once(':').map_or("", |(start, _)| start);
        let is_address = ["https", "http", "ssh"].contains(&start) || start.contains('@');
        match self.registry().offered().find(|about| about.takes_addresses && is_address) {
            Some(about) => format!("{}:{text}", about.prefix).parse(),
            None => text.parse(),
        }
    }

    /// Opens a store apart from any stash, as a server that keeps stashes there does. It blocks.
    pub fn open_store(&self, key: &Key) -> Result<Arc<dyn Store>> {
        let cache =
            self.path().join(".cache").join(key.prefix()).join(digest(key.location().as_bytes()));
        match self.registry().open(key, &self.0.config.context(key.prefix(), cache, self.env())?)? {
            Remote::Store(store) => Ok(store),
            Remote::Custom(_) => {
                Err(Error::invalid("key", key.prefix(), "that kind of remote is no store"))
            }
        }
    }

    /// Checks new values for a provider's settings, saves them in `config.json` if they work, and
    /// says whose credentials they are if the provider can tell. A blank value removes the setting.
    pub async fn authenticate(
        &self,
        prefix: &str,
        values: &BTreeMap<String, String>,
    ) -> Result<Option<String>> {
        let provider = self.registry().get(prefix)?;
        let prefix = provider.about().prefix;
        let mut context = self.blocking(move |home| home.context(prefix)).await?;
        for (name, value) in values {
            context = context.with_setting(name, value);
        }
        let checked = |name: &String| (name.clone(), context.setting(name).map(str::to_owned));
        let values: BTreeMap<_, _> = values.keys().map(checked).collect();
        let identity = self.call(&Progress::default(), || provider.identify(&context)).await?;
        self.blocking(Self::prepare).await?;
        self.blocking(move |home| settings::save(&home.0.config.file, prefix, &values)).await?;
        Ok(identity)
    }

    /// Creates a stash together with its remote, or on a remote that exists and is empty.
    pub async fn create_with_remote(
        &self,
        name: &StashName,
        key: &Key,
        options: impl Into<ConnectOptions>,
    ) -> Result<Stash> {
        let how @ ConnectOptions { progress, .. } = &options.into();
        let (name, own_key) = (name.clone(), key.clone());
        let new = self.blocking(move |home| home.begin_new(&name, Some(own_key))).await?;
        match self.claim(&new.stash, key, how).await {
            Ok((found, keys)) if found.documents.is_empty() => {
                set_keys(&new.stash, key, keys).await?;
            }
            Ok(_) | Err(Error::PassphraseNeeded(_) | Error::WrongPassphrase(_)) => {
                return Err(Error::RemoteInUse(key.clone()));
            }
            Err(other) => return Err(other),
        }
        let report =
            new.stash.syncer.sync(Mode::Connect, &SyncOptions::reporting(progress)).await?;
        // A remote with its own protocol shows what it holds only by syncing.
        if report.received > 0 {
            return Err(Error::RemoteInUse(key.clone()));
        }
        self.blocking(|home| home.finish(new)).await
    }

    /// Makes a replica of the stash at a remote. It needs only read access, and leaves nothing
    /// behind if it fails.
    pub async fn join(&self, name: &StashName, key: &Key, options: &JoinOptions) -> Result<Stash> {
        self.registry().get(key.prefix())?;
        let (name, key) = (name.clone(), key.clone());
        let (own_key, read_only) = (key.clone(), options.read_only);
        let new = self.blocking(move |home| home.begin(&name, Some(own_key), read_only)).await?;
        if let Some(passphrase) = &options.passphrase {
            let store = self.unlock(&new.stash, &key, passphrase, &options.progress).await?;
            set_keys(&new.stash, &key, Some(store.keys())).await?;
        }
        if options.adopt && !options.public {
            self.refuse_if_public(&new.stash, &key, &options.progress).await?;
        }
        let sync = SyncOptions::reporting(&options.progress);
        new.stash.syncer.sync(Mode::Join { adopt: options.adopt }, &sync).await?;
        let structure = |it: &Replica| it.query(|tx| tx.remote().copy(&DocId::structure()));
        match new.stash.replica.blocking(structure).await? {
            RemoteCopy::Merged(_) => self.blocking(|home| home.finish(new)).await,
            RemoteCopy::Absent => Err(Error::RemoteEmpty(key)),
            RemoteCopy::Damaged | RemoteCopy::Unmerged => Err(Error::Blocked(
                format!("The structure at {key} is damaged"),
                Remedy::Verify(None),
            )),
        }
    }

    /// Gives a stash a remote, or moves it to another, and syncs. The remote is created if need be,
    /// and must be empty or hold the same stash. The old remote is read once more, and then left.
    pub async fn connect(
        &self,
        name: &StashName,
        key: &Key,
        options: impl Into<ConnectOptions>,
    ) -> Result<SyncReport> {
        let how @ ConnectOptions { progress, .. } = &options.into();
        let name = name.clone();
        let stash = self.blocking(move |home| home.stash(&name)).await?;
        let options = SyncOptions::reporting(progress);
        let old = stash.replica.blocking(changeable_key).await?;
        if old.as_ref() == Some(key) {
            // Connecting again is how a remote that was deleted is made anew.
            let _lock = stash.syncer.lock().await?;
            let (_, keys) = self.claim(&stash, key, how).await?;
            set_keys(&stash, key, keys).await?;
            // A store's listing shows what it has lost, but nothing would show it for this kind.
            if let Remote::Custom(_) = stash.syncer.remote(key).await? {
                stash.syncer.forget_remote().await?;
            }
        } else {
            if let Err(error) = stash.syncer.pull(&options).await {
                tracing::warn!(%error, "the old remote could not be read; changes that only it has stay there");
            }
            let _lock = stash.syncer.lock().await?;
            let (found, keys) = self.claim(&stash, key, how).await?;
            stash.syncer.switch((key.clone(), keys), found.documents, found.structure).await?;
        }
        stash.syncer.sync(Mode::Connect, &options).await
    }

    /// Gives an encrypted stash another passphrase, for every later join. Its key stays the same, so
    /// the replicas that have it go on as they are.
    pub async fn change_passphrase(
        &self,
        name: &StashName,
        passphrase: &Passphrase,
        progress: &Progress,
    ) -> Result<()> {
        let (name, passphrase) = (name.clone(), passphrase.clone());
        let (stash, keys) = self
            .blocking(move |home| {
                let stash = home.stash(&name)?;
                changeable_key(&stash.replica)?;
                let plain = || Error::Encryption(format!("{name} is not encrypted"));
                let keys = keys_of(&stash.replica)?.ok_or_else(plain)?;
                Ok((stash, keys.with_passphrase(&passphrase)?))
            })
            .await?;
        stash.syncer.rewrap(keys, &SyncOptions::reporting(progress)).await
    }

    /// Deletes a stash from this home, with any changes that were never synced. Its remote and the
    /// files in its linked folder stay. It may be one whose `meta.json` does not parse.
    pub async fn delete(&self, name: &StashName) -> Result<()> {
        let own = name.clone();
        self.blocking(move |home| {
            let Err(Error::Settings { .. }) = home.read_meta(&own) else { return Ok(()) };
            // It becomes a local stash, so that it goes under the same locks as any other.
            Meta::new(&own, home.env()).write(&home.layout(&own))
        })
        .await?;
        self.remove(name, false).await
    }

    /// Deletes a stash's remote, for everyone, and then the stash. If the remote cannot be deleted,
    /// the stash stays too.
    pub async fn delete_with_remote(&self, name: &StashName) -> Result<()> {
        self.remove(name, true).await
    }

    async fn remove(&self, name: &StashName, with_remote: bool) -> Result<()> {
        let name = name.clone();
        let stash = self.blocking(move |home| home.stash(&name)).await?;
        let lock = stash.syncer.lock().await?;
        if with_remote && let Some(key) = stash.replica.blocking(changeable_key).await? {
            let remote = stash.syncer.remote(&key).await?;
            let was_tried = AtomicBool::new(false);
            let delete = || async {
                let is_repeat = was_tried.swap(true, Ordering::Relaxed);
                match remote.delete().await {
                    // At first that may be a token which cannot see it; later, a reply that was lost.
                    Err(error) if is_repeat && error.kind() == RemoteErrorKind::NotFound => Ok(()),
                    other => other,
                }
            };
            self.call(&Progress::default(), delete).await?;
        }
        self.blocking(move |home| home.erase(&stash, lock)).await
    }

    /// Makes one call to a provider, under the retry policy.
    pub(super) async fn call<T, F: Future<Output = RemoteResult<T>>>(
        &self,
        progress: &Progress,
        call: impl Fn() -> F,
    ) -> Result<T> {
        retrying(self.env(), progress, || async { Ok(call().await?) }).await
    }

    /// A context for calls that concern no stash.
    pub(super) fn context(&self, prefix: &str) -> Result<Context> {
        self.0.config.context(prefix, self.path().join(".cache").join(prefix), self.env())
    }
}

/// The key of a replica that may change its remote.
fn changeable_key(replica: &Replica) -> Result<Option<Key>> {
    replica.query(|tx| tx.check_changeable().map(|()| tx.key().cloned()))
}
