//! A store that announces changes is synced without waiting for the interval.

use std::sync::Arc;
use std::time::Duration;

use stash_engine::{Session, SessionOptions};
use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::unique_name;
use tokio::time::{sleep, timeout};

use crate::machine::Machine;

#[tokio::test]
async fn a_session_with_an_interval_of_a_day_gets_each_push_at_once() {
    let key = format!("memory:{}", unique_name());
    let machine =
        || Machine::new(Arc::new(MemoryProvider), &[("STASH_SYNC__INTERVAL_SECS", "86400")]);
    let (writer, listener) = (machine(), machine());
    writer.create(&key).await;
    listener.join(&key).await;

    let session = Session::new(listener.home.clone(), SessionOptions::default());
    // The sync with which a session starts can bring only the first of these.
    let edits = async {
        for text in ["one", "two", "three"] {
            writer.write("news.md", text);
            writer.sync().await;
            while !listener.has(&[("news.md", text)]) {
                sleep(Duration::from_millis(10)).await;
            }
        }
    };
    tokio::select! {
        () = session.keep_synced() => panic!("the session stopped syncing"),
        arrived = timeout(Duration::from_secs(60), edits) => arrived.expect("each push arrives"),
    }
}
