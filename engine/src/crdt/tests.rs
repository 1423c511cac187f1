//! Changes that are made on a tip, held against what Automerge does with the document loaded.

use automerge::marks::{ExpandMark, Mark};
use automerge::transaction::{Transactable, Transaction};
use automerge::{Automerge, ROOT};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::chunk::{self, CHANGE};
use super::pieces::CHANGE_CHARS;
use super::*;
use crate::model::properties::seeded;
use crate::model::{DocId, Entry, Plan, Seen, Splice, Step, Tombstone, text};

/// Equal numbers give equal actors.
fn signer(number: u8) -> Signer {
    let (author, replica) = ("Ada".to_owned(), "replica".to_owned());
    Signer {
        author,
        replica,
        millis: 1_700_000_000_000,
        random: (u128::from(number) << 100).into(),
    }
}

fn new_file(text: &str) -> Extension {
    Extension::new_file(text.as_bytes(), &signer(100), Note::default()).unwrap()
}

/// A document's file, which the outline of an extension must describe as a load does.
struct Saved(Vec<u8>);

impl Saved {
    fn load(&self) -> Doc {
        Doc::load(&self.0).unwrap()
    }

    fn outline(&self) -> Outline {
        self.load().outline(Heads::default())
    }

    fn earlier(&self) -> Earlier {
        let Outline { tip, text, records, .. } = self.outline();
        let actors = records.into_iter().map(|it| (it.actor, it.seq)).collect();
        Earlier { tip: tip.unwrap(), text: text.unwrap(), actors }
    }

    /// Holds its changes, folded into what they follow, against Automerge's applying them.
    fn check_fold(&self) {
        let all = Vec::from_iter(chunks(&self.0));
        let (saved, changes) = all.split_at(usize::from(chunk::kind(all[0]) != Some(CHANGE)));
        if !changes.is_empty() {
            let (folded, count) = super::fold::fold(&saved.concat(), changes).unwrap();
            let [ours, theirs] = [&folded, &self.0].map(|it| Automerge::load(it).unwrap().save());
            assert_eq!((count, ours), (changes.len(), theirs));
        }
    }

    fn check(&self, outline: &Outline) {
        // Saving drops the changes' bytes, and loading makes them anew and compares their hashes.
        let loaded = Doc::load(&self.load().save()).unwrap().outline(outline.since.clone());
        let facts = |it: &Outline| {
            format!("{:?}", (&it.records, &it.heads, &it.text, it.operations, &it.tip))
        };
        assert_eq!(facts(outline), facts(&loaded));
        let tip = outline.tip.as_ref().unwrap();
        assert_eq!(Tip::from_bytes(&tip.to_bytes()).as_ref(), Some(tip));
    }
}

fn texts() -> impl Strategy<Value = String> {
    vec(select(&["a", "b c", "\n", "é", "語", "😀"][..]), 0..8).prop_map(|parts| parts.concat())
}

type Cuts = Vec<(Index, Index, String)>;

fn cuts() -> impl Strategy<Value = Cuts> {
    vec((any::<Index>(), any::<Index>(), texts()), 1..4)
}

fn splices(old: &str, cuts: Cuts) -> Vec<Splice> {
    let place = |at: &Index| old.floor_char_boundary(at.index(old.len() + 1));
    let mut places: Vec<usize> = cuts.iter().flat_map(|it| [place(&it.0), place(&it.1)]).collect();
    places.sort_unstable();
    let splices =
        places.chunks(2).zip(cuts).map(|(at, it)| Splice { range: at[0]..at[1], text: it.2 });
    splices.filter(|it| !it.range.is_empty() || !it.text.is_empty()).collect()
}

