//! A scratch home with one provider and one stash.

use std::collections::BTreeMap;
use std::sync::Arc;

use stash_engine::provider::{Provider, Registry};
use stash_engine::{
    Edit, Home, HomeOptions, JoinOptions, Progress, Stash, SyncOptions, SyncReport,
};
use tempfile::TempDir;

pub(crate) struct Machine {
    pub(crate) home: Home,
    _folder: TempDir,
}

impl Machine {
    pub(crate) fn new(provider: Arc<dyn Provider>, variables: &[(&str, &str)]) -> Self {
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(provider).unwrap();
        options
            .variables
            .extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
        let folder = tempfile::tempdir().unwrap();
        Self { home: Home::open(&folder, options).unwrap(), _folder: folder }
    }

    pub(crate) async fn create(&self, key: &str) {
        let (name, key) = ("notes".parse().unwrap(), self.home.locate(key).await.unwrap());
        self.home.create_with_remote(&name, &key, &Progress::default()).await.unwrap();
    }

    pub(crate) async fn join(&self, key: &str) {
        let (name, key) = ("notes".parse().unwrap(), self.home.locate(key).await.unwrap());
        self.home.join(&name, &key, &JoinOptions::default()).await.unwrap();
    }

    pub(crate) fn stash(&self) -> Stash {
        self.home.stash(&"notes".parse().unwrap()).unwrap()
    }

    pub(crate) async fn sync(&self) -> SyncReport {
        self.stash().sync(&SyncOptions::default()).await.unwrap()
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        self.stash().write(&path.parse().unwrap(), &Edit::Content(text.into())).unwrap();
    }

    pub(crate) fn has(&self, files: &[(&str, &str)]) -> bool {
        let stash = self.stash();
        let paths = stash.glob("**").unwrap();
        let found = paths.iter().map(|path| (path.as_str(), stash.read(path).unwrap().content));
        BTreeMap::from_iter(found)
            == files.iter().map(|&(path, text)| (path, text.into())).collect()
    }
}
