//! Links a machine to a Stash hub, so that phones can direct its coding agents and reach its stashes.
//!
//! An [`Offer`] that a phone confirms becomes a home's [`Pairing`]. For as long as a home has one,
//! [`run`] keeps the agents at hand, reports their sessions to the hub and carries out the hub's
//! commands. Every connection is made from this side. Other processes ask for the [`Status`].
//!
//! This crate exists to serve the `stash` program, as `stash remote` and beside its daemon.

mod acp;
mod agent;
mod backoff;
mod commands;
mod error;
mod folder;
mod follow;
mod held;
mod hub;
mod link;
mod locks;
mod opencode;
mod pairing;
#[cfg(test)]
mod releases;
mod ship;
mod status;

pub use crate::error::Error;
pub use crate::link::{LinkOptions, run};
pub use crate::pairing::{Offer, Pairing};
pub use crate::status::{AgentStatus, LinkState, NamedAgent, Status};

/// What a command, or a step towards one, comes to. A refusal is worded for the person who asked.
type Answer<T = stash_relay::Outcome> = Result<T, stash_relay::Refusal>;

/// Runs `work` on a thread that may block.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::System(error.into()))?
}

/// 128 random bits, in hexadecimal.
fn random_text() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// Milliseconds since the Unix epoch.
fn now() -> u64 {
    jiff::Timestamp::now().as_millisecond().unsigned_abs()
}

/// SHA-256, in hexadecimal.
fn digest(text: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(Sha256::digest(text))
}
