//! Making and ending the link between a stash and a folder.

use std::collections::BTreeMap;
use std::fs;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::approvals::Approvals;
use super::baselines::Baselines;
use super::plan::Update;
use super::scan::Scan;
use super::{Mirror, plan};
use crate::disk::{Layout, Stamp, json, parent};
use crate::env::Blocking;
use crate::folder::{Folder, NodeKind, REPORT};
use crate::model::{
    At, Error, FilePath, Key, Mode, Mount, Progress, Remedy, Result, Skipped, SyncOptions,
    SyncReport, to_json,
};
use crate::plain::Preview;
use crate::replica::{Contents, Meta, Replica};

/// The file in a linked folder that names its stash. Without it, an unmounted disk would look like
/// the deletion of every file.
pub(super) const MARKER: &str = ".stash";

/// A stash's linked folder, as the last round of mirroring left it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The folder.
    pub folder: PathBuf,
    /// The directory of the stash that it stands for, or `None` for the whole stash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directory: Option<FilePath>,
    /// Why it is not being mirrored.
    pub paused: Option<String>,
    /// What a person can do about that.
    pub remedy: Option<Remedy>,
    /// What is left out, by its path in the folder.
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    /// The stash's own folder. A copy of the home has another, and so leaves this one alone.
    stash: PathBuf,
}

impl Mirror {
    pub(crate) fn linked(&self) -> Result<Option<Link>> {
        json::read(&self.replica.layout().link(&self.mount))
    }

    pub(crate) async fn link(&self, folder: &Path, progress: &Progress) -> Result<SyncReport> {
        let (lock, folder) = (self.lock_link().await?, folder.to_owned());
        self.blocking(move |mirror| {
            let folder = resolve(&folder)?;
            let (layout, mount) = (mirror.replica.layout(), &mirror.mount);
            // A link that is there keeps its pause, or a folder that is away would count as emptied.
            if mirror.is_new_link(&folder)? {
                remove(&layout.link_bases(mount))?;
                Approvals::forget_folder(layout, mount)?;
                mark(&mirror.replica, mirror.folders.open(&folder))?;
                let link = Link {
                    folder,
                    directory: mount.0.clone(),
                    paused: None,
                    remedy: None,
                    skipped: Vec::new(),
                };
                json::write(&layout.link(mount), &link)?;
            }
            drop(lock);
            Ok(())
        })
        .await?;
        self.mirror(&SyncOptions::reporting(progress)).await
    }

    pub(crate) fn preview_link(&self, folder: &Path) -> Result<Preview> {
        let (root, layout) = (resolve(folder)?, self.replica.layout());
        let (folder, mut rules) =
            (self.folders.open(&root), Approvals::read(layout, &self.mount)?.rules);
        let mut bases = BTreeMap::new();
        match self.is_new_link(&root)? {
            true => rules.allowed.clear(),
            false => bases = Baselines::read_all(&layout.link_bases(&self.mount))?,
        }
        let scan = folder.stat("")?.map(|_| Scan::whole(self, folder, &bases, rules));
        let scan = scan.transpose()?.unwrap_or_default();
        let files = self.replica.query(|tx| tx.changes().contents(&[self.mount.scope("")]))?;
        let files: Contents = self.mount.localise(files);
        let differs = |path: &FilePath| {
            let stashed = files.get(path).and_then(Option::as_ref).map(|(_, digest)| digest);
            scan.files.get(path).map(|state| &state.digest) != stashed
        };
        let saves = plan::saves(&bases, &scan.files, |path| scan.is_unknown(path));
        let saved = &(&saves.added | &saves.edited) | &saves.removed;
        let updates = plan::updates(&bases, &files, |path| scan.is_unknown(path)).into_iter();
        let updates = updates.filter(|(_, update)| !matches!(update, Update::Rebase(_)));
        Ok(Preview {
            taken_in: saved.into_iter().filter(differs).collect(),
            written_out: updates.map(|(path, _)| path).filter(differs).collect(),
            skipped: scan.listing.skipped.clone(),
        })
    }

    /// Whether the folder is not linked yet. Fails if it cannot be.
    fn is_new_link(&self, folder: &Path) -> Result<bool> {
        let (name, own) = (self.replica.name(), self.mount.0.as_ref());
        let overlaps = |link: &Link| {
            self.mount.is_within(link.directory.as_ref())
                || Mount(link.directory.clone()).is_within(own)
        };
        match self.links()?.into_iter().find(overlaps) {
            Some(link) if link.folder == folder && link.directory.as_ref() == own => Ok(false),
            Some(Link { folder, directory: None, .. }) => {
                let cause = format!("{name} is linked to {}", folder.display());
                Err(Error::Blocked(cause, Remedy::Unlink(name.clone())))
            }
            Some(Link { folder, directory: Some(directory), .. }) => {
                let cause = format!("{name}:{directory} is linked to {}", folder.display());
                Err(Error::Blocked(cause, Remedy::UnlinkDirectory(name.clone(), directory)))
            }
            None => {
                let inside = self.mount.stashed(&"a".parse()?)?;
                match self.replica.query(|tx| tx.paths().check_place(&inside)) {
                    Err(error @ Error::IsFile(_)) => Err(error),
                    _ => self.check_linkable(folder).map(|()| true),
                }
            }
        }
    }

    pub(crate) async fn unlink(&self) -> Result<Option<PathBuf>> {
        // A failure is in the status, and must not keep the link from ending.
        let _ = self.mirror(&SyncOptions::default()).await;
        let lock = self.lock_link().await?;
        self.blocking(move |mirror| mirror.remove_link().inspect(|_| drop(lock))).await
    }

