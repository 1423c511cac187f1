//! The [`Store`] that both providers open: manifests and objects in a bucket.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::UNIX_EPOCH;

use futures_util::{StreamExt, stream};
use stash_engine::provider::{
    Batch, Context, Listing, Objects, Push, Pushed, RemoteError, RemoteErrorKind, RemoteResult,
    Revision, Store, async_trait,
};

use crate::bucket::{Bucket, CONCURRENCY};
use crate::catalog::{Catalog, Outcome, manifest_key, marker_key, new_marker};
use crate::manifest::{Epoch, FORMAT, Head, Manifest, encode};
use crate::nodes::{Nodes, Scope};
use crate::plan::{Plan, epoch_of};
use crate::pointer::Pointer;
use crate::tree::Tree;
use crate::uploads::Uploads;
use crate::{blocking, collect};

/// Far above any manifest that Stash writes.
const MAX_MANIFEST: u64 = 16 << 10;

/// One `read` stops adding objects to its answer at about this many bytes.
const MAX_ANSWER: u64 = 64 << 20;

const MARKER_TEXT: &str = "This is a Stash remote. Use `stash join` to read it.\n";

/// What differs between a folder and a bucket, beyond their keys.
#[async_trait]
pub(crate) trait Site: Send + Sync {
    /// What to look into when the remote is not there.
    fn hint(&self) -> &'static str;

    /// Runs before the first key of a new remote is written.
    async fn prepare(&self) -> RemoteResult<()> {
        Ok(())
    }

    /// Runs after the last key of a remote is deleted.
    async fn vacate(&self) -> RemoteResult<()> {
        Ok(())
    }
}

pub(crate) struct ManifestStore {
    bucket: Bucket,
    site: Box<dyn Site>,
    context: Context,
    nodes: Nodes,
    uploads: Uploads,
    /// Whether the storage has been seen to honour a conditional write.
    proven: AtomicBool,
}

impl ManifestStore {
    pub(crate) fn new(bucket: Bucket, site: impl Site + 'static, context: &Context) -> Self {
        Self {
            bucket,
            site: Box::new(site),
            context: context.clone(),
            nodes: Nodes::new(context.cache()),
            uploads: Uploads::default(),
            proven: AtomicBool::new(false),
        }
    }

    /// The catalog of a remote that exists, and its marker.
    async fn survey(&self) -> RemoteResult<(Catalog, String)> {
        let catalog = Catalog::fetch(&self.bucket).await?;
        let marker = catalog.markers.first().cloned().ok_or_else(|| {
            let (name, hint) = (&self.bucket.name, self.site.hint());
            RemoteError::not_found(format!("There is no stash at {name}; {hint}"))
        })?;
        Ok((catalog, marker))
    }

    /// Fails unless the remote is at `base`. Returns its marker.
    async fn require(&self, base: Option<&Head>) -> RemoteResult<String> {
        let (catalog, marker) = self.survey().await?;
        if catalog.is_at(base) { Ok(marker) } else { Err(RemoteError::lost_race()) }
    }

    /// The newest manifest, which is fetched only if it is not `last`.
    async fn newest(&self, last: Option<Head>) -> RemoteResult<Option<Head>> {
        let (mut catalog, marker) = self.survey().await?;
        if catalog.is_at(last.as_ref()) {
            return Ok(last);
        }
        let Some((number, tag)) = catalog.manifests.pop_last() else { return Ok(None) };
        Ok(Some(Head { marker, number, tag, manifest: self.manifest(number).await? }))
    }

    async fn manifest(&self, number: u64) -> RemoteResult<Manifest> {
        let key = manifest_key(number);
        let Some(bytes) = self.bucket.get(&key, MAX_MANIFEST).await? else {
            let oversized = self.bucket.has(&key).await?;
            return Err(if oversized {
                self.bucket.damaged(&key)
            } else {
                RemoteError::lost_race()
            });
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(RemoteError::rejected(format!(
                "{} has layout {format}, which is newer than this version of Stash; upgrade it",
                self.bucket.name
            )));
        }
        serde_json::from_value(json).map_err(|_| self.bucket.damaged(&key))
    }

    /// Called when something of `at` is missing. That is damage only if the remote still owes its
    /// readers that revision; otherwise this fails with `LostRace`.
    async fn require_retained(&self, at: &Head) -> RemoteResult<()> {
        let retained = self.newest(Some(at.clone())).await?.is_some_and(|newest| {
            newest.marker == at.marker
                && (newest.number > at.number || newest.tag == at.tag)
                && at.manifest.epoch.number >= Epoch::oldest_usable(newest.manifest.epoch.number)
        });
        if retained { Ok(()) } else { Err(RemoteError::lost_race()) }
    }

    async fn tree(&self, at: &Head, scope: &Scope) -> RemoteResult<Tree> {
        let mut fetched = Vec::new();
        let tree = self.nodes.load(&self.bucket, &at.manifest.root, scope, &mut fetched).await;
        self.nodes.remember(fetched).await;
        if tree.as_ref().is_err_and(|error| error.kind() == RemoteErrorKind::Corrupt) {
            self.require_retained(at).await?;
        }
        tree
    }

