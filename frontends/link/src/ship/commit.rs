//! Committing exactly a snapshot, past the user's hooks.

use stash_relay::RefusalKind::{Conflict, Failed, Invalid};

use super::git::Git;
use super::snapshot::Snapshot;
use crate::{Answer, Error, blocking};

/// Makes the commit, and moves `branch` to it. The hooks may veto it, but not change its files.
pub(super) async fn commit(
    snapshot: &Snapshot,
    branch: &str,
    message: &str,
    step: impl Fn(&str),
) -> Answer<String> {
    let git = snapshot.git();
    let (file, text) = (snapshot.git_dir.join("COMMIT_EDITMSG"), format!("{message}\n"));
    let name = file.to_string_lossy().into_owned();
    run_hook(git, "pre-commit", &[], &step).await?;
    let written = blocking(move || std::fs::write(&file, text).map_err(Error::at(&file))).await;
    written.map_err(|error| Failed.because(error))?;
    run_hook(git, "commit-msg", &[&name], &step).await?;
    if git.line(&["write-tree"]).await? != snapshot.tree {
        return Err(Conflict.because("A hook changed the files; review them again"));
    }

    step("Committing");
    let mut args = vec!["commit-tree", &snapshot.tree, "-F", &name];
    args.extend(snapshot.head.iter().flat_map(|head| ["-p", head]));
    if git.maybe(&["config", "--type=bool", "commit.gpgSign"]).await?.as_deref() == Some("true") {
        args.push("-S");
    }
    // Whatever is missing, such as the author's name, nothing has been done.
    let commit = git.line(&args).await.map_err(|refusal| Invalid.because(refusal.message))?;

    let git = Git { index: None, ..git };
    if git.maybe(&["branch", "--show-current"]).await?.as_deref() != Some(branch) {
        return Err(
            Conflict.because("The branch has changed since that diff; nothing was committed")
        );
    }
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
    Ok(commit)
}

async fn run_hook(git: Git<'_>, name: &str, args: &[&str], step: impl Fn(&str)) -> Answer<()> {
    // Looked for first, since only git 2.36 and later can be told to run one.
    let hook = git.line(&["rev-parse", "--git-path", &format!("hooks/{name}")]).await?;
    let hook = git.project.join(hook);
    if !blocking(move || Ok(hook.exists())).await.map_err(|error| Failed.because(error))? {
        return Ok(());
    }
    step(&format!("Running the {name} hook"));
    let ending =
        git.run_long(&[&["hook", "run", "--ignore-missing", name, "--"], args].concat()).await?;
    ending.map(drop).map_err(|said| Invalid.because(format!("The {name} hook objected: {said}")))
}
