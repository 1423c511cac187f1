//! Documents, indexes and remotes that are cut short, garbled or gone.

use std::fs;

use stash_engine::provider::{Batch, Object};
use stash_engine::{Edit, Error, Home, ProblemKind, SyncOptions};

use crate::peer::{Peer, files, notes, options, pair, path, settle, store};

fn kinds(peer: &Peer) -> Vec<ProblemKind> {
    peer.stash.check().unwrap().iter().map(|problem| problem.kind).collect()
}

/// Puts objects at the remote or, without bytes, removes them.
pub(crate) async fn tamper(peer: &Peer, objects: &[(&str, Option<&[u8]>)]) {
    let (store, mut batch) = (store(&peer.key()), Batch::default());
    for (name, bytes) in objects {
        match bytes {
            Some(bytes) => batch.put.push(Object::new(store.as_ref(), *name, bytes.to_vec())),
            None => batch.remove.push((*name).to_owned()),
        }
    }
    store.publish(store.head(None).await.unwrap().as_ref(), &batch).await.unwrap();
}

#[test]
fn a_document_cut_anywhere_is_named_as_damaged_or_keeps_its_whole_changes() {
    let a = Peer::local();
    a.write("other", "untouched");
    a.write("f", "one\n");
    let file = a.folder().join(a.object("f"));
    let mut ends = vec![(fs::metadata(&file).unwrap().len() as usize, "one\n")];
    for (line, text) in [("two\n", "one\ntwo\n"), ("three\n", "one\ntwo\nthree\n")] {
        a.append("f", line);
        ends.push((fs::metadata(&file).unwrap().len() as usize, text));
    }
    let whole = fs::read(&file).unwrap();
    for length in (0..whole.len()).step_by(7).chain(ends.iter().map(|(end, _)| *end)) {
        fs::write(&file, &whole[..length]).unwrap();
        match ends.iter().rev().find(|(end, _)| *end <= length) {
            Some((_, text)) => assert_eq!(a.read("f"), *text, "cut at {length}"),
            None => assert!(
                matches!(a.stash.read(&path("f")), Err(Error::Damaged(_))),
                "cut at {length}"
            ),
        }
        assert_eq!(a.stash.list(None).unwrap(), ["f", "other"]);
    }
}

#[test]
fn a_torn_tail_is_kept_aside_and_writing_goes_on() {
    let a = Peer::local();
    a.write("f", "one\n");
    let file = a.folder().join(a.object("f"));
    fs::write(&file, [fs::read(&file).unwrap(), b"\x85\x6f\x4a\x83torn".to_vec()].concat())
        .unwrap();
    a.append("f", "two\n");
    assert_eq!(
        (a.reopened().read("f").as_str(), kinds(&a)),
        ("one\ntwo\n", vec![ProblemKind::Recovered])
    );
    let aside = fs::read_dir(a.folder().join("aside")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read(aside.path()).unwrap(), b"\x85\x6f\x4a\x83torn");
}

#[tokio::test]
async fn a_damaged_local_document_is_restored_from_the_remote_and_harms_nothing_there() {
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let damages: [Damage; 4] = [
        |_| None,
        |_| Some(Vec::new()),
        |bytes| Some(bytes[..bytes.len() - 1].to_vec()),
        |bytes| Some(bytes.iter().map(|byte| !byte).collect()),
    ];
    for (damage, in_structure) in
        damages.into_iter().flat_map(|damage| [(damage, false), (damage, true)])
    {
        let (a, b) = pair(&[("f", "one\n"), ("gone", "x")]).await;
        a.append("f", "two\n");
        a.remove("gone");
        a.write("g", "new");
        a.sync().await;
        let file = a.folder().join(if in_structure {
            "structure.automerge".to_owned()
        } else {
            a.object("f")
        });
        match damage(fs::read(&file).unwrap()) {
            Some(bytes) => fs::write(&file, bytes).unwrap(),
            None => fs::remove_file(&file).unwrap(),
        }
        let a = a.reopened();
        a.sync().await;
        let expected = files(&[("f", "one\ntwo\n"), ("g", "new")]);
        assert_eq!(a.join("C").await.files(), expected);
        assert_eq!(settle(&[&a, &b]).await, expected);
        assert!(!kinds(&a).iter().any(|kind| kind.is_damage()));
    }
}

#[tokio::test]
async fn decay_that_keeps_a_files_size_and_time_is_never_published() {
    let (a, b) = pair(&[("f", "one\n")]).await;
    a.append("f", "two\n");
    let file = a.folder().join(a.object("f"));
    let (mut bytes, time) =
        (fs::read(&file).unwrap(), fs::metadata(&file).unwrap().modified().unwrap());
    bytes[20] ^= 1;
    fs::write(&file, bytes).unwrap();
    fs::File::options().write(true).open(&file).unwrap().set_modified(time).unwrap();
    a.sync().await;
    b.sync().await;
    assert_eq!(
        (b.read("f").as_str(), kinds(&b), kinds(&a)),
        ("one\n", vec![], vec![ProblemKind::Recovered; 2])
    );
}

