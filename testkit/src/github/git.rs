//! A git object database in memory. It shares no code with the provider, so each checks the other.

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use sha1::{Digest, Sha1};

pub(super) const FILE: &str = "100644";
pub(super) const EXECUTABLE: &str = "100755";
pub(super) const SYMLINK: &str = "120000";
pub(super) const SUBMODULE: &str = "160000";
pub(super) const DIRECTORY: &str = "040000";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id([u8; 20]);

impl Id {
    pub(super) fn of(kind: &str, bytes: &[u8]) -> Self {
        let mut hasher = Sha1::new_with_prefix(format!("{kind} {}\0", bytes.len()));
        hasher.update(bytes);
        Self(hasher.finalize().into())
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        hex::decode(text).ok()?.try_into().ok().map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    pub(super) mode: &'static str,
    pub(super) id: Id,
}

/// A directory's names end in a slash here, which makes the map's order git's.
type Directory = BTreeMap<Arc<str>, Node>;

/// A path with its new node, or `None` to delete it.
pub(super) type Edit<'a> = (&'a str, Option<Node>);

/// A path with its node before and after.
pub(super) type Difference = (String, Option<Node>, Option<Node>);

#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub(super) tree: Id,
    pub(super) parents: Vec<Id>,
    pub(super) author: String,
    /// When it was written and when it was committed, since the Unix epoch.
    pub(super) seconds: [u64; 2],
    pub(super) message: String,
    /// Its place in the order of creation, which stands in for dates that a frozen clock ties.
    serial: usize,
}

#[derive(Debug, Default)]
pub(super) struct Objects {
    pub(super) blobs: HashMap<Id, Vec<u8>>,
    trees: HashMap<Id, Directory>,
    pub(super) commits: HashMap<Id, Commit>,
}

impl Objects {
    pub(super) fn blob(&mut self, mode: &'static str, bytes: Vec<u8>) -> Node {
        let id = Id::of("blob", &bytes);
        self.blobs.insert(id, bytes);
        Node { mode, id }
    }

    pub(super) fn commit(
        &mut self,
        tree: Id,
        parents: Vec<Id>,
        author: &str,
        seconds: [u64; 2],
        message: &str,
    ) -> Id {
        let [written, committed] =
            seconds.map(|at| format!("{author} <nobody@example.com> {at} +0000"));
        let lineage: String = parents.iter().map(|parent| format!("parent {parent}\n")).collect();
        let text =
            format!("tree {tree}\n{lineage}author {written}\ncommitter {committed}\n\n{message}");
        let id = Id::of("commit", text.as_bytes());
        let (author, message, serial) = (author.to_owned(), message.to_owned(), self.commits.len());
        let commit = Commit { tree, parents, author, seconds, message, serial };
        self.commits.entry(id).or_insert(commit);
        id
    }

    pub(super) fn has_tree(&self, id: Id) -> bool {
        self.trees.contains_key(&id)
    }

    pub(super) fn tree_of(&self, commit: Option<Id>) -> Option<Id> {
        self.commits.get(&commit?).map(|commit| commit.tree)
    }

    /// Applies edits to a tree. It refuses to delete what is absent, to edit a path twice, and to
    /// use one name for a file and a directory, even in turn.
    pub(super) fn edit(&mut self, tree: Option<Id>, edits: &[Edit<'_>]) -> Result<Id, String> {
        let mut directory = tree.and_then(|id| self.trees.get(&id)).cloned().unwrap_or_default();
        let mut here = BTreeMap::new();
        let mut below: BTreeMap<&str, Vec<Edit<'_>>> = BTreeMap::new();
        for &(path, node) in edits {
            let name = path.split('/').next().unwrap_or_default();
            if matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git") {
                return Err("tree.path contains a malformed path component".into());
            }
            match path.split_once('/') {
                Some((name, rest)) => below.entry(name).or_default().push((rest, node)),
                None if here.insert(name, node).is_some() => {
                    return Err(format!("The path `{name}` is given more than once"));
                }
                None => {}
            }
        }
        let both = |name| format!("`{name}` cannot be both a file and a directory");
        for (name, node) in here {
            if below.contains_key(name) || directory.contains_key(&*format!("{name}/")) {
                return Err(both(name));
            }
            match node {
                Some(node) => _ = directory.insert(name.into(), node),
                None if directory.remove(name).is_some() => {}
                None => return Err(format!("A path to delete does not exist: `{name}`")),
            }
        }
        for (name, edits) in below {
            if directory.contains_key(name) {
                return Err(both(name));
            }
            let key: Arc<str> = format!("{name}/").into();
            let id = self.edit(directory.remove(&key).map(|node| node.id), &edits)?;
            if !self.trees[&id].is_empty() {
                directory.insert(key, Node { mode: DIRECTORY, id });
            }
        }
        Ok(self.tree(directory))
    }

