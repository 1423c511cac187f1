//! The sync protocol over any [`Store`]: look, pull, take in outside edits, push.

use std::collections::BTreeMap;

use super::fetch::Fetch;
use super::skipped::{self, SkippedFiles};
use super::state::{OutsideState, RemoteState};
use super::{Mode, Replica, outside};
use crate::disk::FORMAT;
use crate::names::DocId;
use crate::provider::{Fingerprint, Listing, RemoteError, Revision, Store};
use crate::{Error, Key, Result};

pub(super) const FORMAT_OBJECT: &str = "format";

pub(super) fn format_bytes() -> Vec<u8> {
    format!("{FORMAT}\n").into_bytes()
}

pub(super) async fn exchange(replica: &Replica, store: &dyn Store) -> Result<()> {
    replica.set_budget(store.budget());
    let known = replica.locked(|locked| locked.remote_state()).await?;
    let mut head = store.head(known.revision.as_ref()).await?;
    let mut state = pull(replica, store, known, head.as_ref()).await?;
    if matches!(replica.mode(), Mode::Join { .. }) && replica.has_structure().await? {
        // Looking now, while the store has the revision at hand, keeps the next sync an idle one.
        if let (Some(at), Some(rendering)) = (&head, store.rendering())
            && rendering.outside(at).await?.changes.is_empty()
        {
            outside::mark(replica, Some(at), OutsideState::Clear).await?;
        }
        return Ok(());
    }

    if let Some(at) = head
        .as_ref()
        .filter(|_| store.rendering().is_some() && state.outside != OutsideState::Clear)
    {
        match outside::take_in(replica, store, at, state.outside).await? {
            outside::Taken::Nothing => {}
            outside::Taken::NotYet => return Ok(()),
            outside::Taken::Published(revision) => {
                head = Some(revision);
                state = replica.locked(|locked| locked.remote_state()).await?;
                state = pull(replica, store, state, head.as_ref()).await?;
                outside::mark(replica, head.as_ref(), OutsideState::Clear).await?;
            }
        }
    }
    match replica.mode() {
        Mode::Join { .. } => Ok(()),
        Mode::Explicit | Mode::Connect | Mode::Paced => push(replica, store, head, &state).await,
    }
}

/// The objects at a revision, once it is known to be of a format that this version may touch, as it
/// is if its format object has the fingerprint `checked`.
async fn list(
    store: &dyn Store,
    key: &Key,
    at: Option<&Revision>,
    checked: Option<&Fingerprint>,
) -> Result<Listing> {
    let Some(at) = at else { return Ok(Listing::new()) };
    let listing = store.list(at).await?;
    let is_known = |found: &Fingerprint| {
        Some(found) == checked || *found == store.fingerprint(&format_bytes())
    };
    if let Some(other) = listing.get(FORMAT_OBJECT).filter(|found| !is_known(found)) {
        let wanted = Listing::from([(FORMAT_OBJECT.to_owned(), other.clone())]);
        let bytes =
            Fetch::objects(store, at, wanted).all().await?.into_values().next().unwrap_or_default();
        match String::from_utf8_lossy(&bytes).trim().parse() {
            Ok(found) if found > FORMAT => {
                return Err(Error::NewerFormat { place: key.to_string(), found });
            }
            Ok(_) => {}
            Err(_) => {
                return Err(RemoteError::corrupt(format!(
                    "The format file at {key} does not hold a number"
                ))
                .into());
            }
        }
    }
    Ok(listing)
}

fn documents(listing: Listing) -> BTreeMap<DocId, Fingerprint> {
    listing
        .into_iter()
        .filter_map(|(name, print)| Some((DocId::from_object_name(&name)?, print)))
        .collect()
}

/// The documents at a remote that a stash is about to be given. It refuses one of plain files.
pub(crate) async fn survey(store: &dyn Store, key: &Key) -> Result<Vec<DocId>> {
    let head = store.head(None).await?;
    let documents = documents(list(store, key, head.as_ref(), None).await?);
    if let (Some(at), Some(rendering), true) = (&head, store.rendering(), documents.is_empty())
        && rendering.outside(at).await?.changes.iter().any(|change| change.fingerprint.is_some())
    {
        return Err(Error::RemoteForeign(key.clone()));
    }
    Ok(documents.into_keys().collect())
}

