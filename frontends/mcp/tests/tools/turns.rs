//! Agents wait for each other, and claim what only one may have. Time is simulated.

use std::future::pending;
use std::time::Duration;

use serde_json::{Value, json};
use stash_engine::{Edit, Progress};
use stash_mcp::Server;
use tokio::time::{Instant, sleep};

use crate::client::Client;
use crate::machine::{Machine, Network};
use crate::syncing::serve;

const TASK: &str = "notes:task.md";
const SECOND: Duration = Duration::from_secs(1);

async fn with_task() -> (Machine, Machine) {
    let (ada, bob) = Machine::pair().await;
    ada.put("task.md", "owner: none\n");
    ada.sync().await;
    bob.sync().await;
    (ada, bob)
}

fn claim(name: &str) -> Value {
    let edits = json!([{ "old_text": "owner: none", "new_text": format!("owner: {name}") }]);
    json!({ "path": TASK, "edits": edits, "exclusive": true })
}

fn rewrite(content: &str) -> Value {
    json!({ "path": TASK, "content": content, "exclusive": true })
}

async fn cursor(client: &mut Client) -> Value {
    client.ok("stash_history", json!({ "path": "notes:" })).await["cursor"].take()
}

#[tokio::test(start_paused = true)]
async fn a_rewrite_goes_only_onto_what_its_caller_read() {
    let (ada, bob) = with_task().await;
    let (mut ours, mut theirs) = (ada.client().await, bob.client().await);
    let unread = ours.error("stash_write", rewrite("mine\n")).await;
    assert!(unread.contains("has not been read") && unread.ends_with("owner: none\n"), "{unread}");
    ours.read(TASK).await;
    theirs.read(TASK).await;
    assert_eq!(theirs.ok("stash_write", rewrite("owner: bob\n")).await["sync"], "synced");
    // To be shown the text in a refusal is not to have read it, so a blind retry fails too.
    for _ in 0..2 {
        let late = ours.error("stash_write", rewrite("owner: ada\n")).await;
        assert!(late.contains("has changed") && late.ends_with("owner: bob\n"), "{late}");
    }
    theirs.ok("stash_write", rewrite("done\n")).await;
    assert_eq!(ours.text(TASK).await, "done\n");
    theirs.ok("stash_delete", json!({ "path": TASK })).await;
    assert!(ours.error("stash_write", rewrite("again\n")).await.contains("deleted"));
}

#[tokio::test(start_paused = true)]
async fn a_version_of_which_only_a_part_was_shown_is_no_base() {
    let (ada, bob) = with_task().await;
    let mut client = ada.client().await;
    client.read(TASK).await;
    bob.client().await.append(TASK, "unseen\n").await;
    let mut write = rewrite("mine\n");
    write["base"] =
        client.ok("stash_read", json!({ "path": TASK, "end_line": 1 })).await["version"].take();
    assert!(client.error("stash_write", write).await.ends_with("unseen\n"));
}

#[tokio::test(start_paused = true)]
async fn a_stash_that_comes_with_changes_while_a_server_runs_is_pushed_at_once() {
    let (ada, _bob) = with_task().await;
    let _server = serve(&ada, pending()).await;
    sleep(SECOND).await;
    let (name, key) = ("later".parse().unwrap(), "memory:later".parse().unwrap());
    let later = ada.home.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
    later.write(&"a".parse().unwrap(), &Edit::Content("text".into())).unwrap();
    sleep(SECOND).await;
    assert_eq!(later.status().unwrap().pending, 0);
}

#[tokio::test(start_paused = true)]
async fn callers_with_no_name_must_say_what_they_read() {
    let (ada, _bob) = with_task().await;
    let mut client = Client::of(Server::new(ada.session().with_unnamed_callers())).await;
    let mut write = rewrite("mine\n");
    let version = client.read(TASK).await["version"].take();
    assert!(client.error("stash_write", write.clone()).await.contains("base"));
    write["base"] = version;
    client.ok("stash_write", write.clone()).await;
    assert!(client.error("stash_write", write).await.contains("has changed"));
}

#[tokio::test(start_paused = true)]
async fn a_stash_with_no_remote_has_one_winner_too() {
    let machine = Machine::local();
    machine.put("task.md", "owner: none\n");
    let (mut one, mut other) = (machine.client().await, machine.client().await);
    let (a, b) =
        tokio::join!(one.call("stash_edit", claim("a")), other.call("stash_edit", claim("b")));
    assert_ne!(a["isError"], b["isError"]);
    assert_eq!(
        machine.text("task.md"),
        if a["isError"] == true { "owner: b\n" } else { "owner: a\n" }
    );
}

