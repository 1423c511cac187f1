//! A file system in memory, which can fold case, keep coarse times, and be struck at any call.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use stash_engine::{Clock, FileSystem, Node, NodeKind};

use super::SimulatedClock;
use super::script::Quirks;

pub(super) struct MemoryFiles(Mutex<Disk>);

pub(super) type Strike = Box<dyn FnOnce(&mut Disk) + Send>;

pub(super) struct Disk {
    entries: BTreeMap<PathBuf, Entry>,
    clock: Arc<SimulatedClock>,
    pub(super) quirks: Quirks,
    writes: u64,
    /// Each strikes after that many more calls by the engine.
    pub(super) strikes: Vec<(usize, Strike)>,
    /// The engine's process is dead, and none of its calls gets through.
    pub(super) has_crashed: bool,
}

#[derive(Clone)]
struct Entry {
    name: OsString,
    node: Node,
    bytes: Vec<u8>,
}

impl MemoryFiles {
    pub(super) fn new(clock: Arc<SimulatedClock>, quirks: Quirks) -> Self {
        Self(Mutex::new(Disk {
            entries: BTreeMap::new(),
            clock,
            quirks,
            writes: 0,
            strikes: Vec::new(),
            has_crashed: false,
        }))
    }

    /// The disk as a person has it.
    pub(super) fn disk(&self) -> MutexGuard<'_, Disk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The disk as the engine has it.
    fn call(&self) -> MutexGuard<'_, Disk> {
        let mut disk = self.disk();
        let due: Vec<_> = disk.strikes.extract_if(.., |(calls, _)| *calls == 0).collect();
        disk.strikes.iter_mut().for_each(|(calls, _)| *calls -= 1);
        due.into_iter().for_each(|(_, strike)| strike(&mut disk));
        if disk.has_crashed {
            // Unwinding, unlike an error, gives the engine no chance to tidy up.
            std::panic::resume_unwind(Box::new("a simulated crash"));
        }
        disk
    }
}

impl Disk {
    fn key(&self, path: &Path) -> PathBuf {
        if self.quirks.folds_case {
            path.to_string_lossy().to_lowercase().into()
        } else {
            path.to_owned()
        }
    }

    fn get(&self, path: &Path) -> Result<&Entry> {
        self.entries.get(&self.key(path)).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn insert(&mut self, path: &Path, entry: Entry) -> Result<()> {
        let parent = path.parent().filter(|parent| parent.parent().is_some());
        if parent
            .map(|parent| self.get(parent))
            .transpose()?
            .is_some_and(|it| it.node.kind != NodeKind::Directory)
        {
            return Err(ErrorKind::NotADirectory.into());
        }
        if self.get(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.entries.insert(
            self.key(path),
            Entry { name: path.file_name().unwrap_or_default().into(), ..entry },
        );
        Ok(())
    }

    fn entry(&mut self, kind: NodeKind, bytes: &[u8]) -> Entry {
        self.writes += 1;
        let now = self.clock.now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let changed = if self.quirks.has_coarse_times {
            now.as_secs() / 2 * 2_000_000_000
        } else {
            now.as_nanos() as u64 + self.writes
        };
        let node = Node {
            kind,
            identity: self.writes,
            len: bytes.len() as u64,
            changed,
            modified: UNIX_EPOCH + now,
            mode: None,
            has_links: false,
        };
        Entry { name: OsString::new(), node, bytes: bytes.to_vec() }
    }

    fn children(&self, directory: &Path) -> impl Iterator<Item = &Entry> {
        let key = self.key(directory);
        self.entries
            .iter()
            .filter(move |(path, _)| path.parent() == Some(&key))
            .map(|(_, entry)| entry)
    }

    /// Every file under a directory, by its name with slashes.
    pub(super) fn files(&self, directory: &Path) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for Entry { name, node, bytes } in self.children(directory) {
            let inside = self.files(&directory.join(name)).into_iter();
            files.extend(inside.map(|(rest, bytes)| (format!("{}/{rest}", name.display()), bytes)));
            files.extend(
                (node.kind == NodeKind::File).then(|| (name.display().to_string(), bytes.clone())),
            );
        }
        files
    }

    /// Writes a file, in place if there is one, making its directory if need be.
    pub(super) fn write(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut new = self.entry(NodeKind::File, bytes);
        match self.entries.get_mut(&self.key(path)) {
            Some(old) if old.node.kind == NodeKind::File => {
                new.node.identity = old.node.identity;
                (old.node, old.bytes) = (new.node, new.bytes);
                Ok(())
            }
            _ => self.make_parent(path).insert(path, new),
        }
    }

    pub(super) fn identity(&self, path: &Path) -> Result<u64> {
        self.get(path).map(|entry| entry.node.identity)
    }

    /// Appends through a handle, under whatever name its file has. With none, the bytes are lost.
    pub(super) fn append(&mut self, identity: u64, bytes: &[u8]) {
        if let Some((path, entry)) = self.entries.iter().find(|it| it.1.node.identity == identity) {
            let (path, content) = (path.clone(), [&entry.bytes, bytes].concat());
            let _ = self.write(&path, &content);
        }
    }

    /// Renames, making the directory if need be, unless `to` is another file.
    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        let entry = self.remove(from)?;
        self.make_parent(to)
            .insert(to, entry.clone())
            .or_else(|error| self.insert(from, entry).and(Err(error)))
    }

