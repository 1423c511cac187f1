//! Encryption of a remote, as a store that wraps a store.
//!
//! Each object is sealed with XChaCha20-Poly1305 and bound to its name. A header holds the key,
//! wrapped by a passphrase, and a seal over the whole listing, so that no object can be removed,
//! added or replaced by an older one unnoticed.

mod header;
mod keys;
mod store;

pub(crate) use self::header::HEADER;
pub use self::keys::{Keys, Passphrase};
pub use self::store::Encrypted;
pub(crate) use self::store::Memory;
