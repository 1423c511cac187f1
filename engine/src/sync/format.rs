//! The object that says which format a remote has.

use super::fetch::Fetch;
use crate::encryption::HEADER;
use crate::model::{Error, Key, RemoteError, Result};
use crate::provider::{Fingerprint, Listing, Revision, Store};
use crate::replica::{FORMAT, Transaction, format_for};

pub(super) const OBJECT: &str = "format";

/// A remote's format, and the fingerprint of the object that says so.
pub(super) type Format = (u64, Fingerprint);

pub(super) fn bytes(number: u64) -> Vec<u8> {
    format!("{number}\n").into_bytes()
}

/// The format that the stash's remote must have. An older release would publish in the clear, or
/// bring back what has been forgotten.
pub(super) fn needed(tx: &Transaction<'_>) -> Result<u64> {
    Ok(format_for(tx.encryption().is_some() || !tx.forgotten().is_empty()?))
}

/// The objects at a revision and their format, once it is known that this replica may touch them.
/// `known` spares reading the format again.
pub(super) async fn list(
    store: &dyn Store,
    key: &Key,
    at: Option<&Revision>,
    known: Option<&Format>,
) -> Result<(Listing, Option<Format>)> {
    let Some(at) = at else { return Ok((Listing::new(), None)) };
    let (listing, mut format) = (store.list(at).await?, None);
    if let Some(found) = listing.get(OBJECT) {
        let usual = (1..=FORMAT).map(|number| (number, store.fingerprint(&bytes(number))));
        let number = match usual.chain(known.cloned()).find(|(_, print)| print == found) {
            Some((number, _)) => number,
            None => {
                let wanted = Listing::from([(OBJECT.to_owned(), found.clone())]);
                let bytes = Fetch::objects(store, at, wanted).one().await?.unwrap_or_default();
                String::from_utf8_lossy(&bytes).trim().parse().map_err(|_| {
                    RemoteError::corrupt(format!("The format file at {key} does not hold a number"))
                })?
            }
        };
        if number > FORMAT {
            return Err(Error::NewerFormat { place: key.to_string(), found: number });
        }
        format = Some((number, found.clone()));
    }
    // A store that decrypts does not list it.
    if listing.contains_key(HEADER) {
        return Err(Error::PassphraseNeeded(key.clone()));
    }
    Ok((listing, format))
}
