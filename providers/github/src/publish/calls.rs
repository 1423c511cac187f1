//! Splits changes into calls that GitHub finishes within its ten seconds.

use stash_repository::{Changes, Entry, Tree};

/// Changes to send together.
pub(super) type Call<'a> = Vec<(&'a str, Option<Entry>)>;

/// The most that one call carries. A larger file goes alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Size {
    files: usize,
    bytes: u64,
}

impl Size {
    /// For a tree made of blobs that GitHub already has.
    pub(super) const BY_ID: Self = Self { files: 150, bytes: u64::MAX };
    const MAX_HALVINGS: u8 = 4;

    /// For a commit that carries its content, once that many calls have timed out.
    pub(super) fn after(halvings: u8) -> Self {
        let halvings = halvings.min(Self::MAX_HALVINGS);
        Self { files: 100 >> halvings, bytes: (2 << 20) >> halvings }
    }

    /// Whether halving this size would split `call`.
    pub(super) fn would_shrink(self, call: &Call<'_>) -> bool {
        let bytes: u64 = call.iter().map(|(_, entry)| weight(*entry)).sum();
        call.len() > self.files / 2 || call.len() > 1 && bytes > self.bytes / 2
    }
}

fn weight(entry: Option<Entry>) -> u64 {
    entry.and_then(|entry| entry.size).unwrap_or_default()
}

/// The calls that make `changes` to `tree`, in order. There is always at least one.
///
/// GitHub does not say what it does with one name as both a file and a directory, so where one
/// gives way to the other, the removal is made by an earlier call.
pub(super) fn split<'a>(tree: &Tree, changes: &'a Changes, size: Size) -> Vec<Call<'a>> {
    let changes = changes.iter().map(|(path, entry)| (path.as_str(), *entry));
    let (puts, removals): (Call, Call) = changes.partition(|(_, entry)| entry.is_some());
    let obstructed = puts.iter().any(|(path, _)| tree.obstacles(path).next().is_some());

    let (mut calls, mut call, mut bytes) = (Vec::new(), Call::new(), 0_u64);
    let first_put = removals.len();
    for (index, (path, entry)) in removals.into_iter().chain(puts).enumerate() {
        let full = call.len() == size.files || bytes.saturating_add(weight(entry)) > size.bytes;
        if !call.is_empty() && (full || obstructed && index == first_put) {
            calls.push(std::mem::take(&mut call));
            bytes = 0;
        }
        bytes = bytes.saturating_add(weight(entry));
        call.push((path, entry));
    }
    calls.push(call);
    calls
}
