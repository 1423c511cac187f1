//! The `git:URL` provider, which keeps a stash in any repository that the user's `git` can reach.
//!
//! Linking this crate registers it. The repository is laid out as for `github:`, so either can join
//! what the other wrote. `docs/git.md` describes addresses, credentials and the limits.

mod bare;
mod branches;
mod cache;
mod command;
mod failure;
mod formats;
mod history;
mod location;
mod store;
mod transport;

use std::time::Duration;

use stash_engine::provider::{
    About, Context, Provider, Remote, RemoteError, RemoteResult, Setting, async_trait,
};

use crate::location::Location;
use crate::store::GitStore;

const TIMEOUT: &str = "timeout_secs";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The provider of `git:` keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct GitProvider;

stash_engine::register!(GitProvider);

#[async_trait]
impl Provider for GitProvider {
    fn about(&self) -> About {
        About::new("git", "A repository that your git can push to", "git:URL")
            .question("Repository URL or path")
            .any_address()
            .setting(Setting::new(TIMEOUT, "Seconds of silence after which git is stopped"))
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::store(GitStore::new(location.parse()?, patience(context)?, context)))
    }

    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        Location::from_answer(answer.trim()).map(|location| location.as_str().to_owned())
    }
}

fn patience(context: &Context) -> RemoteResult<Duration> {
    match context.setting(TIMEOUT).map(str::parse) {
        None => Ok(DEFAULT_TIMEOUT),
        Some(Ok(seconds @ 1..=86_400)) => Ok(Duration::from_secs(seconds)),
        Some(_) => Err(RemoteError::rejected(format!(
            "git.{TIMEOUT} must be a whole number from 1 to 86400"
        ))),
    }
}

/// Runs work that reads a push's contents, off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> RemoteResult<T> + Send + 'static,
) -> RemoteResult<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| RemoteError::network(format!("The sync was interrupted: {error}")))?
}

/// Runs work on the disk, off the async threads. `place` is named if it fails.
async fn on_disk<T: Send + 'static>(
    place: &std::path::Path,
    work: impl FnOnce(&std::path::Path) -> std::io::Result<T> + Send + 'static,
) -> RemoteResult<T> {
    let path = place.to_owned();
    let done = tokio::task::spawn_blocking(move || work(&path)).await;
    done.unwrap_or_else(|error| Err(error.into()))
        .map_err(|error| RemoteError::rejected(format!("Cannot use {}: {error}", place.display())))
}
