//! The cost of a scan that finds nothing.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use stash_engine::{FileSystem, Home, HomeOptions, Node, Progress, Stash, SyncOptions};

use crate::world::World;

/// The real file system, with a clock at which every file is old enough for its stamp to be trusted.
struct Spy {
    real: Arc<dyn FileSystem>,
    reads: Mutex<Vec<PathBuf>>,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> io::Result<$result> {
            self.real.$name($($argument),*)
        }
    )*};
}

impl FileSystem for Spy {
    forward! {
        list(directory: &Path) -> Vec<OsString>;
        stat(path: &Path) -> Node;
        create(path: &Path, bytes: &[u8], mode: Option<u32>) -> ();
        overwrite(path: &Path, len: u64, bytes: &[u8]) -> ();
                set_mode(path: &Path, mode: u32) -> ();
        set_modified(path: &Path, time: SystemTime) -> ();
        rename(from: &Path, to: &Path) -> ();
        exchange(from: &Path, to: &Path) -> ();
        remove_file(path: &Path) -> ();
        create_directory(path: &Path) -> ();
        remove_directory(path: &Path) -> ();
        sync(path: &Path) -> ();
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        if !path.ends_with(".stash") {
            self.reads.lock().unwrap().push(path.to_owned());
        }
        self.real.read(path, limit)
    }

    fn now(&self) -> SystemTime {
        self.real.now() + Duration::from_secs(60)
    }
}

/// The stash as a new process would have it, with no document in memory.
fn open(world: &World) -> (Stash, Arc<Spy>) {
    let mut options = HomeOptions::default();
    let spy = Arc::new(Spy { real: options.file_system, reads: Mutex::default() });
    options.file_system = spy.clone();
    let home = Home::open(world.path("ada/.stash"), options).unwrap();
    (home.stash(&"notes".parse().unwrap()).unwrap(), spy)
}

/// Ruins a document and keeps its stamp, so that only loading it can tell.
fn ruin(document: &Path) {
    let before = document.metadata().unwrap();
    let mut file = File::options().write(true).open(document).unwrap();
    file.write_all(&vec![b'?'; before.len() as usize]).unwrap();
    file.set_modified(before.modified().unwrap()).unwrap();
}

#[tokio::test]
async fn a_scan_of_unchanged_files_reads_no_content_and_loads_no_document() {
    let world = World::new();
    world.alone(&[]);
    (0..40).for_each(|number| world.write(&format!("a/{}/{number}.md", number % 4), "text\n"));
    open(&world).0.link(&world.path("a"), &Progress::default()).await.unwrap();
    let documents = fs::read_dir(world.path("ada/.stash/notes/docs")).unwrap();
    documents.for_each(|entry| ruin(&entry.unwrap().path()));

    let (stash, spy) = open(&world);
    assert_eq!(stash.sync(&SyncOptions::default()).await.unwrap(), Default::default());
    assert_eq!(*spy.reads.lock().unwrap(), [] as [PathBuf; 0]);
    assert_eq!(stash.status().unwrap().problems, []);

    // Both would have been noticed.
    world.write("a/new.md", "new\n");
    stash.sync(&SyncOptions::default()).await.unwrap();
    spy.reads.lock().unwrap().dedup();
    assert_eq!(*spy.reads.lock().unwrap(), [world.path("a/new.md")]);
    assert_eq!(stash.check().unwrap().iter().filter(|it| it.kind.is_damage()).count(), 40);
}
