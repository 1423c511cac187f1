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
async fn files_are_listed_read_and_searched() {
    let long = format!("{}A.C{}", "é".repeat(400), "é".repeat(400));
    let files =
        [("a.txt", &b"abc\na.c\n"[..]), ("docs/b.txt", long.as_bytes()), ("c.bin", b"\xff")];
    let (rig, _, notes) = notes(&files).await;
    let get = async |rest: &str| rig.phone.get(&format!("{notes}/{rest}")).await;
    assert_eq!(rig.phone.get(notes.trim_end_matches("/notes")).await["stashes"], json!(["notes"]));
    assert_eq!(get("list?path=").await["entries"], json!(["a.txt", "c.bin", "docs/"]));
    assert_eq!(get("list?path=docs/").await["entries"], json!(["b.txt"]));
    assert_eq!(get("file?path=a.txt").await["content"], "abc\na.c\n");
    let binary = get("file?path=c.bin").await;
    assert_eq!((&binary["content"], &binary["size"]), (&Value::Null, &json!(1)));

    let matches = get("search?q=a.c").await["matches"].take();
    assert_eq!(matches[0], json!({ "path": "a.txt", "line": 2, "text": "a.c" }));
    let excerpt = matches[1]["text"].as_str().unwrap();
    assert!(excerpt.starts_with('…') && excerpt.contains("A.C") && excerpt.len() < 400);

    for (path, status) in [("none.txt", "404"), ("../config.json", "400")] {
        let refusal =
            rig.phone.refusal(&format!("GET {notes}/file?path={path}"), Value::Null).await;
        assert!(refusal.starts_with(status), "{refusal}");
    }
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
