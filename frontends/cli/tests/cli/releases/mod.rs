//! What a release promises: its data opens, its replicas share a remote, and its scripts run.

#[cfg(all(feature = "hub", feature = "remote"))]
mod manual;
mod recordings;
mod sharing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

/// The binary of the first release, which `.ci/run` builds.
fn first_release() -> PathBuf {
    let folders = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join("stash-0.1.0"));
    candidates.find(|path| path.is_file()).expect("stash-0.1.0 is on the PATH")
}

/// Whether `now` is `then`, but for added fields and lists that were empty.
fn extends(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| extends(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            (then.is_empty() || now.len() == then.len())
                && now.iter().zip(then).all(|(now, then)| extends(now, then))
        }
        _ => now == then,
    }
}

/// Every file under a folder, by its path with `/`.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, path) = (entry.file_name().into_string().unwrap(), entry.path());
        if path.is_dir() {
            found.extend(files(&path).into_iter().map(|(rest, it)| (format!("{name}/{rest}"), it)));
        } else {
            found.insert(name, fs::read(path).unwrap());
        }
    }
    found
}
