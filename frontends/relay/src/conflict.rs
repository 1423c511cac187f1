//! The conflicts in a stash, and the ways to settle one.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub id: String,
    pub path: String,
    /// `overlap`, `copy` or `revived`. It is text so that a hub passes on a kind that is new to it.
    pub kind: String,
    /// What happened, for a person to read.
    pub cause: String,
    /// Where an overlap starts, from 1.
    pub line: Option<u64>,
    pub sides: Vec<Side>,
}

/// One of the versions in a conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    pub author: String,
    pub text: String,
    /// Whether the file has it.
    pub current: bool,
    /// Whether `text` is only the start.
    pub truncated: bool,
}

/// What settles a conflict. In JSON it is `"current"` or a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", expecting = "a side's number, from 1, or \"current\"")]
pub enum Keep {
    /// The files as they are.
    Current,
    /// This side alone, counting from 1.
    #[serde(untagged)]
    Side(NonZeroUsize),
}
