//! Documents that are changed again and again without being loaded.

use std::fs;

use crate::peer::{Peer, pair, settle};

#[tokio::test]
async fn edits_of_many_processes_and_replicas_come_to_what_the_documents_say() {
    let (a, b) = pair(&[("log", "")]).await;
    let (mut expected, processes) = (String::new(), [a.reopened(), a.reopened()]);
    for number in 0..400 {
        let line = format!("entry é{number}\n");
        match number % 40 {
            38 => drop((a.sync().await, b.sync().await, b.append("log", &line))),
            39 => drop((b.sync().await, a.sync().await, a.reopened().append("log", &line))),
            _ => drop(processes[number % 2].append("log", &line)),
        }
        expected += &line;
    }
    // Each edit takes over 100 bytes until the document is saved afresh.
    assert!(fs::metadata(a.folder().join(a.object("log"))).unwrap().len() < 30_000);
    for peer in [&a, &b] {
        assert_eq!(peer.stash.check().unwrap(), []);
    }
    assert_eq!(settle(&[&a, &b]).await["log"], expected);
}

#[test]
fn files_that_come_move_and_go_are_as_the_structure_says() {
    let a = Peer::local();
    let processes = [a.reopened(), a.reopened()];
    for number in 0..150 {
        let (one, other) = (&processes[number % 2], &processes[number / 2 % 2]);
        one.write("new", number.to_string());
        other.rename("new", &format!("d/{number}"));
        if number % 3 > 0 {
            one.remove(&format!("d/{number}"));
        }
    }
    let (files, copy) = (a.files(), a.copied());
    fs::remove_file(copy.folder().join("index.sqlite")).unwrap();
    assert_eq!((files.len(), copy.reopened().files()), (50, files));
}

#[test]
fn a_write_does_not_land_behind_bytes_that_have_decayed() {
    let a = Peer::local();
    a.write("f", "one\n");
    a.append("f", "two\n");
    let file = a.folder().join(a.object("f"));
    let (mut bytes, time) = (fs::read(&file).unwrap(), fs::metadata(&file).unwrap().modified());
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, bytes).unwrap();
    fs::File::options().write(true).open(&file).unwrap().set_modified(time.unwrap()).unwrap();
    a.reopened().append("f", "three\n");
    a.stash.check().unwrap();
    assert!(a.read("f").ends_with("three\n"));
}

#[tokio::test]
async fn a_process_whose_document_was_put_back_writes_as_another_actor() {
    let (a, b) = pair(&[("f", "one\n")]).await;
    a.append("f", "two\n");
    let file = a.folder().join(a.object("f"));
    let backup = fs::read(&file).unwrap();
    a.append("f", "three\n");
    a.sync().await;
    fs::write(&file, backup).unwrap();
    a.append("f", "four\n");
    let text = &settle(&[&a, &b]).await["f"];
    assert!(["two", "three", "four"].iter().all(|word| text.contains(word)), "{text}");
}
