//! The sync protocol over any [`Store`]: look, pull, take in outside edits, push.

use std::collections::BTreeMap;

use super::fetch::{Fetch, by_document};
use super::outside::OutsideOutcome;
use super::pass::{Mode, Pass};
use super::receive::{may_be_unrelated, revive_touched};
use super::send::{differences, note_published, prepare_push};
use super::skipped::SkippedFiles;
use super::state::{OutsideState, RemoteState};
use super::tails::Fetched;
use super::{outside, skipped, tails};
use crate::model::{DocId, Error, Key, RemoteError, RemoteErrorKind, Result};
use crate::provider::{Fingerprint, Listing, LocalReplica, Push, Pushed, Revision, Store};
use crate::replica::{FORMAT, REMOTE_STATE};

pub(super) const FORMAT_OBJECT: &str = "format";

pub(super) fn format_bytes() -> Vec<u8> {
    format!("{FORMAT}\n").into_bytes()
}

pub(super) async fn exchange(pass: &Pass, store: &dyn Store) -> Result<()> {
    let known = pass.record(|tx| RemoteState::read(tx)).await?;
    let mut head = match &known.revision {
        Some(same) if pass.mode == Mode::Paced && store.is_still_at(same) => Some(same.clone()),
        last => store.head(last.as_ref()).await?,
    };
    let mut state = pull(pass, store, known, head.as_ref()).await?;
    if matches!(pass.mode, Mode::Join { .. }) && pass.has_structure().await? {
        // Looking now, while the store has the revision at hand, keeps the next sync an idle one.
        if let (Some(at), Some(rendering)) = (&head, store.rendering())
            && rendering.outside(at).await?.changes.is_empty()
        {
            outside::mark(pass, Some(at), OutsideState::Clear).await?;
        }
        return Ok(());
    }

    let is_unsettled = store.rendering().is_some() && state.outside != OutsideState::Clear;
    if let Some(at) = head.as_ref().filter(|_| is_unsettled) {
        match outside::take_in(pass, store, at, state.outside).await? {
            OutsideOutcome::Nothing => {}
            OutsideOutcome::NotYet => return Ok(()),
            OutsideOutcome::Published(revision) => {
                head = Some(revision);
                state = pass.record(|tx| RemoteState::read(tx)).await?;
                state = pull(pass, store, state, head.as_ref()).await?;
                outside::mark(pass, head.as_ref(), OutsideState::Clear).await?;
            }
        }
    }
    match pass.mode {
        Mode::Join { .. } => Ok(()),
        Mode::Explicit | Mode::Connect | Mode::Paced => push(pass, store, head, &state).await,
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
        let bytes = Fetch::objects(store, at, wanted).one().await?.unwrap_or_default();
        let garbled =
            |_| RemoteError::corrupt(format!("The format file at {key} does not hold a number"));
        let found = String::from_utf8_lossy(&bytes).trim().parse().map_err(garbled)?;
        if found > FORMAT {
            return Err(Error::NewerFormat { place: key.to_string(), found });
        }
    }
    Ok(listing)
}

/// The documents at a remote that a stash is about to be given. It refuses one of plain files.
pub(crate) async fn list_documents(store: &dyn Store, key: &Key) -> Result<Vec<DocId>> {
    let head = store.head(None).await?;
    let documents = by_document(list(store, key, head.as_ref(), None).await?);
    if let (Some(at), Some(rendering), true) = (&head, store.rendering(), documents.is_empty())
        && rendering.outside(at).await?.changes.iter().any(|change| change.fingerprint.is_some())
    {
        return Err(Error::RemoteForeign(key.clone()));
    }
    Ok(documents.into_keys().collect())
}

/// The bytes of the structure that a remote has now.
pub(crate) async fn fetch_structure(store: &dyn Store) -> Result<Option<Vec<u8>>> {
    let Some(head) = store.head(None).await? else { return Ok(None) };
    let wanted = store.list(&head).await?.remove_entry(&DocId::structure().object_name());
    Fetch::objects(store, &head, wanted.into_iter().collect()).one().await
}

/// What a new revision holds.
enum News {
    Listing(BTreeMap<DocId, Fingerprint>),
    Changes(BTreeMap<DocId, Option<Fingerprint>>),
}

/// Finds out how the remote at `head` differs from `state`, and makes that describe it.
async fn look(
    pass: &Pass,
    store: &dyn Store,
    state: &mut RemoteState,
    head: Option<&Revision>,
) -> Result<News> {
    let is_plain = |(name, new): (&String, &Option<Fingerprint>)| {
        DocId::from_object_name(name).is_some_and(|id| new.is_some() || !id.is_structure())
    };
    if let (Some(deltas), Some(since), Some(at)) = (store.deltas(), &state.revision, head)
        && let Some(changes) = deltas.list_since(since, at).await?
        && changes.iter().all(is_plain)
    {
        (state.revision, state.outside) = (Some(at.clone()), OutsideState::Unchecked);
        return Ok(News::Changes(by_document(changes)));
    }
    let listing = list(store, &pass.key, head, state.format.as_ref()).await?;
    let [format, fingerprint] = [FORMAT_OBJECT, skipped::OBJECT].map(|it| listing.get(it).cloned());
    let files = match head {
        Some(at) if fingerprint != state.skip_list.1 => {
            SkippedFiles::read(store, at, fingerprint.as_ref()).await?
        }
        Some(_) => state.skip_list.0.clone(),
        None => SkippedFiles::default(),
    };
    let (skipped, skip_list) = (files.messages(), (files, fingerprint));
    let (revision, outside, has_format) =
        (head.cloned(), OutsideState::Unchecked, format.is_some());
    *state =
        RemoteState { listed: true, revision, has_format, format, outside, skipped, skip_list };
    Ok(News::Listing(by_document(listing)))
}

