//! Homes that hold the link's files as a release wrote them. Those files are never edited.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stash_engine::{Home, HomeOptions};
use tempfile::TempDir;

use crate::folder;

/// A scratch home with a copy of `tests/releases/VERSION`.
pub(crate) fn home(version: &str) -> (TempDir, Home) {
    let scratch = TempDir::new().unwrap();
    let release = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases").join(version);
    copy(&release, &scratch.path().join(".remote"));
    let home = Home::open(&scratch, HomeOptions::default()).unwrap();
    (scratch, home)
}

fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir(to).unwrap();
        let names = from.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.for_each(|name| copy(&from.join(&name), &to.join(name)));
    } else {
        fs::write(to, fs::read(from).unwrap()).unwrap();
    }
}

/// Checks that reading a file loses nothing, and that its release could read what is written now.
pub(crate) fn assert_rewritten_alike<T: Serialize + DeserializeOwned>(home: &Home, name: &str) {
    let text = || fs::read_to_string(home.path().join(".remote").join(name)).unwrap();
    let released = text();
    folder::write(home, name, &folder::read::<T>(home, name).unwrap().unwrap()).unwrap();
    assert_eq!(text(), released);
}
