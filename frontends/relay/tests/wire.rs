//! Every frame as a release sent it, which is for ever. The files in `releases` are never edited.

#![cfg(test)]

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stash_relay::{
    Down, HEARTBEAT, INCOMPATIBLE, MAX_FRAME, PROTOCOL, PairOffer, PairRequest, PairStatus,
    REVOKED, Up, Update,
};

const UP: &str = include_str!("releases/0.1.0/up.jsonl");
const DOWN: &str = include_str!("releases/0.1.0/down.jsonl");

/// Each line must be read, be written back the same, and mean the same with more fields.
fn assert_kept<T: Serialize + DeserializeOwned + PartialEq + Debug>(lines: &str) {
    let read = |text: &str| -> T {
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
    };
    for line in lines.lines() {
        let mut released: Value = line.parse().unwrap();
        assert_eq!(json!(read(line)), released);
        add_fields(&mut released);
        assert_eq!(read(&released.to_string()), read(line));
    }
}

/// Adds a field to every object, as a later release might.
fn add_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(add_fields),
        Value::Object(fields) => {
            // The keys of `known` are sessions, and a result has only one.
            fields.iter_mut().filter(|(name, _)| *name != "known").for_each(|it| add_fields(it.1));
            if !fields.contains_key("Ok") && !fields.contains_key("Err") {
                fields.insert("novelty".to_owned(), json!([1]));
            }
        }
        _ => {}
    }
}

#[test]
fn what_a_machine_says_is_kept() {
    assert_kept::<Up>(UP);
}

#[test]
fn what_a_hub_says_is_kept() {
    assert_kept::<Down>(DOWN);
}

#[test]
fn pairing_is_kept() {
    assert_kept::<PairRequest>(r#"{"protocol":1,"name":"desk"}"#);
    assert_kept::<PairOffer>(
        r#"{"code":"012345","link":"https://hub.example/#/pair/012345","key":"k","expires_in_secs":300}"#,
    );
    assert_kept::<PairStatus>(r#"{"paired":true}"#);
}

#[test]
fn the_numbers_that_both_sides_count_on_are_kept() {
    assert_eq!((PROTOCOL, MAX_FRAME, HEARTBEAT.as_secs()), (1, 8 << 20, 15));
    assert_eq!((REVOKED, INCOMPATIBLE), (4401, 4426));
}

#[test]
fn a_tool_that_was_cut_off_is_still_known_for_one() {
    let is_cut_off = |line: &&str| match serde_json::from_str(line).unwrap() {
        Up::Update { update: Update::Message { message, .. } } => message.was_cut_off(),
        _ => false,
    };
    assert_eq!(UP.lines().filter(is_cut_off).count(), 1);
}
