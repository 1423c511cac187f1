//! Encrypted stashes sync through each shipped store, and the remote shows nothing of them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use stash_engine::provider::{About, Context, Provider, Remote, RemoteResult, async_trait};
use stash_engine::{Encrypted, Keys, Passphrase, SyncReport};
use stash_provider_git::GitProvider;
use stash_provider_github::GitHubProvider;
use stash_provider_memory::MemoryProvider;
use stash_provider_object::DirProvider;
use stash_testkit::conformance::{Fixture, unique_name};
use stash_testkit::github::{Edit, FakeGitHub};

use crate::machine::Machine;

/// It is in every path, text and author's name.
const SECRET: &str = "secret";

/// How every Automerge document starts. One may be compressed, which alone would hide its words.
const AUTOMERGE: &[u8] = b"\x85\x6f\x4a\x83";

const GITHUB: &str = "github:owner/notes";

const MERGED: [(&str, &str); 2] =
    [("secret-list.md", "SECRET one\nsecret TWO\n"), ("secret/moved.md", "secret plan")];

fn machine(provider: impl Provider + 'static) -> Machine {
    Machine::new(Arc::new(provider), &[("STASH_AUTHOR", "secret agent")]).encrypting()
}

fn on_github(github: &FakeGitHub) -> Machine {
    let variables = [
        ("STASH_AUTHOR", "secret agent"),
        ("STASH_GITHUB__API_URL", &github.url()),
        ("STASH_GITHUB__TOKEN", FakeGitHub::TOKEN),
    ];
    Machine::new(Arc::new(GitHubProvider), &variables).encrypting()
}

/// Two replicas edit apart and a third joins. Returns them, each holding [`MERGED`].
async fn collaborate(key: &str, machine: impl Fn() -> Machine) -> [Machine; 3] {
    let [ann, bob, cat] = [machine(), machine(), machine()];
    ann.create(key).await;
    ann.write("secret-list.md", "secret one\nsecret two\n");
    ann.write("secret-plan.md", "secret plan");
    ann.write("secret-draft.md", "secret draft");
    ann.sync().await;
    bob.join(key).await;

    ann.write("secret-list.md", "SECRET one\nsecret two\n");
    bob.write("secret-list.md", "secret one\nsecret TWO\n");
    bob.stash().remove(&"secret-draft.md".parse().unwrap()).unwrap();
    let (from, to) = ("secret-plan.md".parse().unwrap(), "secret/moved.md".parse().unwrap());
    bob.stash().rename(&from, &to, false).unwrap();
    for machine in [&ann, &bob, &ann] {
        machine.sync().await;
    }
    cat.join(key).await;
    for machine in [&ann, &bob, &cat] {
        assert!(machine.has(&MERGED));
        assert_eq!(machine.sync().await, SyncReport::default());
    }
    [ann, bob, cat]
}

#[track_caller]
fn assert_hidden(stored: &[u8]) {
    assert!(!stored.is_empty());
    for sign in [SECRET.as_bytes(), AUTOMERGE] {
        let is_shown = stored.windows(sign.len()).any(|it| it == sign);
        assert!(!is_shown, "{} in {}", sign.escape_ascii(), stored.escape_ascii());
    }
}

/// The names and bytes of all files at any depth.
fn dump(folder: &Path) -> Vec<u8> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let dump = |entry: fs::DirEntry| {
        let path = entry.path();
        let bytes = if path.is_dir() { dump(&path) } else { fs::read(path).unwrap() };
        [entry.file_name().as_encoded_bytes(), &bytes].concat()
    };
    entries.flat_map(dump).collect()
}

