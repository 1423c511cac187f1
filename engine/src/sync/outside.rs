//! Taking in what people did to a remote's plain files, exactly once.
//!
//! The edits are made on scratch copies of the documents that those files were rendered from, and
//! are kept only by publishing them. A replica that loses the race, or may not write, keeps
//! nothing, and gets the winner's changes by an ordinary pull.

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::{FORMAT_OBJECT, format_bytes};
use super::fetch::Fetch;
use super::intake::{Alteration, Intake};
use super::skipped::{self, SkippedFiles, is_lfs_pointer};
use super::state::OutsideState;
use super::{MassDeletion, Mode, Replica};
use crate::crdt::Doc;
use crate::names::DocId;
use crate::provider::{
    Listing, Outside, OutsideChange, Push, RemoteError, RemoteErrorKind, Revision, Store,
};
use crate::text::check_size;
use crate::tree::is_mass_deletion;
use crate::{Error, FilePath, Result, Stash};

const DAMAGED_BASE: &str =
    "Edits made outside Stash cannot be taken in: the structure they were made on is damaged";

/// How taking in ended.
pub(super) enum Taken {
    /// There was nothing to take in, and a push may go ahead.
    Nothing,
    /// There is something, and a push now would hide it.
    NotYet,
    /// The remote is now at this revision.
    Published(Revision),
}

pub(super) async fn take_in(
    replica: &Replica,
    store: &dyn Store,
    at: &Revision,
    state: OutsideState,
) -> Result<Taken> {
    let has_own = || replica.locked(|locked| Ok(locked.pending()? > 0));
    let Some(rendering) = store.rendering() else { return Ok(Taken::Nothing) };
    if state == OutsideState::Declined && replica.mode() == Mode::Paced && !has_own().await? {
        return Ok(Taken::NotYet);
    }
    let outside = rendering.outside(at).await?;
    let batch = if outside.changes.is_empty()
        && !skipped::is_altered(store, outside.since.as_ref(), at).await?
    {
        None
    } else {
        prepare(replica, store, at, outside).await?
    };
    let Some(batch) = batch else {
        return mark(replica, Some(at), OutsideState::Clear).await.map(|()| Taken::Nothing);
    };
    if !replica.may_publish() {
        return Ok(Taken::NotYet);
    }
    match store.push(Some(at), &batch).await {
        Ok(pushed) => Ok(Taken::Published(pushed.revision)),
        Err(error) if error.kind() == RemoteErrorKind::Auth && !has_own().await? => {
            mark(replica, Some(at), OutsideState::Declined).await.map(|()| Taken::NotYet)
        }
        Err(error) => Err(error.into()),
    }
}

pub(super) async fn mark(
    replica: &Replica,
    at: Option<&Revision>,
    outside: OutsideState,
) -> Result<()> {
    let at = at.cloned();
    replica
        .locked(move |locked| {
            locked.update_remote_state(at.as_ref(), |state| state.outside = outside)
        })
        .await
        .map(drop)
}