/// The bytes of the structure that a remote has now.
pub(crate) async fn structure(store: &dyn Store) -> Result<Option<Vec<u8>>> {
    let Some(head) = store.head(None).await? else { return Ok(None) };
    let wanted = store.list(&head).await?.remove_entry(&DocId::structure().object_name());
    Ok(Fetch::objects(store, &head, wanted.into_iter().collect()).all().await?.into_values().next())
}

/// Merges whatever the remote has at `head` and this replica lacks.
async fn pull(
    replica: &Replica,
    store: &dyn Store,
    mut state: RemoteState,
    head: Option<&Revision>,
) -> Result<RemoteState> {
    let mut news = None;
    if !state.describes(head) {
        let listing = list(store, replica.key(), head, state.format.as_ref()).await?;
        let [format, fingerprint] =
            [FORMAT_OBJECT, skipped::OBJECT].map(|it| listing.get(it).cloned());
        let files = match head {
            Some(at) if fingerprint != state.skip_list.1 => {
                SkippedFiles::read(store, at, fingerprint.as_ref()).await?
            }
            Some(_) => state.skip_list.0,
            None => SkippedFiles::default(),
        };
        let (skipped, skip_list) = (files.messages(), (files, fingerprint));
        let (revision, outside, has_format) =
            (head.cloned(), OutsideState::Unchecked, format.is_some());
        state =
            RemoteState { listed: true, revision, has_format, format, outside, skipped, skip_list };
        news = Some((documents(listing), state.clone()));
    }
    let wanted = replica.locked(|locked| {
        if let Some((documents, state)) = news {
            locked.index.set_remote_listing(documents)?;
            locked.set_remote_state(&state)?;
        }
        locked.index.unmerged(false)
    });
    let mut wanted: Listing =
        wanted.await?.into_iter().map(|(id, print)| (id.object_name(), print)).collect();
    let Some(at) = head.filter(|_| !wanted.is_empty()) else { return Ok(state) };

    let (progress, total, mut done) = (&replica.options().progress, wanted.len(), 0);
    let mut advance = |count| {
        done += count;
        progress.step("Receiving", done, total);
    };
    advance(0);
    let mut structure = Vec::new();
    // A remote with no file in common may hold another stash, of which nothing must be kept.
    if replica.mode() != Mode::Connect
        && replica.locked(|locked| locked.may_be_unrelated()).await?
        && let Some(own) = wanted.remove_entry(&DocId::structure().object_name())
    {
        let bytes = Fetch::objects(store, at, [own].into()).all().await?.into_values().next();
        replica.check_related(bytes.clone()).await?;
        structure.push((DocId::structure(), bytes));
    }
    let mut fetch = Fetch::objects(store, at, wanted);
    while let Some(objects) = fetch.next().await? {
        let documents = objects
            .into_iter()
            .filter_map(|(name, bytes)| Some((DocId::from_object_name(&name)?, bytes)));
        let (held, files): (Vec<_>, _) = documents.partition(|(id, _)| id.is_structure());
        // The structure waits, so that it never names a document that is not on disk yet.
        structure.extend(held);
        replica.receive(files, &mut advance).await?;
    }
    replica.receive(structure, &mut advance).await?;
    replica.locked(|locked| locked.revive_touched()).await?;
    Ok(state)
}

async fn push(
    replica: &Replica,
    store: &dyn Store,
    base: Option<Revision>,
    state: &RemoteState,
) -> Result<()> {
    let has_news = replica.locked(|locked| {
        locked.revive_touched()?;
        let has_news = locked.differences()?.iter().any(|it| it.send || it.remove);
        Ok(has_news || !locked.index.unmerged(false)?.is_empty())
    });
    if !has_news.await? || replica.must_wait() {
        return Ok(());
    }
    let (at, renders) = (base.clone(), store.rendering().is_some());
    let mut outbox = replica.locked(move |locked| locked.outbox(at.as_ref(), renders)).await?;
    let push = &mut outbox.push;
    if (push.put.is_empty() && push.remove.is_empty()) || !replica.may_publish() {
        return Ok(());
    }
    push.keep = state.skip_list.0.fingerprints();
    push.put.extend((!state.has_format).then(|| (FORMAT_OBJECT.to_owned(), format_bytes().into())));

    let (progress, total) = (&replica.options().progress, outbox.differences.len());
    progress.step("Sending", 0, total);
    let pushed = store.push(base.as_ref(), &outbox.push).await?;
    progress.step("Sending", total, total);
    replica.tally().sent.extend(outbox.differences.iter().map(|difference| difference.id.clone()));
    replica.locked(move |locked| locked.note_published(base.as_ref(), pushed, &outbox)).await
}
