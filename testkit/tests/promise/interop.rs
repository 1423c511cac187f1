//! Stashes written by Automerge's JavaScript library, and that library reading ours.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use stash_engine::{Edit, Progress};

use crate::damage::tamper;
use crate::peer::{Peer, files, new_key, notes, options, pair, path, settle};

const FIXTURES: [&str; 3] = ["js2-text", "js2-plain", "js3"];
const HELLO: &str = "a😀b 👨‍👩‍👧 e\u{301}\r\n";
const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

fn fixture(name: &str) -> Peer {
    Peer::open(options("A"), |home| {
        stash_testkit::copy_folder(
            &Path::new(TESTS).join("fixtures").join(name),
            &home.path().join("notes"),
        )
        .unwrap();
        home.stash(&notes()).unwrap()
    })
}

fn edit(peer: &Peer) {
    peer.stash
        .write(&path("hello.md"), &Edit::Patch { start: 2, end: 3, text: "c".into() })
        .unwrap();
    peer.append("empty.md", "filled");
    peer.rename("notes", "moved");
    peer.write("new.md", "new");
}

#[tokio::test]
async fn each_opens_and_can_be_edited_and_shared() {
    for name in FIXTURES {
        let a = fixture(name);
        assert_eq!(
            a.files(),
            files(&[("hello.md", HELLO), ("notes/todo.md", "- one\n- two\n"), ("empty.md", "")])
        );
        a.home.connect(&notes(), &new_key(), &Progress::default()).await.unwrap();
        let b = a.join("B").await;
        assert_eq!(b.stash.status().unwrap().pending, 0);
        edit(&b);
        let hello = HELLO.replace('b', "c");
        let expected = [
            ("hello.md", hello.as_str()),
            ("moved/todo.md", "- one\n- two\n"),
            ("empty.md", "filled"),
            ("new.md", "new"),
        ];
        assert_eq!(settle(&[&a, &b]).await, files(&expected), "{name}");
        assert_eq!(a.stash.check().unwrap(), []);
    }
}

#[tokio::test]
async fn a_structure_with_a_map_of_its_own_hides_no_file_and_deletes_stay() {
    for name in FIXTURES {
        let ((a, b), theirs) =
            (pair(&[("ours.md", "ours"), ("gone.md", "x")]).await, fixture(name));
        let mut names = vec!["structure.automerge".to_owned()];
        names.extend(theirs.files().keys().map(|path| theirs.object(path)));
        for name in names {
            tamper(&a, &[(&name, Some(&fs::read(theirs.folder().join(&name)).unwrap()))]).await;
        }
        settle(&[&a, &b]).await;
        b.remove("gone.md");
        let end = settle(&[&b, &a]).await;
        assert_eq!(
            end.keys().collect::<Vec<_>>(),
            ["empty.md", "hello.md", "notes/todo.md", "ours.md"]
        );
    }
}

#[tokio::test]
#[ignore = "needs Node, and `npm ci` in testkit/tests/javascript"]
async fn javascript_2_and_3_read_what_we_write() {
    let (a, b) =
        pair(&[("f", "limit 100 colour\n"), ("gone", "x"), ("long", &"é😀 ".repeat(10_000))]).await;
    a.write("f", "limit 150 color\n");
    b.write("f", "limit 200 color\n");
    a.remove("gone");
    a.write("binary", b"\xff\0");
    settle(&[&a, &b]).await;
    a.append("f", "appended\n");
    let edited = FIXTURES.map(fixture);
    edited.iter().for_each(edit);

    for peer in edited.iter().chain([&a]) {
        for library in ["automerge2", "automerge3"] {
            let script = Path::new(TESTS).join("javascript/read.js");
            let output =
                Command::new("node").arg(script).arg(library).arg(peer.folder()).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            assert!(
                serde_json::from_slice::<BTreeMap<String, String>>(&output.stdout).unwrap()
                    == peer.files(),
                "{library}"
            );
        }
    }
}
