//! Folding plain edits of a text into the saved document that they follow, without Automerge.
//!
//! Automerge loads a saved megabyte in half a second, and takes twenty times as long to apply it as
//! changes. When it loads, it makes each change again and checks its hash. So a change that only
//! looks plain is refused, and then applied in the usual way.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;

use automerge::ChangeHash;
use flate2::read::DeflateDecoder;
use hexane::{DeltaEncoder, Encoder};

use super::chunk::{self, CHANGE, DOCUMENT};
use super::columns::{self, Columns, Header, Reader, Saved, put_bytes, put_number};
use super::operation::{Actor, DELETE, MAKE_TEXT, SET, string_type};

/// A counter, and the number of an actor in the folded document.
type Id = (u64, u64);

/// Columns, each with its name.
type Encoded = Vec<(u64, Vec<u8>)>;

/// The key of a character that is inserted at the start of the text.
const START: Id = (0, 0);

/// The bit of a column's name which says that it is compressed.
const COMPRESSED: u64 = 8;

/// A saved document with the first few of `changes` in it, and how many those are. `saved` may be
/// empty. `None` if not even the first is a plain edit of the text as it then is.
pub(super) fn fold(saved: &[u8], changes: &[&[u8]]) -> Option<(Vec<u8>, usize)> {
    let saved = match chunk::kind(saved) {
        None => Saved::default(),
        Some(DOCUMENT) if chunk::first_chunk_len(saved)? == saved.len() => {
            Saved::read(chunk::body(saved)?)?
        }
        Some(_) => return None,
    };
    let (mut heads, mut plain) = (saved.heads.clone(), Vec::new());
    for change in changes.iter().take_while(|it| chunk::kind(it) == Some(CHANGE)) {
        let read = Header::read(chunk::body(change)?);
        let Some(read) = read.filter(|(it, table)| it.parents == heads && is_plain(it, table))
        else {
            break;
        };
        plain.push(read);
        heads = vec![chunk::hash(change)];
    }
    plain.first()?;

    let added = plain.iter().map(|(header, _)| header.actor);
    let actors = Vec::from_iter(BTreeSet::from_iter(added.chain(saved.operations.actors.clone())));
    let mut edits = Edits::default();
    let last_counters = plain.iter().map(|(header, table)| edits.add(header, table, &actors));
    let last_counters: Vec<u64> = last_counters.collect::<Option<_>>()?;
    let (old_changes, old_operations) = (inflate(&saved.changes)?, inflate(&saved.operations)?);
    let (old_changes, old_operations) =
        (saved.changes.with(&old_changes), saved.operations.with(&old_operations));
    let headers = plain.iter().map(|(header, _)| header).zip(last_counters);
    let (history, count) = history(&old_changes, &saved.head_numbers, headers, &actors)?;
    let operations = edits.fold_into(&old_operations, &actors)?;
    Some((write(&actors, heads.first()?, [&history, &operations], count - 1), plain.len()))
}

/// Whether a change names no key of a map, but to make the text that starts a document.
fn is_plain(header: &Header<'_>, table: &Columns<'_>) -> bool {
    let mut keys = table.strings(columns::KEY_STRING).skip(usize::from(header.start == 1));
    keys.all(|key| key.is_none())
}

fn inflate<'a>(table: &Columns<'a>) -> Option<Vec<(u64, Cow<'a, [u8]>)>> {
    let column = |&(name, data): &(u64, &'a [u8])| {
        if name & COMPRESSED == 0 {
            return Some((name, data.into()));
        }
        let mut plain = Vec::new();
        DeflateDecoder::new(data).read_to_end(&mut plain).ok()?;
        Some((name ^ COMPRESSED, plain.into()))
    };
    table.columns.iter().map(column).collect()
}

/// The number that each of a table's actors has among `actors`.
fn renumbering(table: &Columns<'_>, actors: &[Actor]) -> Option<Vec<u64>> {
    table.actors.iter().map(|actor| Some(actors.binary_search(actor).ok()? as u64)).collect()
}

/// The ids in two of a table's columns, renumbered, and then nulls without end.
fn ids<'a>(
    numbers: &'a [u64],
    actors: impl Iterator<Item = Option<u64>> + 'a,
    counters: impl Iterator<Item = Option<u64>> + 'a,
) -> impl Iterator<Item = Option<Id>> + 'a {
    actors.zip(counters).map(|(actor, counter)| match counter? {
        0 => Some(START),
        counter => Some((counter, *numbers.get(actor? as usize)?)),
    })
}

