//! Settling conflicts, for every replica.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use super::base::check_seen;
use super::conflicts::{Conflict, ConflictKind, concerning, key_of};
use super::organise::{SeenVersions, delete};
use crate::crdt::Note;
use crate::model::{Error, FilePath, Plan, Result, Splice, Step, Version, merge, text};
use crate::replica::{Replica, Transaction};

/// How to settle a conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// With the files as they are.
    Current,
    /// With this side alone, counting from 1.
    Side(usize),
}

impl FromStr for Keep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(number @ 1..) => Ok(Self::Side(number)),
            _ if text.trim().eq_ignore_ascii_case("current") => Ok(Self::Current),
            _ => Err(Error::invalid("side", text, "give a side's number, from 1, or \"current\"")),
        }
    }
}

/// A file's conflicts at one moment, and the versions of the files that they are between.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    ids: BTreeSet<String>,
    pub(crate) versions: BTreeMap<FilePath, Version>,
}

impl Snapshot {
    pub(crate) fn of(tx: &mut Transaction<'_>, path: &FilePath) -> Result<Self> {
        let mut snapshot = Self::default();
        snapshot.versions.extend(tx.version(path)?.map(|it| (path.clone(), it)));
        for Conflict { id, path, .. } in concerning(tx, path)? {
            for path in path.original(&tx.entry(&path)?.doc).into_iter().chain([path]) {
                snapshot.versions.extend(tx.version(&path)?.map(|it| (path, it)));
            }
            snapshot.ids.insert(id);
        }
        Ok(snapshot)
    }
}

/// With `known`, the most that the caller can know of, it settles no conflict that was neither named
/// nor among those, and deletes no file that has changed since the caller saw it.
pub(crate) fn resolve(
    replica: &Replica,
    path: &FilePath,
    id: Option<&str>,
    keep: Keep,
    known: Option<(&Snapshot, SeenVersions<'_>)>,
) -> Result<usize> {
    replica.transact(|tx| {
        // This brings the file's rows up to date.
        tx.version(path)?;
        let chosen = choose(tx, path, id, keep)?;
        chosen.iter().try_for_each(|conflict| tx.check_writable(&conflict.path))?;
        let seen = known.map_or::<SeenVersions<'_>, _>(&|_| Ok(None), |(_, seen)| seen);
        if let Some((snapshot, _)) = known.filter(|_| id.is_none()) {
            if chosen.iter().any(|conflict| !snapshot.ids.contains(&conflict.id)) {
                return Err(Error::changed_since_read(path));
            }
            if let Some(version) = (chosen.len() > 1).then(|| seen(path)).transpose()?.flatten() {
                check_seen(tx, path, &version)?;
            }
        }
        let (overlaps, files): (Vec<_>, Vec<_>) =
            chosen.iter().partition(|it| it.kind == ConflictKind::Overlap);
        if !overlaps.is_empty() {
            settle_overlaps(tx, path, &overlaps, keep)?;
        }
        files.into_iter().try_for_each(|conflict| settle_file(tx, conflict, keep, seen))?;
        Ok(chosen.len())
    })
}

/// The conflicts that are meant. A number means one thing in a passage and another for a whole
/// file, so it serves several conflicts only if all are overlaps.
fn choose(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    id: Option<&str>,
    keep: Keep,
) -> Result<Vec<Conflict>> {
    tx.entry(path)?;
    let mut chosen = concerning(tx, path)?;
    let ids = chosen.iter().take(10).map(|it| it.id.as_str()).collect::<Vec<_>>().join(", ");
    let refuse = |why: String| Err(Error::Edit(why));
    if chosen.is_empty() {
        return refuse(format!("{path} has no conflict"));
    }
    chosen.retain(|conflict| id.is_none_or(|id| id.trim().eq_ignore_ascii_case(&conflict.id)));
    let fewest = chosen.iter().map(|conflict| conflict.sides.len()).min();
    let is_mixed = chosen.len() > 1 && chosen.iter().any(|it| it.kind != ConflictKind::Overlap);
    match (keep, fewest) {
        (_, None) => Err(Error::invalid(
            "conflict id",
            id.unwrap_or_default(),
            format!("those of {path} are {ids}"),
        )),
        (Keep::Side(_), _) if is_mixed => {
            refuse(format!("{path} has conflicts of several kinds; name one by its id: {ids}"))
        }
        (Keep::Side(number), Some(fewest)) if !(1..=fewest).contains(&number) => {
            refuse(format!("There is no side {number}: a conflict of {path} has only {fewest}"))
        }
        _ => Ok(chosen),
    }
}

fn settle_overlaps(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    chosen: &[&Conflict],
    keep: Keep,
) -> Result<()> {
    let id = tx.entry(path)?.doc;
    let summary = tx.require(&id, path)?;
    let old = String::from_utf8(tx.body(&summary, path)?.into_bytes());
    let old = old.map_err(|_| Error::NotText(path.clone()))?;
    let (mut splices, mut closed) = (Vec::<Splice>::new(), Vec::new());
    for (_, overlap) in tx.paths().overlaps(&id)? {
        if chosen.iter().any(|conflict| conflict.key == key_of(&id, &overlap)) {
            let side =
                if let Keep::Side(number) = keep { overlap.listed().nth(number - 1) } else { None };
            if side.is_some_and(|side| !overlap.has_room(&old, side)) {
                return Err(Error::Edit(format!(
                    "{path} no longer has a place for that side, since it has changed; edit it instead"
                )));
            }
            splices.extend(side.map(|side| overlap.keep(&old, side)).unwrap_or_default());
            closed.push(overlap.id);
        }
    }
    // A conflict that lies in the passage of another goes with that.
    splices.sort_by_key(|splice| (splice.range.start, std::cmp::Reverse(splice.range.end)));
    splices.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    let new = text::apply(&old, &splices);
    if merge::spoils_data(path.as_str(), &old, &new) {
        return Err(Error::Edit(format!(
            "{path} has changed, and that side would now break its data; edit it instead"
        )));
    }
    let (mut journal, _) = tx.check_out(&id)?.ok_or_else(|| tx.absence(&id, path))?;
    journal.doc.settle(&old, &splices, closed, &tx.signer(), Note::default())?;
    tx.commit(&id, journal).map(drop)
}

fn settle_file(
    tx: &mut Transaction<'_>,
    conflict: &Conflict,
    keep: Keep,
    seen: SeenVersions<'_>,
) -> Result<()> {
    let (path, mut plan) = (&conflict.path, Plan::default());
    let entry = tx.entry(path)?;
    let original = path.original(&entry.doc).filter(|_| conflict.sides.len() > 1);
    match (conflict.kind, keep, original) {
        (ConflictKind::Revived, Keep::Side(2), _)
        | (ConflictKind::Copy, Keep::Side(1), Some(_)) => {
            delete(tx, path, seen, &mut plan)?;
        }
        (ConflictKind::Revived, ..) => plan.steps.push(Step::Acknowledge(path.clone())),
        (_, Keep::Side(2), Some(original)) => {
            delete(tx, &original, seen, &mut plan)?;
            plan.relocate(vec![(path.clone(), original, entry)]);
        }
        _ => plan.steps.push(Step::Accept(path.clone())),
    }
    tx.restructure(plan)
}
