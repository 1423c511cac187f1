//! The bare repository in which a replica reads what it has fetched and builds what it will push.
//!
//! Every failure of git here is `Corrupt`, which has the store fetch, and then start afresh.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fs, io};

use futures_util::{StreamExt, stream};
use stash_engine::provider::{RemoteError, RemoteResult};
use stash_git_runner::Input;
use stash_repository::{Commit, ObjectId, Plan, Tree};
use tokio::sync::mpsc;

use crate::command::{Git, LOCAL_PATIENCE};
use crate::{blocking, failure, formats, on_disk};

/// The commit fetched or made last. It tells a server what need not be sent.
pub(crate) const LATEST: &str = "refs/stash/latest";

const HEAD: &str = "ref: refs/heads/unused\n";

/// Each fetch and each commit adds a pack, and every command opens them all.
const MAX_PACKS: usize = 32;

/// How many bytes of history the cache may hold, beyond half the size of the present files.
const MAX_HISTORY: u64 = 8 << 20;

/// Git's list of the commits whose parents a repository lacks.
const SHALLOW: &str = "shallow";

pub(crate) struct Cache(PathBuf);

impl Cache {
    pub(crate) fn new(folder: &Path) -> Self {
        Self(folder.join("repository.git"))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// A command in the repository, which is laid out first if need be. That is done by hand, since
    /// `git init` would cost a process and copy the user's template.
    pub(crate) async fn git(&self) -> RemoteResult<Git> {
        on_disk(&self.0, |path| {
            fs::create_dir_all(path.join("objects/pack"))?;
            fs::create_dir_all(path.join("refs"))?;
            let is_whole = fs::read(path.join("HEAD")).is_ok_and(|head| head == HEAD.as_bytes());
            if is_whole { Ok(()) } else { fs::write(path.join("HEAD"), HEAD) }
        })
        .await?;
        Ok(Git::within(&self.0))
    }

    /// Clears away what a killed git left, and merges small packs. It precedes every write.
    pub(crate) async fn tidy(&self) -> RemoteResult<()> {
        if on_disk(&self.0, |path| Ok(sweep(path))).await? > MAX_PACKS {
            let merged =
                self.ask(&["repack", "-d", "-n", "-q", "--geometric=2"], None, |_| Some(()));
            if let Err(error) = merged.await {
                tracing::warn!(%error, "the git cache could not be repacked");
            }
        }
        Ok(())
    }

    /// Drops all that came before `commit`, whose files are `tree`, if that has grown large.
    ///
    /// The commit must be one of Stash's that the remote has. Edits are looked for only after the
    /// last such, so nothing older is needed until someone merges a branch that started earlier.
    pub(crate) async fn trim(&self, commit: ObjectId, tree: &Tree) {
        let present = tree.iter().filter_map(|(_, entry)| entry.size).fold(0, u64::saturating_add);
        let allowed = present.saturating_add(present / 2).saturating_add(MAX_HISTORY);
        let trim = async {
            if on_disk(&self.0, |path| Ok(packed_bytes(path))).await? <= allowed {
                return Ok(());
            }
            on_disk(&self.0, move |path| {
                sweep(path);
                fs::write(path.join("shallow.lock"), format!("{commit}\n"))?;
                fs::rename(path.join("shallow.lock"), path.join(SHALLOW))
            })
            .await?;
            self.ask(&["repack", "-a", "-d", "-n", "-q"], None, |_| Some(())).await
        };
        if let Err(error) = trim.await {
            tracing::warn!(%error, "the git cache could not be trimmed");
        }
    }

    /// The commit before which the history has been dropped, if any has.
    pub(crate) async fn horizon(&self) -> RemoteResult<Option<ObjectId>> {
        on_disk(&self.0.join(SHALLOW), |path| {
            Ok(fs::read(path).ok().and_then(|it| formats::id(&it)))
        })
        .await
    }

    pub(crate) async fn clear(&self) -> RemoteResult<()> {
        on_disk(&self.0, |path| match fs::remove_dir_all(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            other => other,
        })
        .await
    }

    pub(crate) async fn has(&self, commit: ObjectId) -> bool {
        self.ask(&["cat-file", "-e", &commit.to_string()], None, |_| Some(())).await.is_ok()
    }

    pub(crate) async fn tree(&self, commit: ObjectId) -> RemoteResult<Tree> {
        self.ask(&["ls-tree", "-r", "-l", "-z", &commit.to_string()], None, formats::tree).await
    }

    pub(crate) async fn blobs(&self, ids: &[ObjectId]) -> RemoteResult<Vec<Vec<u8>>> {
        self.ask(&["cat-file", "--batch", "--buffer"], Some(lines(ids)), formats::blobs).await
    }

    /// The commits that lead to `head`, newest first, as narrowed by options of `rev-list`.
    pub(crate) async fn log(&self, head: ObjectId, only: &[&str]) -> RemoteResult<Vec<Commit>> {
        let start = ["rev-list", "--encoding=UTF-8", formats::COMMIT_FORMAT, &head.to_string()];
        self.ask(&[&start, only].concat(), None, formats::commits).await
    }

    /// Each path that the commits touch, with the first of them that does.
    pub(crate) async fn touched(&self, by: &[ObjectId]) -> RemoteResult<HashMap<String, ObjectId>> {
        let args = ["diff-tree", "--stdin", "--root", "--no-renames", "-r", "-z"];
        self.ask(&args, Some(lines(by)), formats::touched).await
    }

    pub(crate) async fn commit(
        &self,
        parent: Option<ObjectId>,
        plan: &Arc<Plan>,
        message: &str,
        time: SystemTime,
    ) -> RemoteResult<ObjectId> {
        self.tidy().await?;
        let (sender, mut pieces) = mpsc::channel(1);
        let (plan, message) = (Arc::clone(plan), message.to_owned());
        let write = blocking(move || {
            let send = |piece| sender.blocking_send(piece).is_ok();
            formats::import(LATEST, parent, &plan, &message, time, send)
        });
        let input = stream::poll_fn(move |context| pieces.poll_recv(context)).boxed();
        // Deltas between unrelated files would only take time.
        let import = self.ask(&["fast-import", "--quiet", "--depth=0"], Some(input), formats::id);
        let (written, commit) = tokio::join!(write, import);
        // A content that cannot be read makes git fail too, through no fault of the cache.
        written.and(commit)
    }

    async fn ask<T>(
        &self,
        args: &[&str],
        input: Option<Input>,
        parse: fn(&[u8]) -> Option<T>,
    ) -> RemoteResult<T> {
        let output = self.git().await?.args(args).run(input, LOCAL_PATIENCE).await?;
        output.status.success().then(|| parse(&output.stdout)).flatten().ok_or_else(|| {
            let (place, said) = (self.0.display(), failure::quote(&output.stderr));
            let said = if said.is_empty() { "an object is missing" } else { &said };
            RemoteError::corrupt(format!("git failed in {place}: {said}"))
        })
    }
}

fn lines(ids: &[ObjectId]) -> Input {
    let text: String = ids.iter().map(|id| format!("{id}\n")).collect();
    stream::iter([text.into_bytes()]).boxed()
}

fn packed_bytes(repository: &Path) -> u64 {
    let packs = fs::read_dir(repository.join("objects/pack")).into_iter().flatten().flatten();
    packs.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()
}

/// Removes remains, and counts the packs. Only one process at a time syncs through a cache, so no
/// lock in it is a live one.
fn sweep(repository: &Path) -> usize {
    let folders = ["", "refs/stash", "objects/pack"].map(|name| repository.join(name));
    let mut packs = 0;
    for entry in folders.iter().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        packs += usize::from(name.ends_with(".pack"));
        if ["tmp_", ".tmp-", "fast_import_crash_"].iter().any(|start| name.starts_with(start))
            || [".lock", ".keep"].iter().any(|end| name.ends_with(end))
        {
            fs::remove_file(entry.path()).ok();
        }
    }
    packs
}
