//! The stashes that a hub hosts: where they are kept, and who is connected to them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stash_engine::StashName;
use stash_engine::provider::{Context, Provider, Remote, Store};
use stash_provider_hub::Host;
use stash_provider_object::DirProvider;
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};
use crate::store::Records;
use crate::{HubOptions, blocking};

/// Opens the store that keeps the hosted stash of this name, or says why it cannot. It may block.
pub type Stores = Arc<dyn Fn(&StashName) -> Result<Arc<dyn Store>, String> + Send + Sync>;

/// Where hosted stashes are kept.
#[derive(Clone)]
pub(crate) struct Storage {
    folder: PathBuf,
    stores: Option<Stores>,
}

impl Storage {
    pub(crate) fn new(options: &HubOptions) -> Self {
        Self { folder: options.folder.clone(), stores: options.stores.clone() }
    }

    pub(crate) async fn open(&self, name: &StashName) -> Result<(Arc<dyn Store>, Arc<Host>)> {
        let (Self { folder, stores }, name) = (self.clone(), name.clone());
        blocking::run(move || {
            let folder = std::path::absolute(&folder).map_err(Error::at(&folder))?;
            let scratch = folder.join("tmp");
            std::fs::create_dir_all(&scratch).map_err(Error::at(&scratch))?;
            let in_folder = || {
                let [place, cache] =
                    ["stashes", "cache"].map(|it| folder.join(it).join(name.as_str()));
                match DirProvider.open(&place.to_string_lossy(), &Context::new(cache)) {
                    Ok(Remote::Store(store)) => Ok(store),
                    Ok(_) => Err("dir: is no store".to_owned()),
                    Err(error) => Err(error.to_string()),
                }
            };
            let store =
                stores.map_or_else(in_folder, |open| open(&name)).map_err(Error::Storage)?;
            let host = Host::new(store.clone(), scratch).map_err(Error::storage)?;
            Ok((store, host))
        })
        .await
    }
}

pub(crate) struct Hosting {
    storage: Storage,
    hosts: tokio::sync::Mutex<HashMap<StashName, Arc<Host>>>,
    /// For each replica that has connected, what is cancelled once it has been revoked.
    replicas: Mutex<HashMap<String, CancellationToken>>,
}

impl Hosting {
    pub(crate) fn new(storage: Storage) -> Self {
        Self { storage, hosts: Default::default(), replicas: Mutex::default() }
    }

    /// The one host of a stash.
    pub(crate) async fn host(&self, name: &StashName) -> Result<Arc<Host>> {
        let mut hosts = self.hosts.lock().await;
        if let Some(host) = hosts.get(name) {
            return Ok(host.clone());
        }
        let (_, host) = self.storage.open(name).await?;
        Ok(hosts.entry(name.clone()).or_insert(host).clone())
    }

    pub(crate) fn revocation(&self, replica: &str) -> CancellationToken {
        self.replicas().entry(replica.to_owned()).or_default().clone()
    }

    pub(crate) async fn drop_revoked(&self, records: &Records) -> Result<()> {
        // Listed first, or a replica let in during the query would be taken for a revoked one.
        let known: Vec<String> = self.replicas().keys().cloned().collect();
        if !known.is_empty() {
            let stored = records.replica_ids().await?;
            let revoked = known.iter().filter(|id| !stored.contains(*id));
            revoked.filter_map(|id| self.replicas().remove(id)).for_each(|it| it.cancel());
        }
        Ok(())
    }

    fn replicas(&self) -> MutexGuard<'_, HashMap<String, CancellationToken>> {
        self.replicas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
