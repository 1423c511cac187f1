//! The object that marks a remote as encrypted, and vouches for all the others.

use serde::{Deserialize, Serialize};

use super::keys::{Cipher, Wrapped};
use crate::provider::{Listing, RemoteResult, Revision, Store};

pub(crate) const HEADER: &str = "encryption.json";

/// The one object that stays plain, so that a release which cannot decrypt refuses the remote.
pub(super) const FORMAT: &str = "format";

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(flatten)]
    pub(super) wrapped: Wrapped,
    /// No bytes, sealed with the [`label`], in hexadecimal.
    seal: String,
}

impl Header {
    pub(super) fn new(key: &Cipher, wrapped: Wrapped, listing: &Listing) -> Self {
        let seal = key.seal(&rand::random(), &label(&wrapped, listing), &[]);
        Self { wrapped, seal: hex::encode(seal) }
    }

    /// `None` if it is absent or unreadable. A garbled reply is asked for once more.
    pub(super) async fn read(
        store: &dyn Store,
        at: &Revision,
        listing: &Listing,
    ) -> RemoteResult<Option<Self>> {
        let Some(fingerprint) = listing.get(HEADER) else { return Ok(None) };
        let wanted = Listing::from([(HEADER.to_owned(), fingerprint.clone())]);
        for _ in 0..2 {
            let bytes = store.read(at, &wanted).await?.remove(HEADER);
            if let Some(bytes) = bytes.filter(|bytes| store.verify(bytes, fingerprint)) {
                return Ok(serde_json::from_slice(&bytes).ok());
            }
        }
        Ok(None)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::json!(self).to_string().into_bytes()
    }

    pub(super) fn vouches_for(&self, key: &Cipher, listing: &Listing) -> bool {
        let seal = hex::decode(&self.seal).unwrap_or_default();
        key.open(&label(&self.wrapped, listing), &seal).is_some()
    }
}

/// Whether the header vouches for an object. People may put other files beside them in a repository.
pub(super) fn is_vouched_for(name: &str) -> bool {
    name == FORMAT || name.ends_with(".automerge")
}

fn label(Wrapped { memory, passes, salt, key }: &Wrapped, listing: &Listing) -> Vec<u8> {
    let objects: Vec<_> = listing.iter().filter(|(name, _)| is_vouched_for(name)).collect();
    serde_json::json!([HEADER, memory, passes, salt, key, objects]).to_string().into_bytes()
}
