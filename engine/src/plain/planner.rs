//! Turns changed plain files into moves, deletions and writes, with the brake on mass deletion.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::model::{Error, FilePath, MassDeletion, Result, StashName, mergeable};

/// The most removed texts, and the most pairs of texts, that are compared line by line.
const MAX_COMPARED: (usize, usize) = (250, 2500);

/// Files that were deleted or added outside Stash, each with its content's digest if that is known.
#[derive(Debug)]
pub(crate) struct Changed {
    pub(crate) removed: BTreeMap<FilePath, Option<String>>,
    pub(crate) added: BTreeMap<FilePath, Option<String>>,
}

/// What those changes come to.
#[derive(Debug, Default)]
pub(crate) struct Edits {
    pub(crate) moves: Vec<(FilePath, FilePath)>,
    pub(crate) deletions: Vec<FilePath>,
    /// Whether the deletions are so many that they may be an accident.
    pub(crate) is_mass_deletion: bool,
}

/// Where the files are, how many there were, and what has been decided about deleting most of them.
#[derive(Debug)]
pub(crate) struct Brake {
    pub(crate) stash: StashName,
    pub(crate) place: String,
    pub(crate) total: usize,
    pub(crate) decision: MassDeletion,
}

impl Brake {
    /// Whether deleting `count` files is a mass deletion. Fails if it is, and nobody has decided.
    pub(crate) fn check(&self, count: usize) -> Result<bool> {
        let total = self.total;
        let is_mass = (count >= 10 && 2 * count > total) || (count >= 2 && count == total);
        if is_mass && self.decision == MassDeletion::Pause {
            let (stash, place) = (self.stash.clone(), self.place.clone());
            return Err(Error::MassDeletion { stash, place, count, total });
        }
        Ok(is_mass)
    }
}

/// Tells which of the files that vanished and appeared together were really moved: first those with
/// equal content, then texts that share most of their lines. `text` gives a removed file's content
/// as it was and an added one's as it is, unless that is too long to merge.
pub(crate) fn plan(
    Changed { mut removed, added }: Changed,
    text: impl Fn(&FilePath) -> Option<Vec<u8>>,
    brake: &Brake,
) -> Result<Edits> {
    let mut by_digest = HashMap::<String, Vec<FilePath>>::new();
    for (path, digest) in removed.iter().rev() {
        digest.clone().inspect(|it| by_digest.entry(it.clone()).or_default().push(path.clone()));
    }
    let (mut moves, mut unpaired) = (Vec::new(), Vec::new());
    for (to, digest) in added {
        match digest.and_then(|digest| by_digest.get_mut(&digest)?.pop()) {
            Some(from) => moves.extend(removed.remove_entry(&from).map(|(from, _)| (from, to))),
            None => unpaired.push(to),
        }
    }
    let texts = |path: FilePath| Some((text(&path).filter(|it| mergeable(it).is_some())?, path));
    let wanted = if unpaired.is_empty() { 0 } else { MAX_COMPARED.0 };
    let mut old: Vec<_> = removed.keys().cloned().filter_map(texts).take(wanted).collect();
    let wanted = MAX_COMPARED.1.checked_div(old.len()).unwrap_or(0);
    for (new, to) in unpaired.into_iter().filter_map(texts).take(wanted) {
        if let Some(at) = old.iter().position(|(old, _)| resembles(old, &new)) {
            let (_, from) = old.remove(at);
            removed.remove(&from);
            moves.push((from, to));
        }
    }
    let is_mass_deletion = brake.check(removed.len())?;
    Ok(Edits { moves, deletions: removed.into_keys().collect(), is_mass_deletion })
}

/// Whether both are text, and more than half of the longer is lines that the other has too.
fn resembles(one: &[u8], other: &[u8]) -> bool {
    let (Some(one), Some(other)) = (mergeable(one), mergeable(other)) else { return false };
    let known: HashSet<&str> = one.split_inclusive('\n').collect();
    let shared = other.split_inclusive('\n').filter(|line| known.contains(line));
    2 * shared.map(str::len).sum::<usize>() > one.len().max(other.len())
}
