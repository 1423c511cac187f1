//! Finds the last commit that Stash made, and who has changed which file since.

use std::collections::HashMap;
use std::sync::Arc;

use stash_engine::provider::{Outside, RemoteResult};
use stash_repository::{
    Changes, Commit, ObjectId, baselines, edited_files, last_published, layout,
};

use crate::anchor::Snapshot;
use crate::api::{Reply, shapes};
use crate::store::GitHubStore;

/// Each commit costs a request to look into. Older edits are credited to the newest author.
const MAX_COMMITS_BLAMED: usize = 20;

impl GitHubStore {
    pub(crate) async fn edits_by_people(&self, at: ObjectId) -> RemoteResult<Outside> {
        if self.anchor.get().await?.is_some_and(|anchor| anchor.commit == at) {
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
            Some(commit) => Some(commit.clone()),
            None => self.last_to_write_documents(at).await?,
        };
        let edited = match &since {
            Some(since) if since.is_pristine() => {
                let before = self.earlier(since.id, &head).await?;
                let same = before.commit == at;
                let edited =
                    if same { Changes::new() } else { edited_files(&before.tree, &head.tree) };
                self.anchor.set(before).await?;
                edited
            }
            _ => {
                let mut edited = Changes::new();
                for baseline in baselines(since.as_ref()) {
                    let before = match baseline {
                        Some(commit) => self.earlier(commit, &head).await?.tree,
                        None => Arc::default(),
                    };
                    edited.extend(edited_files(&before, &head.tree));
                }
                edited
            }
        };

        // A merge only repeats the work of the commits that it joins.
        let authored: Vec<_> = people.into_iter().filter(|c| c.parents.len() < 2).collect();
        let newest = authored.first().copied().or(commits.iter().find(|commit| commit.id == at));
        let newest = newest.ok_or_else(Reply::unintelligible)?;
        let blamed = self.blame(&authored, &edited).await?;
        let since = since.map(|commit| commit.id);
        Ok(stash_repository::outside(since, edited, |path| blamed.get(path).unwrap_or(&newest)))
    }

    /// The files of `head` or of a commit before it, which no comparison could rebuild.
    async fn earlier(&self, commit: ObjectId, head: &Snapshot) -> RemoteResult<Snapshot> {
        let anchor = self.anchor.get().await?;
        match anchor.iter().chain([head]).find(|known| known.commit == commit) {
            Some(known) => Ok(known.clone()),
            None => {
                let tree = self.list_tree(commit, Some(&head.tree)).await?;
                Ok(Snapshot { commit, tree: Arc::new(tree) })
            }
        }
    }

    async fn last_to_write_documents(&self, at: ObjectId) -> RemoteResult<Option<Commit>> {
        let route = format!("commits?sha={at}&path={}&per_page=100", layout::DIRECTORY);
        let log: Vec<shapes::Commit> = self.get(&route).await?;
        let log: Vec<_> = log.into_iter().map(Commit::from).collect();
        Ok(stash_repository::last_to_write_documents(&log).cloned())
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
