//! A git repository as a [`Store`], read and written through a local copy that may vanish.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use stash_engine::provider::RemoteErrorKind::{Corrupt, NotFound};
use stash_engine::provider::{
    Batch, Context, Fingerprint, Listing, Objects, Outside, Push, Pushed, RemoteError,
    RemoteResult, Rendering, Revision, Store, async_trait,
};
use stash_repository::{ObjectId, Tree, commit_id, layout};

use crate::branches::Tip;
use crate::cache::Cache;
use crate::location::Location;
use crate::transport::Transport;
use crate::{bare, blocking, history};

/// One read stops once it holds this much.
const MAX_READ_BYTES: u64 = 16 << 20;

pub(crate) struct GitStore {
    transport: Transport,
    cache: Cache,
    context: Context,
    memory: Mutex<Memory>,
}

/// What one call leaves for the next, to save it a process.
#[derive(Default)]
struct Memory {
    branch: Option<String>,
    tree: Option<(ObjectId, Arc<Tree>)>,
}

impl GitStore {
    pub(crate) fn new(location: Location, patience: Duration, context: &Context) -> Self {
        Self {
            transport: Transport { location, patience },
            cache: Cache::new(context.cache()),
            context: context.clone(),
            memory: Mutex::default(),
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn look(&self) -> RemoteResult<Option<Tip>> {
        let tip = self.transport.look(&self.cache).await?;
        self.memory().branch = tip.as_ref().map(|tip| tip.branch.clone());
        Ok(tip)
    }

    async fn fetch(&self) -> RemoteResult<()> {
        let known = self.memory().branch.clone();
        let branch = match known {
            Some(branch) => branch,
            None => self.look().await?.ok_or_else(RemoteError::lost_race)?.branch,
        };
        self.transport.fetch(&self.cache, &branch).await
    }

    /// Does work that needs `commit` in the cache, fetching if it is not there, and fetching all
    /// anew if the cache proves to be damaged.
    async fn with<T, F>(&self, commit: ObjectId, work: impl Fn() -> F) -> RemoteResult<T>
    where
        F: Future<Output = RemoteResult<T>>,
    {
        let is_damage = |result: &RemoteResult<T>| matches!(result, Err(e) if e.kind() == Corrupt);
        let refreshed = || async {
            self.fetch().await?;
            work().await
        };
        let mut result = work().await;
        if is_damage(&result) {
            result = refreshed().await;
        }
        if is_damage(&result) {
            self.cache.clear().await?;
            self.fetch().await?;
            if !self.cache.has(commit).await {
                return Err(RemoteError::lost_race());
            }
            result = work().await;
        }
        result
    }

    async fn tree(&self, commit: ObjectId) -> RemoteResult<Arc<Tree>> {
        if let Some((_, tree)) = self.memory().tree.as_ref().filter(|(known, _)| *known == commit) {
            return Ok(Arc::clone(tree));
        }
        let tree = Arc::new(self.with(commit, || self.cache.tree(commit)).await?);
        self.memory().tree = Some((commit, Arc::clone(&tree)));
        Ok(tree)
    }

    async fn download(
        &self,
        at: &Revision,
        wanted: &Listing,
        path_of: fn(&str) -> String,
    ) -> RemoteResult<Objects> {
        let commit = commit_id(at)?;
        let tree = self.tree(commit).await?;
        let (mut names, mut ids, mut bytes) = (Vec::new(), Vec::new(), 0);
        for name in wanted.keys() {
            if bytes >= MAX_READ_BYTES {
                break;
            }
            if let Some(entry) = tree.get(&path_of(name)) {
                bytes += entry.size.unwrap_or_default();
                names.push(name.clone());
                ids.push(entry.id);
            }
        }
        let blobs = self.with(commit, || self.cache.blobs(&ids)).await?;
        Ok(names.into_iter().zip(blobs).collect())
    }

    /// The path of a repository on this machine. `otherwise` says what to do about any other.
    fn local(&self, verb: &str, otherwise: &str) -> RemoteResult<&Path> {
        match &self.transport.location {
            Location::Local(path) => Ok(Path::new(path)),
            Location::Hosted(url) => {
                Err(RemoteError::rejected(format!("git cannot {verb} {url}. {otherwise}")))
            }
        }
    }
}

#[async_trait]
impl Store for GitStore {
    async fn exists(&self) -> RemoteResult<bool> {
        match self.look().await {
            Err(error) if error.kind() == NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn create(&self) -> RemoteResult<()> {
        let remedy = "Create an empty private repository on the host, then try again";
        bare::create(self.local("create", remedy)?).await
    }

    async fn delete(&self) -> RemoteResult<()> {
        let remedy = "Delete the repository on the host, and the stash without its remote";
        let path = self.local("delete", remedy)?;
        self.look().await?;
        bare::delete(path).await
    }

    async fn head(&self, _last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        Ok(self.look().await?.map(|tip| tip.commit.into()))
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        Ok(layout::listing(&*self.tree(commit_id(at)?).await?))
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.download(at, wanted, layout::object_path).await
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let base = base.map(commit_id).transpose()?;
        let mut tree = match base {
            Some(base) => self.tree(base).await?,
            None => Arc::default(),
        };
        let message = stash_repository::message(&push.summary);
        let (parent, push) = (Arc::clone(&tree), push.clone());
        let plan = Arc::new(blocking(move || stash_repository::plan(&parent, &push)).await?);
        let build = || self.cache.commit(base, &plan, &message, self.context.now());
        let commit = match base {
            Some(base) => self.with(base, build).await?,
            None => {
                self.cache.clear().await?;
                build().await?
            }
        };

        // A push fails by itself if the branch has moved on, but not if it has been moved back or
        // removed. Should that happen after this look, the worst is that the push undoes it.
        let branch = match (self.look().await?, base) {
            (Some(tip), Some(base)) if tip.commit == base => tip.branch,
            (None, None) => self.transport.first_branch(&self.cache).await?,
            _ => return Err(RemoteError::lost_race()),
        };
        match self.transport.push(&self.cache, commit, &branch).await {
            Err(error) if error.kind() == Corrupt => {
                // The damage may be the cache's, so another attempt is worth making.
                self.cache.clear().await?;
                return Err(RemoteError::network(error.to_string()));
            }
            pushed => pushed?,
        }

        // Letting go of the remembered share of the tree allows it to be changed in place.
        self.memory().tree = None;
        Arc::make_mut(&mut tree).apply(&plan.changes);
        self.memory().tree = Some((commit, Arc::clone(&tree)));
        self.cache.trim(commit, &tree).await;
        Ok(Pushed::new(commit.into(), plan.fingerprints.clone()))
    }

    fn fingerprint(&self, bytes: &[u8]) -> Fingerprint {
        ObjectId::of_blob(bytes).into()
    }

    /// Each poll starts a program and, for most remotes, a connection.
    fn poll_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(5))
    }

    fn rendering(&self) -> Option<&dyn Rendering> {
        Some(self)
    }
}

#[async_trait]
impl Rendering for GitStore {
    async fn outside(&self, at: &Revision) -> RemoteResult<Outside> {
        let commit = commit_id(at)?;
        let outside = self.with(commit, || history::edits_by_people(&self.cache, commit)).await?;
        if outside.since.as_ref() == Some(at) && outside.changes.is_empty() {
            self.cache.trim(commit, &*self.tree(commit).await?).await;
        }
        Ok(outside)
    }

    async fn read_files(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.download(at, wanted, str::to_owned).await
    }
}