    pub(crate) fn remove_link(&self) -> Result<Option<PathBuf>> {
        let (layout, link) = (self.replica.layout(), self.linked().ok().flatten());
        remove(&layout.link(&self.mount))?;
        remove(&layout.link_bases(&self.mount))?;
        let Some(Link { folder: root, .. }) = link else { return Ok(None) };
        let folder = self.folders.open(&root);
        if is_marked(&self.replica, folder).unwrap_or(false) {
            // A marker that stays is harmless, since its stash no longer points back at it.
            let _ = folder.system.remove_file(&folder.location(MARKER));
            if folder.has_report(REPORT) {
                let _ = folder.system.remove_file(&folder.location(REPORT));
            }
        }
        Ok(Some(root))
    }

    fn check_linkable(&self, root: &Path) -> Result<()> {
        let refuse =
            |why: String| Err(Error::Link(format!("Cannot link {}: {why}", root.display())));
        let home = parent(&own_folder(&self.replica)?).to_owned();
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
        let folder = self.folders.open(root);
        let mut nearby: Vec<PathBuf> = root.ancestors().map(Path::to_owned).collect();
        match folder.stat("")? {
            Some(node) if node.kind != NodeKind::Directory => {
                return refuse("it is not a folder".to_owned());
            }
            Some(_) => {
                let files = folder.list(None, &|_, _| true)?.files.into_iter();
                let markers = files.filter(|(path, _)| path.name() == MARKER);
                nearby.extend(markers.map(|(_, it)| parent(&folder.location(&it.name)).to_owned()));
            }
            None => {}
        }
        // This home's links are known even while their markers are missing.
        let own = stashes.iter().flat_map(|root| linked_folders(root));
        let own = own.filter(|other| other.starts_with(root) || root.starts_with(other));
        nearby.retain(|other| live_link(self.folders.open(other)).is_some());
        match own.chain(nearby).next() {
            Some(other) if other == root => refuse("it is linked already".to_owned()),
            Some(other) => refuse(format!("it overlaps the linked folder {}", other.display())),
            None => Ok(()),
        }
    }
}

pub(super) fn is_marked(replica: &Replica, folder: Folder<'_>) -> Result<bool> {
    Ok(read_marker(folder) == Some(own_folder(replica)?))
}

pub(super) fn mark(replica: &Replica, folder: Folder<'_>) -> Result<()> {
    let own = own_folder(replica)?;
    if let Some(other) = live_link(folder).filter(|other| *other != own) {
        let (root, other) = (folder.root.display(), other.display());
        return Err(Error::Link(format!("{root} is linked to the stash in {other}")));
    }
    let marker = folder.stat(MARKER)?;
    let is_stashes = |len| len == 0 || read_marker(folder).is_some();
    if marker.is_some_and(|node| node.kind != NodeKind::File || !is_stashes(node.len)) {
        let problem = "is in the way of the link's marker; link another folder";
        return Err(Error::Link(format!("{} {problem}", folder.location(MARKER).display())));
    }
    let missing = folder.root.ancestors().take_while(|it| folder.system.stat(it).is_err());
    for missing in Vec::from_iter(missing).into_iter().rev() {
        folder.system.create_directory(missing).at(missing)?;
    }
    let marker = to_json(&Marker { stash: own })? + "\n";
    folder.write(MARKER, marker.as_bytes(), Mode::default(), replica.env().entropy.next())?;
    folder.system.sync(folder.root).at(folder.root)
}

fn own_folder(replica: &Replica) -> Result<PathBuf> {
    replica.layout().root.canonicalize().at(&replica.layout().root)
}

fn read_marker(folder: Folder<'_>) -> Option<PathBuf> {
    folder.stat(MARKER).ok()?.filter(|node| node.kind == NodeKind::File)?;
    let bytes = folder.system.read(&folder.location(MARKER), 1 << 16).ok()?;
    serde_json::from_slice(&bytes).ok().map(|marker: Marker| marker.stash)
}

/// The stash that a folder's marker names, if that stash is linked to the folder.
fn live_link(folder: Folder<'_>) -> Option<PathBuf> {
    read_marker(folder).filter(|stash| linked_folders(stash).iter().any(|it| it == folder.root))
}

pub(super) fn links_in(layout: &Layout) -> Result<Vec<Link>> {
    let links = layout.links()?.into_iter().filter_map(|file| json::read(&file).transpose());
    let mut links = links.collect::<Result<Vec<Link>>>()?;
    links.sort_by(|one, other| one.directory.cmp(&other.directory));
    Ok(links)
}

fn linked_folders(stash: &Path) -> Vec<PathBuf> {
    let layout = Layout { root: stash.to_owned() };
    let links = Stamp::at(&layout.meta()).ok().flatten().and_then(|_| links_in(&layout).ok());
    links.into_iter().flatten().map(|link| link.folder).collect()
}

fn remote(stash: &Path) -> Option<Key> {
    let name = stash.file_name()?.to_str()?.parse().ok()?;
    Meta::read(&Layout { root: stash.to_owned() }, &name).ok()?.key
}

/// Whether a remote is a path in or around `root`.
pub(super) fn overlaps(remote: &Key, root: &Path) -> bool {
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
        Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
    });
    let is_plain = |path: &PathBuf| {
        path.to_str().is_some() && !path.components().any(|part| part.as_os_str() == "..")
    };
    let reason = "it is not Unicode, or goes up from a missing folder";
    let refusal = || Error::invalid("folder", &folder.to_string_lossy(), reason);
    resolved.filter(is_plain).ok_or_else(refusal)
}

fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).if_at(path).map(drop)
}
