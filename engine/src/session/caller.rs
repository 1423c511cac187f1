//! Calls by someone who remembers what they have read, so that they erase nothing else.

use std::sync::Arc;

use lru::LruCache;

use parking_lot::Mutex;

use super::memory::{Access, Memory};
use crate::crdt::Note;
use crate::files;
use crate::files::{Base, Expected, File, Keep, MoveOptions, Moved, Snapshot, Written};
use crate::model::{Edit, Error, FilePath, Result, StashName, Version};
use crate::stash::Stash;

/// How many files a process remembers, over all callers.
const MAX_MEMORIES: usize = 100_000;

pub(super) type Memories = Arc<Mutex<LruCache<(Identity, StashName, FilePath), Memory>>>;

/// Who makes a session's calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    Named(String),
    /// Any number of callers, who cannot be told apart.
    Unnamed,
}

/// Where a caller's memory is kept.
#[derive(Clone, Debug)]
pub(super) enum Keeper {
    Nowhere,
    Process(Identity, Memories),
    /// In the index, for a caller that is a new process each time.
    Home,
}

/// How much of a file a caller is going to see.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reading {
    /// All of the current version, which becomes the base of its next write.
    Whole,
    /// Part of the current version.
    Part,
    /// An earlier version, which is never a base.
    At(Version),
}

/// A stash as one caller has it. Its methods block, and never touch the network.
#[derive(Clone, Debug)]
pub struct Caller {
    pub(super) stash: Stash,
    pub(super) keeper: Keeper,
    /// The most that it can know of a file that it has not read.
    pub(super) unread: Base,
}

impl Caller {
    /// The one caller whose memory is kept with the stash, as a command line needs.
    pub fn lasting(stash: Stash) -> Self {
        Self { stash, keeper: Keeper::Home, unread: Base::Unknown(None) }
    }

    /// Reads a file, and notes what the caller now knows of it.
    pub fn read(&self, path: &FilePath, reading: &Reading) -> Result<File> {
        if let Reading::At(version) = reading {
            return self.stash.read_at(path, version);
        }
        let file = self.stash.read(path);
        match (&file, reading) {
            (Ok(File { version, .. }), Reading::Whole) => self.note(path, &Access::Read(version)),
            (Ok(File { version, .. }), _) => {
                self.note(path, &Access::Touched { from: version, to: version });
            }
            (Err(Error::FileNotFound(_)), _) => self.set(path, None),
            _ => {}
        }
        file
    }

    /// Writes a file. Content and patches apply to `base`; else to the version that this caller
    /// last read or wrote; else to the one that the content shows it was made from.
    ///
    /// A rewrite is refused if the file has changed and the caller has since seen only parts of it.
    pub fn write(&self, path: &FilePath, edit: &Edit, base: Option<Version>) -> Result<Written> {
        let memory = self.recall(path);
        let is_blind = match (&base, &memory) {
            (None, Some(Memory::Mixed(_))) => edit.needs_base(),
            // That version has lines which the caller was never shown, and would erase.
            (Some(base), Some(Memory::Mixed(glimpsed))) => {
                base == glimpsed && matches!(edit, Edit::Content(_))
            }
            _ => false,
        };
        if is_blind && files::exists(&self.stash.replica, path)? {
            return Err(Error::changed_since_read(path));
        }
        let base = match base {
            Some(version) => Base::Given { caller: self.name(path, edit, &version), version },
            None => memory.as_ref().and_then(Memory::base).unwrap_or_else(|| self.unread.clone()),
        };
        let mut written = files::write(&self.stash.replica, path, edit, &base, Note::default())?;
        self.note_write(path, edit, &mut written);
        Ok(written)
    }

