//! Taking in another replica's edits of a text without loading its document.
//!
//! Each change is made again here, on the [`Tip`], and counts only if that gives the very bytes
//! that came. So nothing gets in that Automerge would refuse or read otherwise.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::characters::Characters;
use super::chunk::{self, CHANGE};
use super::columns::{self, Columns, Header};
use super::extension::{Chain, make_text};
use super::operation::{DELETE, Id, Operation, SET};
use super::outline::Outline;
use super::pieces::{CHANGE_CHARS, Piece};
use super::tip::Tip;

/// A file's document, as far as changes are checked against it.
#[derive(Debug)]
pub(crate) struct Earlier {
    pub(crate) tip: Tip,
    pub(crate) text: String,
    /// How many changes each actor has made, by its hexadecimal.
    pub(crate) actors: HashMap<String, u64>,
}

impl Outline {
    /// What a file's document says once these chunks follow what it held earlier, or if they are
    /// all of it. `None` unless each is a plain edit of the text as the one before left it.
    pub(crate) fn following(earlier: Option<&Earlier>, chunks: &[u8]) -> Option<Self> {
        // The decoders panic on a malformed column.
        catch_unwind(AssertUnwindSafe(|| follow(earlier, chunks))).ok()?
    }
}

fn follow(earlier: Option<&Earlier>, mut chunks: &[u8]) -> Option<Outline> {
    let mut chain = Chain::on(earlier.map(|it| &it.tip));
    let mut actors = earlier.map(|it| it.actors.clone()).unwrap_or_default();
    let mut characters = match earlier {
        Some(Earlier { tip, text, .. }) => Characters::new(tip.object, &tip.runs, text)?,
        None => Characters::empty(chain.next_id(read(chunks)?.0.actor)),
    };
    while !chunks.is_empty() {
        let (header, table) = read(chunks)?;
        let (seq, first) =
            (actors.entry(hex::encode(header.actor)).or_default(), chain.next_id(header.actor));
        *seq += 1;
        let is_next =
            (&header.parents, header.seq, header.start) == (&chain.heads.0, *seq, first.counter);
        let operations = replay(&table, first, &mut characters)?;
        if !is_next || operations.is_empty() || (*seq > 1 && !header.footer.is_empty()) {
            return None;
        }
        chain.bytes.clear();
        chain.push(&header, &operations);
        chunks = chunks.strip_prefix(&chain.bytes[..])?;
    }
    Some(chain.finish_text(characters).outline)
}

fn read(chunks: &[u8]) -> Option<(Header<'_>, Columns<'_>)> {
    Header::read(chunk::body(chunks).filter(|_| chunk::kind(chunks) == Some(CHANGE))?)
}

/// Makes the edits that the columns seem to describe, and returns their operations.
fn replay<'a>(
    table: &Columns<'a>,
    mut next: Id,
    characters: &mut Characters<'a>,
) -> Option<Vec<Operation<'a>>> {
    let mut operations = Vec::from_iter(make_text(&mut next));
    let mut values = str::from_utf8(table.get(columns::VALUE)).ok()?;
    let keys = table.numbers(columns::KEY_ACTOR).zip(table.counters(columns::KEY_COUNTER));
    let keys = keys.map(|(actor, counter)| {
        Some(Id { actor: *table.actors.get(actor? as usize)?, counter: counter? })
    });
    let actions = table.numbers(columns::ACTION).map_while(|action| action);
    let mut rows = actions.zip(keys).skip(operations.len()).peekable();
    while let Some((action, key)) = rows.next() {
        // The rows that go on from this one: each names the character after the last one named.
        let second = if action == SET { next } else { key?.plus(1) };
        let goes_on =
            |index: &usize| rows.next_if_eq(&(action, Some(second.plus(*index)))).is_some();
        let count = 1 + (0..CHANGE_CHARS).take_while(goes_on).count();
        match action {
            SET => {
                let (start, last) = values.char_indices().nth(count - 1)?;
                let inserted;
                (inserted, values) = values.split_at(start + last.len_utf8());
                let at = key.map_or(Some(0), |id| Some(characters.find(id)?.0 + 1))?;
                characters.edit(Piece::Insert(at, inserted), &mut next, &mut operations)?;
            }
            DELETE => {
                let mut done = 0;
                while done < count {
                    let (at, together) = characters.find(key?.plus(done))?;
                    let now = together.min(count - done);
                    characters.edit(Piece::Delete(at, now), &mut next, &mut operations)?;
                    done += now;
                }
            }
            _ => return None,
        }
    }
    Some(operations)
}
