//! What comes of things that two replicas do apart.

use std::sync::Arc;
use std::time::Duration;

use stash_testkit::simulation::SimulatedClock;

use crate::peer::{Peer, files, options, pair, path, settle};

/// Has `A` and `B` act apart, once with each syncing first, and returns what both orders end with.
pub(crate) async fn apart(
    start: &[(&str, &str)],
    one: impl Fn(&Peer),
    other: impl Fn(&Peer),
) -> Vec<(String, String)> {
    let mut ends = Vec::new();
    for a_first in [true, false] {
        let (a, b) = pair(start).await;
        one(&a);
        other(&b);
        ends.push(settle(&if a_first { [&a, &b] } else { [&b, &a] }).await);
        assert_eq!(a.join("C").await.files(), a.files());
    }
    assert_eq!(ends[0], ends[1]);
    ends.remove(0).into_iter().collect()
}

fn only(path: &str, text: &str) -> Vec<(String, String)> {
    vec![(path.to_owned(), text.to_owned())]
}

#[tokio::test]
async fn a_joiner_always_gets_the_files() {
    for _ in 0..20 {
        let (a, b) = pair(&[("one.md", "1")]).await;
        assert_eq!(settle(&[&a, &b]).await, files(&[("one.md", "1")]));
    }
}

#[tokio::test]
async fn rewrites_of_different_lines_merge() {
    let end = apart(
        &[("f", "one\ntwo\n")],
        |a| drop(a.write("f", "ONE\ntwo\n")),
        |b| drop(b.write("f", "one\nTWO\n")),
    );
    assert_eq!(end.await, only("f", "ONE\nTWO\n"));
}

#[tokio::test]
async fn rewrites_of_different_words_in_a_line_merge() {
    let end = apart(
        &[("f", "colour is red")],
        |a| drop(a.write("f", "color is red")),
        |b| drop(b.write("f", "colour is blue")),
    );
    assert_eq!(end.await, only("f", "color is blue"));
}

#[tokio::test]
async fn a_line_added_above_a_changed_word_stays_above_it() {
    for _ in 0..8 {
        let end = apart(
            &[("f", "one\n")],
            |a| drop(a.write("f", "zero\none\n")),
            |b| drop(b.write("f", "ONE\n")),
        );
        assert_eq!(end.await, only("f", "zero\nONE\n"));
    }
}

#[tokio::test]
async fn two_files_created_at_one_path_both_stay() {
    let (a, b) = pair(&[]).await;
    a.write("n.md", "from A");
    b.write("n.md", "from B");
    let end = settle(&[&a, &b]).await;
    let copy = end.keys().find(|name| *name != "n.md").unwrap();
    assert!(copy.starts_with("n.conflict-") && copy.ends_with(".md") && copy.len() == 22, "{copy}");
    let mut texts = [&end["n.md"], &end[copy]];
    texts.sort();
    assert_eq!((end.len(), texts.map(String::as_str)), (2, ["from A", "from B"]));
}

#[tokio::test]
async fn an_empty_or_identical_rival_is_dropped() {
    for rival in ["", "text"] {
        let end =
            apart(&[], |a| drop(a.write("day.md", "text")), |b| drop(b.write("day.md", rival)));
        assert_eq!(end.await, only("day.md", "text"));
    }
}

#[tokio::test]
async fn an_edit_brings_back_a_file_deleted_apart() {
    let end = apart(&[("f", "old\n")], |a| a.remove("f"), |b| drop(b.append("f", "new\n")));
    assert_eq!(end.await, only("f", "old\nnew\n"));
}

#[tokio::test]
async fn a_replica_that_is_merely_behind_revives_nothing() {
    let (a, b) = pair(&[("f", "old")]).await;
    a.write("f", "new");
    a.sync().await;
    a.remove("f");
    a.sync().await;
    assert_eq!(settle(&[&b, &a]).await, files(&[]));
}

#[tokio::test]
async fn a_repair_made_apart_revives_nothing() {
    let (a, b) = pair(&[("f", "colour")]).await;
    let (c, before) = (a.join("C").await, a.version("f"));
    a.write("f", "color");
    b.write("f", "color");
    b.sync().await;
    c.sync().await;
    settle(&[&a, &b]).await;
    a.remove("f");
    assert_ne!(c.version("f"), before);
    assert_eq!(settle(&[&a, &c, &b]).await, files(&[]));
}