/// Runs git as a person with no settings but a name would.
fn git(folder: &Path, args: &[&str]) -> Vec<u8> {
    let needed = ["PATH", "SYSTEMROOT"].map(|name| Some((name, std::env::var_os(name)?)));
    let mut git = Command::new("git");
    git.env_clear().envs(needed.into_iter().flatten()).env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=Eve", "-c", "user.email=eve@example.invalid"]);
    let output = git.current_dir(folder).args(args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[tokio::test]
async fn memory_holds_nothing_plain() {
    let (name, cache) = (unique_name(), tempfile::tempdir().unwrap());
    collaborate(&format!("memory:{name}"), || machine(MemoryProvider)).await;
    let remote = MemoryProvider.open(&name, &Context::new(cache.path())).unwrap();
    let Remote::Store(store) = remote else { panic!("not a store") };
    let head = store.head(None).await.unwrap().unwrap();
    let objects = store.read(&head, &store.list(&head).await.unwrap()).await.unwrap();
    let stored = objects.into_iter().flat_map(|(name, bytes)| [name.into_bytes(), bytes].concat());
    assert_hidden(&Vec::from_iter(stored));
}

#[tokio::test]
async fn a_folder_holds_nothing_plain() {
    let remote = tempfile::tempdir().unwrap();
    collaborate(&format!("dir:{}", remote.path().display()), || machine(DirProvider)).await;
    assert_hidden(&dump(remote.path()));
}

#[tokio::test]
async fn a_git_repository_holds_nothing_plain_and_keeps_a_persons_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (remote, clone) = (scratch.path().join("notes.git"), scratch.path().join("clone"));
    let key = format!("git:{}", remote.display());
    let [ann, bob, _] = collaborate(&key, || machine(GitProvider)).await;

    git(scratch.path(), &["clone", "notes.git", "clone"]);
    fs::write(clone.join("README.md"), "Hello").unwrap();
    for step in [&["add", "."][..], &["commit", "-m", "Explain"], &["push", "origin", "HEAD"]] {
        git(&clone, step);
    }
    ann.write("secret/moved.md", "secret change");
    ann.sync().await;
    bob.sync().await;
    assert!(bob.has(&[MERGED[0], ("secret/moved.md", "secret change")]));
    assert_eq!(git(&remote, &["show", "HEAD:README.md"]), b"Hello");
    assert_eq!(git(&remote, &["log", "-1", "--format=%s"]), b"Update the stash\n");
    // Every commit, tree and blob there has ever been.
    assert_hidden(&git(&remote, &["cat-file", "--batch", "--batch-all-objects"]));
}

#[tokio::test]
async fn github_is_sent_nothing_plain_and_keeps_a_persons_files() {
    let github = FakeGitHub::start().await;
    github.keep_bodies();
    let [ann, bob, _] = collaborate(GITHUB, || on_github(&github)).await;

    let repository = github.repository("owner/notes").unwrap();
    let theirs = ["README.md", ".stash/README.md"];
    repository.commit("Eve", theirs.map(|path| Edit::write(path, "Hello")));
    ann.write("secret/moved.md", "secret change");
    ann.sync().await;
    bob.sync().await;
    assert!(bob.has(&[MERGED[0], ("secret/moved.md", "secret change")]));
    assert!(theirs.iter().all(|path| repository.text(path).as_deref() == Some("Hello")));

    assert_hidden(repository.messages().concat().as_bytes());
    for (path, bytes) in repository.files() {
        assert_hidden(&[path.into_bytes(), bytes].concat());
    }
    for exchange in github.take_log() {
        assert_hidden(format!("{} {:?}", exchange.path, exchange.request).as_bytes());
    }
}

#[tokio::test]
async fn encryption_adds_one_request_to_a_pull_and_none_to_an_idle_sync() {
    let github = FakeGitHub::start().await;
    let machines = collaborate(GITHUB, || on_github(&github)).await;
    for machine in &machines {
        github.take_log();
        machine.sync().await;
        assert_eq!(Vec::from_iter(github.take_log().iter().map(|it| it.status)), [304]);
    }

    let [ann, bob, _] = machines;
    for text in ["secret change", "secret change again"] {
        let seen = github.repository("owner/notes").unwrap().head().unwrap();
        bob.write("secret/moved.md", text);
        bob.sync().await;
        assert_eq!(github.take_log().len(), 2);
        // The head, what has changed since the last pull, the header and the one document.
        ann.sync().await;
        let log = github.take_log();
        assert!(log.len() == 4 && log[1].path.contains(&format!("compare/{seen}")), "{log:?}");
    }
}

/// A provider whose stores are encrypted, so that the suite can drive them directly.
struct Sealed<P>(P, Keys);

fn sealed<P>(provider: P) -> Sealed<P> {
    Sealed(provider, Keys::generate(&Passphrase::generate()).unwrap())
}

#[async_trait]
impl<P: Provider> Provider for Sealed<P> {
    fn about(&self) -> About {
        self.0.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let Remote::Store(store) = self.0.open(location, context)? else { panic!("not a store") };
        Ok(Remote::store(Encrypted::new(store, self.1.clone())))
    }

    async fn locate(&self, answer: &str, context: &Context) -> RemoteResult<String> {
        self.0.locate(answer, context).await
    }
}

fn in_folder(provider: impl Provider + 'static) -> Fixture {
    let scratch = tempfile::tempdir().unwrap();
    Fixture::new(sealed(provider), scratch.path().join("remote").to_str().unwrap()).keep(scratch)
}

mod around_memory {
    use super::*;
    stash_testkit::conformance!(|| Fixture::new(sealed(MemoryProvider), unique_name()));
}

mod around_dir {
    use super::*;
    stash_testkit::conformance!(|| in_folder(DirProvider));
}

mod around_git {
    use super::*;
    stash_testkit::conformance!(|| in_folder(GitProvider));
}

mod around_github {
    use super::*;
    stash_testkit::conformance!(async || {
        let github = FakeGitHub::start().await.without_limits();
        let fixture = Fixture::new(sealed(GitHubProvider), "owner/notes");
        fixture.setting("api_url", github.url()).setting("token", FakeGitHub::TOKEN).keep(github)
    });
}
