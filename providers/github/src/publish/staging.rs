//! Builds a large commit out of sight, on a branch of this replica's own.
//!
//! The branch is the only record of progress: whatever it holds is not sent again, whether the
//! push was cut short or lost a race. Its last tree, corrected by id, becomes a single commit on
//! the base, so the default branch never shows part of a push.

use std::hash::{BuildHasher, RandomState};

use http::{Method, StatusCode};
use serde_json::{Value, json};
use stash_engine::provider::{RemoteError, RemoteErrorKind, RemoteResult};
use stash_repository::{Changes, Entry, Mode, ObjectId, Plan, Tree, layout};
use url::form_urlencoded;

use super::calls::{self, Size};
use crate::anchor::Snapshot;
use crate::api::Request;
use crate::api::shapes::{GitCommit, Pointer, Reference};
use crate::store::GitHubStore;

const MESSAGE: &str = "Stage part of a large push [skip ci]";

fn branch_name(number: u64) -> String {
    format!("stash-staging-{number:016x}")
}

impl GitHubStore {
    pub(super) async fn push_staged(
        &self,
        branch: &str,
        base: &Snapshot,
        plan: &Plan,
        message: &str,
    ) -> RemoteResult<ObjectId> {
        let (staging, mut tip, mut staged) = self.open_staging_branch(base).await?;
        let uploads = uploads(&base.tree, &staged, &plan.changes);
        for call in calls::split(&staged, &uploads, self.call_size()) {
            if !call.is_empty() {
                tip = self.commit_on(&staging, tip, &call, plan, MESSAGE).await?;
            }
        }
        staged.apply(&uploads);

        let mut wanted = Tree::clone(&base.tree);
        wanted.apply(&plan.changes);
        let corrections = staged.diff(&wanted);
        // Copying even someone else's change to a workflow takes a scope that the token lacks.
        let allowed = !corrections.keys().any(|path| layout::is_off_limits(path));
        let tree = if allowed && corrections.len() <= plan.changes.len() {
            self.make_tree(tip, &staged, &corrections).await?
        } else {
            self.make_tree(base.commit, &base.tree, &plan.changes).await?
        };

        let body = json!({ "message": message, "tree": tree, "parents": [base.commit] });
        let Pointer { sha: commit } = self.write(Method::POST, "git/commits", body).await?;
        self.notebook.update(|notes| notes.staged_commit = Some(commit));
        self.fast_forward(branch, base.commit, commit).await?;
        Ok(commit)
    }

    /// The branch's name, its commit and its files. A new one starts at `base`.
    async fn open_staging_branch(&self, base: &Snapshot) -> RemoteResult<(String, ObjectId, Tree)> {
        if let Some(name) = self.notebook.read().staging.map(branch_name) {
            match self.get::<Reference>(&format!("git/ref/heads/{name}")).await {
                Ok(Reference { object: Pointer { sha } }) => {
                    return Ok((name, sha, self.list_tree(sha, Some(&base.tree)).await?));
                }
                // Another branch would be as slow to appear, and this one would be left behind.
                Err(error) if self.is_creation_recent() => return Err(error),
                Err(gone) if gone.kind() == RemoteErrorKind::LostRace => {}
                Err(error) => return Err(error),
            }
        }
        // Noted first, so that no kill leaves a branch that nobody knows of.
        let number = RandomState::new().hash_one(());
        self.notebook.update(|notes| notes.staging = Some(number));
        let name = branch_name(number);
        let body = json!({ "ref": format!("refs/heads/{name}"), "sha": base.commit });
        self.write::<Reference>(Method::POST, "git/refs", body).await?;
        self.note_creation();
        Ok((name, base.commit, Tree::clone(&base.tree)))
    }

    /// Makes `changes`, whose blobs GitHub has, to the tree of `commit`, which is `tree`.
    async fn make_tree(
        &self,
        commit: ObjectId,
        tree: &Tree,
        changes: &Changes,
    ) -> RemoteResult<ObjectId> {
        let mut id = self.get::<GitCommit>(&format!("git/commits/{commit}")).await?.tree.sha;
        for call in calls::split(tree, changes, Size::BY_ID).iter().filter(|call| !call.is_empty())
        {
            let entries = call.iter().map(|&(path, entry)| {
                let mode = entry.or(tree.get(path).copied()).map_or(Mode::File, |entry| entry.mode);
                let kind = if mode == Mode::Submodule { "commit" } else { "blob" };
                json!({ "path": path, "mode": mode, "type": kind, "sha": entry.map(|e| e.id) })
            });
            let body = json!({ "base_tree": id, "tree": entries.collect::<Value>() });
            id = self.write::<Pointer>(Method::POST, "git/trees", body).await?.sha;
        }
        Ok(id)
    }

    async fn fast_forward(&self, branch: &str, from: ObjectId, to: ObjectId) -> RemoteResult<()> {
        // A branch's name has no spaces, so the form encoding is also a path's.
        let parts = branch.split('/').map(|part| form_urlencoded::byte_serialize(part.as_bytes()));
        let path = parts.map(String::from_iter).collect::<Vec<_>>().join("/");
        let body = json!({ "sha": to, "force": false });
        let rest = format!("git/refs/heads/{path}");
        let Err(error) = self.write::<Reference>(Method::PATCH, &rest, body).await else {
            return Ok(());
        };
        // A lost race, a protected branch and a renamed one all answer 422.
        if error.kind() == RemoteErrorKind::Rejected
            && (self.poll(Some(from)).await? != Some(from)
                || self.look_up().await?.default_branch != branch)
        {
            return Err(RemoteError::lost_race());
        }
        Err(error)
    }

    /// Deletes the staging branch if there is one. After a failure, a later sync tries again.
    pub(crate) async fn drop_staging_branch(&self) {
        let Some(name) = self.notebook.read().staging.map(branch_name) else { return };
        let request = Request::new(Method::DELETE, self.route(&format!("git/refs/heads/{name}")));
        let status = self.client.send(&request).await.map(|reply| reply.status);
        let gone =
            [StatusCode::NO_CONTENT, StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY];
        if status.is_ok_and(|status| gone.contains(&status)) {
            self.notebook.update(|notes| (notes.staging, notes.staged_commit) = (None, None));
        }
    }
}

/// What to commit to the staging branch so that GitHub has every blob of `changes`.
fn uploads(base: &Tree, staged: &Tree, changes: &Changes) -> Changes {
    let mut uploads = Changes::new();
    for (path, entry) in changes {
        let Some(entry) = entry else { continue };
        let holds = |tree: &Tree| tree.get(path).is_some_and(|held| held.id == entry.id);
        // A blob that the base has too is being mended, and so is sent again.
        if !holds(staged) || holds(base) {
            uploads.extend(staged.obstacles(path).map(|obstacle| (obstacle.to_owned(), None)));
            uploads.insert(path.clone(), Some(Entry::new(Mode::File, entry.id, entry.size)));
        }
    }
    uploads
}
