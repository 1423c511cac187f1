//! Starting, finding and stopping a daemon.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use serde_json::json;
use stash_daemon::{Error, is_healthy, log_path, open_log, running, stop};
use stash_engine::{Edit, JoinOptions, Progress};
use tokio::io::AsyncReadExt;
use tokio::time::{sleep, timeout};

use crate::rig::{Rig, bind, finish, home, message};

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_secs(30), wait).await.unwrap();
}

#[tokio::test]
async fn a_daemon_is_found_while_it_runs_and_not_after() {
    let rig = Rig::start(&[]).await;
    let daemon = running(&rig.home).unwrap().unwrap();
    assert_eq!(daemon.pid, std::process::id());
    assert_eq!(daemon.url, format!("http://localhost:{}/mcp", daemon.port));
    assert!(is_healthy(&daemon).await);

    assert!(stop(&rig.home).await.unwrap());
    assert!(running(&rig.home).unwrap().is_none());
    rig.task.await.unwrap().unwrap();
    assert!(!stop(&rig.home).await.unwrap());
}

#[tokio::test]
async fn looking_for_a_daemon_creates_nothing() {
    let (home, _folder) = home(&[]);
    assert!(!stop(&home).await.unwrap());
    assert!(!home.path().exists());
}

#[tokio::test]
async fn what_a_dead_daemon_left_behind_counts_for_nothing() {
    let (home, _folder) = home(&[]);
    drop(bind(&home, 0).await.unwrap());
    assert!(running(&home).unwrap().is_none());
    fs::write(home.path().join(".daemon/record.json"), "torn".repeat(100)).unwrap();
    let next = bind(&home, 0).await.unwrap();
    assert_eq!(running(&home).unwrap().unwrap().url, next.url());
}

#[tokio::test]
async fn looking_for_a_daemon_never_keeps_one_from_starting() {
    let (home, _folder) = home(&[]);
    let (watched, (done, until_done)) = (home.clone(), std::sync::mpsc::channel());
    let watcher = std::thread::spawn(move || {
        while until_done.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
            running(&watched).unwrap();
        }
    });
    for _ in 0..50 {
        bind(&home, 0).await.unwrap();
    }
    done.send(()).unwrap();
    watcher.join().unwrap();
}

#[tokio::test]
async fn a_second_daemon_is_told_of_the_first() {
    let rig = Rig::start(&[]).await;
    for port in [0, rig.address.port()] {
        let error = bind(&rig.home, port).await.unwrap_err().to_string();
        let expected =
            format!("already running for this home, at http://localhost:{}", rig.address.port());
        assert!(error.contains(&expected), "{error}");
    }
}

#[tokio::test]
async fn a_taken_port_is_named() {
    let (home, _folder) = home(&[]);
    let other = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = other.local_addr().unwrap().port();
    assert!(matches!(bind(&home, port).await, Err(Error::PortTaken(taken)) if taken == port));
    assert!(running(&home).unwrap().is_none());
}

#[tokio::test]
async fn a_stop_finishes_the_call_in_flight_and_pushes_it() {
    let rig = Rig::start(&[("STASH_SYNC__ON_CALL", "false")]).await;
    let (name, key) = ("shared".parse().unwrap(), "memory:stop".parse().unwrap());
    rig.home.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
    let arguments = json!({ "path": "shared:a", "content": "last words" });
    let body = message("tools/call", json!({ "name": "stash_write", "arguments": arguments }));
    let mut stream = rig.begin("POST /mcp", &[("Expect", "100-continue")], body.len()).await;
    stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();

    let daemon = running(&rig.home).unwrap().unwrap();
    let late = async {
        until(async || !is_healthy(&daemon).await).await;
        finish(stream, &body).await.1
    };
    let (stopped, reply) = tokio::join!(stop(&rig.home), late);
    assert!(stopped.unwrap());
    assert_eq!(reply["result"]["structuredContent"]["sync"], "pending");
    let (other, _folder) = home(&[]);
    let replica = other.join(&name, &key, &JoinOptions::default()).await.unwrap();
    assert_eq!(replica.read(&"a".parse().unwrap()).unwrap().content, b"last words");
}

#[tokio::test]
async fn the_loop_syncs_a_stash_that_was_made_after_the_start() {
    let rig = Rig::start(&[("STASH_SYNC__INTERVAL_SECS", "1")]).await;
    let (name, key) = ("shared".parse().unwrap(), "memory:loop".parse().unwrap());
    let (other, _folder) = home(&[]);
    let theirs = other.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
    let ours = rig.home.join(&name, &key, &JoinOptions::default()).await.unwrap();
    let path = "a".parse().unwrap();
    theirs.write(&path, &Edit::Content(b"news".into())).unwrap();
    theirs.sync(&Default::default()).await.unwrap();
    until(async || ours.read(&path).is_ok_and(|file| file.content == b"news")).await;
}

#[test]
fn a_full_log_is_set_aside_and_an_open_one_goes_on_at_the_start() {
    let (home, _folder) = home(&[]);
    let mut first = open_log(&home).unwrap();
    first.write_all(&vec![b'x'; 2 << 20]).unwrap();
    open_log(&home).unwrap().write_all(b"one\n").unwrap();
    open_log(&home).unwrap().write_all(b"two\n").unwrap();
    first.write_all(b"three\n").unwrap();
    assert_eq!(fs::read(log_path(&home)).unwrap(), b"one\ntwo\nthree\n");
    assert_eq!(log_path(&home).with_file_name("daemon.old.log").metadata().unwrap().len(), 2 << 20);
}
