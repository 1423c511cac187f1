//! Finds the last commit that Stash made, and who has changed which file since.

use std::collections::HashMap;
use std::sync::Arc;

use stash_engine::provider::{Outside, RemoteResult};
use stash_repository::{Changes, Commit, ObjectId, edited_files, last_published, layout};

use crate::anchor::Snapshot;
use crate::api::{Reply, shapes};
use crate::publish::FIRST_MESSAGE;
use crate::store::GitHubStore;

/// Each commit costs a request to look into. Older edits are credited to the newest author.
const MAX_COMMITS_BLAMED: usize = 20;

impl GitHubStore {
    pub(crate) async fn edits_by_people(&self, at: ObjectId) -> RemoteResult<Outside> {
        let anchor = self.anchor.get().await?;
        if anchor.as_ref().is_some_and(|anchor| anchor.commit == at) {
            return Ok(Outside::new(Some(at.into()), Vec::new()));
        }
        let head = self.snapshot(at).await?;
        let listed = self.pass().listed.as_ref().map(|(_, commits)| commits.clone());
        let mut commits = listed.unwrap_or_default();
        if last_published(at, &commits).0.is_none() {
            let log: Vec<shapes::Commit> =
                self.get(&format!("commits?sha={at}&per_page=100")).await?;
            commits = log.into_iter().map(Commit::from).collect();
        }
        let (published, people) = last_published(at, &commits);
        let since = match published {
            Some(commit) => Some(commit.id),
            None => self.last_to_write_documents(at).await?,
        };

        let before = match since {
            None => None,
            Some(commit) if commit == at => Some(head.clone()),
            Some(commit) => Some(match anchor.filter(|anchor| anchor.commit == commit) {
                Some(anchor) => anchor,
                None => {
                    let tree = self.list_tree(commit, Some(&head.tree)).await?;
                    Snapshot { commit, tree: Arc::new(tree) }
                }
            }),
        };
        let tree = before.as_ref().map(|before| Arc::clone(&before.tree)).unwrap_or_default();
        let edited =
            if since == Some(at) { Changes::new() } else { edited_files(&tree, &head.tree) };
        if let Some(before) = before {
            self.anchor.set(before).await?;
        }

        // A merge only repeats the work of the commits that it joins.
        let authored: Vec<_> = people.into_iter().filter(|c| c.parents.len() < 2).collect();
        let newest = authored.first().copied().or(commits.iter().find(|commit| commit.id == at));
        let newest = newest.ok_or_else(Reply::unintelligible)?;
        let blamed = self.blame(&authored, &edited).await?;
        Ok(stash_repository::outside(since, edited, |path| blamed.get(path).unwrap_or(&newest)))
    }

    /// For when Stash's last commit is far back, or its message was lost to a squash.
    async fn last_to_write_documents(&self, at: ObjectId) -> RemoteResult<Option<ObjectId>> {
        let route = format!("commits?sha={at}&path={}&per_page=100", layout::DIRECTORY);
        let log: Vec<shapes::Commit> = self.get(&route).await?;
        let log = log.into_iter().filter(|found| found.commit.message.trim_end() != FIRST_MESSAGE);
        let log: Vec<_> = log.map(Commit::from).collect();
        Ok(log.iter().find(|commit| commit.published).or(log.first()).map(|commit| commit.id))
    }

    /// The newest of `commits` to touch each edited path. It asks nothing if one person made all.
    async fn blame<'a>(
        &self,
        commits: &[&'a Commit],
        edited: &Changes,
    ) -> RemoteResult<HashMap<String, &'a Commit>> {
        let mut blamed = HashMap::new();
        if commits.windows(2).all(|pair| pair[0].author == pair[1].author) {
            return Ok(blamed);
        }
        for &commit in commits.iter().take(MAX_COMMITS_BLAMED) {
            if blamed.len() == edited.len() {
                break;
            }
            let detail: shapes::Commit = self.get(&format!("commits/{}", commit.id)).await?;
            let paths =
                detail.files.into_iter().flat_map(|f| [Some(f.filename), f.previous_filename]);
            for path in paths.flatten().filter(|path| edited.contains_key(path)) {
                blamed.entry(path).or_insert(commit);
            }
        }
        Ok(blamed)
    }
}
