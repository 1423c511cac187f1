//! A GitHub repository as a [`Store`]: its life cycle, its head, and the way to its API.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::json;
use stash_engine::provider::{
    Batch, Budget, Context, Fingerprint, Listing, Objects, Outside, Push, Pushed, RemoteError,
    RemoteErrorKind, RemoteResult, Rendering, Revision, Store, async_trait,
};
use stash_repository::{Commit, ObjectId, commit_id, layout};

use crate::anchor::{Anchor, Snapshot};
use crate::api::shapes::{Repository, Visibility};
use crate::api::{Client, Reply, Request};
use crate::cache::{Notebook, Notes};
use crate::download::Archive;
use crate::location::Location;

/// A small push is one write, and GitHub allows an account 500 an hour. This is 246, so two busy
/// machines fit, and it settles below the six pushes a minute that GitHub advises.
const BUDGET: Budget = Budget::new(6, Duration::from_secs(15));

/// How long GitHub may answer that a new repository or branch is not there.
const TIME_TO_APPEAR: Duration = Duration::from_secs(15);

pub(crate) struct GitHubStore {
    location: Location,
    context: Context,
    pub(crate) client: Client,
    pub(crate) cache: PathBuf,
    pub(crate) notebook: Notebook,
    pub(crate) anchor: Anchor,
    pass: Mutex<Pass>,
}

/// What one call of a sync leaves for the next.
#[derive(Default)]
pub(crate) struct Pass {
    /// The commit listed last, with whatever came to light of the commits that led to it.
    pub(crate) listed: Option<(Snapshot, Vec<Commit>)>,
    pub(crate) archive: Option<Archive>,
    /// What cut a read short. The next read reports it, without asking GitHub again.
    pub(crate) interruption: Option<RemoteError>,
}

impl GitHubStore {
    pub(crate) fn new(location: Location, context: &Context) -> RemoteResult<Self> {
        Ok(Self {
            location,
            context: context.clone(),
            client: Client::new(context)?,
            cache: context.cache().to_owned(),
            notebook: Notebook::new(context.cache()),
            anchor: Anchor::new(context.cache()),
            pass: Mutex::default(),
        })
    }

    pub(crate) fn pass(&self) -> MutexGuard<'_, Pass> {
        self.pass.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The repository's name now, which after a rename is not the key's.
    pub(crate) fn name(&self) -> String {
        let known = self.notebook.read().repository;
        known.map_or_else(|| self.location.to_string(), |known| known.full_name.to_string())
    }

    /// A route below the repository's own.
    pub(crate) fn route(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.name())
    }

    pub(crate) fn error(&self, reply: &Reply) -> RemoteError {
        self.client.refusal(reply).into_error(&self.name())
    }

    pub(crate) fn note_creation(&self) {
        self.notebook.update(|notes| notes.created = Some(self.context.now()));
    }

    /// Whether something that this replica made may not have appeared yet.
    pub(crate) fn is_creation_recent(&self) -> bool {
        let age = |created| self.context.now().duration_since(created).ok();
        self.notebook.read().created.and_then(age).is_some_and(|age| age < TIME_TO_APPEAR)
    }

    /// Has the engine try again soon, if what was not found may only be too new.
    fn retry_if_new(&self, error: RemoteError) -> RemoteError {
        if error.kind() == RemoteErrorKind::NotFound && self.is_creation_recent() {
            return RemoteError::new(
                RemoteErrorKind::LostRace,
                format!("GitHub does not yet show what was just created in {}", self.name()),
            );
        }
        error
    }

    /// Reads something by an id that GitHub gave earlier. If it is gone, the sync must start over,
    /// and reading the head will tell whether the whole repository is.
    pub(crate) async fn fetch(&self, request: &Request) -> RemoteResult<Reply> {
        let reply = self.client.send(request).await?;
        match reply.status.as_u16() {
            200 => Ok(reply),
            404 | 409 | 422 => Err(RemoteError::lost_race()),
            _ => Err(self.error(&reply)),
        }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, rest: &str) -> RemoteResult<T> {
        self.fetch(&Request::get(self.route(rest))).await?.json()
    }

    /// The repository's name and default branch, from the cache if it has them.
    pub(crate) async fn repository(&self) -> RemoteResult<Repository> {
        match self.notebook.read().repository {
            Some(known) => Ok(known),
            None => self.look_up().await,
        }
    }

    pub(crate) async fn look_up(&self) -> RemoteResult<Repository> {
        let reply = self.client.send(&Request::get(format!("repos/{}", self.name()))).await?;
        self.remember(&reply)
    }

    fn remember(&self, reply: &Reply) -> RemoteResult<Repository> {
        if !reply.status.is_success() {
            return Err(self.forgetting_if_missing(reply));
        }
        let repository: Repository = reply.json()?;
        if reply.moved {
            tracing::warn!(
                "github:{} is now github:{}. Stash follows it; `stash connect` updates the key",
                self.location,
                repository.full_name
            );
        }
        self.notebook.update(|notes| notes.repository = Some(repository.clone()));
        Ok(repository)
    }

    /// Once a repository is gone, the key's own name is the one to watch.
    fn forgetting_if_missing(&self, reply: &Reply) -> RemoteError {
        let error = self.error(reply);
        if error.kind() == RemoteErrorKind::NotFound {
            self.notebook.update(|notes| notes.repository = None);
        }
        error
    }

    /// Polls `HEAD` and not a branch, so every replica follows a change of the default branch.
    pub(crate) async fn poll(&self, last: Option<ObjectId>) -> RemoteResult<Option<ObjectId>> {
        let request = Request::get(self.route("commits/HEAD"));
        let request = request.accept("application/vnd.github.sha").unless(last);
        let reply = self.client.send(&request).await?;
        let head = match reply.status {
            StatusCode::NOT_MODIFIED if last.is_some() => last,
            StatusCode::OK => {
                let id = String::from_utf8_lossy(&reply.body).trim().parse();
                Some(id.map_err(|_| Reply::unintelligible())?)
            }
            _ if self.client.refusal(&reply).is_empty_repository() => None,
            _ => return Err(self.forgetting_if_missing(&reply)),
        };
        if reply.moved {
            self.look_up().await?;
        }
        Ok(head)
    }
}

