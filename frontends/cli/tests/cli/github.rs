//! The commands against a fake GitHub.

use std::net::TcpListener;
use std::time::Duration;

use stash_testkit::github::{Edit, FakeGitHub, Fault};

use crate::world::{Machine, World};

fn signed_out<'a>(world: &'a World, user: &'static str, github: &FakeGitHub) -> Machine<'a> {
    world.machine(user).with("STASH_GITHUB__API_URL", github.url())
}

pub(crate) fn signed_in<'a>(
    world: &'a World,
    user: &'static str,
    github: &FakeGitHub,
) -> Machine<'a> {
    signed_out(world, user, github).with("GH_TOKEN", FakeGitHub::TOKEN)
}

#[tokio::test]
async fn a_stash_is_created_joined_synced_and_deleted() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let (ada, bob) = (signed_out(&world, "ada", &github), signed_in(&world, "bob", &github));
    ada.pipe(&format!("\u{feff} {}\r\n", FakeGitHub::TOKEN), "auth github --with-token");
    world.show("ada/.stash/config.json");
    ada.run("create notes --remote github:repo");
    ada.fill(&[("hello.md", "Hello\n")]);
    ada.run("sync");
    let repository = github.repository("owner/repo").unwrap();
    assert!(repository.is_private());
    assert_eq!(repository.rendered()["hello.md"], b"Hello\n");
    bob.run("join github:Owner/Repo.git --name local-name");
    bob.run("cat local-name:hello.md");
    bob.run("list");
    ada.run("delete notes --remote --yes");
    assert!(github.repository("owner/repo").is_none());
    bob.run("sync");
    assert_transcript!(world);
}

#[tokio::test]
async fn a_bad_token_is_named_and_never_saved_or_shown() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_out(&world, "ada", &github);
    ada.run("create notes --remote github:owner/notes");
    ada.run("auth github");
    ada.pipe("\n", "auth github --with-token");
    ada.pipe("two\nlines\n", "auth github --with-token");
    ada.pipe("wrong-token", "auth github --with-token");
    let wrong = ada.with("GH_TOKEN", "wrong-token");
    wrong.run("join github:owner/notes");
    let log = wrong.with("STASH_LOG", "trace").output(b"", "join github:owner/notes").stderr;
    let log = String::from_utf8(log).unwrap();
    assert!(log.starts_with("log: ") && !log.contains("wrong-token"), "{log}");
    assert!(!world.path("ada/.stash/config.json").exists());
    assert_transcript!(world);
}

#[tokio::test]
async fn auth_saves_other_settings_from_flags() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = world.machine("ada").with("STASH_GITHUB__TOKEN", "another");
    ada.pipe(
        FakeGitHub::TOKEN,
        &format!("auth github --with-token --set api_url={}", github.url()),
    );
    world.show("ada/.stash/config.json");
    ada.run("auth github --set token=visible");
    ada.run("auth github --set colour=red");
    ada.run("auth s3");
    ada.run("auth dir");
    ada.run("auth ftp");
    assert_transcript!(world);
}

#[tokio::test]
async fn with_no_server_a_sync_fails_and_files_still_work() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_in(&world, "ada", &github);
    ada.quietly("create notes --remote github:notes");
    // The port stays this test's own, and nothing on it speaks HTTP.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let offline = ada.with("STASH_GITHUB__API_URL", url).with("STASH_GITHUB__TIMEOUT_SECS", 0.05);
    offline.pipe("Written offline\n", "write notes:a.md");
    offline.run("sync");
    offline.run("status");
    ada.run("sync");
    assert_transcript!(world);
}

#[tokio::test]
async fn a_rate_limit_is_announced_and_waited_out() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_in(&world, "ada", &github);
    ada.quietly("create notes --remote github:notes");
    ada.fill(&[("a.md", "a\n")]);
    github.inject(Fault::SecondaryLimit(Duration::from_secs(1)));
    ada.run("sync");
    assert_transcript!(world);
}

#[tokio::test]
async fn plain_files_are_adopted_and_a_mass_deletion_waits_for_an_answer() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_in(&world, "ada", &github);
    let repository = github.create_repository("owner/notes");
    repository.commit("Grace", [Edit::write("a.md", "a\n"), Edit::write("b.md", "b\n")]);
    ada.run("join github:owner/notes");
    ada.run("join github:owner/notes --adopt");
    repository.commit("Grace", [Edit::delete("a.md"), Edit::delete("b.md")]);
    ada.run("sync");
    ada.run("sync notes --restore-deletes");
    assert_eq!(repository.rendered().len(), 2);
    repository.commit("Grace", [Edit::delete("a.md"), Edit::delete("b.md")]);
    ada.run("sync notes --accept-deletes");
    ada.run("ls notes");
    assert_transcript!(world);
}

#[tokio::test]
async fn a_public_repository_is_refused_untouched_unless_it_is_asked_for() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_in(&world, "ada", &github);
    let [empty, other, plain] = ["empty", "other", "plain"].map(|name| {
        let repository = github.create_repository(&format!("owner/{name}"));
        repository.make_public();
        repository
    });
    plain.commit("Grace", [Edit::write("a.md", "a\n")]);
    ada.quietly("create notes --local");
    ada.fill(&[("diary.md", "Dear diary\n")]);
    ada.run("create new --remote github:empty");
    ada.run("connect notes github:other");
    ada.run("join github:plain --adopt");
    let address = format!("git:{}/owner/other.git", github.url());
    signed_out(&world, "ada", &github).run(&format!("connect notes {address}"));
    ada.run("list");
    assert_eq!(github.writes(), 0);
    assert!(!world.path("ada/.stash/notes/cache").exists());

    ada.run("create new --remote github:empty --public");
    ada.run("connect notes github:other --public");
    ada.run("join github:plain --adopt --public");
    assert!(empty.head().is_some() && other.text("diary.md").is_some());
    signed_in(&world, "bob", &github).run("join github:other");
    assert_transcript!(world);
}

#[tokio::test]
async fn a_forwarded_variable_that_was_not_set_hides_no_token() {
    let (world, github) = (World::new(), FakeGitHub::start().await);
    let ada = signed_out(&world, "ada", &github);
    ada.pipe(FakeGitHub::TOKEN, "auth github --with-token");
    for (name, unset) in [("a", ""), ("b", "${STASH_GITHUB__TOKEN}")] {
        ada.with("STASH_GITHUB__TOKEN", unset)
            .quietly(&format!("create {name} --remote github:{name}"));
        assert!(github.repository(&format!("owner/{name}")).is_some());
    }
}
