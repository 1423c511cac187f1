//! Decides how to mend a structure after a merge, so that every document has one path of its own.
//!
//! The plan depends only on its input, so replicas that repair at once agree, and a repaired
//! structure needs no further repair.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::error::Result;
use super::names::{DocId, FilePath};
use super::report::ChangeKind;
use super::tombstone::{Seen, Tombstone};
use super::tree::{Entry, FileEvent, Plan, Step, Tree};

/// What a repair needs to know of a document that is whole. One that is missing or damaged has
/// no facts, and so is never taken for empty or identical.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub(crate) empty: bool,
    pub(crate) digest: String,
    pub(crate) seen: Seen,
}

type Lookup<'a> = &'a mut dyn FnMut(&DocId) -> Result<Option<Facts>>;

/// The steps that repair `tree`. `facts` is asked only about contested and deleted documents.
pub(crate) fn plan(tree: &Tree, facts: Lookup<'_>) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut wishes = paths_by_document(tree);
    let named: HashSet<&DocId> = tree.claims.iter().map(|claim| &claim.entry.doc).collect();
    let may_return = |doc: &DocId| !named.contains(doc) && !tree.forgotten.contains_key(doc);
    for (doc, tombstone) in tree.tombstones.iter().filter(|(doc, _)| may_return(doc)) {
        if facts(doc)?.is_some_and(|facts| !tombstone.seen.covers(&facts.seen)) {
            let entry = Entry { revived: true, ..Entry::new(doc.clone(), doc.created()) };
            plan.events.push(FileEvent::new(ChangeKind::Revived, doc, &tombstone.path));
            wishes.entry(tombstone.path.clone()).or_default().push(entry);
        }
    }
    for doc in tree.forgotten.keys().filter(|doc| !named.contains(doc)) {
        if let Some((path, heir)) = deleted_heir(tree, doc, facts)? {
            wishes.entry(path.clone()).or_default().retain(|entry| entry.doc != *heir);
        }
    }
    wishes.retain(|_, entries| !entries.is_empty());
    let files = settle_paths(wishes, facts, &mut plan)?;
    for (doc, tombstone) in &tree.tombstones {
        // It was brought back, or only moved, so nothing here may pass for its deletion.
        if tree.forgotten.contains_key(doc) && named.contains(doc) {
            plan.steps.retain(|step| !matches!(step, Step::Bury(buried, _) if buried == doc));
            let unbury = || Step::Unbury(doc.clone(), tombstone.path.clone());
            plan.steps.extend((!tombstone.seen.is_empty()).then(unbury));
        }
    }

    plan.steps.extend(rewrite(tree, files));
    Ok(plan)
}

/// The heir of a document that was deleted or replaced apart from being forgotten, and where that
/// was, if the heir has nothing that the deleter had not seen.
fn deleted_heir<'a>(
    tree: &'a Tree,
    doc: &DocId,
    facts: Lookup<'_>,
) -> Result<Option<(&'a FilePath, &'a DocId)>> {
    let fate = &tree.forgotten[doc];
    let is_whole = |it: &&Tombstone| !it.seen.is_empty() && it.seen.covers(&fate.seen);
    let (Some(deletion), Some(heir)) = (tree.tombstones.get(doc).filter(is_whole), &fate.heir)
    else {
        return Ok(None);
    };
    let sides = tree.tombstones.get(heir).zip(facts(heir)?);
    let is_untouched = sides.is_some_and(|(made, now)| made.seen.covers(&now.seen));
    Ok(is_untouched.then_some((&deletion.path, heir)))
}

/// Gives each document one of the paths that claim it, preferring one that a person chose.
fn paths_by_document(tree: &Tree) -> BTreeMap<FilePath, Vec<Entry>> {
    let mut best = BTreeMap::new();
    for claim in &tree.claims {
        let Ok(path) = claim.key.parse::<FilePath>() else { continue };
        let entry = &claim.entry;
        let rank = (path.is_conflict_copy(&entry.doc), entry.revived, path, entry);
        let held = best.entry(&entry.doc).or_insert_with(|| rank.clone());
        if rank < *held {
            *held = rank;
        }
    }
    let mut wishes = BTreeMap::<_, Vec<_>>::new();
    for (_, _, path, entry) in best.into_values() {
        wishes.entry(path).or_default().push(entry.clone());
    }
    wishes
}

/// Gives each path to one document, and drops or renames the others that wanted it.
fn settle_paths(
    wishes: BTreeMap<FilePath, Vec<Entry>>,
    facts: Lookup<'_>,
    plan: &mut Plan,
) -> Result<BTreeMap<FilePath, Entry>> {
    let directories: HashSet<&str> = wishes.keys().flat_map(FilePath::ancestors).collect();
    let mut files = BTreeMap::new();
    for (path, entries) in &wishes {
        let is_directory = directories.contains(path.as_str());
        if let ([only], false) = (entries.as_slice(), is_directory) {
            files.insert(path.clone(), only.clone());
            continue;
        }
        let mut rivals = Vec::new();
        for entry in entries {
            rivals.push((entry.clone(), facts(&entry.doc)?));
        }
        rivals
            .sort_by_key(|(entry, facts)| (facts.as_ref().is_some_and(|f| f.empty), entry.clone()));

        let mut kept = HashSet::new();
        for (rank, (entry, facts)) in rivals.into_iter().enumerate() {
            let redundant = facts.filter(|facts| !kept.insert(facts.digest.clone()) || facts.empty);
            if rank == 0 && !is_directory {
                files.insert(path.clone(), entry);
            } else if let Some(Facts { seen, .. }) = redundant {
                plan.steps.push(Step::Bury(entry.doc, Tombstone { path: path.clone(), seen }));
            } else {
                let mut attempt = 1;
                let copy = loop {
                    let copy = path.conflict_copy(&entry.doc, attempt);
                    let taken = wishes.contains_key(&copy) || files.contains_key(&copy);
                    if !taken && !directories.contains(copy.as_str()) {
                        break copy;
                    }
                    attempt += 1;
                };
                let event = FileEvent::new(ChangeKind::Moved, &entry.doc, &copy);
                plan.events.push(FileEvent { from: Some(path.clone()), ..event });
                files.insert(copy, Entry { accepted: false, ..entry });
            }
        }
    }
    Ok(files)
}

/// The steps that leave the structure holding exactly `files`, besides keys that are not paths.
fn rewrite(tree: &Tree, files: BTreeMap<FilePath, Entry>) -> Vec<Step> {
    let mut removed = BTreeSet::new();
    let mut in_place = HashSet::new();
    let mut displaced = HashSet::new();
    for claim in &tree.claims {
        let doc = &claim.entry.doc;
        let holder = files.get(claim.key.as_str()).map(|entry| &entry.doc);
        if !claim.stray && holder == Some(doc) {
            in_place.insert(doc);
        } else if claim.key.parse::<FilePath>().is_ok() {
            // A document that loses one path is put again at the one it keeps. Otherwise two
            // replicas that chose differently could, between them, remove both.
            displaced.insert(doc);
            match holder {
                Some(holder) if !claim.stray => displaced.insert(holder),
                _ => removed.insert((claim.stray, &claim.key)),
            };
        }
    }
    let removals = removed.into_iter().map(|(stray, key)| match stray {
        true => Step::RemoveStray(key.clone()),
        false => Step::Remove(key.clone()),
    });
    let puts =
        files.iter().filter(|(_, e)| displaced.contains(&e.doc) || !in_place.contains(&e.doc));
    removals.chain(puts.map(|(path, entry)| Step::Put(path.clone(), entry.clone()))).collect()
}
