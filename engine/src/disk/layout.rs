//! Where things are in a stash's folder.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::durable::{TEMPORARY, parent, replace, sync_directory};
use crate::model::{At, DocId, Key, Mount, Result, digest};

/// The folder of one stash.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) root: PathBuf,
}

/// Why bytes were set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Aside {
    /// They followed a document's last whole change.
    Cut,
    /// They were a local document that could not be loaded.
    Damaged,
    /// They were the remote's copy, and could not be loaded or merged.
    Remote,
    /// They were the text of a document before it was cut or damaged.
    Text,
}

/// The extension of the file that they are kept in, in the same order.
const ASIDE: [(Aside, &str); 4] = [
    (Aside::Cut, "cut"),
    (Aside::Damaged, "damaged"),
    (Aside::Remote, "remote"),
    (Aside::Text, "txt"),
];

impl Layout {
    pub(crate) fn meta(&self) -> PathBuf {
        self.root.join("meta.json")
    }

    pub(crate) fn doc(&self, id: &DocId) -> PathBuf {
        self.root.join(id.object_name())
    }

    pub(crate) fn docs(&self) -> PathBuf {
        self.root.join("docs")
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub(crate) fn index(&self) -> PathBuf {
        self.root.join("index.sqlite")
    }

    pub(crate) fn dismissed(&self) -> PathBuf {
        self.root.join("dismissed.json")
    }

    /// Documents that take effect together, while they are being put in place.
    pub(crate) fn changeset(&self) -> PathBuf {
        self.root.join("changeset")
    }

    /// How far this replica has got with what is to be forgotten.
    pub(crate) fn forgetting(&self) -> PathBuf {
        self.root.join("forgetting.json")
    }

    pub(crate) fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub(crate) fn provider_cache(&self, key: &Key) -> PathBuf {
        self.cache().join(&digest(key.as_str().as_bytes())[..16])
    }

    /// Held for every look at the documents and the index.
    pub(crate) fn lock(&self) -> PathBuf {
        self.root.join("lock")
    }

    /// Held for one pass of a sync.
    pub(crate) fn sync_lock(&self) -> PathBuf {
        self.root.join("sync.lock")
    }

    /// Held for one round of mirroring.
    pub(crate) fn link_lock(&self) -> PathBuf {
        self.root.join("link.lock")
    }

    pub(crate) fn link(&self, mount: &Mount) -> PathBuf {
        self.of_link("link", mount, "json")
    }

    /// The [`link`](Self::link) of every mount that has one, in no order.
    pub(crate) fn links(&self) -> Result<Vec<PathBuf>> {
        let names =
            file_names(&self.root)?.into_iter().filter(|name| Self::is_of_link("link", name));
        Ok(names.map(|name| self.root.join(name)).collect())
    }

    pub(crate) fn link_bases(&self, mount: &Mount) -> PathBuf {
        self.of_link("link", mount, "sqlite")
    }

    /// What has been agreed on this machine about a linked folder.
    pub(crate) fn consent(&self, mount: &Mount) -> PathBuf {
        self.of_link("consent", mount, "json")
    }

    fn of_link(&self, stem: &str, Mount(directory): &Mount, extension: &str) -> PathBuf {
        let tag = directory.as_ref().map(|it| format!("-{:.16}", digest(it.as_str().as_bytes())));
        self.root.join(format!("{stem}{}.{extension}", tag.unwrap_or_default()))
    }

    /// Whether a name is that of some link's JSON file with this stem.
    pub(crate) fn is_of_link(stem: &str, name: &str) -> bool {
        let tag = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(".json"));
        tag.is_some_and(|tag| tag.is_empty() || (tag.starts_with('-') && tag.len() == 17))
    }

    /// Where the files are that imports have held.
    pub(crate) fn held(&self) -> PathBuf {
        self.root.join("held.json")
    }

    /// Creates the subfolders, but never the root, which may have just been deleted on purpose.
    pub(crate) fn prepare(&self) -> Result<()> {
        create_directory(&self.docs())?;
        create_directory(&self.scratch())
    }

    /// The documents of files that are on disk, whether or not a path names them.
    pub(crate) fn doc_ids(&self) -> Result<Vec<DocId>> {
        let names = file_names(&self.docs())?;
        let id = |name: &String| DocId::of_file(name.strip_suffix(".automerge")?);
        Ok(names.iter().filter_map(id).collect())
    }

    /// Keeps bytes for a person to look at, under a name that the same bytes get again.
    pub(crate) fn set_aside(&self, id: &DocId, why: Aside, bytes: &[u8]) -> Result<()> {
        let folder = self.root.join("aside");
        create_directory(&folder)?;
        let extension = ASIDE[why as usize].1;
        let file = folder.join(format!("{id}.{:.8}.{extension}", digest(bytes)));
        replace(&file, bytes, &self.scratch()).map(drop)
    }

    /// Everything that has been set aside.
    pub(crate) fn aside(&self) -> Result<Vec<(DocId, Aside, PathBuf)>> {
        let folder = self.root.join("aside");
        let parse = |name: &String| {
            let (id, _) = name.split_once('.')?;
            let (why, _) = ASIDE.iter().find(|(_, extension)| name.ends_with(extension))?;
            Some((id.parse().ok()?, *why, folder.join(name)))
        };
        Ok(file_names(&folder)?.iter().filter_map(parse).collect())
    }
}

/// Creates one directory if need be, durably.
fn create_directory(path: &Path) -> Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other.at(path).and_then(|()| sync_directory(parent(path))),
    }
}

/// The names in a folder, in order. A missing folder has none.
pub(crate) fn file_names(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).if_at(folder)?.into_iter().flatten() {
        names.extend(entry.at(folder)?.file_name().into_string());
    }
    names.sort_unstable();
    Ok(names)
}

/// Removes temporary files and folders that killed processes left. Only age tells them from ones
/// in use, so it waits a day.
pub(crate) fn remove_abandoned(folder: &Path) {
    remove_temporary(folder, Duration::from_secs(24 * 60 * 60));
}

/// Removes the temporary files and folders that are older than `limit`.
pub(crate) fn remove_temporary(folder: &Path, limit: Duration) {
    let names = file_names(folder).unwrap_or_default();
    for path in names.iter().filter(|name| name.starts_with(TEMPORARY)).map(|n| folder.join(n)) {
        let age =
            fs::metadata(&path).and_then(|m| m.modified()).ok().and_then(|t| t.elapsed().ok());
        if age.is_some_and(|age| age > limit) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}
