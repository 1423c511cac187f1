//! The list of plain files at a remote that people put there and that a stash cannot hold.
//!
//! It is an object at the remote, published with the edits that were taken in, so that a replica
//! which never saw those edits also leaves the files alone and reports them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fetch::Fetch;
use crate::model::{Error, FilePath, Result, excerpt};
use crate::provider::{Fingerprint, Listing, OutsideChange, Push, Revision, Store};

pub(super) const OBJECT: &str = "skipped.json";

/// The files by path, as the remote spells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct SkippedFiles(BTreeMap<String, SkippedFile>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SkippedFile {
    fingerprint: Fingerprint,
    reason: String,
}

impl SkippedFiles {
    /// The list at a revision, which gives it this fingerprint. A damaged one counts as empty.
    pub(super) async fn read(
        store: &dyn Store,
        at: &Revision,
        print: Option<&String>,
    ) -> Result<Self> {
        let wanted = print.map(|it| (OBJECT.to_owned(), it.clone())).into_iter().collect();
        let bytes = Fetch::objects(store, at, wanted).one().await?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    /// Makes `push` publish this list at a remote that has the objects in `now`.
    pub(super) fn publish(&self, store: &dyn Store, now: &Listing, push: &mut Push) -> Result<()> {
        push.keep = self.fingerprints();
        if self.0.is_empty() {
            push.remove.extend(now.contains_key(OBJECT).then(|| OBJECT.to_owned()));
        } else {
            let bytes = serde_json::to_vec_pretty(self);
            let bytes = bytes.map_err(|error| Error::Internal(error.to_string()))?;
            if now.get(OBJECT).is_none_or(|known| *known != store.fingerprint(&bytes)) {
                push.put.insert(OBJECT.to_owned(), bytes.into());
            }
        }
        Ok(())
    }

    pub(super) fn add(&mut self, change: OutsideChange, reason: impl ToString) {
        if let Some(fingerprint) = change.fingerprint {
            self.0.insert(change.path, SkippedFile { fingerprint, reason: reason.to_string() });
        }
    }

    /// Takes out the files that `changes` replace or remove, and returns them. Their removals leave
    /// `changes`, since they delete nothing of the stash's.
    pub(super) fn take_changed(&mut self, changes: &mut Vec<OutsideChange>) -> Self {
        let mut changed = Self::default();
        changes.retain(|change| {
            let Some(file) = self.0.remove(&change.path) else { return true };
            changed.0.insert(change.path.clone(), file);
            change.fingerprint.is_some()
        });
        changed
    }

    /// Whether one of them is at `path`, above it or below it, so that no file can be shown there.
    pub(super) fn hides(&self, path: &FilePath) -> bool {
        // '0' is the character after '/'.
        path.ancestors().chain([path.as_str()]).any(|path| self.0.contains_key(path))
            || self.0.range(format!("{path}/")..format!("{path}0")).next().is_some()
    }

    pub(super) fn fingerprints(&self) -> Listing {
        self.0.iter().map(|(path, file)| (path.clone(), file.fingerprint.clone())).collect()
    }

    /// Each path, with what to tell people about it.
    pub(super) fn messages(&self) -> Vec<(String, String)> {
        let message = |file: &SkippedFile| {
            format!(
                "A file at the remote was not taken in. {}. It stays there, and no file of the \
                 stash is shown in its place",
                excerpt(&file.reason, 2000)
            )
        };
        self.0.iter().map(|(path, file)| (path.clone(), message(file))).collect()
    }
}

/// Whether a file only stands for content that a Git LFS server has.
pub(super) fn is_lfs_pointer(content: &[u8]) -> bool {
    const MAX_BYTES: usize = 1024;
    const VERSIONS: [&str; 2] =
        ["version https://git-lfs.github.com/spec/v1", "version https://hawser.github.com/spec/v1"];
    let text =
        Some(content).filter(|it| it.len() <= MAX_BYTES).and_then(|it| str::from_utf8(it).ok());
    let lines = || text.unwrap_or_default().lines();
    lines().next().is_some_and(|first| VERSIONS.contains(&first))
        && ["oid ", "size "].iter().all(|key| lines().any(|line| line.starts_with(key)))
}

#[cfg(test)]
mod tests {
    use super::is_lfs_pointer;

    #[test]
    fn a_text_about_pointers_is_not_one() {
        let version = "version https://git-lfs.github.com/spec/v1\n";
        let pointer = format!("{version}oid sha256:{}\nsize 7\n", "0".repeat(64));
        assert!(is_lfs_pointer(pointer.as_bytes()));
        for text in [version, &format!("# Example\n{pointer}"), &pointer.repeat(9), ""] {
            assert!(!is_lfs_pointer(text.as_bytes()), "{text}");
        }
    }
}
