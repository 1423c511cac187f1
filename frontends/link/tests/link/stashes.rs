//! Reaching the stashes from a phone.

use serde_json::{Value, json};
use stash_engine::{Edit, Stash};

use crate::opencode::Version;
use crate::rig::Rig;

/// A machine with the stash `notes`, and that stash's path on the hub.
async fn notes(files: &[(&str, &[u8])]) -> (Rig, Stash, String) {
    let rig = Rig::attached(Version::One).await;
    let stash = rig.home.create(&"notes".parse().unwrap()).unwrap();
    files.iter().for_each(|(path, content)| write(&stash, path, content));
    let path = format!("/stashes/{}/notes", rig.phone.machine().await["id"].as_str().unwrap());
    (rig, stash, path)
}

fn write(stash: &Stash, path: &str, content: &[u8]) {
    stash.write(&path.parse().unwrap(), &Edit::Content(content.into())).unwrap();
}

#[tokio::test]
async fn files_are_listed_and_read() {
    let files = [("a.txt", &b"abc\na.c\n"[..]), ("docs/b.txt", b""), ("c.bin", b"\xff")];
    let (rig, _, notes) = notes(&files).await;
    let get = async |rest: &str| rig.phone.get(&format!("{notes}/{rest}")).await;
    assert_eq!(rig.phone.get(notes.trim_end_matches("/notes")).await["stashes"], json!(["notes"]));
    assert_eq!(get("list?path=").await["entries"], json!(["a.txt", "c.bin", "docs/"]));
    assert_eq!(get("list?path=docs/").await["entries"], json!(["b.txt"]));
    assert_eq!(get("file?path=a.txt").await["content"], "abc\na.c\n");
    let binary = get("file?path=c.bin").await;
    assert_eq!((&binary["content"], &binary["size"]), (&Value::Null, &json!(1)));

    assert_eq!(get("bytes?path=c.bin").await["base64"], "/w==");

    for (path, status) in [("none.txt", "404"), ("../config.json", "400")] {
        let refusal =
            rig.phone.refusal(&format!("GET {notes}/file?path={path}"), Value::Null).await;
        assert!(refusal.starts_with(status), "{refusal}");
    }
}

#[tokio::test]
async fn a_note_is_found_first_by_its_name_and_then_by_its_words() {
    let files = [
        ("a.md", &b"# Plans\n\nA plan to plan the planning.\n"[..]),
        ("z/Plan.md", b"Nothing yet\n"),
    ];
    let (rig, _, notes) = notes(&files).await;
    let matches = rig.phone.get(&format!("{notes}/search?q=plan")).await["matches"].take();
    let found = [0, 1].map(|at| json!([matches[at]["path"], matches[at]["heading"]]));
    assert_eq!(found, [json!(["z/Plan.md", null]), json!(["a.md", "Plans"])]);
}

#[tokio::test]
async fn a_note_s_links_lead_to_their_files() {
    let note = b"[[b#Top]] [c](../c%20d.md) ![[e.png]] [[none]] [out](../../config.json)";
    let (rig, _, notes) =
        notes(&[("x/a.md", note), ("y/B.md", b""), ("c d.md", b""), ("z/e.png", b"")]).await;
    let targets = rig.phone.get(&format!("{notes}/file?path=x/a.md")).await["targets"].take();
    assert_eq!(targets, json!(["y/B.md", "c d.md", "z/e.png", null, null]));
}

#[tokio::test]
async fn a_reader_hears_of_a_change_and_a_move_and_a_save_follows_the_file() {
    let (rig, stash, notes) = notes(&[("a.md", b"- one")]).await;
    let first = rig.phone.get(&format!("{notes}/file?path=a.md")).await;
    let next = async |seen: &Value| {
        let [version, stamp] = ["version", "stamp"].map(|name| seen[name].as_str().unwrap());
        rig.phone.get(&format!("{notes}/file?path=a.md&version={version}&unless={stamp}")).await
    };
    let (second, ()) =
        tokio::join!(next(&first), async { write(&stash, "a.md", b"- one\n- agent") });
    assert_eq!(second["content"], "- one\n- agent");
    let [from, to] = ["a.md", "b.md"].map(|path| path.parse().unwrap());
    stash.relocate(&from, &to, Default::default()).unwrap();
    assert_eq!(next(&second).await["path"], "b.md");

    let save = json!({ "content": "- one\n- phone", "base": first["version"] });
    assert_eq!(
        rig.phone.succeed(&format!("PUT {notes}/file?path=a.md"), save).await["path"],
        "b.md"
    );
    let merged = stash.read(&to).unwrap();
    let mut lines = Vec::from_iter(merged.text().unwrap().lines());
    lines.sort_unstable();
    assert_eq!(lines, ["- agent", "- one", "- phone"]);
}

#[tokio::test]
async fn a_write_applies_at_its_base_and_without_one_only_creates() {
    let (rig, stash, notes) = notes(&[("a.txt", b"one\ntwo\n")]).await;
    let file = format!("{notes}/file?path=a.txt");
    let base = rig.phone.get(&file).await["version"].take();
    write(&stash, "a.txt", b"one\nTWO\n");
    let put = format!("PUT {file}");
    let written = rig.phone.succeed(&put, json!({ "content": "ONE\ntwo\n", "base": base })).await;
    assert_eq!(written["merged"], true);
    let blind = rig.phone.refusal(&put, json!({ "content": "" })).await;
    assert_eq!(blind, "409 File already exists: a.txt");
    assert_eq!(rig.phone.get(&file).await["content"], "ONE\nTWO\n");

    rig.phone.succeed(&format!("PUT {notes}/file?path=new.txt"), json!({ "content": "new" })).await;
    assert_eq!(stash.read(&"new.txt".parse().unwrap()).unwrap().text(), Some("new"));
}

