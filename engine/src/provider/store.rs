//! The contract of dumb storage: named objects, replaced atomically and conditionally.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use super::deltas::Deltas;
use super::push::{Push, Pushed};
use super::rendering::Rendering;
use super::{Budget, Changes};
use crate::model::{FilePath, RemoteResult};

/// Names one state of a remote. Its form is the store's own; the engine only saves and compares it.
pub type Revision = String;

/// Identifies an object's bytes, as computed by [`Store::fingerprint`].
pub type Fingerprint = String;

/// Object names, each with the fingerprint of its bytes.
pub type Listing = BTreeMap<String, Fingerprint>;

/// Object names, each with its bytes.
pub type Objects = BTreeMap<String, Vec<u8>>;

/// Storage for one stash: a map from names to bytes that changes a whole [`Batch`] at a time.
///
/// Names are relative paths in ASCII: at present `format`, `structure.automerge`,
/// `docs/ID.automerge`, `encryption.json` and, for a store with a [`Rendering`], `skipped.json`. A store
/// attaches no meaning to them or to the bytes. Any call may be dropped at an await, and the next one
/// may come from another process.
#[async_trait]
pub trait Store: Send + Sync {
    /// Whether the remote has been created. An empty remote exists.
    async fn exists(&self) -> RemoteResult<bool>;

    /// Creates the remote, empty and private. The engine calls it only when it does not exist.
    async fn create(&self) -> RemoteResult<()>;

    /// Whether anyone at all may read the remote: no if it does not exist, or the store cannot tell.
    ///
    /// The engine asks before it first puts a stash there, and may ask about a remote that another
    /// provider will sync with, for which this one has no credentials.
    async fn is_public(&self) -> RemoteResult<bool> {
        Ok(false)
    }

    /// Deletes the remote and all it holds.
    async fn delete(&self) -> RemoteResult<()>;

    /// The current revision, or `None` if nothing was ever published.
    ///
    /// `last` is the revision this replica saw last. An idle sync is this call alone, so it should
    /// cost one request when nothing has changed. A remote that does not exist is a `NotFound`
    /// error and never `None`.
    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>>;

    /// Every object at a revision. Fails with `LostRace` if that revision can no longer be read.
    async fn list(&self, at: &Revision) -> RemoteResult<Listing>;

    /// The bytes of objects that [`list`](Self::list) gave for the same revision.
    ///
    /// A store may return only some of them, to bound its memory or because a later request
    /// failed; the engine asks again for the rest. An answer with none of them means that they are
    /// all lost. Fails with `LostRace` if the revision can no longer be read.
    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects>;

    /// Applies the whole batch if the remote is still at `base`, and returns the new revision.
    ///
    /// Otherwise it changes nothing that readers see and fails with `LostRace`. An object that is
    /// put again with the fingerprint it already has must be written again, since that is how
    /// damage is mended.
    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision>;

    /// As [`publish`](Self::publish), which by default it calls with all of the push in memory.
    ///
    /// The engine calls only this. A store that implements it reads one content at a time, and
    /// then implements `publish` by it, with `Push::from`.
    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let batch = push.load(self)?;
        let put = batch.put.iter().map(|it| (it.name.clone(), it.fingerprint.clone()));
        Ok(Pushed::new(self.publish(base, &batch).await?, put.collect()))
    }

    /// Whether nothing of an earlier revision is left after [`purge`](Self::purge). A store that keeps
    /// only its latest revision says yes, and need do no more.
    fn can_purge(&self) -> bool {
        false
    }

    /// Deletes every byte that the current revision does not need. The engine calls it once something
    /// has been forgotten, and again after a failure. It may make a new revision with the same objects.
    async fn purge(&self) -> RemoteResult<()> {
        Ok(())
    }

    /// Whether bytes that were read are those which a listing gave this fingerprint.
    ///
    /// A store that wraps another and changes the bytes has only the other's fingerprints. It
    /// checks what it reads against those, leaves out what fails, and says yes here.
    fn verify(&self, bytes: &[u8], fingerprint: &str) -> bool {
        self.fingerprint(bytes) == fingerprint
    }

    /// Present if the store can tell when the remote changes.
    fn changes(&self) -> Option<Changes> {
        None
    }

    /// Whether a live connection shows, without a request, that the remote is still at `revision`.
    /// A background sync, or one around a tool call, then leaves out [`head`](Self::head).
    fn is_still_at(&self, _revision: &Revision) -> bool {
        false
    }

    /// How often [`head`](Self::head) may be asked while someone is active, if that is more often
    /// than the interval in the settings.
    fn poll_interval(&self) -> Option<Duration> {
        None
    }

    /// Present if the store can move only what has changed.
    fn deltas(&self) -> Option<&dyn Deltas> {
        None
    }

    /// The fingerprint that [`list`](Self::list) gives for these bytes: by default their SHA-256,
    /// in hexadecimal.
    fn fingerprint(&self, bytes: &[u8]) -> Fingerprint {
        hex::encode(Sha256::digest(bytes))
    }

    /// How often the remote may be written to, if that is limited.
    fn budget(&self) -> Option<Budget> {
        None
    }

    /// Present if the store also shows the files in plain form, where people may edit them.
    fn rendering(&self) -> Option<&dyn Rendering> {
        None
    }
}

/// Changes to a remote that take effect together or not at all.
///
/// A field that is added later will be a hint, or be filled only for a store that asks for it, as
/// `render` is. A store that applies these fields has applied the whole batch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Batch {
    /// Objects to add or replace.
    pub put: Vec<Object>,
    /// Names of objects to remove. Each is in the base revision and not in `put`.
    pub remove: Vec<String>,
    /// Plain files to add or replace. Filled only for a store with a [`Rendering`].
    pub render: BTreeMap<FilePath, Vec<u8>>,
    /// Plain files to remove, spelled as at the remote. Some may be absent already; none is in
    /// `render`, but one may stand where `render` needs a directory, and the reverse.
    pub unrender: Vec<String>,
    /// Plain files of people's that no document holds. While one has the fingerprint given here,
    /// it stays as it is, whatever `render` and `unrender` say.
    pub keep: Listing,
    /// One line for people that says who changed what.
    pub summary: String,
}

/// A named run of bytes. Clones share the bytes, so one can cheaply go to another thread.
#[derive(Clone, derive_more::Debug)]
#[debug("Object({name}, {fingerprint})")]
pub struct Object {
    name: String,
    fingerprint: Fingerprint,
    /// An `Arc<[u8]>` could be made only by copying them.
    bytes: Arc<Vec<u8>>,
}

impl Object {
    /// An object bound for `store`.
    pub fn new(store: &dyn Store, name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self::with(store.fingerprint(&bytes), name.into(), bytes)
    }

    pub(super) fn with(fingerprint: Fingerprint, name: String, bytes: Vec<u8>) -> Self {
        Self { name, fingerprint, bytes: Arc::new(bytes) }
    }

    /// Its name in the store.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The store's [fingerprint](Store::fingerprint) of its content.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