/// What the changes do, gathered by the characters that they refer to.
#[derive(Default)]
struct Edits<'a> {
    /// The operation that makes the text, if it is among them, with its key.
    made: Option<(Id, &'a str)>,
    text: Option<Id>,
    /// Runs of new characters by the one that they follow, the earliest first.
    inserted: HashMap<Id, Vec<(Id, &'a str)>>,
    /// By an actor and the counter of the first of a run: how many, and the first deletion.
    deleted: BTreeMap<(u64, u64), (u64, Id)>,
}

impl<'a> Edits<'a> {
    /// Returns the counter of the change's last operation.
    fn add(&mut self, header: &Header<'_>, table: &Columns<'a>, actors: &[Actor]) -> Option<u64> {
        let numbers = renumbering(table, actors)?;
        let mut values = str::from_utf8(table.get(columns::VALUE)).ok()?;
        let (mut counter, actor) = (header.start, *numbers.first()?);
        let objects =
            (table.numbers(columns::OBJECT_ACTOR), table.numbers(columns::OBJECT_COUNTER));
        let objects = ids(&numbers, objects.0, objects.1);
        self.text = self.text.or(objects.take(2).flatten().next());
        let keys =
            ids(&numbers, table.numbers(columns::KEY_ACTOR), table.counters(columns::KEY_COUNTER));
        let actions = table.numbers(columns::ACTION).map_while(|action| action);
        let mut rows = actions.zip(keys).peekable();
        while let Some((action, key)) = rows.next() {
            let id = (counter, actor);
            // The rows that go on from this one: each names the character after the last one named.
            let second = if action == DELETE { key.map(|key| (key.0 + 1, key.1))? } else { id };
            let goes_on = |index: &u64| {
                rows.next_if_eq(&(action, Some((second.0 + index, second.1)))).is_some()
            };
            let count = 1 + (0..).take_while(goes_on).count() as u64;
            match action {
                MAKE_TEXT if counter == 1 => {
                    self.made = Some((id, table.strings(columns::KEY_STRING).next()??));
                }
                SET => {
                    let (start, last) = values.char_indices().nth(count as usize - 1)?;
                    let run;
                    (run, values) = values.split_at(start + last.len_utf8());
                    self.inserted.entry(key?).or_default().push((id, run));
                }
                DELETE => drop(self.deleted.insert((key?.1, key?.0), (count, id))),
                _ => return None,
            }
            counter += count;
        }
        counter.checked_sub(1)
    }

    /// The saved operations with these among them, in the order of the text.
    fn fold_into(mut self, old: &Columns<'a>, actors: &[Actor]) -> Option<Encoded> {
        let (numbers, mut table) = (renumbering(old, actors)?, Table::default());
        let column = |actor, counter| ids(&numbers, old.numbers(actor), old.counters(counter));
        let mut objects =
            ids(&numbers, old.numbers(columns::OBJECT_ACTOR), old.numbers(columns::OBJECT_COUNTER));
        let mut keys = column(columns::KEY_ACTOR, columns::KEY_COUNTER);
        let mut later = column(columns::SUCCESSOR_ACTOR, columns::SUCCESSOR_COUNTER);
        let (mut names, mut values) =
            (old.strings(columns::KEY_STRING), Reader(old.get(columns::VALUE)));
        let kinds = old.numbers(columns::ACTION).zip(old.numbers(columns::TYPE));
        let rest = kinds.zip(old.numbers(columns::SUCCESSOR_COUNT));
        let rows = column(columns::ID_ACTOR, columns::ID_COUNTER).map_while(|id| id);
        for (id, ((action, kind), successors)) in rows.zip(rest) {
            let (object, key, name) = (objects.next()?, keys.next()?, names.next().flatten());
            if object.is_some() {
                // Only a document of one text is folded, whose characters come last.
                (object == self.text).then_some(())?;
                self.insert_after(START, &mut table);
            }
            let row = Row { object, key, name, id, action: action?, kind: kind? };
            let deletion = object.and_then(|_| deletion(&self.deleted, id));
            let successors = later.by_ref().take(successors? as usize).flatten().chain(deletion);
            table.add(&row, values.take(kind? >> 4)?, successors);
            object.inspect(|_| self.insert_after(id, &mut table));
        }
        if let Some((id, name)) = self.made {
            let row =
                Row { object: None, key: None, name: Some(name), id, action: MAKE_TEXT, kind: 0 };
            table.add(&row, &[], None.into_iter());
        }
        self.insert_after(START, &mut table);
        Some(table.finish())
    }

    /// Adds all the new characters that hang on one. A later insertion goes before an earlier.
    fn insert_after(&mut self, anchor: Id, table: &mut Table<'_>) {
        let mut after =
            |key| self.inserted.remove(&key).into_iter().flatten().map(move |it| (key, it));
        let mut waiting = Vec::from_iter(after(anchor));
        while let Some((key, (id, run))) = waiting.pop() {
            let (character, rest) = run.split_at(run.ceil_char_boundary(1));
            let kind = string_type(character.len());
            let row = Row { object: self.text, key: Some(key), name: None, id, action: SET, kind };
            table.add(&row, character.as_bytes(), deletion(&self.deleted, id).into_iter());
            waiting.extend((!rest.is_empty()).then_some((id, ((id.0 + 1, id.1), rest))));
            waiting.extend(after(id));
        }
    }
}

fn deletion(deleted: &BTreeMap<(u64, u64), (u64, Id)>, (counter, actor): Id) -> Option<Id> {
    let (&(owner, first), &(count, by)) = deleted.range(..=(actor, counter)).next_back()?;
    (owner == actor && counter - first < count).then(|| (by.0 + counter - first, by.1))
}

struct Row<'a> {
    object: Option<Id>,
    key: Option<Id>,
    name: Option<&'a str>,
    id: Id,
    action: u64,
    /// The type and the length of its value.
    kind: u64,
}

