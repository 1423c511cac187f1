//! Watches linked folders on Linux, one directory at a time, so that what is ignored takes no watch.
//!
//! Linux queues an event before the call that caused it returns. So once the queue has been read to
//! its end, every change that had finished is in an inbox, which `notify`'s own thread cannot promise.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use notify::EventKind;
use notify::event::ModifyKind;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use stash_engine::Watched;
use tokio::net::unix::pipe::Receiver;

use crate::inbox::{CLOSED, Inbox};
use crate::watch::blocking;

/// File systems that only this kernel changes: ext2 to ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs
/// and overlayfs. On others, such as NFS and FUSE, a change may come without an event.
const LOCAL: [u32; 8] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0xF2F5_2010,
    0x2FC1_2FC1,
    0xCA45_1A4E,
    0x0102_1994,
    0x794C_7630,
];

/// A write through a memory map has no event but that of its closing.
const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

/// The bytes of an event that has no name.
const SHORTEST_EVENT: u64 = 16;

/// The one queue of events for all linked folders. Clones share it.
#[derive(Clone)]
pub(crate) struct Directories {
    queue: Result<Arc<OwnedFd>, Errno>,
    /// Held while events are delivered, so that none is on its way when another reader finds no more.
    watches: Arc<Mutex<Watches>>,
}

#[derive(Default)]
struct Watches {
    by_number: HashMap<i32, Directory>,
    by_path: BTreeMap<PathBuf, i32>,
}

struct Directory {
    path: PathBuf,
    inbox: Arc<Inbox>,
    is_local: bool,
}

impl Directories {
    pub(crate) fn new() -> Self {
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map(Arc::new);
        Self { queue, watches: Arc::default() }
    }

    /// Delivers events as they come. It never returns.
    pub(crate) async fn keep_delivering(&self) {
        // A pipe's receiver can wait for any descriptor, and `AsyncFd` would take `unsafe`.
        let waiter = || Receiver::from_owned_fd_unchecked(self.queue.clone()?.try_clone()?);
        if let Ok(waiter) = waiter() {
            while waiter.readable().await.is_ok() {
                // From here on it waits for a later event, so none can slip in unheard.
                let _ = waiter.try_io(|| io::Result::<()>::Err(Errno::AGAIN.into()));
                let directories = self.clone();
                blocking(move || directories.catch_up()).await;
            }
        }
        std::future::pending::<()>().await;
    }

    /// Has the events of a directory's entries go to `inbox`.
    pub(super) fn add(&self, path: &Path, inbox: &Arc<Inbox>) -> io::Result<Watched> {
        let (queue, mut watches) = (self.queue.clone()?, self.watches());
        let number = match inotify::add_watch(&queue, path, EVENTS) {
            // It cannot be listed either, and the directory above will tell when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(Watched::FromNow),
            other => other?,
        };
        let is_same = |it: &&Directory| it.path == path && Arc::ptr_eq(&it.inbox, inbox);
        if let Some(known) = watches.by_number.get(&number).filter(is_same) {
            return Ok(if known.is_local { Watched::Already } else { Watched::Loosely });
        }
        // It has moved or, through a mount, has two paths, of which only one can get its events.
        if let Some(old) = watches.forget(number) {
            old.inbox.note(&old.path);
        }
        if let Some(replaced) = watches.by_path.get(path).copied() {
            watches.end(&queue, replaced);
        }
        let is_local = rustix::fs::statfs(path).is_ok_and(|it| LOCAL.contains(&(it.f_type as u32)));
        let directory = Directory { path: path.to_owned(), inbox: inbox.clone(), is_local };
        watches.by_number.insert(number, directory);
        watches.by_path.insert(path.to_owned(), number);
        Ok(if is_local { Watched::FromNow } else { Watched::Loosely })
    }

    /// Ends those of an inbox's watches in `folder` that are not `wanted`.
    pub(super) fn retain(&self, folder: &Path, inbox: &Arc<Inbox>, wanted: impl Fn(&Path) -> bool) {
        if let Ok(queue) = &self.queue {
            let is_unwanted = |it: &Directory| Arc::ptr_eq(&it.inbox, inbox) && !wanted(&it.path);
            self.watches().remove(queue, folder, is_unwanted);
        }
    }

    /// Delivers the event of every change that has finished.
    pub(super) fn catch_up(&self) {
        let Ok(queue) = &self.queue else { return };
        let (mut watches, mut buffer) = (self.watches(), [MaybeUninit::uninit(); 16 << 10]);
        // It stops once it has surely passed what is queued now, however fast more events come.
        let mut left = rustix::io::ioctl_fionread(queue).unwrap_or(u64::MAX);
        let mut events = inotify::Reader::new(queue, &mut buffer);
        while left > 0 || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    watches.lose_all();
                }
                Ok(event) => watches.deliver(queue, &event),
                Err(Errno::INTR) => continue,
                Err(Errno::AGAIN) => return,
                Err(_) => return watches.lose_all(),
            }
            left = left.saturating_sub(SHORTEST_EVENT);
        }
    }

    fn watches(&self) -> MutexGuard<'_, Watches> {
        self.watches.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watches {
    fn deliver(&mut self, queue: &OwnedFd, event: &inotify::Event<'_>) {
        let Some(Directory { path, inbox, .. }) = self.by_number.get(&event.wd()) else { return };
        let (mut path, flags) = (path.clone(), event.events());
        path.extend(event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
        let kind = if flags.contains(ReadFlags::CLOSE_WRITE) {
            CLOSED
        } else if flags.intersects(ReadFlags::MODIFY | ReadFlags::ATTRIB) {
            EventKind::Modify(ModifyKind::Any)
        } else {
            EventKind::Any
        };
        inbox.receive(&path, kind);
        if flags.contains(ReadFlags::IGNORED) {
            self.forget(event.wd());
        } else if flags.contains(ReadFlags::MOVED_FROM | ReadFlags::ISDIR) {
            // The path may be another directory's by now. The round that this event sets off then
            // watches that one again.
            self.remove(queue, &path, |_| true);
        }
    }

    fn lose_all(&self) {
        for Directory { inbox, .. } in self.by_number.values() {
            inbox.raise(&inbox.is_stale);
        }
    }

    /// Ends the chosen watches among those at or under `top`.
    fn remove(&mut self, queue: &OwnedFd, top: &Path, is_chosen: impl Fn(&Directory) -> bool) {
        let under = self.by_path.range(top.to_owned()..).take_while(|it| it.0.starts_with(top));
        let under = under.map(|(_, number)| *number);
        let chosen = under.filter(|number| self.by_number.get(number).is_some_and(&is_chosen));
        Vec::from_iter(chosen).into_iter().for_each(|number| self.end(queue, number));
    }

    fn end(&mut self, queue: &OwnedFd, number: i32) {
        self.forget(number);
        // It fails if the directory has gone, and its watch with it.
        let _ = inotify::remove_watch(queue, number);
    }

    fn forget(&mut self, number: i32) -> Option<Directory> {
        self.by_number.remove(&number).inspect(|directory| {
            self.by_path.remove(&directory.path);
        })
    }
}
