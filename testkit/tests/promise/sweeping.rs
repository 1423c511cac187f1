//! A sync finds the documents that the index does not know to have changed, in a stash too large
//! for it to look at them all each time.

use std::fs::{self, File};
use std::time::SystemTime;

use stash_engine::TransferOptions;

use crate::peer::{Peer, options};

/// Changes the document that comes last, as another program would, or a process that is then killed.
fn change_unnoticed(peer: &Peer, line: &str) {
    let (copy, object) = (peer.copied(), peer.object("last"));
    copy.append("last", line);
    fs::copy(copy.folder().join(&object), peer.folder().join(&object)).unwrap();
}

#[tokio::test]
async fn a_change_is_found_at_once_if_the_lock_was_touched_and_else_in_its_turn() {
    let (a, folder) = (Peer::create(options("A")).await, tempfile::tempdir().unwrap());
    (0..1100).for_each(|name| fs::write(folder.path().join(name.to_string()), "x").unwrap());
    a.stash.import(folder.path(), &TransferOptions::default()).unwrap();
    let last = a.files().into_keys().max_by_key(|name| a.object(name)).unwrap();
    a.rename(&last, "last");
    a.sync().await;

    change_unnoticed(&a, "one");
    File::options()
        .write(true)
        .open(a.folder().join("lock"))
        .unwrap()
        .set_modified(SystemTime::now())
        .unwrap();
    assert_eq!(a.reopened().sync().await.sent, 1);

    change_unnoticed(&a, "two");
    let sent = [a.reopened().sync().await.sent, a.reopened().sync().await.sent];
    assert_eq!(sent, if cfg!(windows) { [1, 0] } else { [0, 1] });
}
