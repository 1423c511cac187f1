//! The engine's hot paths, with no transport around them. Each benchmark checks its answer.

#![allow(missing_docs, clippy::unwrap_used, reason = "as in a test")]

use criterion::{BatchSize, Criterion, criterion_group, criterion_main};
use stash_benches::{note, path, status, tag, write_notes};
use stash_engine::{
    Edit, FilePath, Home, HomeOptions, Replacement, Search, Stash, TransferOptions,
};
use tempfile::TempDir;

const COUNT: usize = 500;
const SIZE: usize = 2048;

struct Notes {
    stash: Stash,
    folder: TempDir,
}

impl Notes {
    fn new(count: usize) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let files = folder.path().join("files");
        write_notes(&files, count, SIZE).unwrap();
        let stash = home(&folder).create(&"notes".parse().unwrap()).unwrap();
        assert_eq!(stash.import(&files, &TransferOptions::default()).unwrap().copied, count);
        Self { stash, folder }
    }

    /// The stash as a new process has it, with nothing loaded.
    fn reopened(&self) -> Stash {
        home(&self.folder).stash(self.stash.name()).unwrap()
    }
}

fn home(folder: &TempDir) -> Home {
    Home::open(folder.path().join("home"), HomeOptions::default()).unwrap()
}

fn file(number: usize) -> FilePath {
    path(number).parse().unwrap()
}

/// Fails unless the note has had exactly so many edits.
fn revise(stash: &Stash, number: usize, edits: usize) {
    let edit = Edit::Replace(vec![Replacement::new(status(edits), status(edits + 1))]);
    stash.write(&file(number), &edit).unwrap();
}

fn reading(criterion: &mut Criterion) {
    let (notes, first, text) = (Notes::new(COUNT), file(0), note(0, SIZE));
    let (stash, search) = (&notes.stash, Search::new(tag(7)));
    let read = |stash: &Stash| assert_eq!(stash.read(&first).unwrap().text(), Some(&*text));
    let glob = || assert_eq!(stash.glob("**/note-*7.md").unwrap().len(), COUNT / 10);
    let grep = || assert_eq!(stash.grep(&search).unwrap().len(), 1);
    criterion
        .bench_function("read", |bencher| bencher.iter(|| read(stash)))
        .bench_function("open and read", |bencher| bencher.iter(|| read(&notes.reopened())))
        .bench_function("glob", |bencher| bencher.iter(glob))
        .bench_function("grep", |bencher| bencher.iter(grep));
}

/// Times one write to a stash of one note, which is made afresh so that no history piles up.
fn bench_write<T>(
    criterion: &mut Criterion,
    name: &str,
    prepare: impl Fn(&Notes) -> T,
    write: impl Fn(&Stash, &T),
) {
    let prepare = || {
        let notes = Notes::new(1);
        (prepare(&notes), notes)
    };
    criterion.bench_function(name, |bencher| {
        bencher.iter_batched_ref(
            prepare,
            |(it, notes)| write(&notes.stash, it),
            BatchSize::PerIteration,
        );
    });
}

fn writing(criterion: &mut Criterion) {
    let (first, other) = (file(0), Edit::Content(note(1, SIZE).into()));
    bench_write(
        criterion,
        "edit",
        |notes| revise(&notes.stash, 0, 0),
        |stash, ()| revise(stash, 0, 1),
    );
    let unloaded = |notes: &Notes| {
        let stash = notes.reopened();
        stash.read(&first).map(|_| stash).unwrap()
    };
    bench_write(criterion, "load and edit", unloaded, |_, stash| revise(stash, 0, 0));
    for (name, path) in [("create", file(1)), ("rewrite", file(0))] {
        bench_write(
            criterion,
            name,
            |_| (),
            |stash, ()| {
                assert!(!stash.write(&path, &other).unwrap().merged);
            },
        );
    }

    let outdated = |notes: &Notes| {
        let base = notes.stash.read(&first).unwrap().version;
        revise(&notes.stash, 0, 0);
        base
    };
    let longer = Edit::Content((note(0, SIZE) + "one more line\n").into());
    bench_write(criterion, "write on an old base", outdated, |stash, base| {
        assert!(stash.write_at(&first, &longer, base).unwrap().merged);
    });
}

criterion_group!(benches, reading, writing);
criterion_main!(benches);