/// Saves `ours` from the phone, after the machine has written `theirs` over what the phone read.
async fn collide(
    rig: &Rig,
    stash: &Stash,
    notes: &str,
    path: &str,
    [theirs, ours]: [&str; 2],
) -> Value {
    let file = format!("{notes}/file?path={path}");
    let base = rig.phone.get(&file).await["version"].take();
    write(stash, path, theirs.as_bytes());
    rig.phone.succeed(&format!("PUT {file}"), json!({ "content": ours, "base": base })).await
}

#[tokio::test]
async fn a_save_that_collides_says_so_and_its_file_is_marked_and_listed() {
    let files = [("a/b/c.toml", &b"port = 1\n"[..]), ("a/b.txt", b""), ("ab/c.toml", b"")];
    let (rig, stash, notes) = notes(&files).await;
    let get = async |rest: &str| rig.phone.get(&format!("{notes}/{rest}")).await;
    let written = collide(&rig, &stash, &notes, "a/b/c.toml", ["port = 2\n", "port = 3\n"]).await;
    assert_eq!((&written["conflict_count"], &written["overruled"]), (&json!(1), &json!(true)));

    for (folder, marked) in [("", "a/"), ("a", "b/"), ("a/b/", "c.toml")] {
        assert_eq!(get(&format!("list?path={folder}")).await["conflicted"], json!([marked]));
    }
    assert_eq!(get("list?path=ab").await.get("conflicted"), None);

    let conflicts = get("file?path=a/b/c.toml").await["conflicts"].take();
    assert_eq!(get("conflicts").await, json!({ "conflicts": conflicts, "truncated": false }));
    let Value::Object(conflict) = &conflicts[0] else { panic!("{conflicts}") };
    let place = json!([conflict["path"], conflict["kind"], conflict["line"]]);
    assert_eq!(place, json!(["a/b/c.toml", "overlap", 1]));
    let [theirs, ours] = [0, 1].map(|index| &conflict["sides"][index]);
    assert_eq!(json!([theirs["text"], theirs["current"]]), json!(["2", true]));
    assert_eq!(json!([ours["text"], ours["current"]]), json!(["3", false]));
    assert!(ours["author"].as_str().unwrap().ends_with(" (phone)"), "{ours}");
}

#[tokio::test]
async fn a_conflict_is_settled_once_with_a_side_or_the_file_as_it_is() {
    let (rig, stash, notes) = notes(&[("a.txt", b"Monday\n"), ("b.txt", b"Monday\n")]).await;
    for (path, keep, kept) in
        [("a.txt", json!(2), "Friday\n"), ("b.txt", json!("current"), "Sunday\nFriday\n")]
    {
        let written = collide(&rig, &stash, &notes, path, ["Sunday\n", "Friday\n"]).await;
        assert_eq!((&written["conflict_count"], written.get("overruled")), (&json!(1), None));
        let id = stash.conflicts().unwrap().remove(0).id;
        let resolve = format!("POST {notes}/resolve?path={path}");
        let status = async |body, key| rig.phone.send(&resolve, body, key).await.0;
        let stale = rig.phone.refusal(&resolve, json!({ "id": "", "keep": 1 })).await;
        assert_eq!(stale, "409 That conflict is no longer open");
        assert_eq!(status(json!({ "id": id, "keep": 3 }), None).await, 409);

        for (key, wanted) in [("first", 200), ("first", 200), ("later", 409)] {
            assert_eq!(status(json!({ "id": id, "keep": keep }), Some(key)).await, wanted);
        }
        let file = rig.phone.get(&format!("{notes}/file?path={path}")).await;
        assert_eq!((&file["content"], file.get("conflicts")), (&json!(kept), None));
    }
    for (path, status) in [("none.txt", "404"), ("../config.json", "400"), ("", "400")] {
        let resolve = format!("POST {notes}/resolve?path={path}");
        let refusal = rig.phone.refusal(&resolve, json!({ "id": "a", "keep": 1 })).await;
        assert!(refusal.starts_with(status), "{refusal}");
    }
}

#[tokio::test]
async fn a_long_side_is_shown_in_part_and_kept_whole() {
    let (rig, stash, notes) = notes(&[("a.txt", b"Monday\n")]).await;
    let long = format!("a{}\n", "é".repeat(10_000));
    collide(&rig, &stash, &notes, "a.txt", [&long, "Friday\n"]).await;
    let conflict = rig.phone.get(&format!("{notes}/conflicts")).await["conflicts"][0].take();
    assert_eq!([0, 1].map(|index| &conflict["sides"][index]["truncated"]), [true, false]);
    assert_eq!(conflict["sides"][0]["text"], long[..(16 << 10) - 1]);
    let choice = json!({ "id": conflict["id"], "keep": 1 });
    rig.phone.post(&format!("{notes}/resolve?path=a.txt"), choice).await;
    assert_eq!(stash.read(&"a.txt".parse().unwrap()).unwrap().text(), Some(&*long));
}