/// The operations of a saved document, by columns.
#[derive(Default)]
struct Table<'a> {
    object_actor: Encoder<'a, Option<u64>>,
    object_counter: Encoder<'a, Option<u64>>,
    key_actor: Encoder<'a, Option<u64>>,
    key_counter: DeltaEncoder<'a, Option<i64>>,
    key_string: Encoder<'a, Option<String>>,
    id_actor: Encoder<'a, u64>,
    id_counter: DeltaEncoder<'a, i64>,
    inserts: Encoder<'a, bool>,
    actions: Encoder<'a, u64>,
    types: Encoder<'a, u64>,
    values: Vec<u8>,
    successor_count: Encoder<'a, u64>,
    successor_actor: Encoder<'a, u64>,
    successor_counter: DeltaEncoder<'a, i64>,
}

impl<'a> Table<'a> {
    fn add(&mut self, row: &Row<'a>, value: &[u8], successors: impl Iterator<Item = Id>) {
        self.object_actor.append(row.object.map(|id| id.1));
        self.object_counter.append(row.object.map(|id| id.0));
        self.key_actor.append(row.key.filter(|key| *key != START).map(|id| id.1));
        self.key_counter.append(row.key.map(|id| id.0.cast_signed()));
        self.key_string.append(row.name);
        self.id_actor.append(row.id.1);
        self.id_counter.append(row.id.0.cast_signed());
        self.inserts.append(row.object.is_some());
        self.actions.append(row.action);
        self.types.append(row.kind);
        self.values.extend(value);
        let mut count = 0;
        for (counter, actor) in successors {
            self.successor_actor.append(actor);
            self.successor_counter.append(counter.cast_signed());
            count += 1;
        }
        self.successor_count.append(count);
    }

    fn finish(self) -> Encoded {
        vec![
            (columns::OBJECT_ACTOR, self.object_actor.save()),
            (columns::OBJECT_COUNTER, self.object_counter.save()),
            (columns::KEY_ACTOR, self.key_actor.save()),
            (columns::KEY_COUNTER, self.key_counter.save()),
            (columns::KEY_STRING, self.key_string.save()),
            (columns::ID_ACTOR, self.id_actor.save()),
            (columns::ID_COUNTER, self.id_counter.save()),
            (columns::INSERT, self.inserts.save()),
            (columns::ACTION, self.actions.save()),
            (columns::TYPE, self.types.save()),
            (columns::VALUE, self.values),
            (columns::SUCCESSOR_COUNT, self.successor_count.save()),
            (columns::SUCCESSOR_ACTOR, self.successor_actor.save()),
            (columns::SUCCESSOR_COUNTER, self.successor_counter.save()),
        ]
    }
}

