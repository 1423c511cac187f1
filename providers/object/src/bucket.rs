//! Requests to the storage behind a remote, each with a deadline and a classified failure.

use std::error::Error as StdError;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use object_store::path::Path;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode};
use stash_engine::provider::{RemoteError, RemoteErrorKind, RemoteResult};

/// How many requests one call has under way at once.
pub(crate) const CONCURRENCY: usize = 16;

/// How long a request may take, beyond the time that its bytes need.
pub(crate) const DEADLINE: Duration = Duration::from_secs(30);

/// The slowest transfer that is waited for, in bytes a second.
const SLOWEST: u64 = 16 << 10;

/// The keys under one prefix of an object store.
pub(crate) struct Bucket {
    storage: Arc<dyn ObjectStore>,
    root: Path,
    /// The remote's key, for messages.
    pub(crate) name: String,
}

/// One key of a listing.
pub(crate) struct Listed {
    /// Its name within the folder that was listed.
    pub(crate) name: String,
    /// Differs if the key is written again with other bytes.
    pub(crate) tag: String,
}

impl Bucket {
    pub(crate) fn new(storage: Arc<dyn ObjectStore>, root: Path, name: String) -> Self {
        Self { storage, root, name }
    }

    /// The bytes at `key`, or `None` if it is absent or longer than `limit`.
    pub(crate) async fn get(&self, key: &str, limit: u64) -> RemoteResult<Option<Vec<u8>>> {
        self.request(limit, async {
            match absent_as_none(self.storage.get(&self.path(key)).await)? {
                Some(found) if found.meta.size <= limit => Ok(Some(found.bytes().await?.into())),
                _ => Ok(None),
            }
        })
        .await
    }

    pub(crate) async fn has(&self, key: &str) -> RemoteResult<bool> {
        let found = async { absent_as_none(self.storage.head(&self.path(key)).await) };
        Ok(self.request(0, found).await?.is_some())
    }

    pub(crate) async fn put(&self, key: &str, bytes: Vec<u8>) -> RemoteResult<()> {
        let path = self.path(key);
        self.request(bytes.len() as u64, self.storage.put(&path, bytes.into())).await.map(drop)
    }

    /// Writes `key` only if it is absent, and says whether it did.
    pub(crate) async fn put_new(&self, key: &str, bytes: Vec<u8>) -> RemoteResult<bool> {
        self.request(bytes.len() as u64, async {
            match self.storage.put_opts(&self.path(key), bytes.into(), PutMode::Create.into()).await
            {
                Err(Error::AlreadyExists { .. }) => Ok(false),
                other => other.map(|_| true),
            }
        })
        .await
    }

    /// The keys directly inside `folder`. It is one request for each thousand.
    pub(crate) async fn list(&self, folder: &str) -> RemoteResult<Vec<Listed>> {
        let folder = self.path(folder);
        let mut found = self.storage.list(Some(&folder));
        let mut listed = Vec::new();
        while let Some(meta) = self.request(0, async { found.next().await.transpose() }).await? {
            if let Some(name) = meta.location.filename()
                && meta.location.parent().as_ref() == Some(&folder)
            {
                let tag = meta.e_tag.unwrap_or_else(|| meta.last_modified.to_string());
                listed.push(Listed { name: name.to_owned(), tag });
            }
        }
        Ok(listed)
    }

    /// Removes keys, in no particular order. Those that are gone already do not matter.
    pub(crate) async fn remove(&self, keys: Vec<String>) -> RemoteResult<()> {
        // A request takes a thousand, but a hundred are sure to fit the deadline.
        for keys in keys.chunks(100) {
            let paths: Vec<_> = keys.iter().map(|key| Ok(self.path(key))).collect();
            let mut removals = self.storage.delete_stream(stream::iter(paths).boxed());
            let all = async {
                while let Some(removal) = removals.next().await {
                    absent_as_none(removal)?;
                }
                Ok(())
            };
            self.request(0, all).await?;
        }
        Ok(())
    }

    /// The error for a manifest or a tree that cannot be used.
    pub(crate) fn damaged(&self, key: &str) -> RemoteError {
        RemoteError::corrupt(format!(
            "{} is damaged: {key} is missing or unreadable. To rebuild it, delete the numbered \
             files in its manifests folder, then sync every replica",
            self.name
        ))
    }

    fn path(&self, key: &str) -> Path {
        key.split('/').fold(self.root.clone(), Path::join)
    }

    async fn request<T>(
        &self,
        size: u64,
        request: impl Future<Output = Result<T, Error>>,
    ) -> RemoteResult<T> {
        let deadline = DEADLINE + Duration::from_secs(size / SLOWEST);
        match tokio::time::timeout(deadline, request).await {
            Ok(result) => result.map_err(|error| classify(&self.name, &error)),
            Err(_) => Err(RemoteError::network(format!(
                "{} did not answer within {} seconds",
                self.name,
                deadline.as_secs()
            ))),
        }
    }
}

fn absent_as_none<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Finds the cause in the chain of `error`: a failure that the S3 transport has classified
/// already, or one from the file system.
pub(crate) fn classify(name: &str, error: &(dyn StdError + 'static)) -> RemoteError {
    let failed = |kind, cause: &dyn StdError| RemoteError::new(kind, format!("{name}: {cause}"));
    for cause in std::iter::successors(Some(error), |&cause| cause.source()) {
        if let Some(known) = cause.downcast_ref::<RemoteError>() {
            return failed(known.kind(), known);
        }
        if let Some(system) = cause.downcast_ref::<io::Error>() {
            return failed(kind_of(system), system);
        }
    }
    failed(RemoteErrorKind::Network, error)
}

fn kind_of(error: &io::Error) -> RemoteErrorKind {
    use io::ErrorKind::*;
    match error.kind() {
        PermissionDenied | ReadOnlyFilesystem => RemoteErrorKind::Auth,
        NotFound => RemoteErrorKind::NotFound,
        AlreadyExists | FileTooLarge | InvalidFilename | IsADirectory | NotADirectory
        | QuotaExceeded | StorageFull | Unsupported => RemoteErrorKind::Rejected,
        _ => RemoteErrorKind::Network,
    }
}
