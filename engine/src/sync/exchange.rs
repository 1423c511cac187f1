//! The sync protocol over any [`Store`]: look, pull, take in outside edits, push.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fetch::{Fetch, by_document};
use super::outside::OutsideOutcome;
use super::pass::{Mode, Pass};
use super::receive::{may_be_unrelated, settle};
use super::send::{differences, note_published, prepare_push};
use super::skipped::SkippedFiles;
use super::state::{OutsideState, RemoteState};
use super::tails::Fetched;
use super::{format, outside, skipped, tails};
use crate::encryption::Encrypted;
use crate::files::{Forgetting, expect_news, follow_forgetting};
use crate::model::{At, DocId, RemoteError, RemoteErrorKind, Result};
use crate::provider::{Fingerprint, Listing, LocalReplica, Push, Pushed, Remote, Revision, Store};
use crate::replica::REMOTE_STATE;

pub(super) async fn exchange(pass: &Pass) -> Result<()> {
    match &pass.remote {
        Remote::Store(store) => with_store(pass, &**store).await?,
        Remote::Custom(provider) => provider.sync(&(Arc::new(pass.clone()) as _)).await?,
    }
    pass.keep_keys().await
}

async fn with_store(pass: &Pass, store: &dyn Store) -> Result<()> {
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

    if pass.is_read_only {
        return pass.record(follow_forgetting).await;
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
    if !matches!(pass.mode, Mode::Join { .. }) && push(pass, store, head, &state).await? {
        purge(pass, store).await?;
    }
    Ok(())
}

/// Has a remote that has been sent everything delete the old revisions of what was forgotten.
async fn purge(pass: &Pass, store: &dyn Store) -> Result<()> {
    if !pass.record(|tx| Ok(!tx.forgotten().is_empty()? && Forgetting::read(tx)?.purge)).await? {
        return Ok(());
    }
    store.purge().await?;
    pass.record(|tx| {
        // The push may have fetched an old revision to build on.
        let cache = tx.layout().cache();
        std::fs::remove_dir_all(&cache).if_at(cache)?;
        Forgetting::update(tx, Forgetting::note_purged)
    })
    .await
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
    let (listing, format) = format::list(store, &pass.key, head, state.format.as_ref()).await?;
    let fingerprint = listing.get(skipped::OBJECT).cloned();
    let files = match head {
        Some(at) if fingerprint != state.skip_list.1 => {
            SkippedFiles::read(store, at, fingerprint.as_ref()).await?
        }
        Some(_) => state.skip_list.0.clone(),
        None => SkippedFiles::default(),
    };
    let (skipped, skip_list) = (files.messages(), (files, fingerprint));
    let (revision, outside) = (head.cloned(), OutsideState::Unchecked);
    *state = RemoteState { listed: true, revision, format, outside, skipped, skip_list };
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
    pass.record(|tx| expect_news(tx)).await?;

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
    pass.record(settle).await?;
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

/// Returns whether the remote then lacks nothing.
async fn push(
    pass: &Pass,
    store: &dyn Store,
    base: Option<Revision>,
    state: &RemoteState,
) -> Result<bool> {
    let news = pass.record(|tx| {
        settle(tx)?;
        let has_news = differences(tx)?.iter().any(|it| it.send || it.remove);
        Ok((has_news || !tx.remote().unmerged(false)?.is_empty(), format::needed(tx)?))
    });
    let ((has_news, needed), found) = (news.await?, state.format.as_ref().map(|it| it.0));
    let mends = pass.encrypted.as_ref().is_some_and(Encrypted::has_damage);
    if !(has_news || mends) || pass.must_wait() {
        return Ok(!has_news);
    }
    let (at, renders, appends) =
        (base.clone(), store.rendering().is_some(), store.deltas().is_some());
    let mut prepared =
        pass.record(move |tx| prepare_push(tx, at.as_ref(), renders, appends)).await?;
    let push = &mut prepared.push;
    let is_empty = push.put.is_empty() && push.remove.is_empty() && !mends;
    if is_empty || !pass.may_publish() {
        return Ok(is_empty);
    }
    push.keep = state.skip_list.0.fingerprints();
    if found < Some(needed) || mends {
        push.put.insert(format::OBJECT.to_owned(), format::bytes(needed).into());
        prepared.format = Some(needed);
    }

    let (progress, total) = (&pass.options.progress, prepared.differences.len());
    progress.step("Sending", 0, total);
    let pushed = publish(pass, store, base.as_ref(), &prepared.push).await?;
    progress.step("Sending", total, total);
    pass.tally.lock().sent.extend(prepared.differences.iter().map(|it| it.id.clone()));
    pass.record(move |tx| note_published(tx, base.as_ref(), pushed, &prepared)).await.map(|()| true)
}
