//! Edits to the same words: made once if they are the same, and never silent if they are not.

use stash_engine::{ConflictKind, Edit};

use crate::merging::apart;
use crate::peer::{Peer, pair, path, settle};

/// Each open conflict as its kind, line and sorted sides.
fn listed(peer: &Peer) -> Vec<(ConflictKind, Option<usize>, Vec<String>)> {
    let describe = |conflict: stash_engine::Conflict| {
        let mut sides: Vec<_> =
            conflict.sides.iter().map(|side| format!("{}: {}", side.author, side.text)).collect();
        sides.sort();
        (conflict.kind, conflict.line, sides)
    };
    peer.stash.conflicts().unwrap().into_iter().map(describe).collect()
}

async fn merged(base: &str, one: &str, other: &str) -> (Peer, Peer) {
    let (a, b) = pair(&[("f", base)]).await;
    a.write("f", one);
    b.write("f", other);
    settle(&[&a, &b]).await;
    (a, b)
}

#[tokio::test]
async fn the_same_change_made_twice_appears_once() {
    for (base, both) in
        [("the colour red", "the color red"), ("a cat", "a black cat"), ("a\nc\n", "a\nb\nc\n")]
    {
        let (a, _) = merged(base, both, both).await;
        assert_eq!((a.read("f").as_str(), listed(&a)), (both, Vec::new()));
    }
}

#[tokio::test]
async fn the_same_change_made_on_four_replicas_appears_once() {
    let (a, b) = pair(&[("f", "colour")]).await;
    let (c, d) = (a.join("C").await, a.join("D").await);
    for peer in [&a, &b, &c, &d] {
        peer.edit("f", "colour", "color").unwrap();
    }
    assert_eq!(settle(&[&a, &b, &c, &d]).await["f"], "color");
}

#[tokio::test]
async fn two_equal_appends_are_two_lines() {
    let tick = |peer: &Peer| drop(peer.append("log", "tick\n"));
    assert_eq!(apart(&[("log", "start\n")], tick, tick).await[0].1, "start\ntick\ntick\n");
}

#[tokio::test]
async fn rival_values_are_listed_everywhere_until_the_line_is_edited() {
    let (a, b) = merged("top\nlimit 100\n", "top\nlimit 150\n", "top\nlimit 200\n").await;
    assert_eq!(a.read("f"), "top\nlimit 150\nlimit 200\n");
    let sides = vec!["A: limit 150".to_owned(), "B: limit 200".to_owned()];
    assert_eq!(listed(&a.join("C").await), [(ConflictKind::Overlap, Some(2), sides.clone())]);

    a.edit("f", "top\n", "new\ntop\nmore\n").unwrap();
    a.append("f", "below\n");
    settle(&[&a, &b]).await;
    assert_eq!(listed(&b), [(ConflictKind::Overlap, Some(4), sides)]);

    b.write("f", "new\ntop\nmore\nlimit 175\nbelow\n");
    settle(&[&a, &b]).await;
    assert_eq!(listed(&a), []);
}

#[tokio::test]
async fn an_edit_of_a_line_deleted_apart_is_listed() {
    for edited in ["a\nb CHANGED\nc\n", "a\nb two more\nc\n", "a\nfirst b two\nc\n"] {
        let (a, _) = merged("a\nb two\nc\n", "a\nc\n", edited).await;
        let line = edited.lines().nth(1).unwrap();
        assert_eq!(
            listed(&a),
            [(ConflictKind::Overlap, Some(2), vec!["A: ".to_owned(), format!("B: {line}")])]
        );
    }
}

#[tokio::test]
async fn edits_that_read_well_together_are_not_listed() {
    for (base, one, other) in [
        ("one two three\n", "ONE two three\n", "one two THREE\n"),
        ("a\n", "a\nfrom A\n", "a\nfrom B\n"),
        ("a\nb\nc\n", "a\nc\n", "a\nb\nnew\nc\n"),
        ("a\nb\nc\n", "a\n", "a\nc\n"),
        ("你好，朋友，世界\n", "您好，朋友，世界\n", "你好，朋友，世间\n"),
    ] {
        assert_eq!(listed(&merged(base, one, other).await.0), [], "{base:?}");
    }
}

#[tokio::test]
async fn a_dismissal_is_local_and_outlives_the_index() {
    let (a, b) = merged("100", "150", "200").await;
    assert_eq!(a.stash.dismiss(&path("f")).unwrap(), 1);
    if cfg!(unix) {
        std::fs::remove_file(a.folder().join("index.sqlite")).unwrap();
    }
    a.sync().await;
    b.sync().await;
    assert_eq!((listed(&a).len(), listed(&b).len()), (0, 1));
}

#[tokio::test]
async fn copies_and_revived_files_are_listed_until_dealt_with() {
    let (a, b) = pair(&[("back", "old\n")]).await;
    a.remove("back");
    b.append("back", "new\n");
    a.write("twice", "from A");
    b.write("twice", "from B");
    settle(&[&a, &b]).await;
    let conflicts = a.stash.conflicts().unwrap();
    assert_eq!(
        conflicts.iter().map(|it| it.kind).collect::<Vec<_>>(),
        [ConflictKind::Revived, ConflictKind::Copy]
    );

    a.append("back", "seen\n");
    a.rename(conflicts[1].path.as_str(), "other");
    settle(&[&a, &b]).await;
    assert_eq!(listed(&b), []);
}

#[test]
fn two_writers_on_one_replica_are_judged_as_two_replicas_are() {
    let a = Peer::local();
    let base = a.write("f", "colour\nlimit 100\n").version;
    for text in ["color\nlimit 150\n", "color\nlimit 200\n"] {
        a.stash.write_at(&path("f"), &Edit::Content(text.into()), &base).unwrap();
    }
    assert!(a.read("f").starts_with("color\nlimit "));
    assert_eq!(listed(&a).len(), 1);
}

#[tokio::test]
async fn edits_with_no_untouched_word_between_them_keep_both_lines() {
    let (a, _) = merged("It is approved\n", "It is not approved\n", "It is rejected\n").await;
    assert_eq!(
        (a.read("f").as_str(), listed(&a).len()),
        ("It is not approved\nIt is rejected\n", 1)
    );
}

#[tokio::test]
async fn two_rewrites_of_a_sentence_both_stay_whole() {
    let rewrites =
        ["The report was sent to every customer.\n", "The draft needs review by our lawyers.\n"];
    let (a, _) =
        merged("The quick brown fox jumps over lazy dogs.\n", rewrites[0], rewrites[1]).await;
    assert!(rewrites.iter().all(|sentence| a.read("f").contains(sentence)), "{}", a.read("f"));
    assert_eq!(listed(&a).len(), 1);
}
