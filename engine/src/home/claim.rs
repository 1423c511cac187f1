//! Whether a stash may be put on a remote, and with which encryption.

use std::sync::Arc;

use super::Home;
use super::remotes::ConnectOptions;
use crate::encryption::{Encrypted, Keys, Passphrase};
use crate::env::Blocking;
use crate::model::{Error, Key, Progress, RemoteError, RemoteErrorKind, Result};
use crate::provider::{Remote, Store};
use crate::replica::Replica;
use crate::stash::Stash;
use crate::sync::{Survey, as_store, retrying, survey};

impl Home {
    /// Creates the remote if it does not exist. Returns what it holds, and the keys to use there.
    pub(super) async fn claim(
        &self,
        stash: &Stash,
        key: &Key,
        how: &ConnectOptions,
    ) -> Result<(Survey, Option<Keys>)> {
        let ConnectOptions { public, encrypt, passphrase, progress } = how;
        let own = stash.replica.blocking(keys_of).await?;
        let remote = stash.syncer.remote(key).await?;
        if *encrypt || own.is_some() {
            as_store(&remote, key)?;
        }
        if !public {
            self.refuse_if_public(stash, key, progress).await?;
        }
        let ensure =
            || async { if remote.exists().await? { Ok(()) } else { remote.create().await } };
        self.call(progress, ensure).await?;
        let Remote::Store(store) = &remote else { return Ok((Survey::default(), None)) };

        let refuse = |why: &str| Err(Error::Encryption(format!("{key} {why}")));
        match (self.survey(&**store, key, progress).await, passphrase) {
            (Err(Error::PassphraseNeeded(_)), Some(passphrase)) => {
                let store = self.unlock(stash, key, passphrase, progress).await?;
                Ok((self.survey(&store, key, progress).await?, Some(store.keys())))
            }
            (Err(needed @ Error::PassphraseNeeded(_)), None) => {
                let Some(keys) = own else { return Err(needed) };
                let store = Encrypted::new(store.clone(), keys);
                match self.survey(&store, key, progress).await {
                    Err(error) if error.remote_kind() == Some(RemoteErrorKind::Corrupt) => {
                        Err(needed)
                    }
                    found => Ok((found?, Some(store.keys()))),
                }
            }
            (Err(other), _) => Err(other),
            (Ok(found), _) if found.is_used && (*encrypt || own.is_some()) => refuse(
                "holds or has held a stash in plain text, so an encrypted one needs another remote",
            ),
            (Ok(found), Some(passphrase)) if *encrypt => {
                Ok((found, Some(passphrase.blocking(Keys::generate).await?)))
            }
            (Ok(_), None) if *encrypt => refuse("cannot be encrypted without a passphrase"),
            (Ok(_), Some(_)) => refuse("is not encrypted, so it has no passphrase"),
            (Ok(found), None) => Ok((found, own)),
        }
    }

    /// The encrypted remote at `key`, opened with its passphrase.
    pub(super) async fn unlock(
        &self,
        stash: &Stash,
        key: &Key,
        passphrase: &Passphrase,
        progress: &Progress,
    ) -> Result<Encrypted> {
        let store = as_store(&stash.syncer.remote(key).await?, key)?;
        retrying(self.env(), progress, || Encrypted::unlock(store.clone(), key, passphrase)).await
    }

    async fn survey(&self, store: &dyn Store, key: &Key, progress: &Progress) -> Result<Survey> {
        let look = || async {
            survey(store, key).await.map_err(|error| match error.remote_kind() {
                // It is known to exist, and a server can take a moment to show a new one.
                Some(RemoteErrorKind::NotFound) => RemoteError::network(error.to_string()).into(),
                _ => error,
            })
        };
        retrying(self.env(), progress, look).await
    }

    /// Fails if anyone may read the remote, as its own provider says or another that knows its address.
    pub(super) async fn refuse_if_public(
        &self,
        stash: &Stash,
        key: &Key,
        progress: &Progress,
    ) -> Result<()> {
        let mut is_public = match stash.syncer.remote(key).await? {
            Remote::Store(store) => self.call(progress, || store.is_public()).await?,
            Remote::Custom(_) => false,
        };
        let own = key.clone();
        for store in self.blocking(move |home| Ok(home.other_stores(&own))).await? {
            // Syncing does not need that provider's server, which may be out of reach for good.
            is_public |= store.is_public().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot tell whether {key} is public");
                false
            });
        }
        if is_public { Err(Error::RemotePublic(key.clone())) } else { Ok(()) }
    }

    /// The remote at `key`, as opened by each other provider that recognises its location.
    fn other_stores(&self, key: &Key) -> Vec<Arc<dyn Store>> {
        let others = self.registry().iter().filter(|it| it.about().prefix != key.prefix());
        let stores = others.filter_map(|provider| {
            let context = self.context(provider.about().prefix).ok()?;
            match provider.open(&provider.recognise(key.location(), &context)?, &context).ok()? {
                Remote::Store(store) => Some(store),
                Remote::Custom(_) => None,
            }
        });
        stores.collect()
    }
}

pub(super) fn keys_of(replica: &Replica) -> Result<Option<Keys>> {
    replica.query(|tx| Ok(tx.encryption().cloned()))
}

/// Gives a stash these keys for its remote, which is at `key`.
pub(super) async fn set_keys(stash: &Stash, key: &Key, keys: Option<Keys>) -> Result<()> {
    let key = key.clone();
    let set = move |replica: &Replica| {
        replica.record(|tx| match tx.encryption() == keys.as_ref() {
            true => Ok(()),
            false => tx.remote().forget().and_then(|()| tx.set_remote(key, keys)),
        })
    };
    stash.replica.blocking(set).await
}
