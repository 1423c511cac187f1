//! The links between notes: which lead to a file, and what a move does to them.

use std::collections::{BTreeMap, BTreeSet};

use super::search::content;
use crate::crdt::{Doc, Note};
use crate::env::batches;
use crate::model::merge::is_note;
use crate::model::notes::{Files, Link, link_name, links};
use crate::model::{FilePath, Result, Splice};
use crate::replica::{Changeset, Kind, Replica, Transaction};

/// Notes with their texts, and every file that one of their links could lead to.
struct Neighbours {
    notes: Vec<(FilePath, String)>,
    files: BTreeSet<FilePath>,
}

/// The links of one note that a move would break.
pub(super) struct Breakage {
    path: FilePath,
    text: String,
    pub(super) count: usize,
    /// For those that can be mended.
    splices: Vec<Splice>,
}

pub(crate) fn backlinks(replica: &Replica, path: &FilePath) -> Result<Vec<FilePath>> {
    prepare(replica)?;
    let Neighbours { notes, files } = replica.query(|tx| {
        tx.entry(path)?;
        Neighbours::of(tx, &[path], Vec::new())
    })?;
    let files = Files::new(files.iter().map(FilePath::as_str));
    let leads_here = |(source, text): &(FilePath, String)| {
        source != path
            && links(text)
                .iter()
                .any(|it| it.target(source.as_str(), &files) == Some(path.as_str()))
    };
    Ok(notes.into_iter().filter(leads_here).map(|(source, _)| source).collect())
}

pub(crate) fn targets(
    replica: &Replica,
    source: &FilePath,
    links: &[(&str, bool)],
) -> Result<Vec<Option<FilePath>>> {
    prepare(replica)?;
    let links = Vec::from_iter(links.iter().map(|(written, is_wiki)| Link::to(written, *is_wiki)));
    let names = links.iter().map(Link::name).collect();
    let files = replica.query(|tx| named(tx, &names))?;
    let files = Files::new(files.iter().map(FilePath::as_str));
    links.iter().map(|it| it.target(source.as_str(), &files).map(str::parse).transpose()).collect()
}

/// What would no longer lead where it does, once files have gone from the first path to the second.
pub(super) fn breakages(
    tx: &mut Transaction<'_>,
    moves: &[(FilePath, FilePath)],
) -> Result<Vec<Breakage>> {
    let to: BTreeMap<&str, &str> =
        moves.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
    // A link can also be drawn away, by a file that arrives with its target's name.
    let named = Vec::from_iter(moves.iter().flat_map(|(from, to)| [from, to]));
    let leaving = moves.iter().map(|(from, _)| from.clone()).collect();
    let Neighbours { notes, files } = Neighbours::of(tx, &named, leaving)?;
    let arrivals = BTreeSet::from_iter(to.values().copied());
    let before = Files::new(files.iter().map(FilePath::as_str));
    let after = Files::new(files.iter().map(|it| moved(&to, it.as_str())));
    let mut all = Vec::new();
    for (path, text) in notes {
        let (source, mut count, mut splices) = (moved(&to, path.as_str()), 0, Vec::new());
        let is_replaced = arrivals.contains(path.as_str()) && !to.contains_key(path.as_str());
        for link in links(&text).into_iter().filter(|_| !is_replaced) {
            if let Some(target) = link.target(path.as_str(), &before).map(|it| moved(&to, it))
                && link.target(source, &after) != Some(target)
            {
                count += 1;
                let text = link.respelled(source, target, &after);
                splices.extend(text.map(|text| Splice { range: link.range, text }));
            }
        }
        all.extend((count > 0).then_some(Breakage { path, text, count, splices }));
    }
    Ok(all)
}

fn moved<'a>(to: &BTreeMap<&str, &'a str>, path: &'a str) -> &'a str {
    to.get(path).copied().unwrap_or(path)
}

impl Breakage {
    /// Adds the mended note to a changeset, and returns how many links that mends. A note that may
    /// not be changed, or is too long to be edited in part, stays as it is.
    pub(super) fn mend(&self, tx: &mut Transaction<'_>, changeset: &Changeset) -> Result<usize> {
        let Self { path, text, splices, .. } = self;
        let id = tx.entry(path)?.doc;
        if splices.is_empty()
            || tx.check_writable(path).is_err()
            || tx.require(&id, path)?.kind != Kind::Text
        {
            return Ok(0);
        }
        let mut doc = tx.inspect(&id, path, Doc::fork)?;
        doc.splice(text.as_bytes(), splices, &tx.signer(), Note::default())?;
        changeset.add(&id, &doc).map(|()| splices.len())
    }
}

impl Neighbours {
    /// For the notes that may link to one of `targets`, and those among `sources`. None is hidden.
    fn of(
        tx: &mut Transaction<'_>,
        targets: &[&FilePath],
        mut sources: Vec<FilePath>,
    ) -> Result<Self> {
        index(tx, &tx.links().stale()?)?;
        tx.links().caught_up()?;
        let mut names = BTreeSet::from_iter(targets.iter().map(|path| link_name(path.as_str())));
        for name in &names {
            sources.extend(tx.links().naming(name)?);
        }
        sources.retain(|path| is_note(path.as_str()) && !tx.replica.hides(path));
        let mut notes = Vec::new();
        for path in BTreeSet::from_iter(sources) {
            let text = content(tx, &path, true)?.unwrap_or_default().0;
            names.extend(links(&text).iter().map(Link::name));
            notes.push((path, text));
        }
        Ok(Self { notes, files: named(tx, &names)? })
    }
}

/// The files that have one of these [names](link_name), and are not hidden.
fn named(tx: &Transaction<'_>, names: &BTreeSet<String>) -> Result<BTreeSet<FilePath>> {
    let mut files = BTreeSet::new();
    for name in names {
        files.extend(tx.links().named(name)?.into_iter().filter(|it| !tx.replica.hides(it)));
    }
    Ok(files)
}

/// Brings the index's links up to date in batches, so that a large stash keeps no writer waiting.
pub(super) fn prepare(replica: &Replica) -> Result<()> {
    replica.sweep_once()?;
    let stale = replica.query(|tx| tx.links().stale())?;
    batches(stale, |_| 0).iter().try_for_each(|paths| replica.query(|tx| index(tx, paths)))
}

fn index(tx: &mut Transaction<'_>, paths: &[FilePath]) -> Result<()> {
    for path in paths {
        tx.links().remove(path)?;
        let Some((text, digest)) = content(tx, path, is_note(path.as_str()))? else { continue };
        tx.links().add(path, &digest, &links(&text).iter().map(Link::name).collect())?;
    }
    Ok(())
}
