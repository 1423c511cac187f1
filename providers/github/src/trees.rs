//! Learns a commit's tree in as few requests as it can.

use std::collections::BTreeSet;
use std::sync::Arc;

use stash_engine::provider::{RemoteError, RemoteErrorKind, RemoteResult};
use stash_repository::{Changes, Commit, Entry, Mode, ObjectId, Tree};

use crate::anchor::Snapshot;
use crate::api::{Request, shapes};
use crate::cache;
use crate::store::GitHubStore;

/// A comparison of this many commits may leave others out.
const MAX_COMPARED_COMMITS: usize = 250;

impl GitHubStore {
    /// The files of a commit: from memory, else by comparison with the anchor, else by listing.
    pub(crate) async fn snapshot(&self, commit: ObjectId) -> RemoteResult<Snapshot> {
        let anchor = self.anchor.get().await?;
        let listed = self.pass().listed.as_ref().map(|(snapshot, _)| snapshot.clone());
        if let Some(known) = anchor.iter().chain(&listed).find(|known| known.commit == commit) {
            return Ok(known.clone());
        }
        let (tree, commits) = match &anchor {
            Some(anchor) => self.compare(anchor, commit).await?,
            None => (None, Vec::new()),
        };
        let tree = match tree {
            Some(tree) => tree,
            None => self.list_tree(commit, anchor.as_ref().map(|anchor| &*anchor.tree)).await?,
        };
        let snapshot = Snapshot { commit, tree: Arc::new(tree) };
        // Behind a wrapper nobody asks for people's edits, which otherwise moves the anchor.
        if commits.iter().any(|it| it.id == commit && it.is_pristine()) {
            self.anchor.set(snapshot.clone()).await?;
        }
        self.pass().listed = Some((snapshot.clone(), commits));
        Ok(snapshot)
    }

    /// The tree of `commit`, if a comparison is enough to rebuild it, and the commits on the way.
    async fn compare(
        &self,
        base: &Snapshot,
        commit: ObjectId,
    ) -> RemoteResult<(Option<Tree>, Vec<Commit>)> {
        let route = self.route(&format!("compare/{}...{commit}", base.commit));
        let reply = self.client.send(&Request::get(route)).await?;
        let comparison: shapes::Comparison = match reply.status.as_u16() {
            200 => reply.json()?,
            // The histories are unrelated, or the difference is too large for GitHub to work out.
            404 | 422 | 500.. => return Ok((None, Vec::new())),
            _ => return Err(self.error(&reply)),
        };
        let base = Arc::clone(&base.tree);
        cache::blocking(move || {
            let shapes::Comparison { base_commit, commits, files } = comparison;
            let expected = commits.iter().find(|it| it.sha == commit).map(|it| it.commit.tree.sha);
            let mut commits: Vec<_> = commits.into_iter().map(Commit::from).collect();
            let published =
                commits.len() < MAX_COMPARED_COMMITS && commits.iter().all(Commit::is_pristine);
            commits.push(base_commit.into());
            (expected.and_then(|expected| rebuild(&base, &files, published, expected)), commits)
        })
        .await
    }

