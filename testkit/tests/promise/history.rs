//! The record of changes, and going back in it.

use stash_engine::{History, HistoryQuery};

use crate::peer::{Peer, files, pair, path, settle};

fn history(peer: &Peer, at: Option<&str>, since: Option<&History>) -> History {
    let mut query = HistoryQuery::default();
    (query.path, query.since) = (at.map(path), since.map(|history| history.cursor.clone()));
    peer.stash.history(&query).unwrap()
}

fn lines(history: &History) -> Vec<String> {
    history
        .changes
        .iter()
        .map(|it| format!("{} {} {}", it.author, it.kind.as_str(), it.path))
        .collect()
}

#[tokio::test]
async fn every_replica_credits_each_change_and_follows_a_move() {
    let (a, b) = pair(&[("a", "one\n"), ("other", "")]).await;
    b.append("a", "two\n");
    b.rename("a", "b");
    settle(&[&a, &b]).await;
    for peer in [&a, &b, &a.join("C").await] {
        assert_eq!(
            lines(&history(peer, Some("b"), None)),
            ["B moved b", "B edited b", "A created b"]
        );
    }
}

#[tokio::test]
async fn a_cursor_catches_a_change_that_was_made_earlier_and_arrived_later() {
    let (a, b) = pair(&[("f", "one\n")]).await;
    b.append("f", "two\n");
    a.write("g", "x");
    let first = history(&a, None, None);
    settle(&[&a, &b]).await;
    let second = history(&a, None, Some(&first));
    assert_eq!(lines(&second), ["B edited f"]);
    assert_eq!(history(&a, None, Some(&second)).changes, []);
    assert_eq!(
        history(&b, None, Some(&second)).changes.len(),
        3,
        "another replica's cursor hides nothing"
    );
}

#[tokio::test]
async fn a_deleted_file_is_restored_after_its_document_has_left_the_remote() {
    let (a, b) = pair(&[("f", "precious")]).await;
    a.remove("f");
    settle(&[&a, &b]).await;
    let late = a.join("C").await;
    assert!(
        late.stash
            .restore(&path("f"), None)
            .unwrap_err()
            .to_string()
            .contains("restore it on one that has it")
    );
    b.stash.restore(&path("f"), None).unwrap();
    assert_eq!(settle(&[&a, &b, &late]).await, files(&[("f", "precious")]));
    assert_eq!(
        lines(&history(&a, Some("f"), None)),
        ["B restored f", "A deleted f", "A created f"]
    );
}

#[test]
fn any_version_is_restored_across_replacements_and_deletions() {
    let a = Peer::local();
    let contents: [&[u8]; 4] = [b"one\n", b"two\n", b"\xff", b"three\n"];
    let versions = contents.map(|content| a.write("f", content).version);
    for (index, (version, content)) in versions.iter().zip(contents).enumerate() {
        if index % 2 == 1 {
            a.remove("f");
        }
        a.stash.restore(&path("f"), Some(version)).unwrap();
        assert_eq!(a.stash.read(&path("f")).unwrap().content, content);
    }
}

#[test]
fn a_diff_defaults_to_the_last_change() {
    let a = Peer::local();
    let first = a.write("f", "one\n").version;
    a.append("f", "two\n");
    a.append("f", "three\n");
    let hunks = |from, to| a.stash.diff(&path("f"), from, to).unwrap().hunks.unwrap();
    assert_eq!(hunks(None, None), "@@ -1,2 +1,3 @@\n one\n two\n+three\n");
    assert!(hunks(Some(&first), None).ends_with(" one\n+two\n+three\n"));
    assert!(hunks(None, Some(&first)).ends_with("@@\n+one\n"));
}

#[tokio::test]
async fn the_diff_to_any_version_shows_its_own_change_alone() {
    let (a, b) = crate::peer::pair(&[("f", "one\n.\n.\n.\n.\ntwo\n")]).await;
    let first = a.edit("f", "one", "ONE").unwrap().version;
    let second = b.edit("f", "two", "TWO").unwrap().version;
    crate::peer::settle(&[&b, &a]).await;
    let merged = a.version("f");
    let long = a.append("f", &"long\n".repeat(10_000)).version;
    a.append("f", "later\n");
    for (to, expected) in [(first, "+ONE"), (second, "+TWO"), (merged, "+TWO"), (long, "+long")] {
        let hunks = a.stash.diff(&path("f"), None, Some(&to)).unwrap().hunks.unwrap();
        let added: Vec<&str> = hunks.lines().filter(|line| line.starts_with('+')).collect();
        assert_eq!(added, vec![expected; if expected == "+long" { 10_000 } else { 1 }]);
    }
}
