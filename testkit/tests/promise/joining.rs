//! Conflicts that meet later merges. The simulation found each of these cases.

use stash_engine::{Error, Keep};

use crate::peer::{Peer, pair, path, settle};

/// Three replicas write these texts apart, and sync in that order.
async fn joined(name: &str, base: &str, texts: [&str; 3]) -> Peer {
    let (a, b) = pair(&[(name, base)]).await;
    let c = a.join("C").await;
    [&a, &b, &c].iter().zip(texts).for_each(|(peer, text)| drop(peer.write(name, text)));
    settle(&[&a, &b, &c]).await;
    a
}

/// The file after its one conflict is settled for the side that has `passage`.
fn keeping(peer: &Peer, name: &str, passage: &str) -> stash_engine::Result<String> {
    let conflicts = peer.stash.conflicts().unwrap();
    assert_eq!(conflicts.len(), 1, "{conflicts:?}");
    let side = conflicts[0].sides.iter().position(|side| side.text.contains(passage)).unwrap();
    peer.stash.resolve(&path(name), None, Keep::Side(side + 1)).map(|_| peer.read(name))
}

/// A note, with its last entry edited, and with that removed.
fn notes() -> [String; 3] {
    ["b:\n  c: 2\n", "b:\n  c: 3\n", ""].map(|it| format!("---\na: 1\n{it}---\nText\n"))
}

#[tokio::test]
async fn an_edit_against_two_removals_is_one_conflict() {
    let [base, edited, removed] = notes();
    let a = joined("n.md", &base, [&edited, &removed, &removed]).await;
    assert_eq!(keeping(&a, "n.md", "c: 3").unwrap(), edited);
}

#[tokio::test]
async fn an_entry_that_a_later_removal_overruled_comes_back_with_its_line_end() {
    let [base, edited, removed] = notes();
    let (a, b) = pair(&[("n.md", &base)]).await;
    a.write("n.md", &edited);
    a.sync().await;
    b.write("n.md", &removed);
    b.sync().await;
    a.write("n.md", &removed);
    settle(&[&a, &b]).await;
    assert_eq!(keeping(&a, "n.md", "c: 3").unwrap(), edited);
}

#[tokio::test]
async fn a_rival_value_in_an_entry_that_a_third_removed_keeps_its_line_end() {
    let [base, first, second] = [1, 3, 4].map(|value| format!("a:\n  b: {value}\nc: 2\n"));
    let a = joined("p.yml", &base, [&first, &second, "c: 2\n"]).await;
    assert_eq!(keeping(&a, "p.yml", "b: 4").unwrap(), second);
}

#[tokio::test]
async fn two_ways_of_settling_are_versions_of_the_same_passage() {
    let (a, b) = pair(&[("f.py", "a = b + c\n    d = e + f\ng = h\n")]).await;
    a.edit("f.py", "e", "x").unwrap();
    b.edit("f.py", "    d = e + f\n", "").unwrap();
    settle(&[&a, &b]).await;
    a.stash.resolve(&path("f.py"), None, Keep::Current).unwrap();
    b.write("f.py", "a = b y + c\ng = h\n");
    settle(&[&a, &b]).await;
    assert_eq!(keeping(&a, "f.py", "x").unwrap(), "a = b y + c\n    d = x + f\ng = h\n");
}

#[tokio::test]
async fn a_side_that_would_run_into_a_word_is_refused() {
    let (a, b) = pair(&[("p.yml", "a:\n  - - b\n    - c\n  - d\n")]).await;
    a.write("p.yml", "a:\n  - - c\n  - d\n");
    b.write("p.yml", "a:\n  - - x\n    - c\n  - d\n");
    settle(&[&a, &b]).await;
    let text = "a:\n  - y\n  - d\n";
    a.write("p.yml", text);
    let before = a.stash.conflicts().unwrap();
    assert!(matches!(keeping(&a, "p.yml", "x"), Err(Error::Edit(_))), "{}", a.read("p.yml"));
    assert_eq!((a.read("p.yml").as_str(), a.stash.conflicts().unwrap()), (text, before));
}

#[tokio::test]
async fn the_place_of_a_removed_line_stays_between_lines() {
    let (a, b) = pair(&[("f.py", "a = b + c\nd = e + f\ng = h + i\nj = k\n")]).await;
    a.edit("f.py", "d = e + f\n", "").unwrap();
    b.edit("f.py", "e", "x").unwrap();
    settle(&[&a, &b]).await;
    a.write("f.py", "a = b y + c\nj = k\n");
    assert_eq!(keeping(&a, "f.py", "x").unwrap(), "a = b y + c\nd = x + f\nj = k\n");
}
