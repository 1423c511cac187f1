//! What a round of mirroring is to do, as pure functions of the bases, the disk and the stash.

use std::collections::{BTreeMap, BTreeSet};

use super::baselines::Baseline;
use super::scan::FileState;
use crate::model::{FilePath, Version};
use crate::replica::Contents;

/// How the disk differs from the bases.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Saves {
    pub(super) edited: BTreeSet<FilePath>,
    pub(super) added: BTreeSet<FilePath>,
    pub(super) removed: BTreeSet<FilePath>,
    /// Those of them that may be an editor in mid-save.
    pub(super) suspects: BTreeSet<FilePath>,
}

pub(super) fn saves(
    bases: &BTreeMap<FilePath, Baseline>,
    disk: &BTreeMap<FilePath, FileState>,
    is_unknown: impl Fn(&FilePath) -> bool,
) -> Saves {
    let mut saves = Saves::default();
    for (path, state) in disk {
        let base = bases.get(path).map(|base| &base.state);
        if base.is_some_and(|base| base.digest == state.digest) || is_unknown(path) {
            continue;
        }
        if base.is_some() { &mut saves.edited } else { &mut saves.added }.insert(path.clone());
        if base.is_none_or(|base| 2 * state.len < base.len) {
            saves.suspects.insert(path.clone());
        }
    }
    saves.removed.extend(
        bases.keys().filter(|path| !disk.contains_key(*path) && !is_unknown(path)).cloned(),
    );
    saves.suspects.extend(saves.removed.iter().cloned());
    saves
}

impl Saves {
    pub(super) fn is_empty(&self) -> bool {
        self.edited.is_empty() && self.added.is_empty() && self.removed.is_empty()
    }

    /// Takes out, and returns, the suspects that were none in the last scan.
    pub(super) fn defer_all_but(&mut self, earlier: &BTreeSet<FilePath>) -> BTreeSet<FilePath> {
        let mut deferred: BTreeSet<FilePath> = self.suspects.difference(earlier).cloned().collect();
        // While files are still vanishing, it is too soon to count deletions or to pair moves.
        if !self.removed.is_disjoint(&deferred) {
            deferred.extend(self.removed.iter().chain(&self.added).cloned());
        }
        for paths in [&mut self.edited, &mut self.added, &mut self.removed] {
            paths.retain(|path| !deferred.contains(path));
        }
        deferred
    }
}

/// How the stash differs from the bases, at one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Update {
    Remove,
    Write,
    /// The disk has this version's content already.
    Rebase(Version),
}

/// The bases must be true of the disk wherever `is_left_alone` is false.
pub(super) fn updates(
    bases: &BTreeMap<FilePath, Baseline>,
    stash: &Contents,
    mut is_left_alone: impl FnMut(&FilePath) -> bool,
) -> Vec<(FilePath, Update)> {
    let gone =
        bases.keys().filter(|path| !stash.contains_key(*path)).map(|path| (path, Update::Remove));
    let changed =
        stash.iter().filter_map(|(path, content)| match (bases.get(path), content.as_ref()?) {
            (Some(base), (version, _)) if base.version == *version => None,
            (Some(base), (version, digest)) if base.state.digest == *digest => {
                Some((path, Update::Rebase(version.clone())))
            }
            _ => Some((path, Update::Write)),
        });
    // Removals come first: they free names for files that differ in case, and for directories.
    let updates = gone.chain(changed).map(|(path, update)| (path.clone(), update));
    updates.filter(|(path, _)| !is_left_alone(path)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, btree_set};
    use proptest::prelude::*;

    use super::*;
    use crate::model::DocId;

    fn path() -> impl Strategy<Value = FilePath> {
        "[a-f]".prop_map(|name| name.parse().unwrap())
    }

    fn state() -> impl Strategy<Value = FileState> {
        "x{0,3}".prop_map(|content| FileState::of("", content.as_bytes()))
    }

    /// A version determines its content, and two may have the same.
    fn base() -> impl Strategy<Value = Baseline> {
        (state(), 0..2u128).prop_map(|(state, doc)| {
            Baseline::new(Version { doc: DocId::new(0, doc), heads: state.digest.clone() }, state)
        })
    }

    proptest! {
        #![proptest_config(crate::model::properties::seeded(500))]

        #[test]
        fn every_known_difference_on_disk_is_taken_in_or_deferred_and_no_other(
            bases in btree_map(path(), base(), 0..6),
            disk in btree_map(path(), state(), 0..6),
            unknown in btree_set(path(), 0..3),
            earlier in btree_set(path(), 0..6),
        ) {
            let mut saves = saves(&bases, &disk, |path| unknown.contains(path));
            let deferred = saves.defer_all_but(&earlier);
            for path in bases.keys().chain(disk.keys()) {
                let (was, now) = (bases.get(path).map(|base| &base.state), disk.get(path));
                let lists = [&saves.edited, &saves.added, &saves.removed, &deferred].map(|paths| paths.contains(path));
                prop_assert_eq!(lists.iter().filter(|listed| **listed).count(), usize::from(was != now && !unknown.contains(path)));
                prop_assert!(!lists[2] || (now.is_none() && earlier.contains(path)), "a deletion must be seen twice");
                prop_assert!(!lists[1] || was.is_none());
            }
        }

        #[test]
        fn following_the_updates_makes_the_disk_the_stash_and_leaves_none(
            mut bases in btree_map(path(), base(), 0..6),
            files in btree_map(path(), proptest::option::of(base()), 0..6),
            held in btree_set(path(), 0..3),
        ) {
            let content = |file: &Option<Baseline>| file.clone().map(|it| (it.version, it.state.digest));
            let stash = files.iter().map(|(path, file)| (path.clone(), content(file))).collect();
            let before = bases.clone();
            for (path, update) in updates(&before, &stash, |path| held.contains(path)) {
                match update {
                    Update::Remove => drop(bases.remove(&path)),
                    Update::Write => drop(bases.insert(path.clone(), files[&path].clone().unwrap())),
                    Update::Rebase(version) => bases.get_mut(&path).unwrap().version = version,
                }
            }
            prop_assert_eq!(updates(&bases, &stash, |path| held.contains(path)), []);
            for path in before.keys().chain(files.keys()) {
                let is_untouched = held.contains(path) || files.get(path) == Some(&None);
                prop_assert_eq!(bases.get(path), if is_untouched { before.get(path) } else { files.get(path).and_then(Option::as_ref) });
            }
        }
    }
}
