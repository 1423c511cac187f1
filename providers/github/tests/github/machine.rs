//! A home that syncs with the fake GitHub through the engine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stash_engine::provider::Registry;
use stash_engine::{
    Edit, Home, HomeOptions, JoinOptions, Progress, Result, Stash, SyncOptions, SyncReport,
    TransferOptions,
};

use crate::rig::{REPOSITORY, Rig};

/// Each use opens the home afresh, so that nothing but the disk carries over, as between commands.
pub(crate) struct Machine {
    root: PathBuf,
    options: HomeOptions,
}

impl Rig {
    pub(crate) fn machine(&self, name: &str) -> Machine {
        let mut options = HomeOptions::default();
        options.registry = Registry::linked().unwrap();
        options.clock = self.clock.clone();
        options.variables.insert("STASH_AUTHOR".into(), name.into());
        let machine = Machine { root: self.folder(name), options };
        let settings = self.github.settings().into_iter();
        settings.fold(machine, |machine, (name, value)| machine.with_setting(name, &value))
    }

    /// Has `a` create the stash with these files and `b` join it, and empties the log.
    pub(crate) async fn pair(&self, files: &[(&str, &str)]) -> (Machine, Machine) {
        let (a, b) = (self.machine("a"), self.machine("b"));
        a.create(REPOSITORY).await.unwrap();
        files.iter().for_each(|(path, text)| a.write(path, *text));
        a.sync().await.unwrap();
        b.join(REPOSITORY, false).await.unwrap();
        self.github.take_log();
        (a, b)
    }

    /// Syncs the machines, then requires them to hold just these files and to have nothing to do.
    pub(crate) async fn assert_settles(&self, machines: [&Machine; 2], files: &[(&str, &str)]) {
        for machine in machines.iter().chain(&machines) {
            machine.sync().await.unwrap();
        }
        let files = files.iter().map(|&(path, text)| (path.to_owned(), text.to_owned())).collect();
        for machine in machines {
            assert_eq!(machine.texts(), files);
            self.github.take_log();
            assert_eq!(machine.sync().await.unwrap(), SyncReport::default());
            assert_eq!((self.github.requests(), self.github.writes()), (1, 0));
        }
    }
}

impl Machine {
    pub(crate) fn with_setting(mut self, name: &str, value: &str) -> Self {
        let variable = format!("STASH_GITHUB__{}", name.to_uppercase());
        self.options.variables.insert(variable, value.into());
        self
    }

    pub(crate) fn home(&self) -> Home {
        Home::open(&self.root, self.options.clone()).unwrap()
    }

    pub(crate) fn stash(&self) -> Stash {
        self.home().stash(&"notes".parse().unwrap()).unwrap()
    }

    pub(crate) async fn create(&self, location: &str) -> Result<Stash> {
        let key = self.home().locate(&format!("github:{location}")).await?;
        self.home().create_with_remote(&"notes".parse()?, &key, &Progress::default()).await
    }

    pub(crate) async fn join(&self, location: &str, adopt: bool) -> Result<Stash> {
        let mut options = JoinOptions::default();
        options.adopt = adopt;
        let key = self.home().locate(&format!("github:{location}")).await?;
        self.home().join(&"notes".parse()?, &key, &options).await
    }

    pub(crate) async fn sync(&self) -> Result<SyncReport> {
        self.stash().sync(&SyncOptions::default()).await
    }

    pub(crate) fn write(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.stash().write(&path.parse().unwrap(), &Edit::Content(content.into())).unwrap();
    }

    pub(crate) fn import(&self, files: &[(String, String)]) {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        self.stash().import(folder.path(), &TransferOptions::default()).unwrap();
    }

    pub(crate) fn texts(&self) -> BTreeMap<String, String> {
        let stash = self.stash();
        let paths = stash.glob("**").unwrap().into_iter();
        paths
            .map(|path| (path.to_string(), stash.read(&path).unwrap().text().unwrap().into()))
            .collect()
    }
}