    /// What must be at a path for an exclusive write to go ahead.
    pub(super) fn expectation(
        &self,
        path: &FilePath,
        edit: &Edit,
        base: Option<Version>,
    ) -> Expected {
        match (base, self.recall(path)) {
            (None, _) if matches!(edit, Edit::Replace(_)) => Expected::Passages,
            // That version has lines which the caller was never shown, and would erase.
            (Some(base), Some(Memory::Mixed(glimpsed)))
                if base == glimpsed && matches!(edit, Edit::Content(_)) =>
            {
                Expected::Nothing("it has changed since it was read whole")
            }
            (Some(version), _) | (None, Some(Memory::Whole(version))) => Expected::Version(version),
            (None, Some(Memory::Mixed(_))) => {
                Expected::Nothing("it has changed since it was read whole")
            }
            (None, Some(Memory::Shared(_))) => Expected::Nothing(
                "it exists, and a caller with no name must give the base that it read",
            ),
            (None, None) => Expected::Nothing("it exists, and has not been read"),
        }
    }

    /// Notes what the caller knows of a file after its own write.
    pub(super) fn note_write(&self, path: &FilePath, edit: &Edit, written: &mut Written) {
        match &written.base {
            Some(from) if !edit.needs_base() => {
                // To add to a file is not to have read it.
                if self.recall(path).is_some() {
                    self.note(path, &Access::Touched { from, to: &written.version });
                    written.merged |= matches!(self.recall(path), Some(Memory::Mixed(_)));
                }
            }
            // A repeated append says nothing about what the caller has seen.
            None if !edit.needs_base() && written.is_repeat => {}
            _ => self.wrote(path, written),
        }
    }

    /// Makes `content` the file's, in place of whatever is there, seen or not.
    pub fn overwrite(&self, path: &FilePath, content: Vec<u8>) -> Result<Written> {
        self.stash.write(path, &Edit::Content(content)).inspect(|it| self.wrote(path, it))
    }

    /// Writes a new file, and is refused if the path has one. A file that another writer makes there
    /// at the same moment is not overwritten: one of the two becomes a conflict copy.
    pub(super) fn create(&self, path: &FilePath, content: Vec<u8>) -> Result<Written> {
        if files::exists(&self.stash.replica, path)? {
            return Err(Error::FileExists(path.clone()));
        }
        let edit = Edit::Content(content);
        let written =
            files::write(&self.stash.replica, path, &edit, &Base::Absent, Note::default());
        written.inspect(|it| self.wrote(path, it))
    }

    /// As [`Stash::restore`].
    pub fn restore(&self, path: &FilePath, version: Option<&Version>) -> Result<Written> {
        self.stash.restore(path, version).inspect(|it| self.wrote(path, it))
    }

    /// As [`Stash::remove`], and refused if the file has changed since the caller read it.
    pub(super) fn remove(&self, path: &FilePath) -> Result<()> {
        files::remove(&self.stash.replica, path, &|path| self.seen(path))
            .inspect(|()| self.set(path, None))
    }

    /// As [`Stash::resolve`], by a caller that can know of no more than was there `before`.
    pub(super) fn resolve(
        &self,
        path: &FilePath,
        id: Option<&str>,
        keep: Keep,
        before: &Snapshot,
    ) -> Result<usize> {
        let seen = |path: &FilePath| Ok(self.seen(path)?.or(before.versions.get(path).cloned()));
        files::resolve(&self.stash.replica, path, id, keep, Some((before, &seen)))
    }

    /// As [`Stash::remove_all`], and refused if a file has changed since the caller read it.
    pub(super) fn remove_all(&self, path: &FilePath) -> Result<usize> {
        let files = self.stash.replica.query(|tx| tx.changes().contents(&[path.to_string()]))?;
        let count = files::remove_all(&self.stash.replica, path, &|path| self.seen(path))?;
        files.keys().for_each(|path| self.set(path, None));
        Ok(count)
    }

