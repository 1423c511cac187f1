//! Making and ending the link between a stash and a folder.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bases::Bases;
use super::consent::Agreed;
use super::look::Look;
use super::plan::{self, Update};
use crate::disk::{Layout, Meta, Stamp, parent};
use crate::error::At;
use crate::folder::{Folder, NodeKind};
use crate::{
    Error, FilePath, Key, Preview, Progress, Result, Skipped, Stash, SyncOptions, SyncReport, json,
};

/// The file in a linked folder that names its stash. Without it, an unmounted disk would look like
/// the deletion of every file.
const MARKER: &str = ".stash";

/// A stash's linked folder, as the last round of mirroring left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The folder.
    pub folder: PathBuf,
    /// Why it is not being mirrored, and what to do about that.
    pub paused: Option<String>,
    /// What is left out.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    /// The stash's own folder. A copy of the home has another, and so leaves this one alone.
    stash: PathBuf,
}

impl Link {
    pub(super) fn save(&self, layout: &Layout) -> Result<()> {
        json::write(&layout.link(), self)
    }
}

impl Stash {
    /// Its linked folder, if it has one.
    pub fn linked(&self) -> Result<Option<Link>> {
        json::read(&self.shared.layout.link())
    }

    /// Links a folder, which is created if need be, and mirrors it. Files in it are taken in, and
    /// none is deleted: where it and the stash differ, both are kept.
    pub async fn link(&self, folder: &Path, progress: &Progress) -> Result<SyncReport> {
        let (lock, folder) = (self.lock_link().await?, folder.to_owned());
        self.blocking(move |stash| {
            let folder = resolve(&folder)?;
            let layout = &stash.shared.layout;
            let is_new = stash.is_new_link(&folder)?;
            if is_new {
                remove(&layout.link_bases())?;
                Agreed::forget_folder(layout)?;
            }
            stash.mark(stash.folder(&folder))?;
            if is_new {
                Link { folder, paused: None, skipped: Vec::new() }.save(layout)?;
            }
            drop(lock);
            Ok(())
        })
        .await?;
        self.mirror(&SyncOptions::reporting(progress)).await
    }

    /// What [`link`](Self::link) would do. It changes nothing.
    pub fn preview_link(&self, folder: &Path) -> Result<Preview> {
        let (root, layout) = (resolve(folder)?, &self.shared.layout);
        let (folder, mut rules) = (self.folder(&root), Agreed::read(layout)?.rules);
        let mut bases = BTreeMap::new();
        match self.is_new_link(&root)? {
            true => rules.allowed.clear(),
            false => bases = Bases::open(&layout.link_bases())?.files,
        }
        let look = folder.stat("")?.map(|_| Look::take(self, folder, &bases, rules));
        let look = look.transpose()?.unwrap_or_default();
        let files = self.query(|locked| locked.index.contents())?;
        let differs = |path: &FilePath| {
            let stashed = files.get(path).and_then(Option::as_ref).map(|(_, digest)| digest);
            look.sights.get(path).map(|sight| &sight.digest) != stashed
        };
        let saves = plan::inward(&bases, &look.sights, |path| look.is_unknown(path));
        let saved = &(&saves.added | &saves.edited) | &saves.removed;
        let updates = plan::outward(&bases, &files, |path| look.is_unknown(path)).into_iter();
        let updates = updates.filter(|(_, update)| !matches!(update, Update::Rebase(_)));
        Ok(Preview {
            taken_in: saved.into_iter().filter(differs).collect(),
            written_out: updates.map(|(path, _)| path).filter(differs).collect(),
            skipped: look.survey.skipped.clone(),
        })
    }

    /// Whether the folder is not linked yet. Fails if it cannot be.
    fn is_new_link(&self, folder: &Path) -> Result<bool> {
        match self.linked()? {
            Some(link) if link.folder == folder => Ok(false),
            Some(link) => {
                let (name, other) = (self.name(), link.folder.display());
                Err(Error::Link(format!(
                    "{name} is linked to {other}; run `stash unlink {name}` first"
                )))
            }
            None => self.check_linkable(folder).map(|()| true),
        }
    }

    /// Mirrors once more if it can, and ends the link. The folder keeps its files. Returns the
    /// folder, or `None` if there was none.
    pub async fn unlink(&self) -> Result<Option<PathBuf>> {
        self.mirror_quietly().await;
        let lock = self.lock_link().await?;
        self.blocking(move |stash| stash.remove_link().inspect(|_| drop(lock))).await
    }

    pub(crate) fn remove_link(&self) -> Result<Option<PathBuf>> {
        let (layout, link) = (&self.shared.layout, self.linked().ok().flatten());
        remove(&layout.link())?;
        remove(&layout.link_bases())?;
        let Some(Link { folder: root, .. }) = link else { return Ok(None) };
        let folder = self.folder(&root);
        if self.is_marked(folder).unwrap_or(false) {
            // A marker that stays is harmless, since its stash no longer points back at it.
            let _ = folder.system.remove_file(&folder.location(MARKER));
        }
        Ok(Some(root))
    }

    pub(super) fn is_marked(&self, folder: Folder<'_>) -> Result<bool> {
        Ok(read_marker(folder) == Some(self.own_folder()?))
    }

