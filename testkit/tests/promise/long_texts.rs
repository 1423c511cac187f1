//! Texts long enough that they are loaded, compared and merged in pieces or without the lock.

use stash_engine::Edit;

use crate::peer::{Peer, pair, path, settle};

fn lines(word: &str, count: usize) -> String {
    (0..count).map(|number| format!("{word} é{number}\n")).collect()
}

#[test]
fn a_write_on_an_old_base_merges() {
    let (a, text) = (Peer::local(), lines("line", 12_000));
    let base = a.write("f", &text).version;
    a.reopened().append("f", "last\n");
    let edit = Edit::Content(format!("first\n{text}").into());
    assert!(a.reopened().stash.write_at(&path("f"), &edit, &base).unwrap().merged);
    assert!(a.read("f") == format!("first\n{text}last\n"));
}

#[tokio::test]
async fn long_additions_made_apart_merge() {
    let (a, b) = pair(&[("f", "middle\n")]).await;
    let (above, below) = (lines("above", 10_000), lines("below", 10_000));
    a.write("f", format!("{above}middle\n"));
    b.append("f", &below);
    assert!(settle(&[&a, &b]).await["f"] == format!("{above}middle\n{below}"));
}

#[test]
fn edits_planned_at_the_same_time_are_all_made() {
    let (a, text) = (Peer::local(), lines("old", 4000));
    a.write("f", &text);
    let line = |word: &str, number: usize| format!("{word} é{number}\n");
    std::thread::scope(|scope| {
        for first in [100, 2000, 3000] {
            let own = a.reopened();
            scope.spawn(move || {
                for number in first..first + 5 {
                    own.edit("f", &line("old", number), &line("newer", number)).unwrap();
                }
            });
        }
    });
    std::fs::remove_file(a.folder().join("index.sqlite")).unwrap();
    let edited = a.reopened().read("f");
    assert_eq!(edited.matches("newer").count(), 15);
    assert!(edited.replace("newer", "old") == text);
}

#[tokio::test]
async fn a_file_that_is_generated_again_and_again_moves_to_a_new_document() {
    let text = |letter: &str| letter.repeat(900_000) + "\n\nend\n";
    let (a, b) = pair(&[("f", &text("a"))]).await;
    let (first, document) = (a.version("f"), a.object("f"));
    b.append("f", "unseen\n");
    a.write("f", text("b"));
    assert_eq!(a.object("f"), document);
    a.write("f", text("c"));
    assert_ne!(a.object("f"), document);

    assert!(a.stash.read_at(&path("f"), &first).unwrap().content == text("a").as_bytes());
    let files = settle(&[&a, &b]).await;
    let copy = files.iter().find(|(path, _)| path.starts_with("f.conflict-")).unwrap().1;
    assert!(files.len() == 2 && files["f"] == text("b") + "unseen\n" && *copy == text("c"));
}
