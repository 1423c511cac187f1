//! Publishes a push as one commit: in a single call when it fits, else through a staging branch.

mod calls;
mod staging;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stash_engine::FilePath;
use stash_engine::provider::{Content, Push, Pushed, RemoteError, RemoteErrorKind, RemoteResult};
use stash_repository::{Entry, Mode, ObjectId, PLACEHOLDER_MESSAGE, Plan, layout};

use self::calls::{Call, Size};
use crate::anchor::Snapshot;
use crate::api::{Reply, Request, cannot_write, shapes};
use crate::cache::blocking;
use crate::store::GitHubStore;

const MUTATION: &str = "mutation($input: CreateCommitOnBranchInput!) \
                        { createCommitOnBranch(input: $input) { commit { oid } } }";

impl GitHubStore {
    pub(crate) async fn push_to_default(
        &self,
        base: Option<ObjectId>,
        push: &Push,
    ) -> RemoteResult<Pushed> {
        let branch = self.repository().await?.default_branch;
        let result = self.push_to(&branch, base, push).await;
        let kind = result.as_ref().err().map(RemoteError::kind);
        let is_missing = kind == Some(RemoteErrorKind::NotFound) && !self.is_creation_recent();
        if !is_missing && kind != Some(RemoteErrorKind::LostRace) {
            return result;
        }
        // The cached branch may no longer be the default one. And to someone without write access,
        // GitHub answers a write as if the repository were not there.
        let name = self.name();
        let now = self.look_up().await?;
        let unchanged = now.default_branch == branch && now.full_name.to_string() == name;
        Err(if is_missing && unchanged { cannot_write(&name) } else { RemoteError::lost_race() })
    }

    async fn push_to(
        &self,
        branch: &str,
        base: Option<ObjectId>,
        push: &Push,
    ) -> RemoteResult<Pushed> {
        let base = match base {
            Some(commit) => self.snapshot(commit).await?,
            None => self.make_first_commit().await?,
        };
        let rendered = push.render.keys().map(FilePath::as_str);
        let paths: Vec<_> = rendered.chain(push.unrender.iter().map(String::as_str)).collect();
        let sized = self.with_sizes(&base.tree, &paths).await?;
        let message = stash_repository::message(&push.summary);
        let push = push.clone();
        let plan = blocking(move || stash_repository::plan(&sized, &push)).await??;

        let calls = calls::split(&base.tree, &plan.changes, self.call_size());
        // `createCommitOnBranch` takes no modes.
        let plain = plan.changes.values().flatten().all(|entry| entry.mode == Mode::File);
        let commit = match &calls[..] {
            [call] if plain => self.commit_on(branch, base.commit, call, &plan, &message).await?,
            _ => self.push_staged(branch, &base, &plan, &message).await?,
        };

        self.pass().listed = None;
        self.anchor.advance(base, commit, plan.changes).await?;
        self.notebook.update(|notes| (notes.halvings, notes.created) = (0, None));
        self.drop_staging_branch().await;
        Ok(Pushed::new(commit.into(), plan.fingerprints))
    }

    /// An empty repository takes only the contents API, and that only one file.
    async fn make_first_commit(&self) -> RemoteResult<Snapshot> {
        // That API cannot be told to expect an empty repository. Should a push land between this
        // look and the write, the worst is a stray placeholder, which the next push removes.
        if self.poll(None).await?.is_some() {
            return Err(RemoteError::lost_race());
        }
        let route = self.route(&format!("contents/{}", layout::PLACEHOLDER));
        let body =
            json!({ "message": PLACEHOLDER_MESSAGE, "content": BASE64_STANDARD.encode("\n") });
        let reply = self.client.send(&Request::new(Method::PUT, route).json(body)).await?;
        if !reply.status.is_success() {
            // GitHub asks for the file's `sha` when another replica has just made it.
            let raced = self.client.refusal(&reply).says("\"sha\"");
            return Err(if raced { RemoteError::lost_race() } else { self.error(&reply) });
        }
        self.note_creation();
        let shapes::FileCommit { commit } = reply.json()?;
        if !commit.parents.is_empty() {
            return Err(RemoteError::lost_race());
        }
        let entry = Entry::new(Mode::File, ObjectId::of_blob(b"\n"), Some(1));
        let tree = [(layout::PLACEHOLDER.to_owned(), entry)].into_iter().collect();
        Ok(Snapshot { commit: commit.sha, tree: Arc::new(tree) })
    }

    fn call_size(&self) -> Size {
        Size::after(self.notebook.read().halvings)
    }

    /// Commits and moves a branch in one write, if the branch is at `parent`.
    async fn commit_on(
        &self,
        branch: &str,
        parent: ObjectId,
        call: &Call<'_>,
        plan: &Plan,
        message: &str,
    ) -> RemoteResult<ObjectId> {
        let (mut contents, mut deletions) = (Vec::new(), Vec::new());
        for &(path, entry) in call {
            match entry.and_then(|entry| plan.blobs.get(&entry.id)) {
                Some(content) => contents.push((path.to_owned(), content.clone())),
                None => deletions.push(json!({ "path": path })),
            }
        }
        let additions =
            blocking(move || contents.iter().map(addition).collect::<RemoteResult<_>>());
        let additions = additions.await??;
        let (headline, body) = message.split_once("\n\n").unwrap_or((message, ""));
        let mut query = json!({
            "query": MUTATION,
            "variables": { "input": {
                "branch": { "repositoryNameWithOwner": self.name(), "branchName": branch },
                "expectedHeadOid": parent,
                "message": { "headline": headline, "body": body },
                "fileChanges": { "deletions": deletions },
            } },
        });
        // Moved in afterwards, because `json!` would copy what may be tens of megabytes.
        query["variables"]["input"]["fileChanges"]["additions"] = Value::Array(additions);

        let reply = self.client.send(&Request::graphql(query)).await;
        let result = reply.and_then(|reply| {
            let body: Value = reply.json().unwrap_or_default();
            match body["data"]["createCommitOnBranch"]["commit"]["oid"].as_str() {
                Some(oid) => oid.parse().map_err(|_| Reply::unintelligible()),
                None => Err(self.error(&reply)),
            }
        });
        if result.is_ok() {
            self.notebook.update(|notes| notes.created = None);
        }
        let failed = result.as_ref().is_err_and(|error| error.kind() == RemoteErrorKind::Network);
        if failed && self.call_size().would_shrink(call) {
            // GitHub cuts off work after ten seconds, and would cut off the same call again.
            self.notebook.update(|notes| notes.halvings = notes.halvings.saturating_add(1));
        }
        result
    }

    /// A REST write below the repository's route.
    async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        rest: &str,
        body: Value,
    ) -> RemoteResult<T> {
        let reply = self.client.send(&Request::new(method, self.route(rest)).json(body)).await?;
        if reply.status.is_success() { reply.json() } else { Err(self.error(&reply)) }
    }
}

/// A file as `createCommitOnBranch` takes it.
fn addition((path, content): &(String, Content)) -> RemoteResult<Value> {
    let mut addition = json!({ "path": path });
    addition["contents"] = BASE64_STANDARD.encode(content.read()?).into();
    Ok(addition)
}
