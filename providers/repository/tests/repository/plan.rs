//! A plan leaves a valid tree and touches only what Stash manages.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stash_engine::MAX_FILE_SIZE;
use stash_engine::provider::Push;
use stash_repository::Mode::{Executable, File, Submodule, Symlink};
use stash_repository::{Entry, Tree, layout, plan};

use crate::{entry, tree_of};

fn push(render: &[(&str, &str)], unrender: &[&str]) -> Push {
    let mut push = Push::default();
    push.render = render
        .iter()
        .map(|&(path, text)| (path.parse().unwrap(), Vec::from(text).into()))
        .collect();
    push.unrender = unrender.iter().map(|&path| path.to_owned()).collect();
    push
}

fn after(base: &Tree, push: &Push) -> Tree {
    let mut tree = base.clone();
    tree.apply(&plan(base, push).unwrap().changes);
    tree
}

#[test]
fn workflows_and_gitmodules_are_neither_written_nor_removed() {
    let base = tree_of(&[(".github/workflows/ci.yml", File), (".gitmodules", File)]);
    let render = [(".GitHub/Workflows/x.yml", "x"), (".gitmodules", "x"), (".github", "x")];
    assert_eq!(after(&base, &push(&render, &[".github/workflows/ci.yml"])), base);

    let tree = after(&base, &push(&[(".github/workflows.md", "x")], &[]));
    assert_eq!(tree.get(".github/workflows.md"), Some(&entry(File, "x")));
}

#[test]
fn a_file_too_large_for_a_stash_is_neither_removed_nor_replaced() {
    let of_size = |size| Some(Entry::new(File, entry(File, "x").id, Some(size)));
    let mut base = Tree::default();
    base.apply(&[("theirs".to_owned(), of_size(MAX_FILE_SIZE + 1))].into());
    let expected = base.clone();
    base.apply(&[("ours".to_owned(), of_size(MAX_FILE_SIZE))].into());
    assert_eq!(after(&base, &push(&[], &["ours", "theirs"])), expected);
    assert_eq!(after(&base, &push(&[("theirs", "new")], &["ours"])), expected);
    assert_eq!(after(&base, &push(&[("theirs/a", "new")], &["ours", "theirs"])), expected);
}

#[test]
fn a_file_is_kept_only_while_it_is_the_one_that_was_listed() {
    let base = tree_of(&[("a", File), ("b", File), ("c", File)]);
    let mut push = push(&[("a", "new"), ("c", "new")], &["b"]);
    let listed = [("a", "a"), ("b", "b"), ("c", "older")];
    push.keep = listed.map(|(path, text)| (path.into(), entry(File, text).id.into())).into();
    let changes = plan(&base, &push).unwrap().changes;
    assert_eq!(Vec::from_iter(changes), [("c".to_owned(), Some(entry(File, "new")))]);
}

#[test]
fn an_executable_stays_so_when_edited_or_moved() {
    let base = tree_of(&[("edited", Executable), ("old", Executable)]);
    let tree = after(&base, &push(&[("edited", "x"), ("new", "old")], &["old"]));
    let expected = [("edited", &entry(Executable, "x")), ("new", &entry(Executable, "old"))];
    assert_eq!(Vec::from_iter(tree.iter()), expected);
}

#[test]
fn a_file_and_a_directory_can_swap_places() {
    let base = tree_of(&[("a", File), ("b/c", File)]);
    let tree = after(&base, &push(&[("a/c", "a/c"), ("b", "b")], &["a", "b/c"]));
    assert_eq!(tree, tree_of(&[("a/c", File), ("b", File)]));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_push_leaves_a_valid_tree_with_its_links_intact(
        entries in prop::collection::vec(
            ("[ab](/[ab]){0,2}", prop::sample::select(&[File, Executable, Symlink, Submodule][..])),
            0..6,
        ),
        render in prop::collection::btree_set("[ab](/[ab]){0,2}", 0..5),
        unrender in prop::collection::btree_set("[ab](/[ab]){0,2}", 0..5),
    ) {
        let mut base = tree_of(&[(layout::PLACEHOLDER, File)]);
        for (path, mode) in entries {
            if base.obstacles(&path).next().is_none() {
                base.extend([(path, entry(mode, "old"))]);
            }
        }
        let unrender: Vec<_> = unrender.difference(&render).map(String::as_str).collect();
        let render: Vec<_> = render.iter().map(|path| (path.as_str(), "new")).collect();
        let push = push(&render, &unrender);
        let tree = after(&base, &push);

        prop_assert!(tree.get(layout::PLACEHOLDER).is_none());
        for (path, change) in plan(&base, &push).unwrap().changes {
            prop_assert!(change.is_some() || base.get(&path).is_some());
            prop_assert!(base.get(&path).is_none_or(|entry| entry.mode.is_file()));
        }
        for (path, _) in tree.iter() {
            prop_assert_eq!(tree.obstacles(path).next(), None);
        }
        for (path, _) in render {
            let settled = |found: &_| *found == entry(File, "new") || *found == entry(Executable, "new");
            let blocked = tree.obstacles(path).next().is_some()
                || tree.get(path).is_some_and(|entry| !entry.mode.is_file());
            prop_assert!(tree.get(path).is_some_and(settled) || blocked);
        }
    }
}
