//! Writes that are made on the version the writer saw.

use stash_engine::{Address, Edit, Error, Reading, Session, SessionOptions, SyncState};

use crate::peer::{Peer, files, pair, path, settle};

fn content(text: &str) -> Edit {
    Edit::Content(text.into())
}

fn agent(peer: &Peer) -> (Session, Address) {
    (
        Session::new(peer.home.clone(), SessionOptions::default()).with_caller("agent"),
        "notes:f".parse().unwrap(),
    )
}

#[tokio::test]
async fn a_patch_lands_where_its_writer_saw_it() {
    let (a, b) = pair(&[("f", "hello world")]).await;
    let (agent, file) = agent(&a);
    agent.read(&file, Reading::Whole).await.unwrap();
    b.write("f", "Oh, hello world");
    b.sync().await;
    let reply = agent
        .write(&file, Edit::Patch { start: 6, end: 11, text: "there".into() }, None)
        .await
        .unwrap();
    assert!(reply.value.merged && reply.sync == SyncState::Synced);
    assert_eq!(settle(&[&a, &b]).await["f"], "Oh, hello there");
}

#[tokio::test]
async fn a_rewrite_made_twice_keeps_a_line_its_writer_never_saw() {
    let (a, b) = pair(&[("f", "draft\n")]).await;
    let (agent, file) = agent(&a);
    agent.read(&file, Reading::Whole).await.unwrap();
    b.append("f", "from a person\n");
    b.sync().await;
    for rewrite in ["final\n", "final\n", "title\nfinal\n"] {
        assert!(agent.write(&file, content(rewrite), None).await.unwrap().value.merged);
    }
    assert_eq!(settle(&[&a, &b]).await["f"], "title\nfinal\nfrom a person\n");
}

#[tokio::test]
async fn a_write_without_a_read_keeps_what_its_own_sync_brings() {
    let (a, b) = pair(&[("f", "one\n")]).await;
    b.append("f", "two\n");
    b.write("g", "from B");
    b.sync().await;
    let (agent, file) = agent(&a);
    agent.write(&file, content("ONE\n"), None).await.unwrap();
    assert_eq!(a.read("f"), "ONE\ntwo\n");

    b.write("new", "from B");
    b.sync().await;
    agent.write(&"notes:new".parse().unwrap(), content("from A"), None).await.unwrap();
    let end = settle(&[&a, &b]).await;
    assert_eq!(end.iter().filter(|(path, _)| path.starts_with("new")).count(), 2, "{end:?}");
}

#[test]
fn a_write_repeated_on_one_base_acts_once() {
    let a = Peer::local();
    let base = a.write("f", "x\n").version;
    let edits = [Edit::Append("y\n".into()), Edit::Patch { start: 0, end: 0, text: "w\n".into() }];
    for edit in &edits {
        let [first, second] =
            [&a, &a.reopened()].map(|peer| peer.stash.write_at(&path("f"), edit, &base).unwrap());
        assert_eq!(first.version, second.version);
    }
    assert_eq!(a.read("f"), "w\nx\ny\n");
}

#[test]
fn a_write_follows_a_move_and_undoes_a_delete() {
    let a = Peer::local();
    let base = a.write("f", "one\n").version;
    a.rename("f", "g");
    let written = a.stash.write_at(&path("f"), &content("one\ntwo\n"), &base).unwrap();
    assert_eq!(written.path, path("g"));
    a.remove("g");
    a.stash.write_at(&path("g"), &content("one\ntwo\n"), &written.version).unwrap();
    assert_eq!(a.files(), files(&[("g", "one\ntwo\n")]));
}

#[test]
fn writes_go_on_following_a_move_after_one_replaces_the_file_whole() {
    let a = Peer::local();
    let mut base = a.write("f", b"\xff").version;
    a.rename("f", "g");
    for next in [&b"\xfe"[..], b"one\n", b"one\ntwo\n"] {
        base = a.stash.write_at(&path("f"), &Edit::Content(next.into()), &base).unwrap().version;
    }
    assert_eq!(a.files(), files(&[("g", "one\ntwo\n")]));
}

#[test]
fn a_repeat_finishes_a_revival_that_a_crash_cut_short() {
    let a = Peer::local();
    let (base, document) = (a.write("f", "one\n").version, a.object("f"));
    a.remove("f");
    // The write goes through on a copy, and only its first step, the edit, is brought over.
    let copy = a.copied();
    copy.stash.write_at(&path("f"), &content("one\ntwo\n"), &base).unwrap();
    std::fs::copy(copy.folder().join(&document), a.folder().join(&document)).unwrap();

    a.stash.write_at(&path("f"), &content("one\ntwo\n"), &base).unwrap();
    assert_eq!(a.files(), files(&[("f", "one\ntwo\n")]));
}

#[test]
fn a_base_of_another_file_is_refused() {
    let a = Peer::local();
    let (first, other) = (a.write("f", "first").version, a.write("other", "other").version);
    a.remove("f");
    a.write("f", "second");
    let write = |at, base| a.stash.write_at(&path(at), &content("x"), base).unwrap_err();
    assert!(matches!(write("f", &first), Error::Outdated { .. }));
    assert!(matches!(write("f", &other), Error::UnknownVersion(_)));
    assert!(matches!(write("new", &other), Error::UnknownVersion(_)));
    let invented = format!("{}.0123456789abcdef", other.to_string().split('.').next().unwrap())
        .parse()
        .unwrap();
    assert!(matches!(write("other", &invented), Error::UnknownVersion(_)));
    assert_eq!(a.files(), files(&[("f", "second"), ("other", "other")]));
}

#[test]
fn bytes_written_on_an_old_version_keep_the_later_edit_as_a_file() {
    let a = Peer::local();
    let base = a.write("f", "one\n").version;
    a.append("f", "two\n");
    let written = a.stash.write_at(&path("f"), &Edit::Content(vec![0xff]), &base).unwrap();
    assert_eq!(a.stash.read(&written.path).unwrap().content, [0xff]);
    assert!(a.files().values().any(|text| text == "one\ntwo\n"));
}

#[test]
fn a_long_rewrite_is_one_write() {
    let a = Peer::local();
    let text = |word: &str| (0..4000).map(|n| format!("{word} é{n}\n")).collect::<String>();
    let first = a.write("f", text("old")).version;
    let rewrite = text("new").replace('é', "wholly other ");
    assert!(!a.write("f", &rewrite).merged);
    let again = a.reopened();
    assert!(again.stash.check().unwrap().is_empty() && again.read("f") == rewrite);
    assert!(again.stash.read_at(&path("f"), &first).unwrap().content == text("old").as_bytes());
    assert_eq!(again.stash.history(&Default::default()).unwrap().changes.len(), 2);
}

#[test]
fn writers_with_their_own_locks_lose_no_line() {
    let a = Peer::local();
    std::thread::scope(|scope| {
        for writer in 0..2 {
            let peer = a.reopened();
            scope.spawn(move || {
                (0..50).for_each(|n| drop(peer.append("log", &format!("{writer} {n}\n"))));
            });
        }
    });
    let log = a.read("log");
    assert_eq!(
        (a.files().len(), log.lines().collect::<std::collections::BTreeSet<_>>().len()),
        (1, 100)
    );
}

#[test]
fn the_same_append_by_two_authors_is_no_repeat() {
    let a = Peer::local();
    let base = a.write("votes", "").version;
    for author in ["al", "bo"] {
        a.stash
            .with_author(author)
            .write_at(&path("votes"), &Edit::Append("+1\n".into()), &base)
            .unwrap();
    }
    assert_eq!(a.read("votes"), "+1\n+1\n");
}
