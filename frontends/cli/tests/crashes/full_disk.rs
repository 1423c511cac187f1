//! Writes that the disk cuts short, by way of a limit on the size of a process's files.

use std::fs;

use stash_engine::provider::Registry;
use stash_engine::{HomeOptions, SyncOptions};
use stash_provider_object as _;

use crate::home::{Acknowledged, Home, STASH, noise};

#[test]
fn a_write_cut_short_is_refused_and_harms_nothing() {
    let (home, acknowledged) = (Home::new(&["create", "notes"]), Acknowledged::default());
    // Large enough that the limit strikes the document, and not the index's first pages.
    home.run(&["write", "notes:f"], &format!("{}\n", noise(0, 100_000)));
    let document =
        fs::read_dir(home.path().join("notes/docs")).unwrap().next().unwrap().unwrap().path();
    let (mut refused, mut torn) = (0, 0);
    for round in 0..24 {
        // Left alone, the limit's signal kills the writer in mid-write. Ignored, the write fails.
        let on_limit = if round % 2 == 0 { "trap '' XFSZ" } else { "ulimit -c 0" };
        let length = fs::metadata(&document).unwrap().len();
        let blocks = [1, length / 1024, length / 512 + 1, length / 512 + 2][round / 2 % 4];
        let script = format!("{on_limit}; ulimit -f {blocks}; exec \"$0\" write notes:f --append");
        // The longer lines take several changes, and so a new file.
        let (tag, size) = (format!("tag-{round}"), if round < 16 { 2000 } else { 40_000 });
        let output = home.attempt(
            "/bin/sh",
            &["-c", &script, STASH],
            &format!("{tag} {}\n", noise(1, size)),
            None,
        );
        if output.status.success() {
            acknowledged.add(tag);
        } else if output.status.code().is_some() {
            assert!(String::from_utf8_lossy(&output.stderr).contains("Cannot use"), "{output:?}");
            assert_eq!(fs::metadata(&document).unwrap().len(), length);
            refused += 1;
        } else {
            torn += usize::from(fs::metadata(&document).unwrap().len() > length);
        }
        home.run(&["write", "notes:f", "--append"], &format!("tag-after-{round}\n"));
        acknowledged.add(format!("tag-after-{round}"));
    }
    assert!(refused > 0 && torn > 0, "the limit never struck: {refused} refused, {torn} torn");
    acknowledged.verify(&home);
}

#[tokio::test]
async fn a_write_that_the_index_missed_is_pushed_by_a_process_that_was_running() {
    let remote = tempfile::tempdir().unwrap();
    let key = format!("dir:{}", remote.path().display());
    let home = Home::new(&["create", "notes", "--remote", &key]);
    home.run(&["write", "notes:f"], "one\n");
    let mut options = HomeOptions::default();
    options.registry = Registry::linked().unwrap();
    let running = stash_engine::Home::open(home.path(), options)
        .unwrap()
        .stash(&"notes".parse().unwrap())
        .unwrap();
    running.sync(&SyncOptions::default()).await.unwrap();

    // The document stays far below this limit, and the index's log is past it already.
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" write notes:f --append";
    let output = home.attempt("/bin/sh", &["-c", script, STASH], "two\n", None);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(running.sync(&SyncOptions::default()).await.unwrap().sent, 1);
}
