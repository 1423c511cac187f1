//! Moving only the ends of documents, with a store that can append.
//!
//! The object there is then an earlier copy and the changes since, in the order in which they were
//! published. Its bytes need not be those of any replica's file, and no replica keeps them.

use std::collections::BTreeMap;

use super::pass::Pass;
use super::send::outgoing;
use crate::crdt::{Doc, Heads, split_at_heads, whole_prefix};
use crate::env::Blocking;
use crate::model::{DocId, Result};
use crate::provider::{Deltas, Listing, Outgoing, Revision, Tail};
use crate::replica::{RemoteCopy, RemoteEnd, Replica, Transaction};

/// An object is put whole once it would be this much over twice the size of the local file.
const SLACK: u64 = 64 << 10;

/// How many tails are asked for at a time.
const AT_ONCE: usize = 128;

/// A document that was read, with the length of its object.
pub(super) struct Fetched {
    pub(super) id: DocId,
    /// `None` if it is lost.
    pub(super) bytes: Option<Vec<u8>>,
    pub(super) len: u64,
}

/// The changes that take the remote's object to a document's `bytes`, which are at `heads`, and
/// what they go after. `None` if it is to be put whole.
pub(super) fn to_send(
    tx: &mut Transaction<'_>,
    id: &DocId,
    bytes: &[u8],
    heads: &Heads,
) -> Result<Option<(RemoteEnd, Vec<u8>)>> {
    let (now, copy) = (tx.remote().fingerprint(id)?, tx.remote().copy(id)?);
    let is_present = |end: &RemoteEnd| {
        now.as_ref() == Some(&end.fingerprint) && copy == RemoteCopy::Merged(end.heads.clone())
    };
    let Some(end) = tx.remote().end(id)?.filter(is_present) else { return Ok(None) };
    let tail = match split_at_heads(bytes, &end.heads, heads) {
        Some((_, tail)) => Some(tail.to_vec()),
        None => {
            let is_between = |doc: &Doc| doc.heads() == *heads && doc.contains(&end.heads);
            tx.with_document(id, |doc| is_between(doc).then(|| doc.changes_since(&end.heads)))?
                .flatten()
        }
    };
    let fits = |tail: &Vec<u8>| end.len + tail.len() as u64 <= 2 * bytes.len() as u64 + SLACK;
    Ok(tail.filter(fits).map(|tail| (end, tail)))
}

/// The documents among `wanted` of which this replica has an earlier state, a few at a time.
pub(super) async fn candidates(
    pass: &Pass,
    wanted: &Listing,
) -> Result<Vec<Vec<(DocId, RemoteEnd)>>> {
    let ids: Vec<DocId> = wanted.keys().filter_map(|name| DocId::from_object_name(name)).collect();
    let ends = pass.record(move |tx| {
        let with_end = |id: DocId| Ok(tx.remote().end(&id)?.map(|end| (id, end)));
        ids.into_iter().map(with_end).filter_map(Result::transpose).collect::<Result<Vec<_>>>()
    });
    Ok(ends.await?.chunks(AT_ONCE).map(<[_]>::to_vec).collect())
}

/// Reads the tails of some candidates. Those that cannot be had that way are left out.
pub(super) async fn read(
    deltas: &dyn Deltas,
    at: &Revision,
    wanted: &Listing,
    some: Vec<(DocId, RemoteEnd)>,
) -> Result<Vec<(DocId, RemoteEnd, Vec<u8>)>> {
    let request = |(id, end): &(DocId, RemoteEnd)| {
        let (name, now) = wanted.get_key_value(&id.object_name())?;
        Some((name.clone(), Tail::new(now.clone(), end.fingerprint.clone(), end.len)))
    };
    let mut tails =
        deltas.read_tails(at, &BTreeMap::from_iter(some.iter().filter_map(request))).await?;
    let answered = some.into_iter().filter_map(|(id, end)| {
        let is_whole = |tail: &Vec<u8>| !tail.is_empty() && whole_prefix(tail) == tail.len();
        tails.remove(&id.object_name()).filter(is_whole).map(|tail| (id, end, tail))
    });
    Ok(answered.collect())
}

/// A document that is equal to the remote's, made of the local one and a tail. `None` if the local
/// one no longer has what the tail goes after.
pub(super) async fn complete(
    pass: &Pass,
    (id, end, tail): (DocId, RemoteEnd, Vec<u8>),
) -> Result<Option<Fetched>> {
    pass.blocking(move |pass| {
        let len = end.len + tail.len() as u64;
        let start = as_it_was(pass.replica(), &id, &end.heads)?;
        Ok(start.map(|start| Fetched { id, bytes: Some([start, tail].concat()), len }))
    })
    .await
}

fn as_it_was(replica: &Replica, id: &DocId, then: &Heads) -> Result<Option<Vec<u8>>> {
    let Some(Outgoing { bytes, heads, .. }) = replica.record(|tx| outgoing(tx, id))? else {
        return Ok(None);
    };
    if let Some((start, _)) = split_at_heads(&bytes, then, &Heads::from_bytes(&heads)) {
        return Ok(Some(start.to_vec()));
    }
    let doc = replica.record(|tx| tx.with_document(id, Doc::fork))?;
    doc.filter(|doc| doc.contains(then)).map(|doc| Ok(doc.rewound(then)?.save())).transpose()
}