    /// Those of `wanted` that are there. A failure is reported only if it leaves none.
    async fn download(&self, wanted: Vec<(String, Pointer)>) -> RemoteResult<Objects> {
        let get = |(name, pointer): (String, Pointer)| async move {
            (name, self.bucket.get(&pointer.key(), pointer.size).await)
        };
        let mut answers = stream::iter(wanted).map(get).buffer_unordered(CONCURRENCY);
        let mut objects = Objects::new();
        while let Some((name, answer)) = answers.next().await {
            match answer {
                Ok(bytes) => objects.extend(bytes.map(|bytes| (name, bytes))),
                Err(error) if objects.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        Ok(objects)
    }

    /// Refuses storage on which two writers could both create one manifest, by trying to create
    /// the marker a second time.
    async fn prove_conditional_writes(&self, marker: &str) -> RemoteResult<()> {
        let key = marker_key(marker);
        let create = || self.bucket.put_new(&key, MARKER_TEXT.into());
        if !self.proven.load(Ordering::Relaxed) && create().await? {
            if !create().await? {
                // The storage is sound. The remote has just been deleted, and must stay so.
                self.bucket.remove(vec![key.clone()]).await?;
                return Err(RemoteError::lost_race());
            }
            return Err(RemoteError::rejected(format!(
                "{} ignores conditional writes (If-None-Match), so replicas would overwrite each \
                 other; use a store that supports them",
                self.bucket.name
            )));
        }
        self.proven.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Makes `manifest` the one after `base`. Returns it with a catalog that lists it.
    async fn commit(
        &self,
        base: Option<&Head>,
        manifest: Manifest,
    ) -> RemoteResult<(Head, Catalog)> {
        let last = base.map_or(0, |base| base.number);
        let number = last.checked_add(1).ok_or_else(|| self.bucket.damaged(&manifest_key(last)))?;
        let key = manifest_key(number);
        // A free number proves little alone: it is also free once it has been deleted as old, and
        // in a remote that was rewound. Hence the listings on both sides of the write.
        let marker = self.require(base).await?;
        if !self.bucket.put_new(&key, encode(&manifest)?.into_bytes()).await? {
            return Err(RemoteError::lost_race());
        }
        let catalog = Catalog::fetch(&self.bucket).await?;
        match catalog.outcome(&marker, base, number) {
            Outcome::Published(tag) => Ok((Head { marker, number, tag, manifest }, catalog)),
            Outcome::Stranded => {
                self.bucket.remove(vec![key]).await?;
                Err(RemoteError::lost_race())
            }
            Outcome::Unknown => Err(RemoteError::network(format!(
                "{} moved on before a push could be confirmed",
                self.bucket.name
            ))),
        }
    }

    /// Deletes what the publish of `head` has made old enough.
    async fn tidy(&self, base: Option<&Head>, head: &Head, catalog: &Catalog) -> RemoteResult<()> {
        self.bucket.remove(catalog.surplus()).await?;
        match base.map(|base| &base.manifest.epoch) {
            Some(ended) if ended.number != head.manifest.epoch.number => {
                collect::garbage(&self.bucket, &self.nodes, ended).await
            }
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Store for ManifestStore {
    async fn exists(&self) -> RemoteResult<bool> {
        match self.survey().await {
            Err(error) if error.kind() == RemoteErrorKind::NotFound => Ok(false),
            other => other.map(|_| true),
        }
    }

    async fn create(&self) -> RemoteResult<()> {
        self.site.prepare().await?;
        let marker = new_marker();
        self.bucket.put_new(&marker_key(&marker), MARKER_TEXT.into()).await?;
        let proof = self.prove_conditional_writes(&marker).await;
        if proof.as_ref().is_err_and(|error| error.kind() == RemoteErrorKind::Rejected) {
            self.bucket.remove(vec![marker_key(&marker)]).await.ok();
        }
        proof
    }

    async fn delete(&self) -> RemoteResult<()> {
        collect::everything(&self.bucket).await?;
        self.site.vacate().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        let last = last.and_then(|last| Head::parse(last).ok());
        self.newest(last).await?.as_ref().map(encode).transpose()
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        let tree = self.tree(&Head::parse(at)?, &Scope::WHOLE).await?;
        Ok(tree.objects().map(|(name, to)| (name.clone(), to.sha256.as_str().to_owned())).collect())
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        let at = Head::parse(at)?;
        let tree = self.tree(&at, &Scope::of(wanted.keys().map(String::as_str))).await?;
        let mut names = wanted.keys();
        loop {
            let (mut portion, mut size) = (Vec::new(), 0_u64);
            while size < MAX_ANSWER
                && let Some(name) = names.next()
            {
                if let Some(pointer) = tree.get(name) {
                    size = size.saturating_add(pointer.size);
                    portion.push((name.clone(), pointer.clone()));
                }
            }
            if portion.is_empty() {
                return Ok(Objects::new());
            }
            let objects = self.download(portion).await?;
            if !objects.is_empty() {
                return Ok(objects);
            }
            self.require_retained(&at).await?;
        }
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let base = base.map(Head::parse).transpose()?;
        let base = base.as_ref();
        let previous = base.map(|base| &base.manifest);
        // Asking first spares a doomed upload, and keeps objects out of a bare mount point.
        let marker = self.require(base).await?;
        self.prove_conditional_writes(&marker).await?;

        let removed = push.remove.iter().map(String::as_str);
        let scope = Scope::of(push.put.keys().map(String::as_str).chain(removed));
        let tree = match base {
            Some(base) => self.tree(base, &scope).await?,
            None => Tree::default(),
        };
        let uploaded = self.uploads.reusable(&self.bucket, epoch_of(previous)).await?;
        let now = self.context.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let (previous, push) = (previous.cloned(), push.clone());
        let plan =
            blocking(move || Plan::new(previous.as_ref(), &tree, &push, uploaded, now)).await?;
        self.uploads.send(&self.bucket, plan.uploads).await?;

        let (head, catalog) = self.commit(base, plan.manifest).await?;
        self.uploads.clear();
        self.nodes.remember(plan.nodes).await;
        // The publish stands, and a later one deletes whatever this one could not.
        if let Err(error) = self.tidy(base, &head, &catalog).await {
            tracing::warn!(%error, "could not delete old objects");
        }
        Ok(Pushed::new(encode(&head)?, plan.fingerprints))
    }
}
