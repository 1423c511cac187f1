//! A single client behaves as a plain map of paths to bytes.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stash_engine::Edit;

use crate::peer::{Peer, path};

type Model = BTreeMap<String, Vec<u8>>;

#[derive(Clone, Debug)]
enum Operation {
    Write(&'static str, Vec<u8>),
    Append(&'static str, String),
    Patch(&'static str, usize, usize, String),
    Move(&'static str, &'static str, bool),
    Delete(&'static str),
    Restart,
}

fn operation() -> impl Strategy<Value = Operation> {
    let path = || proptest::sample::select(&["a", "a.b", "a/b", "a/b/c", "d/b", "d", "é"][..]);
    let text = || "(one|two|é|😀|👨‍👩‍👧|你| |\n|\r\n|\r|\u{feff}){0,12}";
    prop_oneof![
        4 => (path(), text()).prop_map(|(at, text)| Operation::Write(at, text.into())),
        1 => (path(), any::<[u8; 3]>()).prop_map(|(at, bytes)| Operation::Write(at, bytes.into())),
        2 => (path(), text()).prop_map(|(at, text)| Operation::Append(at, text)),
        3 => (path(), 0..8usize, 0..12usize, text()).prop_map(|(at, start, end, text)| Operation::Patch(at, start, end, text)),
        3 => (path(), path(), any::<bool>()).prop_map(|(from, to, overwrite)| Operation::Move(from, to, overwrite)),
        1 => path().prop_map(Operation::Delete),
        1 => Just(Operation::Restart),
    ]
}

fn inside<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    path.strip_prefix(directory).filter(|rest| rest.starts_with('/'))
}

/// The map after an operation, or `None` if it must be refused.
fn expected(mut model: Model, operation: &Operation) -> Option<Model> {
    match operation.clone() {
        Operation::Write(at, bytes) => drop(model.insert(at.to_owned(), bytes)),
        Operation::Append(at, text) => model.entry(at.to_owned()).or_default().extend(text.bytes()),
        Operation::Patch(at, start, end, text) => {
            let old: Vec<char> = str::from_utf8(model.get(at)?).ok()?.chars().collect();
            old.get(start..end)?;
            let new: String = old[..start]
                .iter()
                .copied()
                .chain(text.chars())
                .chain(old[end..].iter().copied())
                .collect();
            model.insert(at.to_owned(), new.into());
        }
        Operation::Move(from, to, overwrite) => {
            let is_taken = |model: &Model, at: &str| {
                model.keys().any(|path| path == at || inside(path, at).is_some())
            };
            let is_file = model.contains_key(from);
            if !is_taken(&model, from) || (!is_file && inside(to, from).is_some()) {
                return None;
            }
            if from != to
                && !overwrite
                && if is_file { model.contains_key(to) } else { is_taken(&model, to) }
            {
                return None;
            }
            let moved: Vec<_> = model
                .extract_if(.., |path, _| path == from || inside(path, from).is_some())
                .collect();
            model.extend(
                moved
                    .into_iter()
                    .map(|(path, bytes)| (format!("{to}{}", &path[from.len()..]), bytes)),
            );
        }
        Operation::Delete(at) => drop(model.remove(at)?),
        Operation::Restart => {}
    }
    let is_tree =
        model.keys().all(|outer| model.keys().all(|inner| inside(inner, outer).is_none()));
    is_tree.then_some(model)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn one_client_agrees_with_a_map(operations in proptest::collection::vec(operation(), 1..40)) {
        let (mut peer, mut model) = (Peer::local(), Model::new());
        for operation in operations {
            let next = expected(model.clone(), &operation);
            let write = |at, edit| peer.stash.write(&path(at), &edit).map(drop);
            let result = match operation {
                Operation::Write(at, bytes) => write(at, Edit::Content(bytes)),
                Operation::Append(at, text) => write(at, Edit::Append(text.into())),
                Operation::Patch(at, start, end, text) => write(at, Edit::Patch { start, end, text }),
                Operation::Move(from, to, overwrite) => peer.stash.rename(&path(from), &path(to), overwrite).map(drop),
                Operation::Delete(at) => peer.stash.remove(&path(at)),
                Operation::Restart => {
                    peer = peer.reopened();
                    peer.stash.check().map(drop)
                }
            };
            prop_assert_eq!(result.is_ok(), next.is_some(), "{:?}", result);
            model = next.unwrap_or(model);

            let read = |path: stash_engine::FilePath| (path.to_string(), peer.stash.read(&path).unwrap().content);
            prop_assert_eq!(&peer.stash.glob("**").unwrap().into_iter().map(read).collect::<Model>(), &model);
            let mut root: Vec<&str> = model.keys().filter_map(|path| path.split_inclusive('/').next()).collect();
            root.dedup();
            prop_assert_eq!(peer.stash.list(None).unwrap(), root);
        }
    }
}
