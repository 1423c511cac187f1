//! The files of one commit, as a flat map from path to entry.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::ObjectId;

/// What kind of thing an entry is. It serialises as git's octal mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mode {
    /// An ordinary file.
    #[serde(rename = "100644", alias = "100664")]
    File,
    /// A file that may be run.
    #[serde(rename = "100755")]
    Executable,
    /// A symbolic link, whose blob is its target.
    #[serde(rename = "120000")]
    Symlink,
    /// A commit of another repository.
    #[serde(rename = "160000")]
    Submodule,
    /// A tree. A [`Tree`] holds none, since its paths imply them.
    #[serde(rename = "040000")]
    Directory,
}

impl Mode {
    /// Whether the entry's blob is the content of a file.
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }

    /// The mode that git prints as `text`.
    pub fn from_octal(text: &str) -> Option<Self> {
        let modes = [Self::File, Self::Executable, Self::Symlink, Self::Submodule, Self::Directory];
        modes.into_iter().find(|mode| mode.octal() == text.trim_start_matches('0'))
    }

    /// As git writes it in a tree object.
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
            Self::Directory => "40000",
        }
    }
}

/// What stands at a path. Two are equal if git would find them so, whatever is known of their size.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its kind.
    pub mode: Mode,
    /// Its object.
    pub id: ObjectId,
    /// The length of its blob, if known.
    pub size: Option<u64>,
    /// Whether Stash is known to have written it, which bounds a size that is not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub published: bool,
}

impl Entry {
    /// An entry with these fields.
    pub fn new(mode: Mode, id: ObjectId, size: Option<u64>) -> Self {
        Self { mode, id, size, published: false }
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        (self.mode, self.id) == (other.mode, other.id)
    }
}

/// Paths, each with its new entry, or `None` where it is removed.
pub type Changes = BTreeMap<String, Option<Entry>>;

/// Everything in a commit but its directories, by path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<String, Entry>);

impl Tree {
    /// The entry at a path.
    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.0.get(path)
    }

    /// Every entry, in git's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    /// The entries at any depth below a directory.
    pub fn under(&self, directory: &str) -> impl Iterator<Item = (&str, &Entry)> + use<'_> {
        // '0' is the character after '/'.
        let below = self.0.range(format!("{directory}/")..format!("{directory}0"));
        below.map(|(path, entry)| (path.as_str(), entry))
    }

    /// The paths that must go before a file can stand at `path`: one that it needs as a
    /// directory, or those that need it as one.
    pub fn obstacles<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let above = path.match_indices('/').map(|(at, _)| &path[..at]);
        let above = above.filter(|ancestor| self.0.contains_key(*ancestor));
        above.chain(self.under(path).map(|(path, _)| path))
    }

    /// Makes the changes.
    pub fn apply(&mut self, changes: &Changes) {
        for (path, entry) in changes {
            match entry {
                Some(entry) => self.0.insert(path.clone(), *entry),
                None => self.0.remove(path),
            };
        }
    }

    /// The changes that turn this tree into `other`.
    pub fn diff(&self, other: &Self) -> Changes {
        let removed = self.iter().filter(|(path, _)| other.get(path).is_none());
        let put = other.iter().filter(|(path, entry)| self.get(path) != Some(entry));
        let removed = removed.map(|(path, _)| (path.to_owned(), None));
        removed.chain(put.map(|(path, entry)| (path.to_owned(), Some(*entry)))).collect()
    }

    /// The id that git gives to each directory, by path. The root's path is empty.
    pub fn directory_ids(&self) -> HashMap<&str, ObjectId> {
        let mut ids = HashMap::new();
        hash_directory("", 0, &self.iter().collect::<Vec<_>>(), &mut ids);
        ids
    }
}

/// Hashes the directory that holds `entries`, whose names within it start at byte `start`.
///
/// Git sorts a directory as if its name ended in a slash, which is the order of whole paths.
fn hash_directory<'a>(
    directory: &'a str,
    start: usize,
    mut entries: &[(&'a str, &Entry)],
    ids: &mut HashMap<&'a str, ObjectId>,
) -> ObjectId {
    let mut object = Vec::new();
    while let Some(&(path, entry)) = entries.first() {
        let (name, mode, id, count) = match path[start..].find('/') {
            None => (&path[start..], entry.mode, entry.id, 1),
            Some(length) => {
                let end = start + length;
                let count = entries.partition_point(|(other, _)| other.starts_with(&path[..=end]));
                let id = hash_directory(&path[..end], end + 1, &entries[..count], ids);
                (&path[start..end], Mode::Directory, id, count)
            }
        };
        for part in [mode.octal().as_bytes(), b" ", name.as_bytes(), b"\0", id.as_bytes()] {
            object.extend_from_slice(part);
        }
        entries = &entries[count..];
    }
    let id = ObjectId::of("tree", &object);
    ids.insert(directory, id);
    id
}

impl Extend<(String, Entry)> for Tree {
    fn extend<I: IntoIterator<Item = (String, Entry)>>(&mut self, entries: I) {
        self.0.extend(entries.into_iter().filter(|(_, entry)| entry.mode != Mode::Directory));
    }
}

impl FromIterator<(String, Entry)> for Tree {
    fn from_iter<I: IntoIterator<Item = (String, Entry)>>(entries: I) -> Self {
        let mut tree = Self::default();
        tree.extend(entries);
        tree
    }
}
