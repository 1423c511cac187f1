//! Taking in what people did to a remote's plain files, exactly once.
//!
//! The edits are made on scratch copies of the documents that those files were rendered from, and
//! are kept only by publishing them. A replica that loses the race, or may not write, keeps
//! nothing, and gets the winner's changes by an ordinary pull.

use std::collections::{BTreeMap, BTreeSet};

use super::fetch::Fetch;
use super::format;
use super::outside_edits::{ChangedFile, Rendered};
use super::pass::{Mode, Pass};
use super::send::pending;
use super::skipped;
use super::skipped::{SkippedFiles, is_lfs_pointer};
use super::state::{OutsideState, RemoteState};
use crate::crdt::Doc;
use crate::env::Blocking;
use crate::model::{DocId, Error, FilePath, RemoteError, RemoteErrorKind, Result, check_size};
use crate::plain::Brake;
use crate::provider::{Listing, LocalReplica, Outside, OutsideChange, Push, Revision, Store};

const DAMAGED_BASE: &str =
    "Edits made outside Stash cannot be taken in: the structure they were made on is damaged";

/// How taking in ended.
pub(super) enum OutsideOutcome {
    /// There was nothing to take in, and a push may go ahead.
    Nothing,
    /// There is something, and a push now would hide it.
    NotYet,
    /// The remote is now at this revision.
    Published(Revision),
}

