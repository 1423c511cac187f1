//! A scratch folder with a bare repository, homes that sync through it, and people's clones.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use stash_engine::provider::{Batch, Context, Object, Provider, Registry, Remote, Store};
use stash_engine::{
    Edit, Home, HomeOptions, JoinOptions, Progress, Result, Stash, SyncOptions, SyncReport,
};
use stash_provider_git::GitProvider;
use stash_testkit::simulation::SimulatedClock;
use tempfile::TempDir;

pub(crate) struct Rig {
    scratch: TempDir,
    /// Variables for the homes made from now on.
    pub(crate) variables: BTreeMap<String, String>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self { scratch: tempfile::tempdir().unwrap(), variables: BTreeMap::new() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub(crate) fn location(&self) -> String {
        self.path("notes.git").to_str().unwrap().to_owned()
    }

    pub(crate) fn key(&self) -> String {
        format!("git:{}", self.location())
    }

    /// Makes the remote as a host would, empty.
    pub(crate) fn init(&self, branch: &str) {
        git(&self.path(""), &["init", "--bare", "--initial-branch", branch, "notes.git"]);
    }

    /// Runs git in the remote.
    pub(crate) fn git(&self, args: &[&str]) -> String {
        git(&self.path("notes.git"), args)
    }

    pub(crate) fn commits(&self) -> usize {
        self.git(&["rev-list", "--count", "HEAD"]).parse().unwrap()
    }

    pub(crate) fn clone_as(&self, person: &str) -> Checkout {
        git(&self.path(""), &["clone", "notes.git", person]);
        let checkout = Checkout(self.path(person));
        checkout.git(&["config", "user.name", person]);
        checkout.git(&["config", "user.email", "person@example.invalid"]);
        checkout
    }

    pub(crate) fn store(&self, location: &str) -> Arc<dyn Store> {
        open(location, &Context::new(self.path("cache")))
    }

    pub(crate) fn machine(&self, name: &str) -> Machine {
        let mut options = HomeOptions::default();
        options.registry = Registry::linked().unwrap();
        options.clock = Arc::new(SimulatedClock::default());
        options.variables.extend(self.variables.clone());
        options.variables.insert("STASH_AUTHOR".into(), name.into());
        Machine(Home::open(self.path(name), options).unwrap())
    }

    /// Has `a` create the stash with these files, and `b` join it.
    pub(crate) async fn pair(&self, key: &str, files: &[(&str, &str)]) -> (Machine, Machine) {
        let (a, b) = (self.machine("a"), self.machine("b"));
        a.create(key).await.unwrap();
        files.iter().for_each(|(path, text)| a.write(path, text));
        a.sync().await.unwrap();
        b.join(key, false).await.unwrap();
        (a, b)
    }
}

/// Runs git as a person with no settings would.
pub(crate) fn git(folder: &Path, args: &[&str]) -> String {
    let output = plain_git().current_dir(folder).args(args).output().unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end_matches('\n').to_owned()
}

pub(crate) fn plain_git() -> Command {
    let mut command = Command::new("git");
    let needed = std::env::vars_os().filter(|(name, _)| {
        ["PATH", "SYSTEMROOT"].iter().any(|needed| name.eq_ignore_ascii_case(needed))
    });
    command.env_clear().envs(needed).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

pub(crate) fn open(location: &str, context: &Context) -> Arc<dyn Store> {
    match GitProvider.open(location, context).unwrap() {
        Remote::Store(store) => store,
        other => panic!("{other:?}"),
    }
}

pub(crate) fn batch(store: &dyn Store, text: &str) -> Batch {
    let mut batch = Batch::default();
    batch.put.push(Object::new(store, "structure.automerge", text.into()));
    batch
}

/// Every file at any depth.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// A person's clone.
pub(crate) struct Checkout(pub(crate) PathBuf);

impl Checkout {
    pub(crate) fn git(&self, args: &[&str]) -> String {
        git(&self.0, args)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.0.join(path).parent().unwrap()).unwrap();
        fs::write(self.0.join(path), content).unwrap();
    }

    pub(crate) fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", "Edit"]);
    }

    pub(crate) fn commit_and_push(&self) {
        self.commit();
        self.git(&["push", "origin", "HEAD"]);
    }
}

/// A home with at most one stash, named `notes`.
pub(crate) struct Machine(pub(crate) Home);

impl Machine {
    pub(crate) fn stash(&self) -> Stash {
        self.0.stash(&"notes".parse().unwrap()).unwrap()
    }

    pub(crate) async fn create(&self, key: &str) -> Result<Stash> {
        let key = self.0.locate(key).await?;
        self.0.create_with_remote(&"notes".parse()?, &key, &Progress::default()).await
    }

    pub(crate) async fn join(&self, key: &str, adopt: bool) -> Result<Stash> {
        let mut options = JoinOptions::default();
        options.adopt = adopt;
        self.0.join(&"notes".parse()?, &self.0.locate(key).await?, &options).await
    }

    pub(crate) async fn sync(&self) -> Result<SyncReport> {
        self.stash().sync(&SyncOptions::default()).await
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        self.stash().write(&path.parse().unwrap(), &Edit::Content(text.into())).unwrap();
    }

    #[track_caller]
    pub(crate) fn assert_has(&self, files: &[(&str, &str)]) {
        let stash = self.stash();
        let text = |path| stash.read(path).unwrap().text().unwrap().to_owned();
        let paths = stash.glob("**").unwrap();
        let found: BTreeMap<_, _> = paths.iter().map(|path| (path.as_str(), text(path))).collect();
        assert_eq!(found, files.iter().map(|&(path, text)| (path, text.to_owned())).collect());
    }
}

/// Syncs the machines, then requires them to hold just these files and to have nothing to do.
pub(crate) async fn assert_settles(machines: [&Machine; 2], files: &[(&str, &str)]) {
    for machine in machines.iter().chain(&machines) {
        machine.sync().await.unwrap();
    }
    for machine in machines {
        machine.assert_has(files);
        assert_eq!(machine.sync().await.unwrap(), SyncReport::default());
    }
}
