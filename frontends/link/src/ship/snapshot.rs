//! A project's working tree as a git tree, made without touching the index that a person uses.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use stash_relay::RefusalKind::{Failed, Invalid};
use tempfile::TempDir;

use super::git::Git;
use crate::{Answer, Error, blocking, digest};

/// The files by which git marks work that a commit of ours would cut across.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "A merge is in progress"),
    ("rebase-merge", "A rebase is in progress"),
    ("rebase-apply", "A rebase is in progress"),
    ("CHERRY_PICK_HEAD", "A cherry-pick is in progress"),
    ("REVERT_HEAD", "A revert is in progress"),
    ("index.lock", "Another git command holds the index"),
];

pub(super) struct Snapshot {
    project: PathBuf,
    /// An index that holds `tree`.
    index: PathBuf,
    _scratch: TempDir,
    pub(super) git_dir: PathBuf,
    pub(super) branch: Option<String>,
    /// `None` before the first commit.
    pub(super) head: Option<String>,
    /// The tree of `head`.
    pub(super) base: String,
    /// `base`, with the project's folder as it is now: untracked files too, but not ignored ones.
    pub(super) tree: String,
    /// Where the branch is pushed to.
    pub(super) remote: Option<String>,
    /// The untracked folders that are repositories of their own, which `tree` leaves out.
    pub(super) nested: Vec<String>,
}

impl Snapshot {
    pub(super) async fn take(project: &str) -> Answer<Self> {
        let git = Git { project: Path::new(project), index: None };
        let git_dir = git.line(&["rev-parse", "--absolute-git-dir"]).await;
        let git_dir = PathBuf::from(git_dir.map_err(|refusal| match refusal.message {
            said if said.contains("not a git repository") => Invalid.because(
                "This project is not a git repository, so it has no changes to show. `git init` makes it one.",
            ),
            said => Invalid.because(said),
        })?);
        let branch = git.maybe(&["symbolic-ref", "--quiet", "HEAD"]).await?;
        let branch = branch.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        let head = git.maybe(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).await?;
        let base = match &head {
            Some(head) => git.line(&["rev-parse", &format!("{head}^{{tree}}")]).await?,
            None => git.line(&["mktree"]).await?,
        };
        let remote = match &branch {
            Some(branch) => push_remote(git, branch).await?,
            None => None,
        };

        let own_index = git_dir.join("index");
        let copy = blocking(move || copy_index(&own_index).map_err(Error::at(&own_index))).await;
        let (scratch, index) = copy.map_err(|error| Failed.because(error))?;
        let git = Git { index: Some(&index), ..git };
        if git.maybe(&["rev-parse", "--show-prefix"]).await?.is_some() {
            // What is staged elsewhere in the repository is no part of this project.
            git.bytes(&["reset", "--quiet", &base, "--", ":/", ":(exclude)."]).await?;
        }
        // Of all folders, git lists only a repository in place of its files.
        let untracked = git.line(&["ls-files", "--others", "--exclude-standard", "-z"]).await?;
        let nested = untracked.split('\0').filter_map(|path| path.strip_suffix('/'));
        let nested = Vec::from_iter(nested.map(str::to_owned));
        let excluded =
            Vec::from_iter(nested.iter().map(|path| format!(":(exclude,literal){path}")));
        let add =
            ["add", "--all", "--", "."].into_iter().chain(excluded.iter().map(String::as_str));
        git.bytes(&Vec::from_iter(add)).await?;
        let tree = git.line(&["write-tree"]).await?;
        let project = project.into();
        Ok(Self {
            project,
            index,
            _scratch: scratch,
            git_dir,
            branch,
            head,
            base,
            tree,
            remote,
            nested,
        })
    }

    /// Git, with the snapshot as its index.
    pub(super) fn git(&self) -> Git<'_> {
        Git { project: &self.project, index: Some(&self.index) }
    }

    /// Why nothing can be shipped from it, if that is so.
    pub(super) async fn obstacle(&self) -> Answer<Option<String>> {
        let (git, git_dir) = (Git { index: None, ..self.git() }, self.git_dir.clone());
        let marked = blocking(move || Ok(UNFINISHED.iter().find(|it| git_dir.join(it.0).exists())));
        let reason = match marked.await.map_err(|error| Failed.because(error))? {
            Some((_, reason)) => reason,
            None if git.maybe(&["ls-files", "--unmerged", ":/"]).await?.is_some() => {
                "Files are in conflict"
            }
            None if self.branch.is_none() => "The project is not on a branch",
            None => return Ok(None),
        };
        Ok(Some(format!("{reason}. Ask the agent to see to that, or do so on the machine.")))
    }

    /// Names all that a person who reviews it agrees to.
    pub(super) fn digest(&self) -> String {
        let all = serde_json::json!([self.branch, self.head, self.tree, self.remote]);
        digest(&all.to_string())
    }
}

/// A copy keeps what is tracked in spite of `.gitignore`, and spares git reading every file.
fn copy_index(index: &Path) -> io::Result<(TempDir, PathBuf)> {
    let scratch = TempDir::new()?;
    let copy = scratch.path().join("index");
    match fs::metadata(index) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        original => {
            // By the index's time git knows which files may have changed within the same tick.
            let modified = original?.modified()?;
            fs::copy(index, &copy)?;
            File::options().write(true).open(&copy)?.set_modified(modified)?;
        }
    }
    Ok((scratch, copy))
}

/// The remote that the settings name, or else `origin`, or else the only one.
async fn push_remote(git: Git<'_>, branch: &str) -> Answer<Option<String>> {
    let (own, upstream) =
        (format!("branch.{branch}.pushRemote"), format!("branch.{branch}.remote"));
    for setting in [&own, "remote.pushDefault", &upstream] {
        // A dot is this repository itself.
        if let Some(name) = git.maybe(&["config", "--get", setting]).await?.filter(|it| it != ".") {
            return Ok(Some(name));
        }
    }
    let remotes = git.line(&["remote"]).await?;
    let is_only = remotes.lines().count() == 1;
    Ok(remotes.lines().find(|name| is_only || *name == "origin").map(str::to_owned))
}
