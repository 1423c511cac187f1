//! The files as they were at a time, beside the files as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use super::{Goal, Target};
use crate::crdt::{Body, Doc};
use crate::files::history::{hunks, seconds};
use crate::model::{DocId, Entry, Error, FilePath, Result, Step, Tree, repair};
use crate::replica::{EventFilter, Replica, Transaction};

/// How one file differs from what it was.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileDiff {
    /// Its path then, or `None` if it is new.
    pub from: Option<FilePath>,
    /// Its path now, or `None` if it has been deleted.
    pub to: Option<FilePath>,
    /// The hunks of a unified diff, empty if it has only moved. `None` if a side is not text, or is
    /// not on this replica.
    pub hunks: Option<String>,
}

/// One file, which may have been several documents.
struct Pair {
    then: Option<(FilePath, DocId)>,
    now: Option<(FilePath, Entry)>,
}

/// The goals that take everything within `scope` back to the end of the second `at`.
pub(super) fn goals(
    tx: &mut Transaction<'_>,
    scope: Option<&FilePath>,
    at: i64,
) -> Result<Vec<Goal>> {
    let mut goals = Vec::new();
    for Pair { then, now } in changed_since(tx, scope, at)? {
        let name = then.as_ref().map(|(path, _)| path.to_string()).unwrap_or_default();
        let rewrite = |doc: &Doc| {
            let Some(mut now) = doc.text_state()? else { return Ok(None) };
            let Some(Body::Text(then)) = doc.body_as_of(at, &name)? else { return Ok(None) };
            now.restate(then);
            Ok(Some(now))
        };

        let wanted = then.map(|(path, doc)| Target::new(tx, (&doc, path), rewrite)).transpose()?;
        goals.push(Goal { now, wanted });
    }
    Ok(goals)
}

/// What has happened within `scope` from the second `since` on, in order of paths.
pub(crate) fn diff_since(
    replica: &Replica,
    scope: Option<&FilePath>,
    since: SystemTime,
) -> Result<Vec<FileDiff>> {
    let at = seconds(since) - 1;
    replica.swept(false, |tx| {
        let mut diffs = Vec::new();
        for Pair { then, now } in changed_since(tx, scope, at)? {
            let (from, old) = then.unzip();
            let (to, new) = now.map(|(path, entry)| (path, entry.doc)).unzip();
            let name = from.as_ref().map_or("", FilePath::as_str);
            let mut content = |doc: Option<DocId>, at| -> Result<_> {
                let Some(doc) = doc else { return Ok(Some(Vec::new())) };
                let body = tx.with_document(&doc, |doc| doc.body_as_of(at, name))?.transpose()?;
                Ok(body.flatten().map(Body::into_bytes))
            };
            let sides = content(old, at)?.zip(content(new, i64::MAX)?);
            let hunks = sides.and_then(|(old, new)| hunks(&old, &new));
            if from != to || hunks.as_deref() != Some("") {
                diffs.push(FileDiff { from, to, hunks });
            }
        }
        diffs.sort_by_key(|diff| diff.to.clone().or(diff.from.clone()));
        Ok(diffs)
    })
}

/// The files that are or were within `scope`, and may have changed. Fails if there are no such files.
fn changed_since(tx: &mut Transaction<'_>, scope: Option<&FilePath>, at: i64) -> Result<Vec<Pair>> {
    let (mut then, mut pairs, mut others) = (places_at(tx, at)?, Vec::new(), Vec::new());
    for (path, entry) in tx.paths().files("")? {
        match then.remove_entry(&entry.doc) {
            Some((doc, old)) => {
                pairs.push(Pair { then: Some((old, doc)), now: Some((path, entry)) });
            }
            None => others.push((path, entry)),
        }
    }
    for (path, entry) in others {
        let replaced = tx.ancestry(&entry.doc)?.iter().find_map(|doc| then.remove_entry(doc));
        pairs.push(Pair { then: replaced.map(|(doc, old)| (old, doc)), now: Some((path, entry)) });
    }
    pairs.extend(then.into_iter().map(|(doc, old)| Pair { then: Some((old, doc)), now: None }));

    let hidden = tx.hidden_documents()?;
    pairs.retain(|Pair { then, now }| {
        let sides = [
            then.as_ref().map(|(path, doc)| (path, doc)),
            now.as_ref().map(|(path, it)| (path, &it.doc)),
        ];
        sides.iter().flatten().any(|(path, _)| path.is_within(scope))
            && !sides
                .iter()
                .flatten()
                .any(|(path, doc)| tx.replica.hides(path) || hidden.contains(doc))
    });
    if let Some(path) = scope.filter(|_| pairs.is_empty()) {
        return Err(Error::FileNotFound(path.clone()));
    }

    let all = EventFilter { docs: None, left: None, after: 0, offset: 0, limit: usize::MAX };
    let later = tx.events().list(&all)?.into_iter().filter(|event| event.time > at);
    let edited: BTreeSet<DocId> = later.map(|event| event.doc).collect();
    pairs.retain(|pair| match (&pair.then, &pair.now) {
        (Some((old, doc)), Some((path, entry))) => {
            old != path || *doc != entry.doc || edited.contains(doc)
        }
        _ => true,
    });
    Ok(pairs)
}

/// Where each document was, less those that have been forgotten since.
fn places_at(tx: &mut Transaction<'_>, at: i64) -> Result<BTreeMap<DocId, FilePath>> {
    let past = |doc: &Doc| {
        let heads = doc.heads_where(|change| change.time <= at);
        heads.map(|heads| doc.fork().rewound(&heads)).transpose()
    };
    let claims = tx.inspect_structure(past)??.map(|doc| doc.tree().claims).unwrap_or_default();
    // Replicas that were apart then may each have had a file at one path.
    let tree = Tree { claims, ..Tree::default() };
    let mut files = tree.files();
    for step in repair::plan(&tree, &mut |id| tx.facts(id))?.steps {
        match step {
            Step::Remove(key) => drop(files.remove(key.as_str())),
            Step::Put(path, entry) => drop(files.insert(path, entry)),
            _ => {}
        }
    }
    let mut places = BTreeMap::new();
    for (path, entry) in files {
        places.extend(tx.forgotten().heir(&entry.doc)?.map(|doc| (doc, path)));
    }
    Ok(places)
}
