//! The [`Store`] that both providers open: manifests and objects in a bucket.

use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use stash_engine::provider::{
    Batch, Changes, Context, Listing, Objects, Push, Pushed, RemoteError, RemoteErrorKind,
    RemoteResult, Revision, Store, async_trait,
};

use crate::bucket::Bucket;
use crate::catalog::{Catalog, Outcome, manifest_key, marker_key, new_marker};
use crate::downloads::{Downloads, get, portions};
use crate::manifest::{Epoch, FORMAT, Head, Manifest, encode};
use crate::nodes::{Nodes, Scope};
use crate::notices::{Notices, Request};
use crate::plan::{Plan, epoch_of};
use crate::tree::Tree;
use crate::uploads::Uploads;
use crate::{blocking, collect};

/// Far above any manifest that Stash writes.
const MAX_MANIFEST: u64 = 16 << 10;

/// How many names a `read` looks up at a time.
const LOOKUP: usize = 4096;

const MARKER_TEXT: &str = "This is a Stash remote. Use `stash join` to read it.\n";

/// What differs between a folder and a bucket, beyond their keys.
#[async_trait]
pub(crate) trait Site: Send + Sync {
    /// What to look into when the remote is not there.
    fn hint(&self) -> &'static str;

    /// As [`Store::changes`].
    fn changes(&self) -> Option<Changes> {
        None
    }

    /// Runs before the first key of a new remote is written.
    async fn prepare(&self) -> RemoteResult<()> {
        Ok(())
    }