/// Makes an edit on the tip, and checks it against Automerge's and against following it.
fn edit(saved: &mut Saved, splices: &[Splice], actor: u8) {
    let (earlier, mut doc, by) = (saved.earlier(), saved.load(), signer(actor));
    doc.splice(earlier.text.as_bytes(), splices, &signer(actor), Note::default()).unwrap();
    let made =
        earlier.tip.splice(&earlier.text, splices, (&mut Writer::new(&by), &by), &Note::default());
    let Extension { bytes, outline } = made.unwrap();
    assert_eq!(outline.heads, doc.heads());
    assert_eq!(outline.text, Some(text::apply(&earlier.text, splices)));
    saved.0.extend(&bytes);
    saved.check_fold();
    saved.check(&outline);
    saved.check(&Outline::following(Some(&earlier), &bytes).unwrap());
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = (0..3, select(&["a", "b", "c/é"][..]), 0..3u128, any::<(i64, bool, bool)>());
    let step = step.prop_map(|(kind, path, doc, (created, revived, accepted))| {
        let (path, doc) = (path.parse().unwrap(), DocId::new(1, doc));
        match kind {
            0 => Step::Put(path, Entry { doc, created, revived, accepted }),
            1 => Step::Remove(path.to_string()),
            _ => Step::Bury(doc, Tombstone { path, seen: Seen::default() }),
        }
    });
    vec(step, 1..5)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_edit_on_a_tip_is_the_change_that_automerge_makes(
        first in texts(),
        edits in vec((cuts(), proptest::option::of(cuts())), 1..5),
    ) {
        let Extension { bytes, outline } = new_file(&first);
        let mut saved = Saved(bytes);
saved.check_fold();
saved.check(&outline);
        saved.check(&Outline::following(None, &saved.0).unwrap());
        for (number, (own, rival)) in (1..).zip(edits) {
            let (old, mut other) = (saved.earlier().text, saved.load());
            edit(&mut saved, &splices(&old, own), number * 37 % 64);
            if let Some(rival) = rival {
                let splices = splices(&old, rival);
                other.splice(old.as_bytes(), &splices, &signer(200 + number), Note::default()).unwrap();
                other.absorb(saved.load()).unwrap();
                saved = Saved(other.save());
            }
        }
    }

    #[test]
    fn a_plan_on_a_tip_does_what_it_does_in_automerge(plans in vec((steps(), steps()), 1..4)) {
        let mut saved = Saved(Doc::new_structure().save());
        for (number, (steps, rival)) in (1..).zip(plans) {
            let (plan, by) = (Plan { steps, events: Vec::new() }, signer(number * 37 % 64));
            let (Outline { tip, mut keys, .. }, mut doc, mut other) = (saved.outline(), saved.load(), saved.load());
            doc.restructure(&plan, &signer(99), Note::default()).unwrap();
            let ids = |key: &str| Ok(keys.get(key).cloned().unwrap_or_default());
            let made = tip.unwrap().restructure(&plan, &ids, (&mut Writer::new(&by), &by));
            let Extension { bytes, outline } = made.unwrap();
            saved.0.extend(bytes);
            saved.check(&outline);
            let [ours, theirs] = [saved.load().tree(), doc.tree()];
            prop_assert_eq!((ours.claims, ours.tombstones), (theirs.claims, theirs.tombstones));
            keys.extend(outline.keys);
            keys.retain(|_, ids| !ids.is_empty());
            prop_assert_eq!(keys, saved.outline().keys);

            let rival = Plan { steps: rival, events: Vec::new() };
            other.restructure(&rival, &signer(200 + number), Note::default()).unwrap();
            other.absorb(saved.load()).unwrap();
            saved = Saved(other.save());
        }
    }
}

#[test]
fn a_long_write_is_the_changes_that_automerge_makes() {
    let old = "é-".repeat(CHANGE_CHARS);
    let Extension { bytes, outline } = new_file(&old);
    let mut saved = Saved(bytes);
    saved.check_fold();
    saved.check(&outline);
    saved.check(&Outline::following(None, &saved.0).unwrap());
    let start = saved.0.len();
    edit(&mut saved, &[Splice { range: 3..old.len() - 3, text: "x".repeat(20_000) }], 1);

    let last = saved.0.len() - 1;
    saved.0[last] ^= 1;
    assert!(whole_prefix(&saved.0) > start);
    assert_eq!(whole_writes(&saved.0), start);
}

#[test]
fn a_change_is_followed_only_if_automerge_reads_it_alike() {
    let mut saved = Saved(new_file("one two").bytes);
    let (earlier, start) = (saved.earlier(), saved.0.len());
    let splices = [(0..3, "é1"), (5..6, ""), (7..7, "!")];
    edit(&mut saved, &splices.map(|(range, text)| Splice { range, text: text.to_owned() }), 1);
    let body = chunk::body(&saved.0[start..]).unwrap();
    let mut outcomes = [0, 0];
    for (at, flip) in (0..body.len()).flat_map(|at| [1, 2, 4, 64, 128].map(|flip| (at, flip))) {
        let (mut body, mut bytes) = (body.to_vec(), saved.0[..start].to_vec());
        body[at] ^= flip;
        chunk::write(CHANGE, &body, &mut bytes);
        let followed = Outline::following(Some(&earlier), &bytes[start..]);
        outcomes[usize::from(followed.is_some())] += 1;
        followed.inspect(|outline| Saved(bytes).check(outline));
    }
    assert!(outcomes.iter().all(|count| *count > 50), "{outcomes:?}");
}

#[test]
fn a_text_that_is_more_than_code_points_has_no_tip() {
    type Edit =
        fn(&mut Transaction<'_>, &automerge::ObjId) -> Result<(), automerge::AutomergeError>;
    let edits: [(Edit, bool); 6] = [
        (|tx, _| tx.put(ROOT, "other", 1), true),
        (|tx, text| tx.put(text, 1, "x"), false),
        (|tx, text| tx.insert(text, 1, "e\u{301}"), false),
        (|tx, text| tx.insert(text, 1, 7), false),
        (|tx, text| tx.split_block(text, 1).map(drop), false),
        (|tx, text| tx.mark(text, Mark::new("b".to_owned(), true, 0, 2), ExpandMark::Both), false),
    ];
    for (number, (edit, has_tip)) in edits.into_iter().enumerate() {
        let mut doc = Saved(new_file("abc").bytes).load();
        let text = doc.text_id().unwrap();
        doc.change(&signer(1), Note::default(), |tx| edit(tx, &text)).unwrap();
        assert_eq!(doc.outline(Heads::default()).tip.is_some(), has_tip, "{number}");
    }
}
