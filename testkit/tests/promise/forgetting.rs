//! Forgetting a file or a text, on every replica.

use std::fs;
use std::path::Path;

use automerge::Automerge;
use stash_engine::{
    ConflictKind, Error, Forget, Forgotten, HistoryQuery, MassDeletion, Progress, SyncOptions,
};
use stash_testkit::require;
use stash_testkit::simulation::explore;

use crate::peer::{Peer, files, pair, path, settle, store};

const SECRET: &str = "sk-hunter2-XYZ";

async fn forget(peer: &Peer, what: Forget) -> Forgotten {
    let forgotten = peer.stash.forget(&what, &Progress::default()).await.unwrap();
    assert_eq!((&forgotten.sync_error, forgotten.is_in_old_revisions), (&None, false));
    forgotten
}

async fn forget_text(peer: &Peer) -> Forgotten {
    forget(peer, Forget::Text(format!("{SECRET}\r\n"))).await
}

/// Whether the secret is in these bytes, or in any change of the document that they are.
fn holds(bytes: &[u8]) -> bool {
    let changes = Automerge::load(bytes).map(|doc| doc.get_changes(&[])).unwrap_or_default();
    let mut all = changes.iter().map(|change| change.raw_bytes()).chain([bytes]);
    all.any(|bytes| bytes.windows(SECRET.len()).any(|it| it == SECRET.as_bytes()))
}

/// Where the secret is, in the peers' homes and at their remote.
async fn traces(peers: &[&Peer]) -> Vec<String> {
    fn under(path: &Path) -> Vec<String> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| under(&entry.unwrap().path())).collect(),
            Err(_) => {
                Vec::from_iter(holds(&fs::read(path).unwrap()).then(|| path.display().to_string()))
            }
        }
    }
    let store = store(&peers[0].key());
    let head = store.head(None).await.unwrap().unwrap();
    let objects = store.read(&head, &store.list(&head).await.unwrap()).await.unwrap();
    let remote = objects.into_iter().filter(|(_, bytes)| holds(bytes)).map(|(name, _)| name);
    remote.chain(peers.iter().flat_map(|peer| under(peer.home.path()))).collect()
}

/// Each version of a file with its author, the oldest first.
fn versions(peer: &Peer, at: &str) -> Vec<String> {
    let mut query = HistoryQuery::default();
    query.path = Some(path(at));
    let changes = peer.stash.history(&query).unwrap().changes.into_iter().rev();
    let describe = |change: stash_engine::Change| {
        let file = change.version.map(|it| peer.stash.read_at(&path(at), &it).unwrap().content);
        let text = String::from_utf8(file.unwrap_or_default()).unwrap();
        format!("{} {} {text}", change.author, change.kind.as_str())
    };
    changes.map(describe).collect()
}

#[tokio::test]
async fn a_text_leaves_every_version_and_conflict_and_the_rest_of_history_stays() {
    let (a, b) =
        pair(&[("old.md", "one\n"), ("data.json", "{\"key\": 1}"), ("clean.md", "x")]).await;
    a.append("old.md", &format!("key {SECRET}\n"));
    a.rename("old.md", "a.md");
    a.write("deleted.md", SECRET);
    a.write("binary", [b"\xff", SECRET.as_bytes()].concat());
    a.write("data.json", "{\"key\": 2}");
    b.write("data.json", format!("{{\"key\": \"{SECRET}\"}}"));
    settle(&[&a, &b]).await;
    b.write("a.md", "one\nkey gone\n");
    b.remove("deleted.md");
    // No single change has this one.
    b.write("typed.md", "sk--XYZ");
    b.stash
        .write(
            &path("typed.md"),
            &stash_engine::Edit::Patch { start: 3, end: 3, text: "hunter2".into() },
        )
        .unwrap();
    b.write("typed.md", "over");
    settle(&[&a, &b]).await;

    let clean = a.version("clean.md");
    assert!(traces(&[&a, &b]).await.len() > 6);

    let forgotten = forget_text(&a).await;
    let names = Vec::from_iter(forgotten.files.iter().map(|it| it.as_str()));
    assert_eq!(names, ["a.md", "binary", "data.json", "deleted.md", "typed.md"]);
    assert_eq!(traces(&[&a]).await, [""; 0]);
    b.sync().await;
    assert_eq!(traces(&[&b]).await, [""; 0]);
    settle(&[&a, &b]).await;

    for peer in [&a, &b, &a.join("C").await] {
        let mut history = versions(peer, "a.md");
        history.retain(|it| it != "A moved ");
        assert_eq!(
            history,
            ["A created one\n", "A edited one\nkey \n", "B edited one\nkey gone\n"]
        );
        assert_eq!(versions(peer, "a.md").len(), 4);
        assert_eq!(peer.read("binary"), "\u{fffd}**************");
        let conflict = peer.stash.conflicts().unwrap().remove(0);
        assert_eq!(Vec::from_iter(conflict.sides.iter().map(|it| &it.text)), ["2", "\"\""]);
        assert_eq!(
            (peer.version("clean.md"), peer.stash.check().unwrap()),
            (clean.clone(), vec![])
        );
    }
    assert!(forget_text(&a).await.files.is_empty());
}