/// The columns that describe a saved document's changes, with more changes, each of which has its
/// last counter. Also how many there are then.
fn history<'a>(
    old: &Columns<'a>,
    heads: &[u64],
    added: impl Iterator<Item = (&'a Header<'a>, u64)>,
    all_actors: &[Actor],
) -> Option<(Encoded, u64)> {
    use columns::history::{
        ACTOR, FOOTER, FOOTER_TYPE, LAST_COUNTER, MESSAGE, PARENT, PARENT_COUNT, SEQ, TIME,
    };
    /// The type of a value that is bytes.
    const BYTES: u64 = 7;

    let numbers = renumbering(old, all_actors)?;
    let actors = old.numbers(ACTOR).map_while(|it| numbers.get(it? as usize).copied());
    let mut actors: Vec<u64> = actors.collect();
    let count = actors.len();
    let [mut parent_counts, mut footer_types] = [PARENT_COUNT, FOOTER_TYPE]
        .map(|name| Vec::from_iter(old.numbers(name).take(count).map(Option::unwrap_or_default)));
    let [mut seqs, mut lasts, mut times, mut parents] = [SEQ, LAST_COUNTER, TIME, PARENT]
        .map(|name| Vec::from_iter(hexane::DeltaDecoder::<i64>::new(old.get(name))));
    let mut messages = Vec::from_iter(old.strings(MESSAGE));
    messages.resize(count, None);
    let (mut footers, mut heads) = (old.get(FOOTER).to_vec(), heads.to_vec());
    let mut highest = lasts.iter().max().map_or(0, |it| it.cast_unsigned());
    for (header, last) in added {
        // Its characters go first among their siblings only if their counters are the highest.
        (header.start > std::mem::replace(&mut highest, last)).then_some(())?;
        parent_counts.push(heads.len() as u64);
        parents.extend(heads.iter().map(|number| number.cast_signed()));
        heads = vec![actors.len() as u64];
        actors.push(all_actors.binary_search(&header.actor).ok()? as u64);
        seqs.push(header.seq.cast_signed());
        lasts.push(last.cast_signed());
        times.push(header.time);
        messages.push(Some(header.message).filter(|it| !it.is_empty()));
        footer_types.push((header.footer.len() as u64) << 4 | BYTES);
        footers.extend(header.footer);
    }

    let count = actors.len() as u64;
    let plain = |numbers: Vec<u64>| {
        let mut encoder = Encoder::<u64>::default();
        encoder.extend(numbers);
        encoder.save()
    };
    let deltas = |numbers: Vec<i64>| {
        let mut encoder = DeltaEncoder::<i64>::default();
        encoder.extend(numbers);
        encoder.save()
    };
    let mut texts = Encoder::<Option<String>>::default();
    texts.extend(messages);
    let columns = vec![
        (ACTOR, plain(actors)),
        (SEQ, deltas(seqs)),
        (LAST_COUNTER, deltas(lasts)),
        (TIME, deltas(times)),
        (MESSAGE, texts.save()),
        (PARENT_COUNT, plain(parent_counts)),
        (PARENT, deltas(parents)),
        (FOOTER_TYPE, plain(footer_types)),
        (FOOTER, footers),
    ];
    Some((columns, count))
}

/// The chunk of a document whose one head is its change with this number.
fn write(
    actors: &[Actor],
    head: &ChangeHash,
    tables: [&[(u64, Vec<u8>)]; 2],
    number: u64,
) -> Vec<u8> {
    let mut body = Vec::new();
    put_number(&mut body, actors.len() as u64);
    actors.iter().for_each(|actor| put_bytes(&mut body, actor));
    put_number(&mut body, 1);
    body.extend(head.0);
    tables.iter().for_each(|table| columns::put_lengths(&mut body, table));
    tables.into_iter().flatten().for_each(|(_, data)| body.extend(data));
    put_number(&mut body, number);
    let mut bytes = Vec::new();
    chunk::write(DOCUMENT, &body, &mut bytes);
    bytes
}