#[test]
fn a_local_stash_keeps_its_files_when_the_structure_is_lost() {
    for index_too in [false, true] {
        let a = Peer::local();
        a.write("docs/f", "text");
        a.write("image", b"\xff1");
        a.write("image", b"\xff2");
        fs::write(a.folder().join("structure.automerge"), "").unwrap();
        if index_too && cfg!(unix) {
            fs::remove_file(a.folder().join("index.sqlite")).unwrap();
        }
        assert_eq!(a.files(), files(&[("docs/f", "text"), ("image", "\u{fffd}2")]));
    }
}

#[tokio::test]
async fn a_damaged_or_missing_remote_document_blocks_no_other_and_is_mended() {
    for (bytes, kind) in [
        (Some(&b""[..]), ProblemKind::Damaged),
        (Some(b"garbage"), ProblemKind::Damaged),
        (None, ProblemKind::Missing),
    ] {
        let (a, _) = pair(&[("f", "text"), ("other", "fine")]).await;
        tamper(&a, &[(&a.object("f"), bytes)]).await;
        let c = a.join("C").await;
        assert!(kinds(&c).contains(&kind));
        assert_eq!(
            c.stash.read(&path("f")).unwrap_err().to_string(),
            Error::NotArrived(path("f")).to_string()
        );
        c.append("other", "!");
        c.sync().await;
        assert_eq!(settle(&[&a, &c]).await, files(&[("f", "text"), ("other", "fine!")]));
        assert!(!kinds(&c).iter().any(|kind| kind.is_damage()));
    }
}

#[tokio::test]
async fn a_remote_that_is_gone_or_emptied_deletes_nothing() {
    let (a, b) = pair(&[("f", "text")]).await;
    let store = store(&a.key());
    store.delete().await.unwrap();
    assert!(
        a.stash
            .sync(&SyncOptions::default())
            .await
            .unwrap_err()
            .to_string()
            .contains("does not exist")
    );
    assert!(a.stash.status().unwrap().last_error.is_some());
    store.create().await.unwrap();
    assert_eq!(settle(&[&b, &a]).await, files(&[("f", "text")]));
    assert_eq!(a.join("C").await.read("f"), "text");
}

#[test]
fn a_check_mends_text_that_has_decayed_in_the_index() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Home::open(&folder, options("Ada")).unwrap();
    let text = Edit::Content(b"the true text".into());
    open().create(&notes()).unwrap().write(&path("f"), &text).unwrap();
    let index = folder.path().join("notes/index.sqlite");
    let mut bytes = fs::read(&index).unwrap();
    let at = bytes.windows(9).position(|window| window == b"true text").unwrap();
    bytes[at] = b'T';
    fs::write(index, bytes).unwrap();

    let stash = open().stash(&notes()).unwrap();
    assert_eq!(stash.read(&path("f")).unwrap().text(), Some("the True text"));
    assert!(stash.check().unwrap().is_empty());
    assert_eq!(stash.read(&path("f")).unwrap().text(), Some("the true text"));
}

#[test]
fn an_index_that_is_garbled_anywhere_is_rebuilt() {
    let a = Peer::local();
    (0..20).for_each(|n| drop(a.write(&format!("{n}.md"), "text ".repeat(100))));
    let expected = a.files();
    for from in [0, 4096, 40_960] {
        let copy = Peer::open(options("A"), |home| {
            stash_testkit::copy_folder(a.home.path(), home.path()).unwrap();
            // Opening and closing it folds the log into the main file.
            Home::open(home.path(), Default::default())
                .unwrap()
                .stash(a.stash.name())
                .unwrap()
                .check()
                .unwrap();
            let index = home.path().join("notes/index.sqlite");
            let mut bytes = fs::read(&index).unwrap();
            bytes[from..].fill(0x5a);
            fs::write(index, bytes).unwrap();
            home.stash(a.stash.name()).unwrap()
        });
        assert_eq!(copy.files(), expected);
    }
}

/// Flips a bit in the change that was appended to a file when it was `length` bytes long.
fn garble_after(file: &std::path::Path, length: u64) {
    let mut bytes = fs::read(file).unwrap();
    bytes[length as usize + 20] ^= 1;
    fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn a_cut_destroys_neither_the_indexs_copy_nor_the_linked_folders() {
    let (a, folder) = (Peer::local(), tempfile::tempdir().unwrap());
    a.write("f", "one\n");
    let file = a.folder().join(a.object("f"));
    let length = fs::metadata(&file).unwrap().len();
    a.append("f", "two\n");
    a.append("f", "three\n");
    a.stash.link(folder.path(), &Default::default()).await.unwrap();
    garble_after(&file, length);
    a.stash.check().unwrap();
    a.sync().await;

    for place in [&a.folder().join("aside"), folder.path()] {
        let mut contents =
            fs::read_dir(place).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
        assert!(contents.any(|bytes| bytes == b"one\ntwo\nthree\n"), "{place:?}");
    }
    assert!(a.files().values().any(|text| text == "one\ntwo\nthree\n"));
}

#[cfg(unix)]
#[test]
fn a_cut_structure_hides_no_file_even_without_the_index() {
    let a = Peer::local();
    a.write("gone", "x");
    a.remove("gone");
    let structure = a.folder().join("structure.automerge");
    let length = fs::metadata(&structure).unwrap().len();
    a.write("b", "b");
    a.write("c", "c");
    garble_after(&structure, length);
    fs::remove_file(a.folder().join("index.sqlite")).unwrap();
    assert_eq!(a.files(), files(&[("b", "b"), ("c", "c")]));
}
