//! What is kept in memory and what is saved, when changes and saves overlap.

use std::time::Duration;

use stash_relay::{Message, Part, Role, Session, Status};

use super::backlog::MAX_UNSAVED;
use super::*;
use crate::store::Change;

/// A board with the machine `m`, whose session `s` is busy, and with nothing unsaved.
fn board() -> (Board, String) {
    let mut board = Board::new("run".to_owned(), Stored::default(), mpsc::channel(1).0);
    let machine = DeviceRecord::new(DeviceKind::Machine, "desk".to_owned(), String::new()).unwrap();
    board.add(DeviceRecord { id: "m".to_owned(), ..machine });
    report(&mut board, Status::Busy);
    save(&mut board);
    (board, session_id("m", "s"))
}

fn report(board: &mut Board, status: Status) {
    let (id, project, title) = ("s".to_owned(), String::new(), String::new());
    board.put_session(
        "m",
        Session {
            id,
            project,
            title,
            status,
            error: None,
            created: 1,
            updated: 7,
            ..Session::default()
        },
    );
}

fn say(board: &mut Board, created: u64, text: &str) {
    let parts = vec![Part::Reasoning { id: "p".to_owned(), text: text.to_owned() }];
    let message = Message { id: created.to_string(), role: Role::User, created, parts, note: None };
    board.put_message(&session_id("m", "s"), message, &Event::session_gone("unread"));
}

/// Saves one batch, and describes it.
fn save(board: &mut Board) -> Vec<String> {
    let Some((changes, receipt)) = board.unsaved() else { return Vec::new() };
    board.saved(receipt);
    let describe = |change: Change| match change {
        Change::Device(_) => "device".to_owned(),
        Change::SessionGone(_) => "gone".to_owned(),
        Change::Session(session) => format!("known {}", session.known),
        Change::Message { message, .. } => format!("message {}", message.id),
    };
    changes.into_iter().map(describe).collect()
}

#[test]
fn a_change_during_a_save_is_saved_again_and_a_repeat_is_not() {
    let (mut board, _) = board();
    say(&mut board, 1, "a");
    say(&mut board, 2, "a");
    let (_, receipt) = board.unsaved().unwrap();
    say(&mut board, 1, "a");
    say(&mut board, 2, "b");
    board.saved(receipt);
    assert_eq!(save(&mut board), ["message 2"]);
    assert!(board.unsaved().is_none());
}

#[test]
fn a_session_is_saved_as_known_only_with_its_last_message() {
    let (mut board, _) = board();
    (1..=2).for_each(|created| say(&mut board, created, &"x".repeat(3 << 20)));
    report(&mut board, Status::Idle);
    assert_eq!(save(&mut board), ["known 0", "message 1"]);
    assert_eq!(save(&mut board), ["known 7", "message 2"]);
    say(&mut board, 3, "after its state");
    assert_eq!(save(&mut board), ["known 0", "message 3"]);
}

#[test]
fn a_message_leaves_memory_only_once_saved_and_done_with() {
    let (mut board, id) = board();
    let held_after = |board: &mut Board, seconds| {
        board.tick(Instant::now() + Duration::from_secs(seconds));
        board.snapshot(&id).unwrap().messages.len()
    };
    (0..40).for_each(|created| say(&mut board, created, "a"));
    assert_eq!(held_after(&mut board, 3600), 40);
    save(&mut board);
    assert_eq!(held_after(&mut board, 3600), KEPT);
    assert!(board.snapshot(&id).unwrap().messages.contains_key("39"));
    report(&mut board, Status::Idle);
    assert_eq!(held_after(&mut board, 3600), 0);
}

#[test]
fn a_session_that_comes_back_does_not_bring_its_old_messages() {
    let (mut board, id) = board();
    say(&mut board, 1, "old");
    board.remove_session(&id);
    report(&mut board, Status::Busy);
    assert!(board.snapshot(&id).unwrap().is_store_stale);
    assert_eq!(save(&mut board), ["gone", "known 0"]);
    assert!(!board.snapshot(&id).unwrap().is_store_stale);
}

#[test]
fn unsaved_messages_are_bounded() {
    let (mut board, _) = board();
    let item = || Item::Message("s".to_owned(), "large".to_owned());
    (0..2).for_each(|_| board.backlog.mark_sized(item(), MAX_UNSAVED));
    assert!(!board.is_overloaded());
    say(&mut board, 1, "one more");
    assert!(board.is_overloaded());
    save(&mut board);
    assert!(!board.is_overloaded());
}
