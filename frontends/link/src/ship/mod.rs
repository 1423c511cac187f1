//! Showing a project's changes, and committing exactly what was shown.

mod diff;
mod git;
mod snapshot;

use std::path::Path;

use stash_relay::Outcome;
use stash_relay::RefusalKind::{Conflict, Failed, Invalid};

use self::git::{Git, without_credentials};
use self::snapshot::Snapshot;
use crate::{Answer, Error, blocking};

const MAX_FILES: usize = 5000;
const MAX_MESSAGE: usize = 64 << 10;

/// The files by which git marks work that a commit of ours would cut across.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "A merge is in progress"),
    ("rebase-merge", "A rebase is in progress"),
    ("rebase-apply", "A rebase is in progress"),
    ("CHERRY_PICK_HEAD", "A cherry-pick is in progress"),
    ("REVERT_HEAD", "A revert is in progress"),
    ("index.lock", "Another git command holds the index"),
];

pub(crate) async fn diff(project: &str) -> Answer {
    let snapshot = Snapshot::take(project).await?;
    let compare = async |format: &[&str]| {
        let command = ["-c", "core.bigFileThreshold=4m", "diff-tree", "-r", "--no-renames"];
        let trees = ["--ignore-submodules=none", &snapshot.base, &snapshot.tree];
        let printed = snapshot.git().bytes(&[&command, format, &trees].concat()).await?;
        Answer::Ok(String::from_utf8_lossy(&printed).into_owned())
    };
    let summary = compare(&["--raw", "--numstat", "-z"]).await?;
    // Each file has three fields.
    if summary.matches('\0').count() > MAX_FILES * 3 {
        return Err(Invalid.because(format!(
            "Over {MAX_FILES} files have changed, which is too many to review; see to .gitignore"
        )));
    }
    let files = diff::files(&summary, &compare(&["--patch"]).await?);
    let remote = snapshot.remote.as_deref().map(without_credentials);
    Ok(Outcome::Diff { digest: snapshot.digest(), branch: snapshot.branch.clone(), remote, files })
}

pub(crate) async fn ship(project: &str, digest: &str, message: &str, push: bool) -> Answer {
    let message = message.trim();
    if message.is_empty() || message.len() > MAX_MESSAGE || message.contains('\0') {
        return Err(Invalid.because("A commit needs a message, of at most 64 KiB of text"));
    }
    let snapshot = Snapshot::take(project).await?;
    let git = Git { index: None, ..snapshot.git() };
    check_at_rest(git, &snapshot.git_dir).await?;
    if snapshot.digest() != digest {
        return Err(Conflict.because("The tree has changed since that diff; nothing was committed"));
    }
    let Some(branch) = &snapshot.branch else {
        return Err(Conflict.because("The project is not on a branch"));
    };
    if snapshot.tree == snapshot.base {
        return Err(Invalid.because("There is nothing to commit"));
    }

    let commit = commit(&snapshot, message).await?;
    let (branch, head) = (format!("refs/heads/{branch}"), snapshot.head.as_deref().unwrap_or(""));
    // Given the commit that was reviewed against, this fails if the branch has moved meanwhile.
    let moved =
        git.run(&["update-ref", "-m", "commit: from a phone", &branch, &commit, head]).await?;
    moved.map_err(|complaint| Conflict.because(complaint))?;
    if let Err(refusal) = git.bytes(&["reset", "--quiet", "--", "."]).await {
        tracing::warn!(
            problem = refusal.message,
            "the index is behind the commit; run `git reset`"
        );
    }

    let push_error = match (push, &snapshot.remote) {
        (false, _) => None,
        (true, None) => Some("The repository has no remote to push to".to_owned()),
        // A refspec that is given, and has no `+`, is never forced, whatever the settings say.
        (true, Some(remote)) => {
            let refspec = format!("{commit}:{branch}");
            let pushed = git.bytes(&["push", "--no-follow-tags", "--", remote, &refspec]).await;
            pushed.err().map(|refusal| refusal.message)
        }
    };
    Ok(Outcome::Shipped { commit, pushed: push && push_error.is_none(), push_error })
}

async fn check_at_rest(git: Git<'_>, git_dir: &Path) -> Answer<()> {
    let git_dir = git_dir.to_owned();
    let marked = blocking(move || Ok(UNFINISHED.iter().find(|it| git_dir.join(it.0).exists())));
    let reason = match marked.await.map_err(|error| Failed.because(error))? {
        Some((_, reason)) => reason,
        None if git.maybe(&["ls-files", "--unmerged", ":/"]).await?.is_some() => {
            "Files are in conflict"
        }
        None => return Ok(()),
    };
    Err(Conflict.because(format!("{reason}; finish that on the machine first")))
}

/// Makes the commit, which no branch has yet. The hooks may veto it, but not change its files.
async fn commit(snapshot: &Snapshot, message: &str) -> Answer<String> {
    let git = snapshot.git();
    let (file, text) = (snapshot.git_dir.join("COMMIT_EDITMSG"), format!("{message}\n"));
    let name = file.to_string_lossy().into_owned();
    let written = blocking(move || std::fs::write(&file, text).map_err(Error::at(&file))).await;
    written.map_err(|error| Failed.because(error))?;

    run_hook(git, "pre-commit", &[]).await?;
    run_hook(git, "commit-msg", &[&name]).await?;
    if git.line(&["write-tree"]).await? != snapshot.tree {
        return Err(Conflict.because("A hook changed the files; review them again"));
    }
    let mut args = vec!["commit-tree", &snapshot.tree, "-F", &name];
    args.extend(snapshot.head.iter().flat_map(|head| ["-p", head]));
    if git.maybe(&["config", "--type=bool", "commit.gpgSign"]).await?.as_deref() == Some("true") {
        args.push("-S");
    }
    // Whatever is missing, such as the author's name, nothing has been done.
    git.line(&args).await.map_err(|refusal| Invalid.because(refusal.message))
}

async fn run_hook(git: Git<'_>, name: &str, args: &[&str]) -> Answer<()> {
    // Looked for first, since only git 2.36 and later can be told to run one.
    let hook = git.line(&["rev-parse", "--git-path", &format!("hooks/{name}")]).await?;
    let hook = git.project.join(hook);
    if !blocking(move || Ok(hook.exists())).await.map_err(|error| Failed.because(error))? {
        return Ok(());
    }
    let ending =
        git.run(&[&["hook", "run", "--ignore-missing", name, "--"], args].concat()).await?;
    ending.map(drop).map_err(|said| Invalid.because(format!("The {name} hook objected: {said}")))
}
