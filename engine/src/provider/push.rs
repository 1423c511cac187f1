//! A batch whose contents are read one at a time, so that a push of any size takes little memory.

use std::collections::BTreeMap;

use std::sync::Arc;

use super::store::{Batch, Listing, Object, Revision, Store};
use crate::model::{FilePath, RemoteResult};

/// Changes to a remote that take effect together or not at all. Each field means what it does in a
/// [`Batch`]. Clones share the contents.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Push {
    /// Objects to add or replace, by name.
    pub put: BTreeMap<String, Content>,
    /// Those of `put` whose content goes at the end of the present object, which has this
    /// fingerprint. Filled only for a store with [`Deltas`](super::Deltas), which fails with `Corrupt`
    /// if it lacks those bytes.
    pub append_to: Listing,
    /// Names of objects to remove.
    pub remove: Vec<String>,
    /// Plain files to add or replace.
    pub render: BTreeMap<FilePath, Content>,
    /// Plain files to remove.
    pub unrender: Vec<String>,
    /// Plain files that stay while they have these fingerprints.
    pub keep: Listing,
    /// One line for people. A store that wraps another and hides what it holds empties it.
    pub summary: String,
}

/// What a push made of a remote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// The new revision.
    pub revision: Revision,
    /// What [`Store::list`] gives there for each object that was put.
    pub fingerprints: Listing,
}

impl Pushed {
    /// A push that made `revision`.
    pub fn new(revision: Revision, fingerprints: Listing) -> Self {
        Self { revision, fingerprints }
    }
}

/// Bytes that are fetched when they are wanted, and are the same each time.
#[derive(Clone, derive_more::Debug)]
#[debug("Content({size} bytes)")]
pub struct Content {
    size: u64,
    label: Option<Arc<str>>,
    read: Arc<dyn Fn() -> RemoteResult<Vec<u8>> + Send + Sync>,
}

impl Content {
    /// The `size` bytes that `read` gives.
    pub fn new(
        size: u64,
        read: impl Fn() -> RemoteResult<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        Self { size, label: None, read: Arc::new(read) }
    }

    /// The same, under a label that no content with other bytes has.
    #[must_use]
    pub fn labelled(self, label: impl Into<Arc<str>>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// What a store can know these bytes by in a later push, and so need not read them again.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// How many bytes there are.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes. It may wait for the local disk.
    pub fn read(&self) -> RemoteResult<Vec<u8>> {
        (self.read)()
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self::new(bytes.len() as u64, move || Ok(bytes.clone()))
    }
}

impl Push {
    /// All of it in memory.
    pub(super) fn load<S: Store + ?Sized>(&self, store: &S) -> RemoteResult<Batch> {
        let Self { put, remove, render, unrender, keep, summary, .. } = self.clone();
        let mut batch = Batch { remove, unrender, keep, summary, ..Batch::default() };
        for (name, content) in put {
            let bytes = content.read()?;
            batch.put.push(Object::with(store.fingerprint(&bytes), name, bytes));
        }
        for (path, content) in render {
            batch.render.insert(path, content.read()?);
        }
        Ok(batch)
    }
}

impl From<&Batch> for Push {
    fn from(batch: &Batch) -> Self {
        let Batch { put, remove, render, unrender, keep, summary } = batch.clone();
        let put = put.iter().map(|it| (it.name().to_owned(), it.bytes().to_vec().into())).collect();
        let render = render.into_iter().map(|(path, bytes)| (path, bytes.into())).collect();
        Self { put, append_to: Listing::new(), remove, render, unrender, keep, summary }
    }
}
