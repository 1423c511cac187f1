//! A connection that is idle costs only heartbeats, and one that is lost comes back. Time is simulated.

use std::time::Duration;

use stash_engine::Reading;
use tokio::time::{sleep, timeout};

use crate::rig::{Machine, Site};

const SECOND: Duration = Duration::from_secs(1);

/// Runs a story in which both machines keep their stashes synced.
async fn live(story: impl AsyncFnOnce(&Site, &Machine, &Machine)) {
    let site = Site::new();
    let (ada, bob) = (Machine::create(&site).await, Machine::join(&site).await);
    let sessions = [ada.session(), bob.session()];
    let story = async {
        sleep(SECOND).await;
        story(&site, &ada, &bob).await;
    };
    tokio::select! {
        () = sessions[0].keep_synced() => panic!("it stopped"),
        () = sessions[1].keep_synced() => panic!("it stopped"),
        () = story => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_by_any_means_arrives_at_once_and_is_then_read_without_a_request() {
    live(async |site, ada, bob| {
        ada.append("a.md", "one\n");
        timeout(SECOND, bob.until("a.md", "one\n")).await.unwrap();
        sleep(SECOND).await;
        site.take_bytes();
        let read =
            bob.session().read(&"notes:a.md".parse().unwrap(), Reading::Whole).await.unwrap();
        assert_eq!((read.value.text(), site.take_bytes()), (Some("one\n"), 0));

        sleep(150 * SECOND).await;
        let heartbeat =
            8 + r#"{"type":"heartbeat"}{"type":"done","yes":true,"revision":null}"#.len();
        assert_eq!(site.take_bytes(), 2 * 10 * heartbeat);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn both_sides_of_an_outage_meet_soon_after_it() {
    live(async |site, ada, bob| {
        site.stop();
        ada.append("a.md", "one\n");
        bob.append("b.md", "two\n");
        sleep(95 * SECOND).await;
        site.start();
        let both = async { tokio::join!(bob.until("a.md", "one\n"), ada.until("b.md", "two\n")) };
        timeout(8 * SECOND, both).await.unwrap();
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_connection_that_dies_in_silence_is_replaced() {
    live(async |site, ada, bob| {
        site.freeze();
        ada.append("a.md", "one\n");
        timeout(45 * SECOND, bob.until("a.md", "one\n")).await.unwrap();
        sleep(20 * SECOND).await;
        ada.append("a.md", "two\n");
        timeout(SECOND, bob.until("a.md", "one\ntwo\n")).await.unwrap();
    })
    .await;
}
