//! The `dir:PATH` provider: a remote in a folder, on a local disk or a network share.

use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Arc;
use std::{env, fs, io};

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use stash_engine::provider::{
    About, Changes, Context, Provider, Remote, RemoteError, RemoteResult, absolute_path,
    async_trait,
};

use crate::bucket::{Bucket, classify};
use crate::catalog::{is_marker, parse_manifest};
#[cfg(unix)]
use crate::flush::{FlushFallback, flush};
use crate::manifest::MANIFESTS;
use crate::notices::Notice;
use crate::pointer::{OBJECTS, parse_object};
use crate::store::{ManifestStore, Site};

/// The provider of `dir:PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DirProvider;

#[async_trait]
impl Provider for DirProvider {
    fn about(&self) -> About {
        About::new("dir", "A folder on this machine or on a network share", "dir:PATH")
            .question("A new or empty folder")
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        // Each process has its own working directory, so a relative key would name many folders.
        if !Path::new(location).is_absolute() {
            return Err(unusable(location, "the path is not absolute"));
        }
        if names_a_server(Path::new(location)) {
            return Err(unusable(location, "map the share to a drive letter, and use that"));
        }
        let root = object_store::path::Path::from_absolute_path(location)
            .map_err(|error| unusable(location, error))?;
        let bucket = Bucket::new(storage(), root, format!("dir:{location}"));
        Ok(Remote::store(ManifestStore::new(bucket, Folder(location.into()), context)))
    }

    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        absolute_path(answer, env::home_dir())
    }
}

fn storage() -> Arc<dyn ObjectStore> {
    let files = LocalFileSystem::new().with_fsync(true);
    #[cfg(unix)]
    if cfg!(target_os = "macos") {
        return Arc::new(FlushFallback(files));
    }
    Arc::new(files)
}

fn unusable(location: &str, reason: impl std::fmt::Display) -> RemoteError {
    RemoteError::rejected(format!("Cannot use {location:?} as a folder: {reason}"))
}

/// Whether the path starts with Windows' `\\SERVER\SHARE`, whose server `object_store` would drop.
fn names_a_server(path: &Path) -> bool {
    matches!(
        path.components().next(),
        Some(Component::Prefix(start)) if matches!(start.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..))
    )
}

struct Folder(PathBuf);

impl Folder {
    async fn run(
        &self,
        work: impl FnOnce(&Path) -> io::Result<()> + Send + 'static,
    ) -> RemoteResult<()> {
        let path = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&path)).await;
        let done = done.unwrap_or_else(|error| Err(error.into()));
        done.map_err(|error| classify(&format!("dir:{}", self.0.display()), &error))
    }
}

#[async_trait]
impl Site for Folder {
    fn hint(&self) -> &'static str {
        "check the path, and that its drive is mounted"
    }

    fn changes(&self) -> Option<Changes> {
        Some(crate::watch::manifests(self.0.join(MANIFESTS)))
    }

    async fn prepare(&self) -> RemoteResult<()> {
        self.run(refuse_if_used).await?;
        self.run(make_private).await
    }

    async fn remove_unfinished(&self, epoch: u64) -> RemoteResult<()> {
        let is_old = move |name: &str| parse_object(name).is_some_and(|(_, own)| own < epoch);
        self.run(move |folder| remove_staged(&folder.join(OBJECTS), is_old)).await
    }

    async fn vacate(&self) -> RemoteResult<()> {
        self.run(remove_remains).await
    }
}

/// People take `dir:` for a way to sync a folder of their own. What systems leave about is no sign
/// of that.
fn refuse_if_used(folder: &Path) -> io::Result<()> {
    const EXPECTED: [&str; 5] = [MANIFESTS, OBJECTS, "lost+found", "desktop.ini", "Thumbs.db"];
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    if names.all(|name| name.starts_with('.') || EXPECTED.contains(&&*name)) {
        return Ok(());
    }
    let reason = "it holds other files, and a remote needs a new or empty folder. To put those files \
                  in a stash, use `stash link` or `stash import`";
    Err(io::Error::new(io::ErrorKind::AlreadyExists, reason))
}

/// Makes the folder, for its owner alone. One that exists keeps its permissions.
fn make_private(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // A new folder survives a crash only once its parent is flushed, which Windows cannot do.
    #[cfg(unix)]
    for parent in folder.ancestors().skip(1).take(missing) {
        flush(&fs::File::open(parent)?)?;
    }
    Ok(())
}

/// Removes the half-written `NAME#N` files of killed processes, which listings hide.
fn remove_staged(folder: &Path, is_doomed: impl Fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let staged = name.to_str().and_then(|name| name.split_once('#'));
        if staged.is_some_and(|(name, n)| is_doomed(name) && n.parse::<u64>().is_ok())
            && let Err(error) = fs::remove_file(entry.path())
            && error.kind() != io::ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    Ok(())
}

/// Removes all half-written files, and then whichever folders are empty.
fn remove_remains(folder: &Path) -> io::Result<()> {
    let ours = |name: &str| {
        is_marker(name)
            || parse_manifest(name).is_some()
            || parse_object(name).is_some()
            || Notice::parse(name).is_some()
    };
    for inner in [MANIFESTS, OBJECTS].map(|name| folder.join(name)) {
        remove_staged(&inner, ours)?;
        fs::remove_dir(inner).ok();
    }
    fs::remove_dir(folder).ok();
    Ok(())
}
