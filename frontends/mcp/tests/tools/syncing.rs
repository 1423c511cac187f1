//! When syncs run, and that the network never makes a call fail or hang. Time is simulated.

use std::future::pending;
use std::time::Duration;

use serde_json::json;
use stash_engine::provider::Budget;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::client::Client;
use crate::machine::{Machine, Network};

const A: &str = "notes:a";

/// A client of the server that `stash mcp` runs, and that server's task.
pub(crate) async fn serve(
    machine: &Machine,
    stop: impl Future<Output = ()> + Send + 'static,
) -> (Client, JoinHandle<std::io::Result<()>>) {
    let mut task = None;
    let client = Client::over(|input, output| {
        task = Some(tokio::spawn(stash_mcp::serve(machine.session(), None, input, output, stop)));
    });
    (client.await, task.unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_write_is_pushed_at_once_and_a_read_pulls_first() {
    let (ada, bob) = Machine::pair().await;
    let written = ada.client().await.write(A, "hello").await;
    assert_eq!(written["sync"], "synced");
    let expected = json!({ "content": "hello", "version": written["version"] });
    assert_eq!(bob.client().await.read(A).await, expected);
}

#[tokio::test(start_paused = true)]
async fn every_tool_works_offline_and_the_changes_follow_later() {
    for network in [Network::Down, Network::Hung] {
        let (ada, bob) = Machine::pair().await;
        let mut client = ada.client().await;
        ada.line.set(network);
        let start = Instant::now();
        for (tool, arguments) in [
            ("stash_write", json!({ "path": A, "content": "one" })),
            ("stash_edit", json!({ "path": A, "edits": [{ "old_text": "one", "new_text": "1" }] })),
            ("stash_read", json!({ "path": A })),
            ("stash_list", json!({ "path": "notes:" })),
            ("stash_glob", json!({ "stash": "notes", "pattern": "*" })),
            ("stash_grep", json!({ "stash": "notes", "pattern": "1" })),
            ("stash_history", json!({ "path": A })),
            ("stash_delete", json!({ "path": A })),
            ("stash_restore", json!({ "path": A })),
            ("stash_move", json!({ "from": A, "to": "notes:b" })),
        ] {
            let result = client.ok(tool, arguments).await;
            let reason = if network == Network::Down { "the cable is out" } else { "slow" };
            assert!(result["sync_error"].as_str().unwrap().contains(reason), "{tool}: {result}");
            assert!(result.get("sync").is_none_or(|sync| sync == "pending"), "{tool}");
        }
        assert!(start.elapsed() < Duration::from_secs(4), "only the first call may wait");

        ada.line.set(Network::Up);
        sleep(Duration::from_secs(60)).await;
        assert_eq!(bob.client().await.text("notes:b").await, "1");
        assert_eq!(client.read("notes:b").await.get("sync_error"), None);
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_a_sync() {
    let (ada, _bob) = Machine::pair().await;
    let mut client = ada.client().await;
    ada.line.take_syncs();
    ada.line.set(Network::Hung);
    let list = json!({ "name": "stash_list", "arguments": { "path": "notes:" } });
    for _ in 0..10 {
        client.send("tools/call", list.clone()).await;
    }
    sleep(Duration::from_secs(1)).await;
    ada.line.set(Network::Up);
    for _ in 0..10 {
        assert_eq!(client.receive().await["structuredContent"], json!({ "items": [] }));
    }
    assert!(matches!(ada.line.take_syncs(), 1 | 2));
}

#[tokio::test(start_paused = true)]
async fn writes_past_the_budget_are_pending_and_not_failures() {
    let (ada, bob) = Machine::pair().await;
    ada.line.budget.set(Budget::new(1, Duration::from_secs(3600))).unwrap();
    let mut client = ada.client().await;
    assert_eq!(client.append(A, "1").await["sync"], "synced");
    let second = client.append(A, "2").await;
    assert_eq!((&second["sync"], second.get("sync_error")), (&json!("pending"), None));
    assert_eq!(bob.client().await.text(A).await, "1");
}

#[tokio::test(start_paused = true)]
async fn without_sync_on_call_every_call_is_local() {
    let (ada, _bob) = Machine::pair().await;
    ada.stop_syncing_on_calls();
    let mut client = ada.client().await;
    ada.line.take_syncs();
    assert_eq!(client.write(A, "one").await["sync"], "pending");
    assert_eq!(client.text(A).await, "one");
    assert_eq!(ada.line.take_syncs(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_syncs_in_the_background() {
    let (ada, bob) = Machine::pair().await;
    let _served = serve(&ada, pending()).await;
    sleep(Duration::from_secs(1)).await;
    bob.client().await.write(A, "news").await;
    sleep(Duration::from_secs(31)).await;
    assert_eq!(ada.text("a"), "news");
}

#[tokio::test(start_paused = true)]
async fn what_is_pending_is_pushed_when_the_input_ends_or_a_stop_comes() {
    for hangs_up in [true, false] {
        let (ada, bob) = Machine::pair().await;
        ada.stop_syncing_on_calls();
        let (stop, stopped) = oneshot::channel();
        let (mut client, server) = serve(&ada, async { stopped.await.unwrap() }).await;
        sleep(Duration::from_secs(1)).await;
        assert_eq!(client.write(A, "last words").await["sync"], "pending");
        if hangs_up {
            client.hang_up().await;
        } else {
            stop.send(()).unwrap();
        }
        server.await.unwrap().unwrap();
        assert_eq!(bob.client().await.text(A).await, "last words");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_is_answered_after_the_input_ends() {
    let (ada, _bob) = Machine::pair().await;
    let (mut client, server) = serve(&ada, pending()).await;
    sleep(Duration::from_secs(1)).await;
    ada.line.set(Network::Hung);
    let write = json!({ "name": "stash_write", "arguments": { "path": A, "content": "x" } });
    client.send("tools/call", write).await;
    client.hang_up().await;
    // The sync before the write just succeeds, and the one after it hangs.
    sleep(Duration::from_millis(2900)).await;
    ada.line.set(Network::Fading);

    assert_eq!(client.receive().await["structuredContent"]["sync"], "pending");
    server.await.unwrap().unwrap();
    assert_eq!(ada.text("a"), "x");
}