/// Merges whatever the remote has at `head` and this replica lacks.
async fn pull(
    pass: &Pass,
    store: &dyn Store,
    mut state: RemoteState,
    head: Option<&Revision>,
) -> Result<RemoteState> {
    let news = match state.describes(head) {
        true => None,
        false => Some((look(pass, store, &mut state, head).await?, state.clone())),
    };
    let wanted = pass.record(|tx| {
        if let Some((news, state)) = news {
            match news {
                News::Listing(documents) => tx.remote().set_listing(documents)?,
                // The index may have been rebuilt meanwhile, and then has nothing to change.
                News::Changes(_) if !RemoteState::read(tx)?.listed => {
                    return Err(RemoteError::lost_race().into());
                }
                News::Changes(documents) => tx.remote().update_listing(documents)?,
            }
            tx.set_value(REMOTE_STATE, &state)?;
        }
        tx.remote().unmerged(false)
    });
    let mut wanted: Listing =
        wanted.await?.into_iter().map(|(id, print)| (id.object_name(), print)).collect();
    let Some(at) = head.filter(|_| !wanted.is_empty()) else { return Ok(state) };

    let (progress, total, mut done) = (&pass.options.progress, wanted.len(), 0);
    let mut advance = |count| {
        done += count;
        progress.step("Receiving", done, total);
    };
    advance(0);
    let mut structure = Vec::new();
    // A remote with no file in common may hold another stash, of which nothing must be kept.
    if pass.mode != Mode::Connect
        && pass.record(may_be_unrelated).await?
        && let Some(own) = wanted.remove_entry(&DocId::structure().object_name())
    {
        let bytes = Fetch::objects(store, at, [own].into()).one().await?;
        pass.check_related(bytes.clone()).await?;
        structure.push(whole((DocId::structure(), bytes)));
    }
    // The structure waits, so that it never names a document that is not on disk yet.
    let mut but_structure = |mut documents: Vec<Fetched>| {
        structure.extend(documents.extract_if(.., |it| it.id.is_structure()));
        documents
    };
    if let Some(deltas) = store.deltas() {
        for some in tails::candidates(pass, &wanted).await? {
            for tail in tails::read(deltas, at, &wanted, some).await? {
                let Some(document) = tails::complete(pass, tail).await? else { continue };
                wanted.remove(&document.id.object_name());
                merge(pass, store, but_structure(vec![document]), &mut advance).await?;
            }
        }
    }
    let mut fetch = Fetch::objects(store, at, wanted);
    while let Some(objects) = fetch.next().await? {
        let documents = by_document(objects).into_iter().map(whole).collect();
        merge(pass, store, but_structure(documents), &mut advance).await?;
    }
    merge(pass, store, structure, &mut advance).await?;
    pass.record(revive_touched).await?;
    Ok(state)
}

fn whole((id, bytes): (DocId, Option<Vec<u8>>)) -> Fetched {
    Fetched { id, len: bytes.as_ref().map_or(0, Vec::len) as u64, bytes }
}

/// As [`Pass::receive`], and notes where the objects end if that can be of use.
async fn merge(
    pass: &Pass,
    store: &dyn Store,
    documents: Vec<Fetched>,
    done: impl FnMut(usize),
) -> Result<()> {
    let lengths: Vec<_> = documents.iter().map(|it| (it.id.clone(), it.len)).collect();
    pass.receive(documents.into_iter().map(|it| (it.id, it.bytes)).collect(), done).await?;
    if store.deltas().is_some() && !lengths.is_empty() {
        pass.record(move |tx| tx.remote().set_ends(&lengths)).await?;
    }
    Ok(())
}

/// Publishes a push. If the store lacks bytes that it was to add to, the next attempt sends them.
pub(super) async fn publish(
    pass: &Pass,
    store: &dyn Store,
    base: Option<&Revision>,
    push: &Push,
) -> Result<Pushed> {
    match store.push(base, push).await {
        Err(error) if error.kind() == RemoteErrorKind::Corrupt && !push.append_to.is_empty() => {
            let ids = by_document(push.append_to.clone());
            pass.record(move |tx| ids.keys().try_for_each(|id| tx.remote().forget_end(id))).await?;
            Err(RemoteError::lost_race().into())
        }
        other => Ok(other?),
    }
}

async fn push(
    pass: &Pass,
    store: &dyn Store,
    base: Option<Revision>,
    state: &RemoteState,
) -> Result<()> {
    let has_news = pass.record(|tx| {
        revive_touched(tx)?;
        let has_news = differences(tx)?.iter().any(|it| it.send || it.remove);
        Ok(has_news || !tx.remote().unmerged(false)?.is_empty())
    });
    if !has_news.await? || pass.must_wait() {
        return Ok(());
    }
    let (at, renders, appends) =
        (base.clone(), store.rendering().is_some(), store.deltas().is_some());
    let mut prepared =
        pass.record(move |tx| prepare_push(tx, at.as_ref(), renders, appends)).await?;
    let push = &mut prepared.push;
    if (push.put.is_empty() && push.remove.is_empty()) || !pass.may_publish() {
        return Ok(());
    }
    push.keep = state.skip_list.0.fingerprints();
    push.put.extend((!state.has_format).then(|| (FORMAT_OBJECT.to_owned(), format_bytes().into())));

    let (progress, total) = (&pass.options.progress, prepared.differences.len());
    progress.step("Sending", 0, total);
    let pushed = publish(pass, store, base.as_ref(), &prepared.push).await?;
    progress.step("Sending", total, total);
    pass.tally.lock().sent.extend(prepared.differences.iter().map(|it| it.id.clone()));
    pass.record(move |tx| note_published(tx, base.as_ref(), pushed, &prepared)).await
}
