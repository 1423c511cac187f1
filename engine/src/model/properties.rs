//! Properties of the pure parts: parsers on arbitrary input, the diff, and the repair.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{Debug, Display};
use std::str::FromStr;

use proptest::collection::vec;
use proptest::prelude::*;

use super::names::{Address, DocId, FilePath, Key, StashName};
use super::repair::Facts;
use super::text::{Edit, Outcome};
use super::tombstone::{Seen, Tombstone};
use super::tree::{Claim, Entry, Step, Tree};
use super::version::Version;
use super::{repair, text};

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Whatever parses must print as something that parses to the same.
fn round_trips<T: FromStr + Display + PartialEq + Debug>(text: &str) {
    if let Ok(parsed) = text.parse::<T>() {
        assert_eq!(parsed.to_string().parse::<T>().ok(), Some(parsed), "{text:?}");
    }
}

fn names() -> impl Strategy<Value = String> {
    prop_oneof![
        vec(any::<u8>(), 0..40).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        "(a|B|:|/|\\.|\\.\\.|\\.git|\\\\| |e|\u{301}|é|😀|\n){0,10}",
        "[0-9A-Z]{14,34}(\\.[0-9a-f]{15,17}){0,3}",
    ]
}

fn id(number: usize) -> DocId {
    DocId::new(0, number as u128)
}

fn seen(seq: u64) -> Seen {
    let mut seen = Seen::default();
    seen.include("actor", seq);
    seen
}

/// Follows a plan as the structure document would.
fn follow(mut tree: Tree, steps: Vec<Step>) -> Tree {
    for step in steps {
        match step {
            Step::Put(path, entry) => {
                tree.claims.retain(|claim| claim.stray || claim.key != path.as_str());
                tree.claims.push(Claim { key: path.to_string(), entry, stray: false });
            }
            Step::Remove(key) => tree.claims.retain(|claim| claim.stray || claim.key != key),
            Step::RemoveStray(key) => tree.claims.retain(|claim| !claim.stray || claim.key != key),
            Step::Bury(doc, tombstone) => drop(tree.tombstones.insert(doc, tombstone)),
            Step::Acknowledge(_)
            | Step::Accept(_)
            | Step::Identify(_)
            | Step::Forget(..)
            | Step::Unbury(..)
            | Step::SetMode(..)
            | Step::ForgetText(_) => {}
        }
    }
    tree
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn names_parse_or_are_refused(text in names()) {
        round_trips::<Address>(&text);
        round_trips::<FilePath>(&text);
        round_trips::<StashName>(&text);
        round_trips::<Key>(&text);
        round_trips::<Version>(&text);
        round_trips::<DocId>(&text);
    }

    #[test]
    fn a_conflict_copy_is_a_valid_path(text in "((é|a){1,127}/){0,8}(é|a|\\.){1,127}", attempt in 1..300usize) {
        if let Ok(path) = text.parse::<FilePath>() {
            let copy = path.conflict_copy(&id(7), attempt);
            prop_assert!(copy.is_conflict_copy(&id(7)));
            prop_assert_eq!(copy.as_str().parse::<FilePath>().ok(), Some(copy));
        }
    }

    #[test]
    fn a_tombstone_parses_only_with_a_safe_path(path in names(), noise in names(), seq in any::<i64>()) {
        prop_assert_eq!(serde_json::from_str::<Tombstone>(&noise).ok(), None);
        let json = serde_json::json!({ "path": path, "seen": { noise: seq } }).to_string();
        prop_assert_eq!(serde_json::from_str::<Tombstone>(&json).is_ok(), seq >= 0 && path.parse::<FilePath>().is_ok());
    }

    #[test]
    fn a_diff_turns_the_old_text_into_the_new(texts in vec("(one|two|é|😀|你| |\n|\r\n|\r){0,30}", 2)) {
        let outcome = Edit::Content(texts[1].clone().into()).plan(&"a".parse()?, texts[0].as_bytes(), true)?;
        prop_assert!(matches!(outcome, Outcome::Splices(it) if text::apply(&texts[0], &it) == texts[1]));
    }

    #[test]
    fn a_repair_keeps_every_text_makes_a_tree_and_settles(
        claims in vec((prop::sample::select(&["a", "b", "a/b", "/a", "../x"][..]), 0..5usize, any::<bool>()), 0..8),
        buried in vec((0..5usize, 0..3u64), 0..3),
        contents in vec(prop::option::of(0..3u8), 5),
    ) {
        let claim = |(key, doc, stray): (&str, _, _)| Claim { key: key.to_owned(), entry: Entry::new(id(doc), 0), stray };
        let tombstone = |(doc, seq)| (id(doc), Tombstone { path: "a".parse().unwrap(), seen: seen(seq) });
        let tree = Tree { claims: claims.into_iter().map(claim).collect(), tombstones: buried.into_iter().map(tombstone).collect(), ..Tree::default() };
        let contents: BTreeMap<DocId, Option<u8>> = contents.into_iter().enumerate().map(|(n, it)| (id(n), it)).collect();
        let mut facts = |doc: &DocId| Ok(contents[doc].map(|it| Facts { empty: it == 0, digest: it.to_string(), seen: seen(2) }));

        let mut reversed = tree.clone();
        reversed.claims.reverse();
        let steps = repair::plan(&tree, &mut facts).unwrap().steps;
        prop_assert_eq!(&repair::plan(&reversed, &mut facts).unwrap().steps, &steps);
        let repaired = follow(tree.clone(), steps);
        prop_assert_eq!(repair::plan(&repaired, &mut facts).unwrap().steps, []);

        let files = repaired.files();
        let kept: HashSet<&DocId> = files.values().map(|entry| &entry.doc).collect();
        prop_assert_eq!(kept.len(), files.len());
        prop_assert!(files.keys().flat_map(FilePath::ancestors).all(|directory| !files.contains_key(directory)));
        for Claim { entry: Entry { doc, .. }, .. } in tree.claims.iter().filter(|claim| claim.key != "../x") {
            let is_redundant = contents[doc].is_some_and(|it| it == 0 || kept.iter().any(|other| contents[*other] == Some(it)));
            prop_assert!(kept.contains(doc) || is_redundant);
        }
    }
}
