//! The rules that every provider keeps.

use stash_provider_github::GitHubProvider;
use stash_testkit::conformance::Fixture;
use stash_testkit::github::FakeGitHub;

stash_testkit::conformance!(async || {
    let github = FakeGitHub::start().await.without_limits();
    let fixture = Fixture::new(GitHubProvider, "owner/notes").setting("api_url", github.url());
    fixture.setting("token", FakeGitHub::TOKEN).keep(github)
});
