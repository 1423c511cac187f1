//! The `hub:URL/NAME` provider: a stash that a hub hosts, which hears of each change at once.
//!
//! A [`LiveStore`] talks to a [`Host`] over a [`Wire`], which may be any ordered stream of bytes.
//! The provider gives it a WebSocket to a hub.
//! `docs/contributors/hosting-protocol.md` describes the protocol.

mod client;
mod host;
mod protocol;
mod provider;
mod wire;

use stash_engine::provider::{RemoteError, RemoteResult};

pub use self::client::{Dial, LiveStore};
pub use self::host::{Guest, Host};
pub use self::provider::{HubProvider, Redemption, hosted_name};
pub use self::wire::{MAX_MESSAGE, Wire};

stash_engine::register!(HubProvider);

/// Runs work that may wait for the disk.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> RemoteResult<T> + Send + 'static,
) -> RemoteResult<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(RemoteError::network(error.to_string())))
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}
