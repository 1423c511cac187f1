//! Deleting and moving files.

use std::collections::BTreeSet;

use super::base::check_seen;
use super::links::{self, breakages};
use crate::crdt::Doc;
use crate::model::{DocId, Entry, Error, FilePath, Plan, Result, Step, Tombstone, Version};
use crate::replica::{Changeset, Replica, Transaction};

/// Gives the version at which a caller saw the file at a path, if it has read it.
pub(super) type SeenVersions<'a> = &'a dyn Fn(&FilePath) -> Result<Option<Version>>;

/// How to move.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct MoveOptions {
    /// Replaces a file that is in the way, and merges into a directory that exists.
    pub overwrite: bool,
    /// Rewrites, in the same step, the wikilinks and relative Markdown links that would break.
    pub update_links: bool,
}

/// What a move did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// The old and the new path of each file.
    pub files: Vec<(FilePath, FilePath)>,
    /// How many links were rewritten.
    pub links_updated: usize,
    /// How many no longer lead where they did.
    pub links_broken: usize,
}

pub(crate) fn remove(replica: &Replica, path: &FilePath, seen: SeenVersions<'_>) -> Result<()> {
    replica.transact(|tx| {
        if !files_under(tx, path)?.is_empty() {
            return Err(Error::IsDirectory(path.clone()));
        }
        let mut plan = Plan::default();
        delete(tx, path, seen, &mut plan)?;
        tx.restructure(plan)
    })
}

/// Adds a file's deletion to a plan. Fails if it has changed since the caller saw it.
pub(super) fn delete(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    seen: SeenVersions<'_>,
    plan: &mut Plan,
) -> Result<()> {
    let Entry { doc, .. } = tx.entry(path)?;
    tx.check_writable(path)?;
    seen(path)?.map_or(Ok(()), |seen| check_seen(tx, path, &seen))?;
    plan.delete(&doc, tx.tombstone(&doc, path)?);
    Ok(())
}

pub(crate) fn remove_all(
    replica: &Replica,
    path: &FilePath,
    seen: SeenVersions<'_>,
) -> Result<usize> {
    replica.transact(|tx| {
        let mut files = files_under(tx, path)?;
        if files.is_empty() {
            files.push((path.clone(), tx.entry(path)?));
        }
        let mut plan = Plan::default();
        files.iter().try_for_each(|(path, _)| delete(tx, path, seen, &mut plan))?;

        tx.restructure(plan).map(|()| files.len())
    })
}

pub(crate) fn rename(
    replica: &Replica,
    from: &FilePath,
    to: &FilePath,
    MoveOptions { overwrite, update_links }: MoveOptions,
    seen: SeenVersions<'_>,
) -> Result<Moved> {
    links::prepare(replica)?;
    replica.transact(|tx| {
        let moves = moves(tx, from, to)?;
        if from == to {
            return Ok(Moved::default());
        }
        for (from, to, _) in &moves {
            tx.check_writable(from).and_then(|()| tx.check_writable(to))?;
        }
        let leaving: BTreeSet<&str> = moves.iter().map(|(from, ..)| from.as_str()).collect();
        let is_directory_move = !leaving.contains(from.as_str());
        if is_directory_move && !overwrite && !files_under(tx, to)?.is_empty() {
            return Err(Error::FileExists(to.clone()));
        }
        let mut plan = Plan::default();
        for (_, target, _) in &moves {
            match obstacle(tx, target, &leaving)? {
                Some(_) if overwrite => delete(tx, target, seen, &mut plan)?,
                Some(_) => return Err(Error::FileExists(target.clone())),
                None => {}
            }
        }
        let files = Vec::from_iter(moves.iter().map(|(from, to, _)| (from.clone(), to.clone())));
        plan.relocate(moves);
        let (breakages, mut links_updated) = (breakages(tx, &files)?, 0);
        if update_links && !breakages.is_empty() {
            let changeset = Changeset::new(tx)?;
            for note in &breakages {
                links_updated += note.mend(tx, &changeset)?;
            }
            tx.commit_changeset(changeset, plan)?;
        } else {
            tx.restructure(plan)?;
        }
        let links_broken = breakages.iter().map(|note| note.count).sum::<usize>() - links_updated;
        Ok(Moved { files, links_updated, links_broken })
    })
}