    /// Lists a whole tree. When GitHub truncates it, this descends, and skips each directory that
    /// the truncated reply or `similar` already holds.
    pub(crate) async fn list_tree(
        &self,
        commit: ObjectId,
        similar: Option<&Tree>,
    ) -> RemoteResult<Tree> {
        let mut tree = Tree::default();
        let mut pending = vec![(String::new(), commit)];
        while let Some((prefix, id)) = pending.pop() {
            let deep = match self.tree_reply(&format!("git/trees/{id}?recursive=1")).await {
                // GitHub does not find the tree of a commit that has no files.
                Err(error)
                    if error.kind() == RemoteErrorKind::LostRace
                        && id == commit
                        && self.has_no_files(commit).await? =>
                {
                    break;
                }
                other => other?,
            };
            if !deep.truncated {
                tree.extend(deep.entries(&prefix));
                continue;
            }
            let level = self.tree_reply(&format!("git/trees/{id}")).await?;
            if level.truncated {
                return Err(RemoteError::rejected(format!(
                    "The directory {prefix:?} of {} has more entries than GitHub will list. \
                     Move the stash to another kind of remote with `stash connect`",
                    self.name()
                )));
            }
            let partial: Tree = deep.entries(&prefix).collect();
            let sources = [Some(&partial), similar].into_iter().flatten();
            let sources: Vec<_> = sources.map(|tree| (tree, tree.directory_ids())).collect();
            for (path, entry) in level.entries(&prefix) {
                if entry.mode != Mode::Directory {
                    tree.extend([(path, entry)]);
                } else if let Some((source, _)) =
                    sources.iter().find(|(_, ids)| ids.get(path.as_str()) == Some(&entry.id))
                {
                    tree.extend(source.under(&path).map(|(path, entry)| (path.to_owned(), *entry)));
                } else {
                    pending.push((path + "/", entry.id));
                }
            }
        }
        Ok(tree)
    }

    /// The tree with the sizes of people's files at `paths`, which a comparison does not give.
    pub(crate) async fn with_sizes(
        &self,
        tree: &Arc<Tree>,
        paths: &[&str],
    ) -> RemoteResult<Arc<Tree>> {
        let lacks_size =
            |entry: &Entry| entry.mode.is_file() && entry.size.is_none() && !entry.published;
        let prefixes: BTreeSet<&str> = paths
            .iter()
            .filter(|path| tree.get(path).is_some_and(lacks_size))
            .map(|path| &path[..path.rfind('/').map_or(0, |at| at + 1)])
            .collect();
        if prefixes.is_empty() {
            return Ok(Arc::clone(tree));
        }
        let (ids, mut sized) = (tree.directory_ids(), Tree::clone(tree));
        for prefix in prefixes {
            let Some(id) = ids.get(prefix.trim_end_matches('/')) else { continue };
            let level = self.tree_reply(&format!("git/trees/{id}")).await?;
            sized.extend(level.entries(prefix).filter(|(_, entry)| entry.mode.is_file()));
        }
        Ok(Arc::new(sized))
    }

    async fn has_no_files(&self, commit: ObjectId) -> RemoteResult<bool> {
        let found: shapes::GitCommit = self.get(&format!("git/commits/{commit}")).await?;
        Ok(Tree::default().directory_ids().get("") == Some(&found.tree.sha))
    }

    async fn tree_reply(&self, rest: &str) -> RemoteResult<shapes::Tree> {
        let reply = self.fetch(&Request::get(self.route(rest))).await?;
        cache::blocking(move || reply.json()).await?
    }
}

/// Applies the files of a comparison to its base, if that gives exactly the tree `expected`.
/// `published` says that Stash made all the commits in between.
///
/// A comparison stops at 300 files, has no modes, and after a force push starts from somewhere
/// else. Checking the tree's id catches all of that at once.
fn rebuild(
    base: &Tree,
    files: &[shapes::ChangedFile],
    published: bool,
    expected: ObjectId,
) -> Option<Tree> {
    let mut changes = Changes::new();
    for file in files {
        let source = file.previous_filename.as_ref().unwrap_or(&file.filename);
        if matches!(&*file.status, "removed" | "renamed") {
            changes.entry(source.clone()).or_insert(None);
        }
        if file.status != "removed" {
            let mode = base.get(source).map_or(Mode::File, |entry| entry.mode);
            let mut entry = Entry::new(mode, file.sha?, None);
            entry.published = published;
            changes.insert(file.filename.clone(), Some(entry));
        }
    }
    let mut tree = base.clone();
    tree.apply(&changes);
    let matches = tree.directory_ids().get("") == Some(&expected);
    matches.then_some(tree)
}
