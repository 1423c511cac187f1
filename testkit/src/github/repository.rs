//! A repository as its people see it: what they can look at and do without going through Stash.

#![expect(clippy::expect_used, reason = "an impossible step is a mistake in the test")]

use std::collections::BTreeMap;
use std::fmt;

use super::git::{self, Id, Node};
use super::state::{Repo, Shared};

/// A repository of a [`FakeGitHub`](super::FakeGitHub). Nothing done through it counts as a request.
///
/// Commits are named by their ids in hexadecimal. A method panics if asked for what git cannot do.
#[derive(Clone)]
pub struct Repository {
    state: Shared,
    id: usize,
}

/// One change in a person's commit.
#[derive(Clone, Debug)]
pub struct Edit {
    path: String,
    action: Action,
}

#[derive(Clone, Debug)]
enum Action {
    /// Without a mode, a file keeps the one it has.
    Put(Option<&'static str>, Vec<u8>),
    MoveTo(String),
    Delete,
}

impl Edit {
    /// Adds or edits a file.
    pub fn write(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), action: Action::Put(None, bytes.into()) }
    }

    /// Adds or edits a file, and makes it executable.
    pub fn executable(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), action: Action::Put(Some(git::EXECUTABLE), bytes.into()) }
    }

    /// Puts a symlink.
    pub fn symlink(path: impl Into<String>, target: &str) -> Self {
        Self { path: path.into(), action: Action::Put(Some(git::SYMLINK), target.into()) }
    }

    /// Puts a submodule.
    pub fn submodule(path: impl Into<String>) -> Self {
        Self { path: path.into(), action: Action::Put(Some(git::SUBMODULE), Vec::new()) }
    }

    /// Moves a file.
    pub fn rename(from: impl Into<String>, to: impl Into<String>) -> Self {
        Self { path: from.into(), action: Action::MoveTo(to.into()) }
    }

    /// Deletes a file.
    pub fn delete(path: impl Into<String>) -> Self {
        Self { path: path.into(), action: Action::Delete }
    }

    fn apply(self, repo: &mut Repo, tree: Option<Id>) -> Result<Id, String> {
        let objects = &mut repo.objects;
        let present = objects.find(tree, &self.path).filter(|node| node.mode != git::DIRECTORY);
        match self.action {
            Action::Put(mode, bytes) => {
                let mode = mode.or(present.map(|node| node.mode)).unwrap_or(git::FILE);
                let node = objects.blob(mode, bytes);
                objects.edit(tree, &[(&self.path, Some(node))])
            }
            Action::MoveTo(to) => {
                let tree = objects.edit(tree, &[(&self.path, None)])?;
                objects.edit(Some(tree), &[(&to, present)])
            }
            Action::Delete => objects.edit(tree, &[(&self.path, None)]),
        }
    }
}

