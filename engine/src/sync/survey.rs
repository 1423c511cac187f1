//! A look at a remote that a stash is about to be given.

use super::fetch::{Fetch, by_document};
use super::format;
use crate::model::{DocId, Error, Key, Result};
use crate::provider::Store;

/// What a remote holds.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub(crate) documents: Vec<DocId>,
    pub(crate) structure: Option<Vec<u8>>,
    /// Whether a stash has ever been published there.
    pub(crate) is_used: bool,
}

/// It refuses a remote of plain files.
pub(crate) async fn survey(store: &dyn Store, key: &Key) -> Result<Survey> {
    let Some(at) = store.head(None).await? else { return Ok(Survey::default()) };
    let (mut listing, _) = format::list(store, key, Some(&at), None).await?;
    let (documents, mut is_used) = (by_document(listing.clone()), true);
    if let Some(rendering) = store.rendering().filter(|_| documents.is_empty()) {
        let outside = rendering.outside(&at).await?;
        if outside.changes.iter().any(|change| change.fingerprint.is_some()) {
            return Err(Error::RemoteForeign(key.clone()));
        }
        is_used = outside.since.is_some();
    }
    let wanted = listing.remove_entry(&DocId::structure().object_name());
    let structure = Fetch::objects(store, &at, wanted.into_iter().collect()).one().await?;
    Ok(Survey { documents: documents.into_keys().collect(), structure, is_used })
}
