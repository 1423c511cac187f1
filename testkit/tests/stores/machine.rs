//! A scratch home with one provider and one stash.

use std::collections::BTreeMap;
use std::sync::Arc;

use stash_engine::provider::{Provider, Registry};
use stash_engine::{
    ConnectOptions, Edit, Home, HomeOptions, JoinOptions, Passphrase, Stash, SyncOptions,
    SyncReport,
};
use tempfile::TempDir;

/// Bytes that compression cannot shrink, and that differ with `seed`.
pub(crate) fn noise(seed: usize, size: usize) -> Vec<u8> {
    let mut state = seed as u64;
    let next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    std::iter::repeat_with(next).take(size).collect()
}

pub(crate) struct Machine {
    pub(crate) home: Home,
    /// What it creates and joins with.
    pub(crate) passphrase: Option<Passphrase>,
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
        Self { home: Home::open(&folder, options).unwrap(), passphrase: None, _folder: folder }
    }

    pub(crate) fn encrypting(self) -> Self {
        Self { passphrase: Some("open sesame".parse().unwrap()), ..self }
    }

    pub(crate) fn connect_options(&self) -> ConnectOptions {
        let mut options = ConnectOptions::default();
        (options.encrypt, options.passphrase) =
            (self.passphrase.is_some(), self.passphrase.clone());
        options
    }

    pub(crate) async fn create(&self, key: &str) {
        let (name, key) = ("notes".parse().unwrap(), self.home.locate(key).await.unwrap());
        self.home.create_with_remote(&name, &key, self.connect_options()).await.unwrap();
    }

    pub(crate) async fn join(&self, key: &str) {
        self.try_join(key).await.unwrap();
    }

    pub(crate) async fn try_join(&self, key: &str) -> stash_engine::Result<Stash> {
        let (name, key) = ("notes".parse().unwrap(), self.home.locate(key).await.unwrap());
        let mut options = JoinOptions::default();
        options.passphrase.clone_from(&self.passphrase);
        self.home.join(&name, &key, &options).await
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
