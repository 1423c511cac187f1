//! The `github:OWNER/REPO` provider, which keeps a stash in a GitHub repository.
//!
//! Linking this crate registers it. An idle sync is one conditional request and a small push is
//! one write; `docs/github.md` describes tokens, settings and the limits.

mod anchor;
mod api;
mod cache;
mod download;
mod history;
mod location;
mod publish;
mod settings;
mod store;
mod trees;

use stash_engine::provider::{About, Context, Provider, Remote, RemoteResult, async_trait};

use crate::api::Client;
use crate::location::Location;
use crate::store::GitHubStore;

/// The provider of `github:` keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct GitHubProvider;

stash_engine::register!(GitHubProvider);

#[async_trait]
impl Provider for GitHubProvider {
    fn about(&self) -> About {
        let about = About::new("github", "A private GitHub repository", "github:OWNER/REPO");
        settings::declared().into_iter().fold(about.question("Repository"), About::setting)
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        Ok(Remote::store(GitHubStore::new(location.parse()?, context)?))
    }

    async fn locate(&self, answer: &str, context: &Context) -> RemoteResult<String> {
        let answer = answer.trim();
        let location: Location = match self.recognise(answer, context) {
            Some(location) => location.parse()?,
            None if answer.contains('/') => answer.parse()?,
            None => {
                let name = location::repository_name(answer)?;
                format!("{}/{name}", Client::new(context)?.login().await?).parse()?
            }
        };
        Ok(location.to_string())
    }

    fn recognise(&self, text: &str, context: &Context) -> Option<String> {
        let api = settings::api_url(context).ok()?;
        Location::from_address(text.trim(), &api).map(|location| location.to_string())
    }

    async fn identify(&self, context: &Context) -> RemoteResult<Option<String>> {
        Client::new(context)?.login().await.map(Some)
    }
}
