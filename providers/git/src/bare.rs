//! Creates and deletes a remote that is a bare repository on this machine.

use std::fs;
use std::path::Path;

use stash_engine::provider::{RemoteError, RemoteResult};
use stash_repository::layout;

use crate::command::{Git, LOCAL_PATIENCE};
use crate::{failure, formats, on_disk};

/// What git itself keeps at the top of a bare repository with no worktree.
const GITS_OWN: [&str; 11] = [
    "HEAD",
    "branches",
    "config",
    "description",
    "gc.log",
    "hooks",
    "info",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
];

/// Makes the repository, for its owner alone. An empty folder that exists keeps its permissions.
pub(crate) async fn create(path: &Path) -> RemoteResult<()> {
    let is_empty = on_disk(path, |path| {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path)?;
        Ok(fs::read_dir(path)?.next().is_none())
    });
    if !is_empty.await? {
        return Err(RemoteError::rejected(format!(
            "{} holds files and is not a git repository. Choose a new or empty folder",
            path.display()
        )));
    }
    let init = Git::new().args(["init", "--bare", "--template=", "--initial-branch=main", "--"]);
    ask(path, init.args([path])).await.map(drop)
}

/// Removes the repository, if that takes away nothing but a stash.
pub(crate) async fn delete(path: &Path) -> RemoteResult<()> {
    if let Some(reason) = reason_to_keep(path).await? {
        return Err(RemoteError::rejected(format!(
            "Stash will not delete {}, because {reason}. Remove it yourself, or delete the stash \
             without its remote",
            path.display()
        )));
    }
    on_disk(path, |path| fs::remove_dir_all(path)).await
}

async fn reason_to_keep(path: &Path) -> RemoteResult<Option<&'static str>> {
    let is_all_gits = on_disk(path, |path| {
        let is_gits = |entry: fs::DirEntry| GITS_OWN.iter().any(|own| entry.file_name() == *own);
        let mut entries = fs::read_dir(path)?;
        Ok(!path.is_symlink() && entries.all(|entry| entry.is_ok_and(is_gits)))
    });
    if !is_all_gits.await? {
        return Ok(Some("it is not just a bare repository"));
    }
    let git = |args: &[&str]| ask(path, Git::within(path).args(args));
    if git(&["config", "--local", "--bool", "core.bare"]).await?.trim_ascii() != b"true" {
        return Ok(Some("it is not a bare repository"));
    }
    let references = git(&["for-each-ref", "--format=%(objectname)"]).await?;
    if references.is_empty() {
        return Ok(None);
    }
    let Some(head) = formats::id(&references).map(String::from) else {
        return Ok(Some("it has other branches or tags"));
    };
    let roots = git(&["rev-list", "--max-parents=0", formats::COMMIT_FORMAT, &head]).await?;
    let began_as_stash =
        formats::commits(&roots).is_some_and(|it| it.iter().all(|it| it.published));
    let holds_stash = !git(&["ls-tree", &head, layout::DIRECTORY]).await?.is_empty();
    Ok((!(began_as_stash && holds_stash)).then_some("it has a history that is not a stash's"))
}

async fn ask(path: &Path, git: Git) -> RemoteResult<Vec<u8>> {
    let output = git.run(None, LOCAL_PATIENCE).await?;
    output.status.success().then_some(output.stdout).ok_or_else(|| {
        let said = failure::quote(&output.stderr);
        RemoteError::rejected(format!("git failed in {}: {said}", path.display()))
    })
}
