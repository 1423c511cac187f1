//! Splices as insertions and deletions of code points, shared out among changes of bounded size.

use crate::model::Splice;

/// The most characters inserted and deleted in one change. Automerge takes some hundred bytes for
/// each while it makes or applies one, so a long write is made of several.
pub(super) const CHANGE_CHARS: usize = 16 * 1024;

/// A bounded piece of a splice, never empty. Its position is in the text as earlier ones left it.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    Insert(usize, &'a str),
    Delete(usize, usize),
}

/// The pieces of splices to `old`. `cut` hears where each splice starts and ends in that.
pub(super) fn pieces<'a>(
    old: &str,
    splices: &'a [Splice],
    mut cut: impl FnMut(usize, usize),
) -> Vec<Piece<'a>> {
    let (mut byte, mut at, mut old_at, mut pieces) = (0, 0, 0, Vec::new());
    for splice in splices {
        let kept = old[byte..splice.range.start].chars().count();
        let removed = old[splice.range.clone()].chars().count();
        (byte, at, old_at) = (splice.range.end, at + kept, old_at + kept + removed);
        cut(old_at - removed, old_at);
        // New text hangs on the first character that it replaces. Hung on the one before, it
        // would compete for its place with whatever someone else inserts there.
        let anchor = if splice.text.is_empty() { 0 } else { removed.min(1) };
        let inserted = splice.text.chars().count();
        pieces.extend(insertion(at + anchor, &splice.text));
        pieces.extend(deletion(at, anchor));
        pieces.extend(deletion(at + inserted, removed - anchor));
        at += inserted;
    }
    pieces
}

/// The pieces of each change, and whether another follows it. There is at least one.
pub(super) fn changes<'a, 'b>(
    pieces: &'a [Piece<'b>],
) -> impl Iterator<Item = (&'a [Piece<'b>], bool)> {
    let mut rest = Some(pieces);
    std::iter::from_fn(move || {
        let mut size = 0;
        let fits = |piece: &&Piece<'_>| {
            let room = size < CHANGE_CHARS;
            size += match piece {
                Piece::Insert(_, text) => text.len(),
                Piece::Delete(_, count) => *count,
            };
            room
        };
        let (now, later) = rest?.split_at(rest?.iter().take_while(fits).count());
        rest = (!later.is_empty()).then_some(later);
        Some((now, rest.is_some()))
    })
}

pub(super) fn insertion(mut at: usize, mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(CHANGE_CHARS));
        pieces.push(Piece::Insert(at, piece));
        at += piece.chars().count();
    }
    pieces
}

fn deletion<'a>(at: usize, count: usize) -> impl Iterator<Item = Piece<'a>> {
    let starts = (0..count).step_by(CHANGE_CHARS);
    starts.map(move |done| Piece::Delete(at, CHANGE_CHARS.min(count - done)))
}