/// Moves documents to these paths from wherever they are, deleted or not, in one change.
pub(crate) fn place_all(tx: &mut Transaction<'_>, wanted: Vec<(FilePath, DocId)>) -> Result<()> {
    let (mut moves, mut plan, mut is_clear) = (Vec::new(), Plan::default(), true);
    for (to, doc) in &wanted {
        is_clear &= tx.paths().is_free(to)?;
        match tx.paths().find(doc)? {
            Some((from, entry)) => moves.push((from, to.clone(), entry)),
            None => {
                plan.steps.push(Step::Put(to.clone(), Entry::new(doc.clone(), doc.created())));
            }
        }
    }
    moves.retain(|(from, to, _)| from != to);
    plan.relocate(moves);
    if is_clear { tx.restructure(plan) } else { tx.restructure_among_rivals(plan) }
}

/// Deletes files for someone who had seen them at these versions. One that has been moved since
/// stays, and one that has been edited comes back.
pub(crate) fn delete_as_seen<'a>(
    tx: &mut Transaction<'_>,
    files: impl Iterator<Item = (FilePath, &'a Version)>,
) -> Result<()> {
    let (mut plan, mut is_seen) = (Plan::default(), true);
    for (path, version) in files {
        let (path, doc) = (&path, &version.doc);
        match tx.version(path)? {
            Some(now) if now == *version => plan.delete(doc, tx.tombstone(doc, path)?),
            Some(now) if now.doc == *doc => {
                let seen = |it: &Doc| it.resolve(&version.heads).map(|at| it.seen_at(&at));
                let Some(seen) = tx.inspect(doc, path, seen)? else { continue };
                plan.delete(doc, Tombstone { path: path.clone(), seen });
                is_seen = false;
            }
            _ => {}
        }
    }
    if is_seen { tx.restructure(plan) } else { tx.restructure_among_rivals(plan) }
}

/// The files in a directory, at any depth, that are not hidden.
fn files_under(tx: &Transaction<'_>, directory: &FilePath) -> Result<Vec<(FilePath, Entry)>> {
    let mut files = tx.paths().files(&format!("{directory}/"))?;
    files.retain(|(path, _)| !tx.replica.hides(path));
    Ok(files)
}

/// `path`, or else the first conflict copy of it for `doc` that is not taken.
pub(super) fn free_path(
    path: &FilePath,
    doc: &DocId,
    is_taken: impl Fn(&FilePath) -> Result<bool>,
) -> Result<FilePath> {
    let (mut place, mut attempt) = (path.clone(), 0);
    while is_taken(&place)? {
        attempt += 1;
        place = path.conflict_copy(doc, attempt);
    }
    Ok(place)
}

fn moves(
    tx: &Transaction<'_>,
    from: &FilePath,
    to: &FilePath,
) -> Result<Vec<(FilePath, FilePath, Entry)>> {
    if let Some(entry) = tx.paths().entry(from.as_str())?.filter(|_| !tx.replica.hides(from)) {
        return Ok(vec![(from.clone(), to.clone(), entry)]);
    }
    let prefix = format!("{from}/");
    let files = files_under(tx, from)?;
    if files.is_empty() {
        return Err(Error::FileNotFound(from.clone()));
    }
    if to.as_str().starts_with(&prefix) {
        return Err(Error::invalid("path", to.as_str(), "a directory cannot move into itself"));
    }
    let target = |path: &FilePath| format!("{to}/{}", &path.as_str()[prefix.len()..]).parse();
    files.into_iter().map(|(path, entry)| target(&path).map(|to| (path, to, entry))).collect()
}

/// The file that would still be at `target` once the paths in `leaving` are gone. Fails if a
/// file could not go there at all.
fn obstacle(
    tx: &Transaction<'_>,
    target: &FilePath,
    leaving: &BTreeSet<&str>,
) -> Result<Option<Entry>> {
    let staying =
        |path: &str| Ok::<_, Error>(tx.paths().entry(path)?.filter(|_| !leaving.contains(path)));
    for directory in target.ancestors() {
        if staying(directory)?.is_some() {
            return Err(Error::IsFile(directory.parse()?));
        }
    }
    if tx.paths().names(&format!("{target}/"))?.iter().any(|path| !leaving.contains(path.as_str()))
    {
        return Err(Error::IsDirectory(target.clone()));
    }
    staying(target.as_str())
}