/// The batch that makes the documents say what the plain files do, unless they do already.
async fn prepare(
    replica: &Replica,
    store: &dyn Store,
    at: &Revision,
    outside: Outside,
) -> Result<Option<Push>> {
    let is_adopting = outside.since.is_none() && !replica.has_structure().await?;
    if is_adopting && replica.mode() != (Mode::Join { adopt: true }) {
        return Err(Error::RemoteForeign(replica.key().clone()));
    }
    let since = outside.since.as_ref().unwrap_or(at);
    let (then, now) = (store.list(since).await?, store.list(at).await?);
    let pick = |ids: &mut dyn Iterator<Item = &DocId>| -> Listing {
        ids.filter_map(|id| then.get_key_value(&id.object_name()))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    };

    let wanted = pick(&mut [DocId::structure()].iter());
    let was_absent = wanted.is_empty();
    let structure = Fetch::objects(store, since, wanted).all().await?.into_values().next();
    let load = move |_: &Stash| {
        let loaded = structure.and_then(|bytes| Doc::load(&bytes).ok()).filter(Doc::is_structure);
        let damaged = || RemoteError::corrupt(DAMAGED_BASE);
        let structure =
            loaded.or_else(|| was_absent.then(Doc::new_structure)).ok_or_else(damaged)?;
        let files = structure.tree().files();
        Ok((structure, files))
    };
    let (structure, files) = replica.blocking(load).await?;

    let listed = SkippedFiles::read(store, since, then.get(skipped::OBJECT)).await?;
    let (mut changes, mut skipped) = (outside.changes, listed.clone());
    let changed = skipped.take_changed(&mut changes);
    let hidden: BTreeSet<_> = files.keys().filter(|path| changed.hides(path)).cloned().collect();
    let changes = admit(changes, &mut skipped);
    let total = files.len();
    let guard = |count: usize| match replica.options().mass_deletion {
        MassDeletion::Pause if is_mass_deletion(count, total) => Err(Error::MassDeletion {
            stash: replica.stash().name().clone(),
            place: replica.key().to_string(),
            count,
            total,
        }),
        _ => Ok(()),
    };
    // A paused stash comes here on every pass, so this is tried before anything large is read.
    let count = |removed: bool| {
        changes
            .iter()
            .filter(|(path, it)| {
                it.fingerprint.is_none() == removed && files.contains_key(*path) == removed
            })
            .count()
    };
    guard(count(true).saturating_sub(count(false)))?;

    let wanted = pick(
        &mut changes
            .keys()
            .chain(&hidden)
            .filter_map(|path| files.get(path))
            .map(|entry| &entry.doc),
    );
    let documents = Fetch::objects(store, since, wanted).all().await?;
    let wanted = changes
        .values()
        .filter_map(|it| Some((it.path.clone(), it.fingerprint.clone()?)))
        .collect();
    let mut contents = Fetch::files(store, at, wanted).all().await?;
    let mut alterations = Vec::new();
    for (path, change) in changes {
        let content = contents.remove(&change.path);
        if content.is_none() && change.fingerprint.is_some() {
            return Err(
                RemoteError::network(format!("{path} could not be read from the remote")).into()
            );
        }
        match check_size(&path, content.as_ref().map_or(0, Vec::len) as u64) {
            Ok(()) if content.as_deref().is_some_and(is_lfs_pointer) => {
                skipped.add(
                    change,
                    format!("{path} is a Git LFS pointer, whose content is on another server"),
                );
            }
            Ok(()) => alterations.push(Alteration { path, content, change }),
            Err(error) => skipped.add(change, error),
        }
    }
    let uncovered = hidden.into_iter().filter(|path| !skipped.hides(path)).collect();
    let messages = skipped.messages();

    let (revision, restore) =
        (at.clone(), replica.options().mass_deletion == MassDeletion::Restore);
    let result = replica
        .blocking(move |stash| {
            let signers = stash.locked(|locked| {
                locked.update_remote_state(Some(&revision), |state| state.skipped = messages)?;
                Ok((locked.signer(), alterations.iter().map(|_| locked.signer()).collect()))
            })?;
            Intake { structure, files, documents, uncovered, restore }.run(alterations, signers)
        })
        .await?;
    guard(result.deleted.len())?;
    replica.tally().sent.extend(result.restored);
    let is_listed = skipped == listed && now.get(skipped::OBJECT) == then.get(skipped::OBJECT);
    if result.documents.is_empty() && result.render.is_empty() && (is_adopting || is_listed) {
        return Ok(None);
    }

    let put = result.documents.into_iter().map(|(id, bytes)| (id.object_name(), bytes));
    let format =
        (!now.contains_key(FORMAT_OBJECT)).then(|| (FORMAT_OBJECT.to_owned(), format_bytes()));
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
        let path = change
            .path
            .parse()
            .and_then(|path| check_size(&path, change.size.unwrap_or(0)).map(|()| path));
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