#[async_trait]
impl Store for GitHubStore {
    async fn exists(&self) -> RemoteResult<bool> {
        match self.look_up().await {
            Err(error) if error.kind() == RemoteErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn create(&self) -> RemoteResult<()> {
        let Location { owner, name } = &self.location;
        // The route for users takes no owner, and would create the name under the token's own.
        let route = match self.client.login().await? {
            login if login.eq_ignore_ascii_case(owner) => "user/repos".to_owned(),
            _ => format!("orgs/{owner}/repos"),
        };
        let body = json!({ "name": name, "private": true, "description": "Synced by Stash" });
        let reply = self.client.send(&Request::new(Method::POST, route).json(body)).await?;
        let error = match self.remember(&reply) {
            Ok(_) => {
                self.note_creation();
                return Ok(());
            }
            Err(error) => error,
        };
        Err(match (reply.status.as_u16(), error.kind()) {
            (403 | 404, RemoteErrorKind::Auth | RemoteErrorKind::NotFound) => {
                RemoteError::auth(format!(
                    "The GitHub token may not create {owner}/{name}. The owner must be you or an \
                     organisation of yours, and the token needs the `repo` scope or write \
                     permission for Administration. Or create the repository, empty, on GitHub"
                ))
            }
            (422, _) if self.client.refusal(&reply).says("already exists") => {
                RemoteError::rejected(format!(
                    "{owner}/{name} already exists on GitHub, though the token may not see it. \
                     Choose another name, or give the token access"
                ))
            }
            _ => error,
        })
    }

    async fn is_public(&self) -> RemoteResult<bool> {
        let request = Request::get(format!("repos/{}", self.name())).token_optional();
        let reply = self.client.send(&request).await?;
        match reply.status {
            StatusCode::OK => Ok(!reply.json::<Visibility>()?.private),
            StatusCode::NOT_FOUND => Ok(false),
            // A server that shows nothing without a sign-in has no public repository.
            StatusCode::UNAUTHORIZED if !self.client.has_token() => Ok(false),
            _ => Err(self.error(&reply)),
        }
    }

    async fn delete(&self) -> RemoteResult<()> {
        let name = self.name();
        let reply =
            self.client.send(&Request::new(Method::DELETE, format!("repos/{name}"))).await?;
        if reply.status.is_success() {
            self.notebook.update(|notes| *notes = Notes::default());
            return Ok(());
        }
        Err(match self.error(&reply) {
            error if reply.status == 403 && error.kind() == RemoteErrorKind::Auth => {
                RemoteError::auth(format!(
                    "The GitHub token may not delete {name}. It needs the `delete_repo` scope or \
                     write permission for Administration. Or delete the repository on GitHub"
                ))
            }
            error => error,
        })
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        {
            let mut pass = self.pass();
            (pass.archive, pass.interruption) = (None, None);
        }
        let head = self.poll(last.and_then(|last| last.parse().ok())).await;
        let head = head.map_err(|error| self.retry_if_new(error))?;
        if last.is_none() {
            // Learning the branch while joining keeps the first push to its two requests.
            self.repository().await.map_err(|error| self.retry_if_new(error))?;
        }
        if head.is_some() && head == self.notebook.read().staged_commit {
            self.drop_staging_branch().await;
        }
        Ok(head.map(String::from))
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        Ok(layout::listing(&self.snapshot(commit_id(at)?).await?.tree))
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.download(commit_id(at)?, wanted, layout::object_path).await
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        Ok(self.push(base, &batch.into()).await?.revision)
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let pushed = self.push_to_default(base.map(commit_id).transpose()?, push).await;
        pushed.map_err(|error| self.retry_if_new(error))
    }

    fn fingerprint(&self, bytes: &[u8]) -> Fingerprint {
        ObjectId::of_blob(bytes).into()
    }

    fn budget(&self) -> Option<Budget> {
        Some(BUDGET)
    }

    /// A poll that finds nothing new is free of the hourly limit, but only with a token.
    fn poll_interval(&self) -> Option<Duration> {
        self.client.has_token().then_some(Duration::from_secs(3))
    }

    fn rendering(&self) -> Option<&dyn Rendering> {
        Some(self)
    }
}

#[async_trait]
impl Rendering for GitHubStore {
    async fn outside(&self, at: &Revision) -> RemoteResult<Outside> {
        self.edits_by_people(commit_id(at)?).await
    }

    async fn read_files(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.download(commit_id(at)?, wanted, str::to_owned).await
    }
}