    pub(super) fn mark(&self, folder: Folder<'_>) -> Result<()> {
        let own = self.own_folder()?;
        if let Some(other) = live_link(folder).filter(|other| *other != own) {
            return Err(Error::Link(format!(
                "{} is linked to the stash in {}",
                folder.root.display(),
                other.display()
            )));
        }
        let marker = folder.stat(MARKER)?;
        let is_stashes = |len| len == 0 || read_marker(folder).is_some();
        if marker.is_some_and(|node| node.kind != NodeKind::File || !is_stashes(node.len)) {
            let marker = folder.location(MARKER);
            return Err(Error::Link(format!(
                "{} is in the way of the link's marker; link another folder",
                marker.display()
            )));
        }
        for missing in folder
            .root
            .ancestors()
            .take_while(|it| folder.system.stat(it).is_err())
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
        {
            folder.system.create_directory(missing).at(missing)?;
        }
        let marker = json::encode(&Marker { stash: own })? + "\n";
        folder.write(MARKER, marker.as_bytes(), self.shared.environment.entropy.next())?;
        folder.system.sync(folder.root).at(folder.root)
    }

    fn check_linkable(&self, root: &Path) -> Result<()> {
        let refuse =
            |why: String| Err(Error::Link(format!("Cannot link {}: {why}", root.display())));
        let home = parent(&self.own_folder()?).to_owned();
        if root.starts_with(&home) || home.starts_with(root) {
            return refuse(format!("it overlaps Stash's home, {}", home.display()));
        }
        if root.components().any(|part| part.as_os_str().eq_ignore_ascii_case(".git")) {
            return refuse("it is inside a .git directory".to_owned());
        }
        let stashes: Vec<_> =
            fs::read_dir(&home).at(&home)?.flatten().map(|it| it.path()).collect();
        if let Some(remote) =
            stashes.iter().filter_map(|it| remote(it)).find(|it| overlaps(it, root))
        {
            return refuse(format!("it overlaps a stash's remote, {remote}"));
        }
        let folder = self.folder(root);
        let mut nearby: Vec<PathBuf> = root.ancestors().map(Path::to_owned).collect();
        match folder.stat("")? {
            Some(node) if node.kind != NodeKind::Directory => {
                return refuse("it is not a folder".to_owned());
            }
            Some(_) => {
                let files = folder.survey(None, &|_, _| true)?.files.into_iter();
                let markers = files.filter(|(path, _)| path.name() == MARKER);
                nearby.extend(
                    markers.map(|(_, found)| parent(&folder.location(&found.name)).to_owned()),
                );
            }
            None => {}
        }
        // This home's links are known even while their markers are missing.
        let own = stashes
            .iter()
            .filter_map(|root| linked_folder(root))
            .filter(|other| other.starts_with(root) || root.starts_with(other));
        match own
            .chain(nearby.into_iter().filter(|other| live_link(self.folder(other)).is_some()))
            .next()
        {
            Some(other) if other == root => refuse("it is linked to another stash".to_owned()),
            Some(other) => refuse(format!("it overlaps the linked folder {}", other.display())),
            None => Ok(()),
        }
    }

    /// The stash's remote, if that is a path in or around `root`. Each sync would then take in the
    /// files that the last one wrote, without end.
    pub(super) fn remote_overlapping(&self, root: &Path) -> Result<Option<Key>> {
        Ok(self.key()?.filter(|key| overlaps(key, root)))
    }

    fn own_folder(&self) -> Result<PathBuf> {
        let root = &self.shared.layout.root;
        root.canonicalize().at(root)
    }
}

fn read_marker(folder: Folder<'_>) -> Option<PathBuf> {
    folder.stat(MARKER).ok()?.filter(|node| node.kind == NodeKind::File)?;
    let bytes = folder.system.read(&folder.location(MARKER), 1 << 16).ok()?;
    serde_json::from_slice(&bytes).ok().map(|marker: Marker| marker.stash)
}

/// The stash that a folder's marker names, if that stash is linked to the folder.
fn live_link(folder: Folder<'_>) -> Option<PathBuf> {
    read_marker(folder).filter(|stash| linked_folder(stash).as_deref() == Some(folder.root))
}

fn linked_folder(stash: &Path) -> Option<PathBuf> {
    let layout = Layout { root: stash.to_owned() };
    Stamp::at(&layout.meta()).ok()??;
    json::read(&layout.link()).ok()?.map(|link: Link| link.folder)
}

fn remote(stash: &Path) -> Option<Key> {
    let name = stash.file_name()?.to_str()?.parse().ok()?;
    Meta::read(&Layout { root: stash.to_owned() }, &name).ok()?.key
}

/// Whether a remote is a path in or around `root`.
fn overlaps(remote: &Key, root: &Path) -> bool {
    let location = Path::new(remote.location());
    location.is_absolute()
        && resolve(location)
            .is_ok_and(|remote| remote.starts_with(root) || root.starts_with(remote))
}

/// The absolute path without links, of a folder that may not exist yet.
fn resolve(folder: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(folder).at(folder)?;
    let resolved = absolute.ancestors().find_map(|existing| {
        let rest = absolute.strip_prefix(existing).ok()?;
        Some(
            existing
                .canonicalize()
                .ok()?
                .components()
                .chain(rest.components())
                .collect::<PathBuf>(),
        )
    });
    let is_plain = |path: &PathBuf| {
        path.to_str().is_some() && !path.components().any(|part| part.as_os_str() == "..")
    };
    resolved.filter(is_plain).ok_or_else(|| {
        Error::invalid(
            "folder",
            &folder.to_string_lossy(),
            "it is not Unicode, or goes up from a missing folder",
        )
    })
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.at(path),
    }
}