    fn tree(&mut self, directory: Directory) -> Id {
        let mut bytes = Vec::new();
        for (name, node) in &directory {
            let (mode, name) =
                name.strip_suffix('/').map_or((node.mode, &**name), |n| ("40000", n));
            bytes.extend_from_slice(mode.as_bytes());
            bytes.push(b' ');
            bytes.extend_from_slice(name.as_bytes());
            bytes.push(0);
            bytes.extend_from_slice(&node.id.0);
        }
        let id = Id::of("tree", &bytes);
        self.trees.insert(id, directory);
        id
    }

    /// A tree's entries in git's order, each directory before what it holds.
    pub(super) fn list(&self, tree: Option<Id>, recursive: bool) -> Vec<(String, Node)> {
        let mut entries = Vec::new();
        for (name, &node) in tree.and_then(|id| self.trees.get(&id)).into_iter().flatten() {
            entries.push((name.trim_end_matches('/').to_owned(), node));
            if recursive && node.mode == DIRECTORY {
                let below = self.list(Some(node.id), true).into_iter();
                entries.extend(below.map(|(path, node)| (format!("{name}{path}"), node)));
            }
        }
        entries
    }

    pub(super) fn find(&self, tree: Option<Id>, path: &str) -> Option<Node> {
        let directory = self.trees.get(&tree?)?;
        match path.split_once('/') {
            Some((name, rest)) => self.find(Some(directory.get(&*format!("{name}/"))?.id), rest),
            None => directory.get(path).or(directory.get(&*format!("{path}/"))).copied(),
        }
    }

    pub(super) fn diff(&self, from: Option<Id>, to: Option<Id>) -> Vec<Difference> {
        let empty = Directory::new();
        let [from, to] =
            [from, to].map(|id| id.and_then(|id| self.trees.get(&id)).unwrap_or(&empty));
        let removed = from.keys().filter(|name| !to.contains_key(*name));
        let mut differences = Vec::new();
        for name in to.keys().chain(removed) {
            let (before, after) = (from.get(name).copied(), to.get(name).copied());
            if before != after && name.ends_with('/') {
                let below = self.diff(before.map(|node| node.id), after.map(|node| node.id));
                differences.extend(below.into_iter().map(|(p, a, b)| (format!("{name}{p}"), a, b)));
            } else if before != after {
                differences.push((name.to_string(), before, after));
            }
        }
        differences
    }

    /// The commits that lead to `head`, newest first.
    pub(super) fn log(&self, head: Id) -> impl Iterator<Item = Id> {
        let entry = |id: Id| (self.commits[&id].serial, id);
        let (mut pending, mut seen) = (BinaryHeap::from([entry(head)]), HashSet::new());
        std::iter::from_fn(move || {
            let (_, id) = pending.pop()?;
            let parents = self.commits[&id].parents.iter().copied();
            pending.extend(parents.filter(|parent| seen.insert(*parent)).map(entry));
            Some(id)
        })
    }

    pub(super) fn merge_base(&self, one: Id, other: Id) -> Option<Id> {
        let ancestors: HashSet<_> = self.log(one).collect();
        self.log(other).find(|id| ancestors.contains(id))
    }
}
