//! The engine's conflicts as a phone is sent them.

use std::collections::HashSet;

use serde_json::json;
use stash_engine::{Conflict, ConflictSide, FilePath};
use stash_relay::Side;

/// The most bytes of conflicts in an answer, as JSON. They fit in a frame beside the largest file.
const MAX_JSON: usize = 1 << 20;

/// The most bytes shown of a side.
const MAX_SIDE: usize = 16 << 10;

/// As many as fit in an answer, and whether any were left out.
pub(super) fn fitting(conflicts: &[Conflict]) -> (Vec<stash_relay::Conflict>, bool) {
    let mut size = 0;
    let fits = |conflict: &stash_relay::Conflict| {
        size += json!(conflict).to_string().len();
        size <= MAX_JSON
    };
    let sent: Vec<_> = conflicts.iter().map(describe).take_while(fits).collect();
    let truncated = sent.len() < conflicts.len();
    (sent, truncated)
}

/// The entries of a directory that have a conflict, or hold a file that has one.
pub(super) fn marked(
    directory: Option<&FilePath>,
    entries: &[String],
    conflicts: &[Conflict],
) -> Vec<String> {
    let prefix = directory.map(|path| format!("{path}/")).unwrap_or_default();
    let names: HashSet<_> = conflicts
        .iter()
        .filter_map(|it| it.path.as_str().strip_prefix(&prefix)?.split_inclusive('/').next())
        .collect();
    entries.iter().filter(|entry| names.contains(entry.as_str())).cloned().collect()
}

fn describe(conflict: &Conflict) -> stash_relay::Conflict {
    stash_relay::Conflict {
        id: conflict.id.clone(),
        path: conflict.path.to_string(),
        kind: json!(conflict.kind).as_str().unwrap_or_default().to_owned(),
        cause: conflict.kind.cause().to_owned(),
        line: conflict.line.map(|line| line as u64),
        sides: conflict.sides.iter().map(side).collect(),
    }
}

fn side(side: &ConflictSide) -> Side {
    let end = side.text.floor_char_boundary(MAX_SIDE);
    Side {
        author: side.author.clone(),
        text: side.text[..end].to_owned(),
        current: side.current,
        truncated: end < side.text.len(),
    }
}