#[tokio::test]
async fn an_offline_replica_keeps_its_edits_and_brings_no_secret_back() {
    let text = format!("one\n\nkey {SECRET}\n\ntwo\n");
    let (a, b) = pair(&[("a.md", &text), ("moved.md", &text)]).await;
    b.edit("a.md", "two", &format!("TWO {SECRET}!")).unwrap();
    b.rename("moved.md", "here.md");
    b.write("copy.md", format!("copy {SECRET}"));
    forget_text(&a).await;
    a.edit("a.md", "one", "ONE").unwrap();
    a.sync().await;

    b.sync().await;
    assert_eq!(traces(&[&a, &b]).await, [""; 0]);
    let due = [
        ("a.md", "ONE\n\nkey \n\nTWO !\n"),
        ("copy.md", "copy "),
        ("here.md", "one\n\nkey \n\ntwo\n"),
    ];
    assert_eq!((settle(&[&a, &b]).await, a.stash.conflicts().unwrap()), (files(&due), vec![]));
}

#[tokio::test]
async fn an_edit_survives_though_its_file_was_deleted_and_restored() {
    for what in [Forget::Text(SECRET.into()), Forget::Path(path("a.md"))] {
        let (a, b) = pair(&[("a.md", SECRET), ("x", "x"), ("y", "y")]).await;
        a.write("a.md", "one\n");
        settle(&[&a, &b]).await;
        b.append("a.md", "two\n");
        b.remove("a.md");
        b.stash.restore(&path("a.md"), None).unwrap();
        forget(&a, what).await;
        assert_eq!(
            settle(&[&a, &b]).await,
            files(&[("a.md", "one\ntwo\n"), ("x", "x"), ("y", "y")])
        );
        assert_eq!(traces(&[&a, &b]).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_deletion_or_replacement_made_apart_stands_unless_it_missed_an_edit() {
    for is_sent_first in [false, true] {
        let text = format!("key {SECRET}\n");
        let names = ["back.md", "edited.md", "gone.md", "replaced", "revived.md"];
        let (a, b) = pair(&names.map(|name| (name, text.as_str()))).await;
        a.write("back.md", "clean");
        settle(&[&a, &b]).await;
        if !is_sent_first {
            b.append("edited.md", "more\n");
        }
        ["back.md", "edited.md", "gone.md", "revived.md"].into_iter().for_each(|it| b.remove(it));
        b.stash.restore(&path("back.md"), None).unwrap();
        b.write("replaced", b"\xffnew");
        let third = a.join("C").await;
        if is_sent_first {
            b.sync().await;
        }
        forget_text(&a).await;

        a.append("revived.md", "later\n");
        let mut left = settle(&[&a, &b, &third]).await;
        assert!(left.remove("revived.md").unwrap().ends_with("later\n"));
        assert_eq!(left, files(&[("back.md", "clean"), ("replaced", "\u{fffd}new")]));
        assert_eq!(traces(&[&a, &b, &third]).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_text_that_only_another_replica_has_is_forgotten_there() {
    let (a, b) = pair(&[("x", "x")]).await;
    b.write("a.md", SECRET);
    b.sync().await;
    b.remove("a.md");
    b.sync().await;
    assert!(forget_text(&a).await.files.is_empty());
    assert_eq!(settle(&[&a, &b]).await, files(&[("x", "x")]));
    assert_eq!(traces(&[&a, &b]).await, [""; 0]);
}

#[tokio::test]
async fn files_that_are_kept_from_forgetting_a_text_are_there_once() {
    let names = Vec::from_iter((0..10).map(|number| format!("{number}.md")));
    let (a, b) = pair(&Vec::from_iter(names.iter().map(|it| (it.as_str(), SECRET)))).await;
    let (before, mut options) = (b.files(), SyncOptions::default());
    forget_text(&a).await;
    options.mass_deletion = MassDeletion::Restore;
    b.stash.sync(&options).await.unwrap();
    assert_eq!(settle(&[&a, &b]).await, before);
}

#[tokio::test]
async fn a_text_that_is_written_again_on_purpose_stays() {
    let (a, b) = pair(&[("a.md", SECRET)]).await;
    forget_text(&a).await;
    a.write("b.md", SECRET);
    a.sync().await;

    settle(&[&a, &b]).await;
    let (copy, c) = (a.copied(), a.join("C").await);
    fs::remove_file(copy.folder().join("index.sqlite")).unwrap();
    assert_eq!(settle(&[&a, &b, &c, &copy]).await, files(&[("a.md", ""), ("b.md", SECRET)]));
}

#[tokio::test]
async fn a_file_goes_with_all_its_history_but_unseen_edits_keep_its_text() {
    let (a, b) =
        pair(&[("d/edited.md", &format!("{SECRET}\n")), ("d/key", SECRET), ("x", "x"), ("y", "y")])
            .await;
    a.write("d/edited.md", "harmless\n");
    a.write("d/key", [b"\xff", SECRET.as_bytes()].concat());
    settle(&[&a, &b]).await;
    let old = a.version("d/key");
    b.append("d/edited.md", "unseen\n");
    b.rename("d/key", "moved");
    assert_eq!(forget(&a, Forget::Path(path("d"))).await.files.len(), 2);
    assert!(a.stash.restore(&path("d/key"), None).is_err());
    assert!(matches!(a.stash.read_at(&path("d/key"), &old), Err(Error::UnknownVersion(_))));

    let due = [("d/edited.md", "harmless\nunseen\n"), ("x", "x"), ("y", "y")];
    assert_eq!(settle(&[&a, &b]).await, files(&due));
    assert_eq!(traces(&[&a, &b]).await, [""; 0]);
    assert_eq!(a.stash.conflicts().unwrap()[0].kind, ConflictKind::Revived);
    let changes = b.stash.history(&HistoryQuery::default()).unwrap().changes;
    assert_eq!(changes.len(), 3, "{changes:?}");
}

#[tokio::test]
async fn forgetting_most_files_waits_for_a_decision_on_every_other_replica() {
    for decision in [MassDeletion::Accept, MassDeletion::Restore] {
        let (a, b) = pair(&[("d/a", "old"), ("d/b", "b")]).await;
        a.write("d/a", "new");
        let before = settle(&[&a, &b]).await;
        forget(&a, Forget::Path(path("d"))).await;
        let mut options = SyncOptions::default();
        for _ in 0..2 {
            assert!(matches!(
                b.stash.sync(&options).await,
                Err(Error::MassDeletion { count: 2, .. })
            ));
        }
        assert_eq!(b.files(), before);
        options.mass_deletion = decision;
        b.stash.sync(&options).await.unwrap();
        match decision {
            MassDeletion::Accept => assert_eq!(settle(&[&a, &b]).await, files(&[])),
            _ => assert_eq!((settle(&[&a, &b]).await, versions(&a, "d/a").len()), (before, 2)),
        }
    }
}

#[tokio::test]
async fn an_older_release_is_kept_from_a_remote_only_once_something_is_forgotten() {
    let (a, _) = pair(&[("a", SECRET), ("b", "b")]).await;
    let format = async || {
        let store = store(&a.key());
        let head = store.head(None).await.unwrap().unwrap();
        store
            .read(&head, &store.list(&head).await.unwrap())
            .await
            .unwrap()
            .remove("format")
            .unwrap()
    };
    assert_eq!(format().await, b"1\n");
    forget_text(&a).await;
    assert_eq!(format().await, b"2\n");
}

#[test]
fn no_order_of_edits_and_syncs_keeps_a_secret_or_loses_a_line() {
    let steps = || proptest::collection::vec((0..3_usize, 0..8_u8, 0..3_usize), 0..12);
    explore(40, &(steps(), steps()), async |(before, after)| {
        let (a, b) = pair(&[("0.md", &format!("first {SECRET}\n"))]).await;
        let c = a.join("C").await;
        let (peers, mut lines, mut is_aware) = ([&a, &b, &c], Vec::new(), [false; 3]);
        let moment = before.len();
        for (number, (who, kind, file)) in
            before.into_iter().chain([(0, 9, 0)]).chain(after).enumerate()
        {
            let (peer, at) = (peers[who], format!("{file}.md"));
            match kind {
                0..=3 => {
                    let secret = if kind < 2 && !is_aware[who] { SECRET } else { "" };
                    lines.push(format!("<{number}>"));
                    peer.append(&at, &format!("<{number}> {secret}\n"));
                }
                4 => drop(peer.stash.rename(
                    &path(&at),
                    &path(&format!("{}.md", (file + 1) % 3)),
                    false,
                )),
                5 if peer.stash.remove(&path(&at)).is_ok() => {
                    peer.stash.restore(&path(&at), None).unwrap();
                }
                9 => {
                    forget_text(peer).await;
                    is_aware[who] = true;
                }
                _ => {
                    peer.sync().await;
                    is_aware[who] = number > moment;
                }
            }
        }
        let all: String = settle(&peers).await.into_values().collect();
        let left = traces(&peers).await;
        require!(left.is_empty(), "the secret is in {left:?}");
        for line in lines.iter().map(String::as_str).chain(["first"]) {
            require!(all.matches(line).count() == 1, "{line} is not once in {all:?}");
        }
        Ok(())
    });
}

#[tokio::test]
async fn no_word_of_a_secret_stays_among_the_terms_and_links_of_the_index() {
    let (a, _) = pair(&[("a.md", &format!("[[{SECRET}]]"))]).await;
    a.rename("a.md", "b.md");
    let has_word = || {
        let files = ["index.sqlite", "index.sqlite-wal"].map(|it| fs::read(a.folder().join(it)));
        files.into_iter().flatten().any(|bytes| bytes.windows(6).any(|it| it == b"unter2"))
    };
    let question = stash_engine::Question::new(SECRET);
    assert!(a.stash.search(&question).unwrap().len() == 1 && has_word());
    forget_text(&a).await;
    assert!(!has_word() && a.stash.search(&question).unwrap().is_empty());
}
