//! Clients that stall, talk nonsense or write without the right, and harm nobody else.

use std::time::Duration;

use serde_json::{Value, json};
use stash_engine::Edit;
use stash_engine::provider::Store;
use stash_provider_hub::LiveStore;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::{Instant, sleep};

use crate::rig::{Machine, Site};

async fn say(stream: &mut DuplexStream, frame: Value) {
    let json = frame.to_string();
    stream
        .write_all(&[&(json.len() as u32).to_be_bytes(), json.as_bytes()].concat())
        .await
        .unwrap();
}

/// All that the host says until it hangs up.
async fn rest(mut stream: DuplexStream) -> String {
    let mut said = Vec::new();
    stream.read_to_end(&mut said).await.unwrap();
    String::from_utf8_lossy(&said).into_owned()
}

#[tokio::test(start_paused = true)]
async fn clients_that_stall_in_either_direction_hold_nobody_up_and_are_dropped() {
    let site = Site::new();
    let (ada, store) = (Machine::create(&site).await, LiveStore::new(site.clone()));

    let mut film = vec![0; 2 << 20];
    fastrand::Rng::with_seed(1).fill(&mut film);
    ada.stash().write(&"film".parse().unwrap(), &Edit::Content(film)).unwrap();
    ada.sync().await;
    let at = store.head(None).await.unwrap().unwrap();
    let read = json!({ "type": "read", "at": at, "wanted": store.list(&at).await.unwrap() });
    let mut stalled = Vec::new();
    for frame in [read, json!({ "type": "upload", "size": 1 << 20 })].iter().cycle().take(20) {
        stalled.push(site.connect(false).unwrap());
        say(stalled.last_mut().unwrap(), frame.clone()).await;
    }
    sleep(Duration::from_secs(1)).await;

    let started = Instant::now();
    ada.append("a.md", "one\n");
    ada.sync().await;
    assert_eq!(Machine::join(&site).await.text("a.md"), "one\n");
    assert!(started.elapsed() < Duration::from_secs(1));
    sleep(Duration::from_secs(30)).await;
    for stream in stalled {
        assert!(rest(stream).await.len() < 1 << 20);
    }
}

#[tokio::test(start_paused = true)]
async fn the_host_refuses_every_change_by_a_reader_and_hangs_up_on_nonsense() {
    let site = Site::new();
    let _ada = Machine::create(&site).await;
    let before = site.0.store.head(None).await.unwrap();
    let base = LiveStore::new(site.clone()).head(None).await.unwrap();
    for frame in [
        json!({ "type": "delete" }),
        json!({ "type": "create" }),
        json!({ "type": "publish", "base": base }),
        json!({ "type": "remove", "name": "format" }),
        json!({ "type": "upload", "size": 1 }),
    ] {
        let mut stream = site.connect(true).unwrap();
        say(&mut stream, frame).await;
        assert!(rest(stream).await.contains("forbidden"));
    }
    for frame in [
        json!("words"),
        json!({ "type": "upload", "size": u64::MAX }),
        json!({ "type": "put", "name": "a", "upload": 7 }),
        json!({ "type": "remove", "name": "a".repeat(1000) }),
    ] {
        let (mut stream, started) = (site.connect(false).unwrap(), Instant::now());
        say(&mut stream, frame).await;
        assert!(!rest(stream).await.contains("done") && started.elapsed().is_zero());
    }
    assert_eq!(site.0.store.head(None).await.unwrap(), before);
}
