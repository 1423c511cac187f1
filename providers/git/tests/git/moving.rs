//! A stash moves between providers, and `git:` and `github:` read each other's repositories.

use std::fs;

use stash_engine::{Edit, Progress};
use stash_provider_github as _;
use stash_provider_memory as _;
use stash_provider_object as _;
use stash_testkit::conformance::unique_name;
use stash_testkit::github::{self, FakeGitHub};

use crate::rig::{Rig, assert_settles};

const FILES: [(&str, &str); 2] = [("a.md", "a\n"), ("d/caf\u{e9}.md", "b\r\n")];
const ON_GITHUB: &str = "github:owner/notes";

async fn rig_with_github() -> (Rig, FakeGitHub) {
    let (mut rig, github) = (Rig::new(), FakeGitHub::start().await.without_limits());
    for (name, value) in github.settings() {
        rig.variables.insert(format!("STASH_GITHUB__{}", name.to_uppercase()), value);
    }
    (rig, github)
}

#[tokio::test]
async fn a_stash_keeps_its_history_through_every_pair_of_providers() {
    // Every ordered pair of the four, a provider with itself included, is adjacent once.
    const TOUR: [usize; 17] = [0, 0, 1, 0, 2, 0, 3, 1, 1, 2, 1, 3, 2, 2, 3, 3, 0];
    assert_eq!(std::collections::BTreeSet::from_iter(TOUR.windows(2)).len(), 16);

    let (rig, _github) = rig_with_github().await;
    let (name, path) = ("notes".parse().unwrap(), "log.md".parse().unwrap());
    let mut machine = rig.machine("first");
    machine.0.create(&name).unwrap();
    let mut versions = Vec::new();
    for (step, provider) in TOUR.into_iter().enumerate() {
        let (id, edit) = (unique_name(), Edit::Content(format!("step {step}\n").into()));
        versions.push(machine.stash().write(&path, &edit).unwrap().version);
        let folder = rig.path(&id).display().to_string();
        let keys = [("memory:", &id), ("dir:", &folder), ("git:", &folder), ("github:owner/", &id)];
        let key = format!("{}{}", keys[provider].0, keys[provider].1);
        let located = machine.0.locate(&key).await.unwrap();
        machine.0.connect(&name, &located, &Progress::default()).await.unwrap();
        // A new home carries on, so all that it knows came through the new remote.
        machine = rig.machine(&format!("home-{step}"));
        machine.join(&key, false).await.unwrap();
    }
    for (step, version) in versions.iter().enumerate() {
        let old = machine.stash().read_at(&path, version).unwrap();
        assert_eq!(old.text().unwrap(), format!("step {step}\n"));
    }
}

#[tokio::test]
async fn github_joins_what_git_wrote() {
    let (rig, github) = rig_with_github().await;
    rig.pair(&rig.key(), &FILES).await;
    let checkout = rig.clone_as("Ada");
    let paths = checkout.git(&["ls-files", "-z"]);
    let edits = paths
        .split_terminator('\0')
        .map(|path| github::Edit::write(path, fs::read(checkout.0.join(path)).unwrap()));
    let repository = github.create_repository("owner/notes");
    let message = rig.git(&["log", "-1", "--format=%B"]);
    repository.force_push(&repository.commit_aside(&[], "Stash", &message, edits));
    assert_eq!(repository.tree_id().unwrap(), rig.git(&["rev-parse", "HEAD^{tree}"]));

    let (c, d) = (rig.machine("c"), rig.machine("d"));
    tokio::try_join!(c.join(ON_GITHUB, false), d.join(ON_GITHUB, false)).unwrap();
    assert_settles([&c, &d], &FILES).await;
    assert_eq!(repository.messages().len(), 1, "nothing was taken for an outside edit");
}

#[tokio::test]
async fn git_joins_what_github_wrote() {
    let (rig, github) = rig_with_github().await;
    rig.pair(ON_GITHUB, &FILES).await;
    let repository = github.repository("owner/notes").unwrap();
    rig.init("main");
    let checkout = rig.clone_as("Ada");
    repository.files().iter().for_each(|(path, bytes)| checkout.write(path, bytes));
    checkout.git(&["add", "--all"]);
    checkout.git(&["commit", "--message", &repository.messages()[0]]);
    checkout.git(&["push", "origin", "HEAD"]);
    assert_eq!(rig.git(&["rev-parse", "HEAD^{tree}"]), repository.tree_id().unwrap());

    let (c, d, key) = (rig.machine("c"), rig.machine("d"), rig.key());
    tokio::try_join!(c.join(&key, false), d.join(&key, false)).unwrap();
    assert_settles([&c, &d], &FILES).await;
    assert_eq!(rig.commits(), 1, "nothing was taken for an outside edit");
}