    /// Removes what killed writers have left of objects from before an epoch, which no listing shows.
    async fn remove_unfinished(&self, _epoch: u64) -> RemoteResult<()> {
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
    downloads: Downloads,
    notices: Notices,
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
            downloads: Downloads::default(),
            notices: Notices::new(),
            proven: AtomicBool::new(false),
        }
    }

    /// In seconds since 1970.
    fn now(&self) -> u64 {
        self.context.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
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

    /// Fails unless the remote is at `base`. Returns what [`survey`](Self::survey) does.
    async fn require(&self, base: Option<&Head>) -> RemoteResult<(Catalog, String)> {
        let (catalog, marker) = self.survey().await?;
        if catalog.is_at(base) { Ok((catalog, marker)) } else { Err(RemoteError::lost_race()) }
    }

    /// The newest manifest, which is fetched only if it is not `last`.
    async fn newest(&self, last: Option<Head>) -> RemoteResult<Option<Head>> {
        let (mut catalog, mut marker) = self.survey().await?;
        // A folder's listing leaves out what is deleted while it is made. Beside a busy writer,
        // that can be every manifest.
        if catalog.manifests.is_empty() {
            (catalog, marker) = self.survey().await?;
        }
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
        let tree = self.nodes.load(&self.bucket, &at.manifest.root, scope).await;
        self.unless_overtaken(at, tree).await
    }

    /// Turns a report of damage to `at` into `LostRace` if that revision has only been collected.
    async fn unless_overtaken<T>(&self, at: &Head, result: RemoteResult<T>) -> RemoteResult<T> {
        if result.as_ref().is_err_and(|error| error.kind() == RemoteErrorKind::Corrupt) {
            self.require_retained(at).await?;
        }
        result
    }

    /// Some of `wanted`, or none if they are all lost.
    async fn download(&self, at: &Head, wanted: &Listing) -> RemoteResult<Objects> {
        let names: Vec<&str> = wanted.keys().map(String::as_str).collect();
        for names in names.chunks(LOOKUP) {
            let tree = self.tree(at, &Scope::of(names.iter().copied())).await?;
            for portion in portions(&tree, names) {
                let objects = get(&self.bucket, portion.clone()).await?;
                if !objects.is_empty() {
                    return Ok(objects);
                }
                self.require_retained(at)
                    .await
                    .inspect_err(|_| self.downloads.note_missed(portion))?;
            }
        }
        Ok(Objects::new())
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

    /// Uploads what `push` needs on top of `base`. `catalog` has the other writers' notices.
    async fn upload(
        &self,
        base: Option<&Head>,
        push: &Push,
        catalog: &Catalog,
    ) -> RemoteResult<Plan> {
        let (is_long, started) = (self.uploads.will_be_long(push), self.now());
        let ask_for_time = || async {
            if !is_long {
                return Ok(());
            }
            self.notices.post(&self.bucket, Request::Uploading, self.now()).await
        };
        ask_for_time().await?;

        let removed = push.remove.iter().map(String::as_str);
        let scope = Scope::of(push.put.keys().map(String::as_str).chain(removed));
        let tree = match base {
            Some(base) => self.tree(base, &scope).await?,
            None => Tree::default(),
        };
        let previous = base.map(|base| base.manifest.clone());
        let uploaded = self.uploads.reusable(&self.bucket, epoch_of(previous.as_ref())).await?;
        let (put, remove) = (self.uploads.hash(push).await?, push.remove.clone());
        let spares = self.notices.is_asked(Request::Uploading, &catalog.notices, started);
        let plan =
            move || Plan::new(previous.as_ref(), &tree, (put, &remove), uploaded, started, spares);
        let mut plan = blocking(plan).await?;
        self.uploads.send(&self.bucket, take(&mut plan.uploads), ask_for_time).await?;
        self.uploads.note_duration(self.now().saturating_sub(started));
        Ok(plan)
    }

    /// One try at a push.
    async fn race(&self, base: Option<&Head>, push: &Push) -> RemoteResult<Pushed> {
        // Asking first spares a doomed upload, and keeps objects out of a bare mount point.
        let (catalog, marker) = self.require(base).await?;
        if self.notices.must_give_way(&catalog.notices, self.now()) {
            return Err(RemoteError::lost_race());
        }
        self.prove_conditional_writes(&marker).await?;
        let plan = self.upload(base, push, &catalog).await?;

        let (head, catalog) = self.commit(base, plan.manifest).await?;
        self.uploads.clear();
        // The publish stands, and a later one deletes whatever this one could not.
        if let Err(error) = self.tidy(base, &head, &catalog).await {
            tracing::warn!(%error, "could not delete old objects");
        }
        self.nodes.remember(plan.nodes).await;
        Ok(Pushed::new(encode(&head)?, plan.fingerprints))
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
        let (_, marker) = self.require(base).await?;
        if !self.bucket.put_new(&key, encode(&manifest)?.into_bytes()).await? {
            return Err(RemoteError::lost_race());
        }
        // Any other kind of failure would say that nothing was published.
        let unconfirmed =
            |error| RemoteError::network(format!("A push could not be confirmed: {error}"));
        let catalog = Catalog::fetch(&self.bucket).await.map_err(unconfirmed)?;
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
        let spent = self.notices.note_win(&catalog.notices, self.now());
        self.bucket.remove([catalog.surplus(), spent].concat()).await?;
        let has_ended = |it: &&Head| it.manifest.epoch.number != head.manifest.epoch.number;
        let Some(last) = base.filter(has_ended) else { return Ok(()) };
        let collected = collect::garbage(&self.bucket, &self.nodes, &last.manifest.epoch).await;
        match self.unless_overtaken(last, collected).await {
            // Whoever collected the anchor has done this work too.
            Err(error) if error.kind() == RemoteErrorKind::LostRace => Ok(()),
            other => other,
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
        let (at, missed) = (Head::parse(at)?, self.downloads.missed());
        let missed: Vec<&str> = missed.iter().map(String::as_str).collect();
        if !missed.is_empty() {
            let routes = self.tree(&at, &Scope::of(missed.iter().copied())).await?;
            let first = portions(&routes, &missed).next();
            self.downloads.get_early(&self.bucket, first.unwrap_or_default()).await?;
        }
        let tree = self.tree(&at, &Scope::WHOLE).await?;
        Ok(tree.objects().map(|(name, to)| (name.clone(), to.sha256.as_str().to_owned())).collect())
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        let at = Head::parse(at)?;
        let early = self.downloads.take_early(wanted);
        let objects = if early.is_empty() { self.download(&at, wanted).await? } else { early };
        if objects.len() == wanted.len() {
            self.downloads.note_caught_up();
        }
        Ok(objects)
    }

    fn can_purge(&self) -> bool {
        true
    }

    async fn purge(&self) -> RemoteResult<()> {
        let Some(base) = self.newest(None).await? else { return Ok(()) };
        self.prove_conditional_writes(&base.marker).await?;
        let (head, _) = self.commit(Some(&base), base.manifest.leap(self.now())).await?;
        let epoch = &head.manifest.epoch;
        let collected = collect::garbage(&self.bucket, &self.nodes, epoch).await;
        self.unless_overtaken(&head, collected).await?;
        self.site.remove_unfinished(Epoch::oldest_usable(epoch.number)).await
    }

    fn changes(&self) -> Option<Changes> {
        self.site.changes()
    }

    /// A folder is polled too, since it may be a share that has no events.
    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(3))
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let base = base.map(Head::parse).transpose()?;
        let pushed = self.race(base.as_ref(), push).await;
        if pushed.as_ref().is_err_and(|error| error.kind() == RemoteErrorKind::LostRace) {
            self.notices.note_loss(&self.bucket, self.now()).await?;
        }
        pushed
    }
}