#[tokio::test(start_paused = true)]
async fn a_file_that_is_stored_whole_is_replaced_exclusively() {
    let (ada, bob) = with_task().await;
    let (mut client, long) = (ada.client().await, "x".repeat(2 << 20));
    client.read(TASK).await;
    client.ok("stash_write", rewrite(&long)).await;
    bob.sync().await;
    assert!(bob.text("task.md") == long && bob.notes().glob("**").unwrap().len() == 1);
}

#[tokio::test(start_paused = true)]
async fn offline_a_claim_fails_and_is_never_sent_later() {
    for network in [Network::Down, Network::Hung] {
        let (ada, bob) = with_task().await;
        ada.line.set(network);
        let started = Instant::now();
        let error = ada.client().await.error("stash_edit", claim("ada")).await;
        assert!(error.contains("was not changed") && started.elapsed() < 55 * SECOND, "{error}");
        ada.line.set(Network::Up);
        ada.sync().await;
        bob.sync().await;
        assert_eq!([ada.text("task.md"), bob.text("task.md")], ["owner: none\n"; 2]);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_lost_answer_the_outcome_is_found_out() {
    for (arrives, meanwhile, succeeds) in [
        (true, "claims", true),
        (true, "deletes", true),
        (false, "waits", true),
        (false, "claims", false),
    ] {
        let (ada, bob) = with_task().await;
        let (mut ours, mut theirs) = (ada.client().await, bob.client().await);
        *ada.line.cut_push.lock().unwrap() = Some(arrives);
        let other = async {
            sleep(20 * SECOND).await;
            match meanwhile {
                "claims" => {
                    assert_eq!(theirs.call("stash_edit", claim("bob")).await["isError"], arrives);
                }
                "deletes" => drop(theirs.ok("stash_delete", json!({ "path": TASK })).await),
                _ => {}
            }
            ada.line.set(Network::Up);
        };
        let (result, ()) = tokio::join!(ours.call("stash_edit", claim("ada")), other);
        assert_eq!(result["isError"], !succeeds, "{arrives} {meanwhile}: {result}");
        if meanwhile != "deletes" {
            let owner = if succeeds { "owner: ada\n" } else { "owner: bob\n" };
            assert_eq!([ours.text(TASK).await, theirs.text(TASK).await], [owner; 2]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_outcome_that_cannot_be_found_out_is_not_guessed() {
    let (ada, _bob) = with_task().await;
    *ada.line.cut_push.lock().unwrap() = Some(true);
    let error = ada.client().await.error("stash_edit", claim("ada")).await;
    assert!(error.contains("is not known") && !error.contains("was not changed"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_at_the_first_change_under_its_path_on_any_machine() {
    let (ada, bob) = with_task().await;
    ada.line.poll_interval.set(3 * SECOND).unwrap();
    let (mut client, _server) = serve(&ada, pending()).await;
    for (writer, path) in [(&bob, "done/a.md"), (&ada, "done/b.md")] {
        let ask = json!({ "path": "notes:done", "since": cursor(&mut client).await, "wait": 55 });
        let started = Instant::now();
        let write = async {
            for path in ["elsewhere.md", path] {
                sleep(5 * SECOND).await;
                writer.put(path, format!("{started:?}"));
                writer.sync().await;
            }
        };
        let (history, ()) = tokio::join!(client.ok("stash_history", ask), write);
        assert_eq!(history["changes"].as_array().unwrap().len(), 1, "{history}");
        assert_eq!(history["changes"][0]["path"], path);
        assert!((10 * SECOND..14 * SECOND).contains(&started.elapsed()), "{:?}", started.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_is_at_most_55_seconds_and_ends_with_its_server() {
    let machine = Machine::local();
    let (mut client, _server) = serve(&machine, sleep(60 * SECOND)).await;
    let ask = json!({ "path": "notes:", "since": cursor(&mut client).await, "wait": 3600 });
    let started = Instant::now();
    for end in [55, 60] {
        assert_eq!(client.ok("stash_history", ask.clone()).await["changes"], json!([]));
        assert_eq!(started.elapsed().as_secs(), end);
    }
}

#[tokio::test(start_paused = true)]
async fn a_remote_is_polled_often_only_while_someone_is_active() {
    let (ada, _bob) = with_task().await;
    ada.stop_syncing_on_calls();
    ada.line.poll_interval.set(3 * SECOND).unwrap();
    let (mut client, _server) = serve(&ada, pending()).await;
    let syncs_in = async |seconds| {
        ada.line.take_syncs();
        sleep(seconds * SECOND).await;
        ada.line.take_syncs()
    };
    assert!(syncs_in(30).await <= 1);
    client.read(TASK).await;
    assert!((8..=11).contains(&syncs_in(30).await));
    syncs_in(100).await;
    assert_eq!(syncs_in(30).await, 0);
}
