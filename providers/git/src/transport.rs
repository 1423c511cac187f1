//! The git commands that talk to the remote.

use std::fs;
use std::time::Duration;

use stash_engine::provider::{RemoteError, RemoteErrorKind, RemoteResult};
use stash_git_runner::Output;
use stash_repository::ObjectId;

use crate::branches::{Branches, Tip, is_branch};
use crate::cache::{Cache, LATEST};
use crate::command::{Git, serve_locally};
use crate::failure::{classify, refusal};
use crate::location::Location;
use crate::on_disk;

/// How often branches that keep moving are listed, in search of two listings that agree.
const MAX_LISTINGS: usize = 5;

/// Transfers are run with `--progress`, so only a stalled one outlasts `patience`.
pub(crate) struct Transport {
    pub(crate) location: Location,
    pub(crate) patience: Duration,
}

impl Transport {
    /// The default branch and its commit, or `None` if the repository is empty.
    pub(crate) async fn look(&self, cache: &Cache) -> RemoteResult<Option<Tip>> {
        let mut earlier = None;
        for _ in 0..MAX_LISTINGS {
            let branches = self.branches(cache).await?;
            if !branches.needs_confirming() || earlier.as_ref() == Some(&branches) {
                let url = self.location.as_str();
                let refuse = |reason| RemoteError::rejected(format!("Cannot use {url}: {reason}"));
                return branches.tip().map_err(refuse);
            }
            earlier = Some(branches);
        }
        Err(RemoteError::lost_race())
    }

    async fn branches(&self, cache: &Cache) -> RemoteResult<Branches> {
        let git = cache.git().await?.args(["ls-remote", "--symref"]);
        Ok(Branches::parse(&self.require(self.run(git, &["HEAD", "refs/heads/*"]).await?)?))
    }

    /// The branch that an empty repository expects first, which only a clone is told.
    pub(crate) async fn first_branch(&self, cache: &Cache) -> RemoteResult<String> {
        let clone = cache.path().join("empty.git");
        let remove = || on_disk(&clone, |path| Ok(fs::remove_dir_all(path).ok()));
        remove().await?;
        let git = Git::new().args(["clone", "--bare", "--no-local", "--depth=1", "--template="]);
        let git = git.args(["--progress", "--", self.location.as_str()]).args([&clone]);
        self.require(git.run(None, self.patience).await?)?;
        let head =
            Git::within(&clone).args(["symbolic-ref", "HEAD"]).run(None, self.patience).await?;
        remove().await?;
        let branch = self.require(head)?.trim().to_owned();
        is_branch(&branch).then_some(branch).ok_or_else(RemoteError::lost_race)
    }

    pub(crate) async fn fetch(&self, cache: &Cache, branch: &str) -> RemoteResult<()> {
        cache.tidy().await?;
        let git = cache.git().await?.args(["fetch", "--progress", "--no-tags", "--no-prune"]);
        let git = git.args(["--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head"]);
        let git = git.args(self.if_local("upload-pack"));
        let output = self.run(git, &[&format!("+{branch}:{LATEST}")]).await?;
        if !output.status.success() && output.stderr.contains("couldn't find remote ref") {
            return Err(RemoteError::lost_race());
        }
        self.require(output).map(drop)
    }

    /// Moves `branch` forward to `commit`. It is never forced.
    pub(crate) async fn push(
        &self,
        cache: &Cache,
        commit: ObjectId,
        branch: &str,
    ) -> RemoteResult<()> {
        let git = cache.git().await?.args(["push", "--porcelain", "--progress", "--no-verify"]);
        let git = git.args(["--no-signed", "--no-follow-tags", "--recurse-submodules=no"]);
        let git = git.args(self.if_local("receive-pack"));
        let output = self.run(git, &[&format!("{commit}:{branch}")]).await?;

        let (url, printed) = (self.location.as_str(), String::from_utf8_lossy(&output.stdout));
        let verdict = printed.lines().find_map(|line| line.rsplit_once('\t')).unwrap_or_default().1;
        // If it is up to date, another replica made the very same commit, and that one has won.
        if verdict.starts_with("[rejected]") || verdict.starts_with("[up to date]") {
            return Err(RemoteError::lost_race());
        }
        if verdict.starts_with("[remote rejected]") {
            return Err(refusal(url, &format!("{}\n{verdict}", output.stderr)));
        }
        match self.require(output) {
            // To someone who may only read, some servers say that there is nothing to push to.
            Err(error) if error.kind() == RemoteErrorKind::NotFound => {
                self.look(cache).await?;
                Err(RemoteError::auth(format!("You may read {url}, but not push to it")))
            }
            other => other.map(drop),
        }
    }

    /// A server's memory is its own affair, and it may allow no other command than the usual one.
    fn if_local(&self, service: &str) -> Option<String> {
        matches!(self.location, Location::Local(_)).then(|| serve_locally(service))
    }

    async fn run(&self, git: Git, references: &[&str]) -> RemoteResult<Output> {
        git.args(["--", self.location.as_str()]).args(references).run(None, self.patience).await
    }

    fn require(&self, output: Output) -> RemoteResult<String> {
        if output.status.success() {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        } else {
            Err(classify(self.location.as_str(), &output.stderr))
        }
    }
}
