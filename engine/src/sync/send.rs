//! What the remote lacks, and the record that it has been sent.

use super::receive::settle;
use super::render::{plan_rendering, restructured};
use super::spool::Spool;
use super::state::{OutsideState, RemoteState};
use super::whole::WholeFile;
use super::{format, tails};
use crate::crdt::{Heads, whole_prefix};
use crate::model::{At, DocId, FilePath, RemoteError, Result, excerpt};
use crate::provider::{Content, Outgoing, Push, Pushed, Revision};
use crate::replica::{Kind, RemoteCopy, Transaction};

/// How one document differs between here and the remote.
#[derive(Debug)]
pub(super) struct Difference {
    pub(super) id: DocId,
    /// The remote lacks changes to it.
    pub(super) send: bool,
    /// It has changed here too, and can be sent once the remote's new copy has been merged.
    waits: bool,
    /// It is deleted, by someone who had seen all that the remote's copy holds.
    pub(super) remove: bool,
    pub(super) path: Option<FilePath>,
    remote_paths: Vec<String>,
}

impl Difference {
    fn is_pending(&self) -> bool {
        self.send || self.waits
    }

    fn has_moved(&self) -> bool {
        !self.remote_paths.iter().map(String::as_str).eq(self.path.iter().map(FilePath::as_str))
    }
}

/// Everything for one push, gathered in one hold of the lock so that it is consistent.
#[derive(Debug, Default)]
pub(super) struct PreparedPush {
    pub(super) differences: Vec<Difference>,
    /// The heads of each document that is put.
    pub(super) documents: Vec<(DocId, Heads)>,
    /// At a store that can append, how long each of their objects is then.
    pub(super) lengths: Option<Vec<(DocId, u64)>>,
    /// The format that it gives the remote, if it sets one.
    pub(super) format: Option<u64>,
    pub(super) push: Push,
}

impl PreparedPush {
    pub(super) fn new(appends: bool) -> Self {
        Self { lengths: appends.then(Vec::new), ..Self::default() }
    }

    /// Adds a document that is at `heads`: its bytes or, if that will do, only their end.
    pub(super) fn add(
        &mut self,
        tx: &mut Transaction<'_>,
        id: &DocId,
        (bytes, heads): (&[u8], Heads),
        spool: &Spool,
    ) -> Result<()> {
        let tail = self.lengths.is_some().then(|| tails::to_send(tx, id, bytes, &heads));
        match tail.transpose()?.flatten() {
            Some((end, tail)) => {
                self.push.append_to.insert(id.object_name(), end.fingerprint);
                self.put(id, spool.add(&tail), heads, end.len);
            }
            None => self.put(id, spool.add(bytes), heads, 0),
        }
        Ok(())
    }

    fn put(&mut self, id: &DocId, content: Content, heads: Heads, offset: u64) {
        if let Some(lengths) = &mut self.lengths {
            lengths.push((id.clone(), offset + content.size()));
        }
        self.push.put.insert(id.object_name(), content);
        self.documents.push((id.clone(), heads));
    }

    /// Adds a document as it is here. Returns false if it proves to be damaged.
    fn add_stored(&mut self, tx: &mut Transaction<'_>, id: &DocId, spool: &Spool) -> Result<bool> {
        let Some(summary) = tx.summary(id)? else { return Ok(false) };
        if let Some(file) = WholeFile::of(tx.replica, &summary) {
            self.put(id, file.document(), summary.heads, 0);
            return Ok(true);
        }
        let Some(Outgoing { bytes, .. }) = outgoing(tx, id)? else { return Ok(false) };
        self.add(tx, id, (&bytes, summary.heads), spool).map(|()| true)
    }
}

/// How many files have changes that the remote lacks.
pub(crate) fn pending(tx: &mut Transaction<'_>) -> Result<usize> {
    if tx.key().is_none() || tx.is_read_only() {
        return Ok(0);
    }
    let differences = differences(tx)?;
    // Only a store reports the remote's paths, and they differ only while the structure does.
    let restructured =
        differences.iter().any(|it| it.id.is_structure()) && RemoteState::read(tx)?.listed;
    let files = differences.iter().filter(|it| !it.id.is_structure());
    let files = files.filter(|it| it.is_pending() || (restructured && it.has_moved()));
    Ok(files.count().max(usize::from(differences.iter().any(Difference::is_pending))))
}

/// Compares the touched documents with the remote, the structure last, and untouches the equal.
pub(super) fn differences(tx: &mut Transaction<'_>) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for id in tx.remote().touched()? {
        let summary = tx.summary(&id)?;
        let summary = summary.filter(|summary| id.is_structure() || summary.kind != Kind::Nothing);
        let path = tx.paths().find(&id)?.map(|(path, _)| path);
        let is_live = path.is_some() || id.is_structure();
        let mut waits = false;
        let (send, remove) = match (summary, tx.remote().copy(&id)?) {
            (Some(summary), RemoteCopy::Unmerged) if is_live => {
                waits = !tx.remote().was_at(&id, &summary.heads)?;
                (false, false)
            }
            (_, RemoteCopy::Unmerged) => (false, false),
            (None, copy) => (false, copy != RemoteCopy::Absent && tx.forgotten().has(&id)?),
            (Some(summary), copy) if is_live => (copy != RemoteCopy::Merged(summary.heads), false),
            // The local copy holds all that the remote's does, so to cover it is to cover both.
            (Some(_), copy) => {
                let tombstone = tx.paths().tombstone(&id)?;
                let covered = tombstone.map(|it| tx.is_covered(&id, &it)).transpose()?;
                if covered == Some(false) {
                    // It stays touched until it has been revived.
                    continue;
                }
                (false, covered.is_some() && copy != RemoteCopy::Absent)
            }
        };
        let difference =
            Difference { remote_paths: tx.remote().paths(&id)?, id, send, waits, remove, path };
        if difference.is_pending() || remove || difference.has_moved() {
            differences.push(difference);
        } else {
            tx.remote().untouch(&difference.id)?;
        }
    }
    Ok(differences)
}