    /// As [`Stash::relocate`]. What the caller knows of each file goes with it.
    pub fn relocate(&self, from: &FilePath, to: &FilePath, how: MoveOptions) -> Result<Moved> {
        let moved = files::rename(&self.stash.replica, from, to, how, &|path| self.seen(path))?;
        let take = |(from, _): &(_, _)| self.update(from, Option::take).flatten();
        let memories: Vec<_> = moved.files.iter().map(take).collect();
        moved.files.iter().zip(memories).for_each(|((_, to), memory)| self.set(to, memory));
        Ok(moved)
    }

    /// Notes a write of a whole text that was meant for `path`.
    pub(super) fn wrote(&self, path: &FilePath, written: &Written) {
        let Written { version, base, kept, .. } = written;
        if written.path != *path {
            let is_one = !matches!(self.keeper, Keeper::Process(Identity::Unnamed, _));
            self.set(path, is_one.then(|| Memory::Mixed(version.clone())));
        }
        // An inferred base may be wrong, so whoever really holds that version keeps their claim.
        let from = base.as_ref().filter(|_| kept.is_none());
        self.note(&written.path, &Access::Wrote { from, version });
    }

    /// The version that a file must be at, to be deleted or replaced by a move.
    fn seen(&self, path: &FilePath) -> Result<Option<Version>> {
        // A person who types the command has decided, whatever they printed earlier.
        let memory =
            matches!(self.keeper, Keeper::Process(..)).then(|| self.recall(path)).flatten();
        let base = memory.map(|it| it.base().ok_or_else(|| Error::changed_since_read(path)));
        Ok(base.transpose()?.and_then(|base| base.version().cloned()))
    }

    /// What tells this caller's addition to `base` from an equal one of another.
    fn name(&self, path: &FilePath, edit: &Edit, base: &Version) -> String {
        match &self.keeper {
            Keeper::Process(Identity::Named(name), _) => name.clone(),
            Keeper::Process(Identity::Unnamed, _) if edit.is_insertion() => {
                let number = self.update(path, |it| Some(it.as_mut()?.next_reader(base)));
                number.flatten().unwrap_or_default().to_string()
            }
            _ => String::new(),
        }
    }

    fn recall(&self, path: &FilePath) -> Option<Memory> {
        self.update(path, |memory| memory.clone())?
    }

    fn set(&self, path: &FilePath, new: Option<Memory>) {
        self.update(path, |memory| *memory = new);
    }

    fn note(&self, path: &FilePath, access: &Access<'_>) {
        let after = match self.keeper {
            Keeper::Process(Identity::Unnamed, _) => Memory::of_several,
            _ => Memory::of_one,
        };
        self.update(path, |memory| *memory = Some(after(memory.take(), access)));
    }

    /// Works on the memory of one file. `None` if there is nowhere to keep it, which is no reason
    /// to fail a call that has done its work.
    fn update<T>(&self, path: &FilePath, work: impl FnOnce(&mut Option<Memory>) -> T) -> Option<T> {
        match &self.keeper {
            Keeper::Nowhere => None,
            Keeper::Process(identity, memories) => {
                let key = (identity.clone(), self.stash.name().clone(), path.clone());
                let mut memories = memories.lock();
                let mut memory = memories.pop(&key);
                let result = work(&mut memory);
                memory.map(|memory| memories.put(key, memory));
                if memories.len() > MAX_MEMORIES {
                    memories.pop_lru();
                }
                Some(result)
            }
            Keeper::Home => {
                let name = format!("seen {path}");
                let result = self.stash.replica.transact(|tx| {
                    let stored: Option<Memory> = tx.value(&name)?;
                    // A later file at the path of one that was deleted is a new one.
                    let exists = tx.paths().entry(path.as_str())?.is_some();
                    let mut memory = stored.clone().filter(|_| exists);
                    let result = work(&mut memory);
                    if memory != stored {
                        tx.set_value(&name, &memory)?;
                    }
                    Ok(result)
                });
                result.ok()
            }
        }
    }
}