#[tokio::test]
async fn a_rename_outlives_a_delete_made_apart() {
    assert_eq!(
        apart(&[("a", "text")], |a| a.rename("a", "b"), |b| b.remove("a")).await,
        only("b", "text")
    );
}

#[tokio::test]
async fn an_edit_follows_a_rename_made_apart() {
    let end = apart(&[("a", "old\n")], |a| a.rename("a", "b"), |b| drop(b.append("a", "new\n")));
    assert_eq!(end.await, only("b", "old\nnew\n"));
}

#[tokio::test]
async fn two_renames_leave_one_file() {
    assert_eq!(
        apart(&[("a", "text")], |a| a.rename("a", "b"), |b| b.rename("a", "c")).await,
        only("b", "text")
    );
}

#[tokio::test]
async fn a_directory_keeps_its_name_and_the_file_becomes_a_copy() {
    let (a, b) = pair(&[]).await;
    a.write("a", "file");
    b.write("a/b", "inside");
    let end: Vec<_> = settle(&[&a, &b]).await.into_iter().collect();
    assert!(end[0].0.starts_with("a.conflict-") && end[0].1 == "file", "{end:?}");
    assert_eq!(end[1..], only("a/b", "inside"));
}

#[tokio::test]
async fn an_empty_file_reaches_the_other_replica() {
    assert_eq!(apart(&[], |a| drop(a.write("empty", "")), |_| ()).await, only("empty", ""));
}

#[tokio::test]
async fn whole_files_arrive_exactly_and_rival_replacements_both_stay() {
    let (a, b) = pair(&[]).await;
    let large = "0123456789abcde\n".repeat(65_537);
    a.write("large.txt", &large);
    a.write("image", b"\x89PNG\xff");
    settle(&[&a, &b]).await;
    assert_eq!(b.stash.read(&path("image")).unwrap().content, b"\x89PNG\xff");
    assert!(b.read("large.txt") == large);

    a.remove("large.txt");
    a.write("image", b"\xffA");
    b.write("image", b"\xffB");
    let mut ends: Vec<_> = settle(&[&a, &b]).await.into_values().collect();
    ends.sort();
    assert_eq!(ends, ["\u{fffd}A", "\u{fffd}B"]);
}

#[tokio::test]
async fn a_clock_an_hour_behind_changes_nothing() {
    let (a, _) = pair(&[("f", "one\ntwo\n"), ("gone", "x")]).await;
    let mut slow = options("B");
    slow.clock = Arc::new(SimulatedClock::default().skewed(Duration::from_secs(3600)));
    let b = a.join_with(slow).await;
    a.write("f", "ONE\ntwo\n");
    settle(&[&a, &b]).await;
    b.write("f", "Uno\ntwo\n");
    b.remove("gone");
    assert_eq!(settle(&[&a, &b]).await, files(&[("f", "Uno\ntwo\n")]));
}

#[tokio::test]
async fn both_copies_of_a_copied_home_can_edit() {
    let (a, _) = pair(&[("f", "one\ntwo\n")]).await;
    let copy = a.copied();
    a.write("f", "ONE\ntwo\n");
    copy.write("f", "one\nTWO\n");
    assert_eq!(settle(&[&a, &copy]).await, files(&[("f", "ONE\nTWO\n")]));
}

#[tokio::test]
async fn an_edited_file_keeps_its_path_from_a_replacement_whatever_the_clocks() {
    let (a, _) = pair(&[("f", "old\n")]).await;
    let mut slow = options("B");
    slow.clock = Arc::new(SimulatedClock::default().skewed(Duration::from_secs(3600)));
    let b = a.join_with(slow).await;
    a.append("f", "new\n");
    b.write("f", b"\xff");
    let end = settle(&[&a, &b]).await;
    assert_eq!(end.values().collect::<Vec<_>>(), ["old\nnew\n", "\u{fffd}"], "{end:?}");
    assert_eq!(end["f"], "old\nnew\n");
}