/// Gathers a push on top of `base`, with the plain files too if `renders`, and with only the
/// ends of documents if `appends`.
pub(super) fn prepare_push(
    tx: &mut Transaction<'_>,
    base: Option<&Revision>,
    renders: bool,
    appends: bool,
) -> Result<PreparedPush> {
    settle(tx)?;
    let mut stale = renders.then(|| restructured(tx)).transpose()?;
    let (mut prepared, differences) = (PreparedPush::new(appends), differences(tx)?);
    let (mut is_whole, spool) = (true, Spool::new(tx.layout().scratch()));
    for Difference { id, send, remove, remote_paths, .. } in &differences {
        if *send {
            is_whole &= prepared.add_stored(tx, id, &spool)?;
        }
        prepared.push.remove.extend(remove.then(|| id.object_name()));
        if let Some(stale) = &mut stale {
            stale.add(id, remote_paths);
        }
    }
    if let Some(stale) = stale {
        plan_rendering(tx, stale, &spool, &mut prepared.push)?;
    }
    // Damage found just now, or a rebuilt index, means that the remote must be read first.
    if !is_whole
        || !RemoteState::read(tx)?.describes(base)
        || !tx.remote().unmerged(false)?.is_empty()
    {
        return Err(RemoteError::lost_race().into());
    }
    prepared.push.summary = summarise(&differences, &tx.replica.author());
    Ok(PreparedPush { differences, ..prepared })
}

/// A document's file as it is, which spares loading it, once its checksums have been verified.
pub(super) fn outgoing(tx: &mut Transaction<'_>, id: &DocId) -> Result<Option<Outgoing>> {
    let Some(summary) = tx.summary(id)? else { return Ok(None) };
    let path = tx.layout().doc(id);
    let bytes = std::fs::read(&path).at(&path)?;
    if !bytes.is_empty() && whole_prefix(&bytes) == bytes.len() {
        return Ok(Some(Outgoing { bytes, id: id.clone(), heads: summary.heads.to_bytes() }));
    }
    tx.reopen(id).map(|()| None)
}

/// Notes that a push on top of `base` has landed.
pub(super) fn note_published(
    tx: &mut Transaction<'_>,
    base: Option<&Revision>,
    Pushed { revision, fingerprints }: Pushed,
    prepared: &PreparedPush,
) -> Result<()> {
    let is_current = RemoteState::update(tx, base, |state| {
        (state.revision, state.outside) = (Some(revision), OutsideState::Clear);
        let format = prepared.format.zip(fingerprints.get(format::OBJECT).cloned());
        state.format = format.or(state.format.take());
    })?;
    if !is_current {
        return Ok(());
    }
    for (id, heads) in &prepared.documents {
        note_sent(tx, id, heads, fingerprints.get(&id.object_name()).map(String::as_str))?;
    }
    tx.remote().set_ends(prepared.lengths.as_deref().unwrap_or_default())?;
    for Difference { id, remove, path, .. } in &prepared.differences {
        if *remove {
            tx.remote().set_copy(id, &RemoteCopy::Absent, None)?;
        }
        tx.remote().set_path(id, path.as_ref().map(FilePath::as_str))?;
    }
    differences(tx).map(drop)
}

pub(super) fn note_sent(
    tx: &mut Transaction<'_>,
    id: &DocId,
    heads: &Heads,
    fingerprint: Option<&str>,
) -> Result<()> {
    // If the local copy has lost changes since it was read, the remote's is to be merged again.
    let copy =
        if tx.holds(id, heads)? { RemoteCopy::Merged(heads.clone()) } else { RemoteCopy::Unmerged };
    tx.remote().set_copy(id, &copy, fingerprint)
}

fn summarise(differences: &[Difference], author: &str) -> String {
    let files = differences.iter().filter(|it| it.path.is_some() || !it.remote_paths.is_empty());
    let what = match files.collect::<Vec<_>>().as_slice() {
        [] => "Update the stash".to_owned(),
        [only] => match (&only.path, only.remote_paths.first()) {
            (Some(path), None) => format!("Add {path}"),
            (Some(path), Some(old)) if only.has_moved() => format!("Move {old} to {path}"),
            (Some(path), Some(_)) => format!("Update {path}"),
            (None, old) => format!("Delete {}", old.map_or("", String::as_str)),
        },
        many => format!("Update {} files", many.len()),
    };
    summary(&what, author)
}

/// The line for people that goes with a push.
pub(super) fn summary(what: &str, author: &str) -> String {
    format!("{} ({})", excerpt(what, 120), excerpt(author, 60)).replace(char::is_control, " ")
}
