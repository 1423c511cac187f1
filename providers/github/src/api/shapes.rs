//! The few fields of GitHub's replies that the provider reads.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use stash_repository::{Entry, Mode, ObjectId};

use crate::location::Location;

#[derive(Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize)]
pub(crate) struct Repository {
    pub(crate) full_name: Location,
    pub(crate) default_branch: String,
}

#[derive(Deserialize)]
pub(crate) struct Visibility {
    pub(crate) private: bool,
}

/// Any git object, by its id.
#[derive(Deserialize)]
pub(crate) struct Pointer {
    pub(crate) sha: ObjectId,
}

#[derive(Deserialize)]
pub(crate) struct Reference {
    pub(crate) object: Pointer,
}

#[derive(Deserialize)]
pub(crate) struct Tree {
    pub(crate) tree: Vec<TreeEntry>,
    pub(crate) truncated: bool,
}

#[derive(Deserialize)]
pub(crate) struct TreeEntry {
    path: String,
    mode: Mode,
    sha: ObjectId,
    size: Option<u64>,
}

impl Tree {
    /// The entries, each with `prefix` before its path.
    pub(crate) fn entries(self, prefix: &str) -> impl Iterator<Item = (String, Entry)> {
        let entry =
            move |e: TreeEntry| ([prefix, &e.path].concat(), Entry::new(e.mode, e.sha, e.size));
        self.tree.into_iter().map(entry)
    }
}

/// A commit as the Git Data API gives it.
#[derive(Deserialize)]
pub(crate) struct GitCommit {
    pub(crate) sha: ObjectId,
    pub(crate) tree: Pointer,
    pub(crate) parents: Vec<Pointer>,
}

#[derive(Deserialize)]
pub(crate) struct FileCommit {
    pub(crate) commit: GitCommit,
}

/// A commit as the commits API gives it.
#[derive(Deserialize)]
pub(crate) struct Commit {
    pub(crate) sha: ObjectId,
    pub(crate) commit: CommitDetail,
    parents: Vec<Pointer>,
    #[serde(default)]
    pub(crate) files: Vec<ChangedFile>,
}

#[derive(Deserialize)]
pub(crate) struct CommitDetail {
    pub(crate) message: String,
    pub(crate) tree: Pointer,
    author: Option<Signature>,
    committer: Option<Signature>,
}

#[derive(Default, Deserialize)]
struct Signature {
    name: Option<String>,
    date: Option<String>,
}

impl Signature {
    fn time(&self) -> Option<SystemTime> {
        self.date.as_ref()?.parse::<jiff::Timestamp>().ok()?.try_into().ok()
    }
}

impl From<Commit> for stash_repository::Commit {
    fn from(Commit { sha, commit: detail, parents, .. }: Commit) -> Self {
        let author = detail.author.unwrap_or_default();
        let time = author.time().unwrap_or(UNIX_EPOCH);
        let name = author.name.unwrap_or_else(|| "GitHub".to_owned());
        let parents = parents.iter().map(|parent| parent.sha).collect();
        let mut commit = Self::new(sha, parents, &detail.message, name, time);
        commit.committed = detail.committer.and_then(|it| it.time()).unwrap_or(time);
        commit
    }
}

#[derive(Deserialize)]
pub(crate) struct Comparison {
    pub(crate) base_commit: Commit,
    pub(crate) commits: Vec<Commit>,
    #[serde(default)]
    pub(crate) files: Vec<ChangedFile>,
}

#[derive(Deserialize)]
pub(crate) struct ChangedFile {
    pub(crate) filename: String,
    pub(crate) previous_filename: Option<String>,
    pub(crate) status: String,
    pub(crate) sha: Option<ObjectId>,
}