impl Repository {
    pub(super) fn new(state: Shared, id: usize) -> Self {
        Self { state, id }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Repo) -> T) -> T {
        work(&mut self.state.lock().repositories[self.id])
    }

    /// The default branch's commit, unless the repository is empty.
    pub fn head(&self) -> Option<String> {
        self.with(|repo| repo.head().map(|id| id.to_string()))
    }

    /// The id of the head's tree.
    pub fn tree_id(&self) -> Option<String> {
        self.with(|repo| repo.objects.tree_of(repo.head()).map(|id| id.to_string()))
    }

    /// Every file at the head, those under `.stash/` included, and no symlink or submodule.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.with(|repo| {
            let entries = repo.objects.list(repo.objects.tree_of(repo.head()), true).into_iter();
            let files =
                entries.filter(|(_, node)| matches!(node.mode, git::FILE | git::EXECUTABLE));
            files.map(|(path, node)| (path, repo.objects.blobs[&node.id].clone())).collect()
        })
    }

    /// The file at a path, as text.
    pub fn text(&self, path: &str) -> Option<String> {
        self.with(|repo| {
            let bytes = repo.objects.blobs.get(&find(repo, path)?.id)?;
            Some(String::from_utf8_lossy(bytes).into_owned())
        })
    }

    /// The [`files`](Self::files) outside `.stash/`.
    pub fn rendered(&self) -> BTreeMap<String, Vec<u8>> {
        self.files().into_iter().filter(|(path, _)| !path.starts_with(".stash/")).collect()
    }

    /// The mode of what is at a path, in octal.
    pub fn mode(&self, path: &str) -> Option<&'static str> {
        self.with(|repo| find(repo, path).map(|node| node.mode))
    }

    /// The messages of the commits that lead to the head, newest first.
    pub fn messages(&self) -> Vec<String> {
        self.with(|repo| {
            let log = repo.head().into_iter().flat_map(|head| repo.objects.log(head));
            log.map(|id| repo.objects.commits[&id].message.clone()).collect()
        })
    }

    /// The names of the branches.
    pub fn branches(&self) -> Vec<String> {
        self.with(|repo| repo.branches.keys().cloned().collect())
    }

    /// Whether it is private.
    pub fn is_private(&self) -> bool {
        self.with(|repo| repo.private)
    }

    /// Lets anyone read it.
    pub fn make_public(&self) {
        self.with(|repo| repo.private = false);
    }

    /// Commits to the default branch, as the website does, and returns the commit.
    pub fn commit(&self, author: &str, edits: impl IntoIterator<Item = Edit>) -> String {
        let head = self.head();
        let commit = self.commit_aside(head.as_deref().as_slice(), author, "Edit files", edits);
        self.force_push(&commit);
        commit
    }

    /// Makes a commit that no branch points at, as in a clone. It edits the first parent's tree.
    pub fn commit_aside(
        &self,
        parents: &[&str],
        author: &str,
        message: &str,
        edits: impl IntoIterator<Item = Edit>,
    ) -> String {
        let seconds = self.state.lock().now().as_secs();
        self.with(|repo| {
            let parents: Vec<_> = parents.iter().map(|parent| resolve(repo, parent)).collect();
            let tree = repo.objects.tree_of(parents.first().copied());
            let tree = repo.objects.edit(tree, &[]).and_then(|tree| {
                edits.into_iter().try_fold(tree, |tree, edit| edit.apply(repo, Some(tree)))
            });
            let tree = tree.expect("the edits should fit the tree");
            repo.objects.commit(tree, parents, author, [seconds; 2], message).to_string()
        })
    }

    /// Folds edits into the head, as `git commit --amend` and a force push do.
    pub fn amend(&self, edits: impl IntoIterator<Item = Edit>) {
        let now = self.state.lock().now().as_secs();
        let edited = self.commit_aside(&["HEAD"], "", "", edits);
        let amended = self.with(|repo| {
            let tree = repo.objects.commits[&resolve(repo, &edited)].tree;
            let old = repo.objects.commits[&resolve(repo, "HEAD")].clone();
            repo.objects.commit(tree, old.parents, &old.author, [old.seconds[0], now], &old.message)
        });
        self.force_push(&amended.to_string());
    }

    /// Merges the head into `commit` and pushes the result, as `git pull` and `git push` do. Where
    /// both changed a file, `commit` wins.
    pub fn pull_and_push(&self, commit: &str, author: &str) {
        let seconds = self.state.lock().now().as_secs();
        let merge = self.with(|repo| {
            let (ours, theirs) = (resolve(repo, commit), resolve(repo, "HEAD"));
            let objects = &mut repo.objects;
            let base = objects.tree_of(objects.merge_base(ours, theirs));
            let changes = objects.diff(base, objects.tree_of(Some(ours)));
            let edits: Vec<_> = changes.iter().map(|(path, _, node)| (&**path, *node)).collect();
            let tree = objects.edit(objects.tree_of(Some(theirs)), &edits);
            let tree = tree.expect("the branches should merge");
            objects.commit(tree, vec![ours, theirs], author, [seconds; 2], "Merge branch")
        });
        self.force_push(&merge.to_string());
    }

    /// Points the default branch at any commit.
    pub fn force_push(&self, commit: &str) {
        self.with(|repo| repo.set_branch(&repo.default_branch.clone(), resolve(repo, commit)));
    }

    /// Moves the default branch back along first parents, stopping at the first commit.
    pub fn rewind(&self, commits: usize) {
        let earlier = self.with(|repo| {
            let parent = |id: &Id| repo.objects.commits[id].parents.first().copied();
            std::iter::successors(repo.head(), parent).take(commits.saturating_add(1)).last()
        });
        if let Some(commit) = earlier {
            self.force_push(&commit.to_string());
        }
    }

    /// Serves other bytes for the blob now at `path`, until that blob is uploaded again.
    pub fn damage(&self, path: &str) {
        self.with(|repo| {
            let node = find(repo, path).expect("the path should hold a file");
            repo.objects.blobs.insert(node.id, b"damaged".to_vec());
        });
    }

    /// Makes another branch the default, starting it at the head if it is new.
    pub fn set_default_branch(&self, name: &str) {
        self.with(|repo| {
            if let Some(head) = repo.head() {
                repo.branches.entry(name.to_owned()).or_insert(head);
            }
            name.clone_into(&mut repo.default_branch);
        });
    }

    /// Deletes a branch other than the default one.
    pub fn delete_branch(&self, name: &str) {
        self.with(|repo| repo.branches.remove(name));
    }

    /// Whether the API may move the default branch.
    pub fn set_protected(&self, protected: bool) {
        self.with(|repo| repo.protected = protected);
    }

    /// Refuses every upload that holds this text.
    pub fn block_secret(&self, secret: &str) {
        self.with(|repo| repo.secrets.push(secret.to_owned()));
    }

    /// Renames or transfers it to `OWNER/REPO`. Its old name redirects.
    pub fn rename(&self, full_name: &str) {
        self.state.lock().names.insert(full_name.to_ascii_lowercase(), self.id);
        self.with(|repo| full_name.clone_into(&mut repo.full_name));
    }

    /// Deletes it.
    pub fn delete(&self) {
        self.state.lock().delete(self.id);
    }
}

fn find(repo: &Repo, path: &str) -> Option<Node> {
    repo.objects.find(repo.objects.tree_of(repo.head()), path)
}

fn resolve(repo: &Repo, commit: &str) -> Id {
    repo.resolve(commit).expect("the commit should exist")
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repository").field(&self.with(|repo| repo.full_name.clone())).finish()
    }
}