    pub(super) fn delete(&mut self, path: &Path) -> Result<()> {
        self.remove(path).map(drop)
    }

    fn remove(&mut self, path: &Path) -> Result<Entry> {
        if self.children(path).next().is_some() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.entries.remove(&self.key(path)).ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn make_parent(&mut self, path: &Path) -> &mut Self {
        let directory = self.entry(NodeKind::Directory, &[]);
        let _ = self.insert(path.parent().unwrap_or(path), directory);
        self
    }
}

impl FileSystem for MemoryFiles {
    fn list(&self, directory: &Path) -> Result<Vec<OsString>> {
        let disk = self.call();
        disk.get(directory)
            .map(|_| disk.children(directory).map(|entry| entry.name.clone()).collect())
    }

    fn stat(&self, path: &Path) -> Result<Node> {
        self.call().get(path).map(|entry| entry.node)
    }

    fn read(&self, path: &Path, _limit: u64) -> Result<Vec<u8>> {
        self.call().get(path).map(|entry| entry.bytes.clone())
    }

    fn create(&self, path: &Path, bytes: &[u8], _mode: Option<u32>) -> Result<()> {
        let mut disk = self.call();
        let entry = disk.entry(NodeKind::File, bytes);
        disk.insert(path, entry)
    }

    fn overwrite(&self, path: &Path, len: u64, bytes: &[u8]) -> Result<()> {
        let mut disk = self.call();
        let content =
            [bytes, disk.get(path)?.bytes.get(len as usize..).unwrap_or_default()].concat();
        disk.write(path, &content)
    }

    fn set_mode(&self, _: &Path, _: u32) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn set_modified(&self, _: &Path, _: SystemTime) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let mut disk = self.call();
        let entry = disk.get(from)?.clone();
        disk.insert(to, entry).and_then(|()| disk.delete(from))
    }

    fn exchange(&self, from: &Path, to: &Path) -> Result<()> {
        let mut disk = self.call();
        disk.get(to)?;
        let (one, other) = (disk.remove(from)?, disk.remove(to)?);
        disk.insert(to, one).and_then(|()| disk.insert(from, other))
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.call().delete(path)
    }

    fn create_directory(&self, path: &Path) -> Result<()> {
        let mut disk = self.call();
        let entry = disk.entry(NodeKind::Directory, &[]);
        disk.insert(path, entry)
    }

    fn remove_directory(&self, path: &Path) -> Result<()> {
        let mut disk = self.call();
        match disk.get(path)?.node.kind {
            NodeKind::Directory => disk.delete(path),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn sync(&self, path: &Path) -> Result<()> {
        self.call().get(path).map(drop)
    }

    fn now(&self) -> SystemTime {
        self.call().clock.now()
    }
}