pub(super) async fn take_in(
    pass: &Pass,
    store: &dyn Store,
    at: &Revision,
    state: OutsideState,
) -> Result<OutsideOutcome> {
    let has_own = || pass.record(|tx| Ok(pending(tx)? > 0));
    let Some(rendering) = store.rendering() else { return Ok(OutsideOutcome::Nothing) };
    if state == OutsideState::Declined && pass.mode == Mode::Paced && !has_own().await? {
        return Ok(OutsideOutcome::NotYet);
    }
    let outside = rendering.outside(at).await?;
    // People can change the list of skipped files itself, as a revert does.
    let mut is_untouched = outside.changes.is_empty();
    if let Some(since) = outside.since.as_ref().filter(|since| is_untouched && *since != at) {
        let (then, now) = (store.list(since).await?, store.list(at).await?);
        is_untouched = then.get(skipped::OBJECT) == now.get(skipped::OBJECT);
    }
    let batch = if is_untouched { None } else { prepare(pass, store, at, outside).await? };
    let Some(batch) = batch else {
        return mark(pass, Some(at), OutsideState::Clear).await.map(|()| OutsideOutcome::Nothing);
    };
    if !pass.may_publish() {
        return Ok(OutsideOutcome::NotYet);
    }
    match store.push(Some(at), &batch).await {
        Ok(pushed) => Ok(OutsideOutcome::Published(pushed.revision)),
        Err(error) if error.kind() == RemoteErrorKind::Auth && !has_own().await? => {
            mark(pass, Some(at), OutsideState::Declined).await.map(|()| OutsideOutcome::NotYet)
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn mark(pass: &Pass, at: Option<&Revision>, outside: OutsideState) -> Result<()> {
    let at = at.cloned();
    let mark = move |state: &mut RemoteState| state.outside = outside;
    pass.record(move |tx| RemoteState::update(tx, at.as_ref(), mark)).await.map(drop)
}

/// The batch that makes the documents say what the plain files do, unless they do already.
async fn prepare(
    pass: &Pass,
    store: &dyn Store,
    at: &Revision,
    outside: Outside,
) -> Result<Option<Push>> {
    let is_adopting = outside.since.is_none() && !pass.has_structure().await?;
    if is_adopting && pass.mode != (Mode::Join { adopt: true }) {
        return Err(Error::RemoteForeign(pass.key.clone()));
    }
    let since = outside.since.as_ref().unwrap_or(at);
    let (then, now) = (store.list(since).await?, store.list(at).await?);
    let pick = |ids: Vec<&DocId>| -> Listing {
        let known = ids.into_iter().filter_map(|id| then.get_key_value(&id.object_name()));
        known.map(|(name, print)| (name.clone(), print.clone())).collect()
    };

    let wanted = pick(vec![&DocId::structure()]);
    let was_absent = wanted.is_empty();
    let structure = Fetch::objects(store, since, wanted).one().await?;
    let load = move |_: &Pass| {
        let loaded = structure.and_then(|bytes| Doc::load(&bytes).ok()).filter(Doc::is_structure);
        let damaged = || RemoteError::corrupt(DAMAGED_BASE);
        let structure =
            loaded.or_else(|| was_absent.then(Doc::new_structure)).ok_or_else(damaged)?;
        let files = structure.tree().files();
        Ok((structure, files))
    };
    let (structure, files) = pass.blocking(load).await?;

    let listed = SkippedFiles::read(store, since, then.get(skipped::OBJECT)).await?;
    let (mut changes, mut skipped) = (outside.changes, listed.clone());
    let changed = skipped.take_changed(&mut changes);
    let hidden: BTreeSet<_> = files.keys().filter(|path| changed.hides(path)).cloned().collect();
    let changes = admit(changes, &mut skipped);
    let (stash, place) = (pass.replica().name().clone(), pass.key.to_string());
    let brake = Brake { stash, place, total: files.len(), decision: pass.options.mass_deletion };
    // A paused stash comes here on every pass, so this is tried before anything large is read.
    let (removed, present): (Vec<_>, Vec<_>) =
        changes.iter().partition(|(_, it)| it.fingerprint.is_none());
    let deleted = removed.iter().filter(|(path, _)| files.contains_key(*path)).count();
    let added = present.iter().filter(|(path, _)| !files.contains_key(*path)).count();
    brake.check(deleted.saturating_sub(added))?;

    let altered = changes.keys().chain(&hidden).filter_map(|path| Some(&files.get(path)?.doc));
    let documents = Fetch::objects(store, since, pick(altered.collect())).all().await?;
    let wanted = changes.values().filter_map(|it| Some((it.path.clone(), it.fingerprint.clone()?)));
    let mut contents = Fetch::files(store, at, wanted.collect()).all().await?;
    let mut changed_files = Vec::new();
    for (path, change) in changes {
        let content = contents.remove(&change.path);
        if content.is_none() && change.fingerprint.is_some() {
            let reason = format!("{path} could not be read from the remote");
            return Err(RemoteError::network(reason).into());
        }
        match check_size(&path, content.as_ref().map_or(0, Vec::len) as u64) {
            Ok(()) if content.as_deref().is_some_and(is_lfs_pointer) => {
                let reason =
                    format!("{path} is a Git LFS pointer, whose content is on another server");
                skipped.add(change, reason);
            }
            Ok(()) => changed_files.push(ChangedFile { path, content, change }),
            Err(error) => skipped.add(change, error),
        }
    }
    let uncovered = hidden.into_iter().filter(|path| !skipped.hides(path)).collect();
    let messages = skipped.messages();

    let revision = at.clone();
    let run = move |pass: &Pass| {
        let signers = pass.replica().transact(|tx| {
            RemoteState::update(tx, Some(&revision), |state| state.skipped = messages)?;
            Ok((tx.signer(), changed_files.iter().map(|_| tx.signer()).collect()))
        })?;
        Rendered { structure, files, documents, uncovered, brake }.run(changed_files, signers)
    };
    let result = pass.blocking(run).await?;
    pass.tally.lock().sent.extend(result.restored);
    let is_listed = skipped == listed && now.get(skipped::OBJECT) == then.get(skipped::OBJECT);
    if result.documents.is_empty() && result.render.is_empty() && (is_adopting || is_listed) {
        return Ok(None);
    }

    let put = result.documents.into_iter().map(|(id, bytes)| (id.object_name(), bytes));
    let format =
        (!now.contains_key(format::OBJECT)).then(|| (format::OBJECT.to_owned(), format::bytes(1)));
    // A document that changed since may hold edits that its tombstone does not cover.
    let mut remove: Vec<String> =
        result.deleted.iter().chain(&result.replaced).map(DocId::object_name).collect();
    remove.retain(|name| now.get(name).is_some_and(|print| then.get(name) == Some(print)));
    let summary =
        if is_adopting { "Make these files a stash" } else { "Take in edits made outside Stash" };
    let mut batch = Push {
        put: put.chain(format).map(|(name, bytes)| (name, bytes.into())).collect(),
        remove,
        render: result.render.into_iter().map(|(path, bytes)| (path, bytes.into())).collect(),
        unrender: result.unrender,
        summary: summary.to_owned(),
        ..Push::default()
    };
    skipped.publish(store, &now, &mut batch)?;
    Ok(Some(batch))
}

/// The changes that a stash can hold, by path. The others are added to `skipped`.
fn admit(
    mut changes: Vec<OutsideChange>,
    skipped: &mut SkippedFiles,
) -> BTreeMap<FilePath, OutsideChange> {
    let mut admitted = BTreeMap::<FilePath, OutsideChange>::new();
    // Of two spellings of a path, the one that a stash renders is taken in.
    changes.sort_by_cached_key(|it| {
        !it.path.parse().is_ok_and(|path: FilePath| path.as_str() == it.path)
    });
    for change in changes {
        let size = change.size.unwrap_or(0);
        let path = change.path.parse().and_then(|path| check_size(&path, size).map(|()| path));
        let is_removal = change.fingerprint.is_none();
        match path {
            Ok(path) if admitted.get(&path).is_none_or(|other| other.fingerprint.is_none()) => {
                admitted.insert(path, change);
            }
            _ if is_removal => {}
            Ok(path) => skipped.add(change, format!("{path} is there in two Unicode forms")),
            Err(error) => skipped.add(change, error),
        }
    }
    admitted
}
