//! One-off copies between a stash and a folder.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::{NewFile, Stash};
use crate::bulk::{batches, overlapped};
use crate::error::At;
use crate::folder::{Folder, Found, Ignore};
use crate::{Edit, Error, FilePath, Progress, Result};

/// How to import or export.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TransferOptions {
    /// On import, also takes what `.gitignore`, `.stashignore` and the built-in rules leave out.
    pub include_ignored: bool,
    /// On export, replaces files in the folder that have other content.
    pub overwrite: bool,
    /// Hears how far it has come.
    pub progress: Progress,
}

/// What an import or an export did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Transfer {
    /// How many files were created or changed.
    pub copied: usize,
    /// How many had that content already.
    pub unchanged: usize,
    /// What was left out.
    pub skipped: Vec<Skipped>,
    /// How many of those an export left out because the folder has other content under their names.
    pub in_the_way: usize,
}

/// A file or directory that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path within the folder, which need not be a valid one for a stash.
    pub path: String,
    /// Why.
    pub reason: String,
    /// Whether an ignore rule asked for it, so that nothing is wrong.
    pub ignored: bool,
}

impl Skipped {
    pub(crate) fn new(path: &str, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string(), ignored: false }
    }
}

impl Stash {
    /// Copies a folder's files into the stash. A file that is there already is edited to match, and
    /// none is deleted. One that cannot be taken is reported, and the others go on.
    pub fn import(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        let folder = self.folder(folder);
        let survey =
            folder.survey(if options.include_ignored { Ignore::Nothing } else { Ignore::Rules })?;
        let (done, total) = (AtomicUsize::new(0), survey.files.len());
        options.progress.step("Importing", 0, total);
        let batches = batches(survey.files.into_iter().collect(), |(_, file)| file.node.len);
        let parts = overlapped(batches, |batch| {
            let (count, part) = (batch.len(), self.import_batch(folder, batch)?);
            options.progress.step(
                "Importing",
                done.fetch_add(count, Ordering::Relaxed) + count,
                total,
            );
            Ok(part)
        })?;
        let mut transfer = Transfer { skipped: survey.skipped, ..Transfer::default() };
        for part in parts {
            transfer.copied += part.copied;
            transfer.unchanged += part.unchanged;
            transfer.skipped.extend(part.skipped);
        }
        Ok(transfer)
    }

    fn import_batch(&self, folder: Folder<'_>, batch: Vec<(FilePath, Found)>) -> Result<Transfer> {
        let (mut transfer, mut files) = (Transfer::default(), Vec::new());
        for (path, Found { name, .. }) in batch {
            match folder.read(&name, &path) {
                Ok(Some(content)) => files.push(NewFile { path, content, request: None }),
                Ok(None) => {}
                Err(error) => transfer.skipped.push(Skipped::new(&name, error)),
            }
        }
        let created = self.create_all(&files)?;
        for (NewFile { path, content, .. }, created) in files.into_iter().zip(created) {
            match created.map_or_else(|| self.write(&path, &Edit::Content(content)), Ok) {
                Ok(written) if written.base.as_ref() == Some(&written.version) => {
                    transfer.unchanged += 1;
                }
                Ok(_) => transfer.copied += 1,
                Err(error @ (Error::IsFile(_) | Error::IsDirectory(_))) => {
                    transfer.skipped.push(Skipped::new(path.as_str(), error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(transfer)
    }

    /// Copies the stash's files into a folder, creating it if need be, and deletes nothing. A file
    /// that cannot be written is reported, and the others go on.
    pub fn export(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        std::fs::create_dir_all(folder).at(folder)?;
        self.sweep(false)?;
        let files = self.query(|locked| locked.index.files(""))?;
        let mut transfer = Transfer::default();
        let mut spellings = HashMap::<String, Vec<&FilePath>>::new();
        for (done, (path, _)) in files.iter().enumerate() {
            options.progress.step("Exporting", done, files.len());
            let twins = spellings.entry(path.as_str().to_lowercase()).or_default();
            match self.export_file(self.folder(folder), path, options.overwrite, twins) {
                Ok(true) => transfer.copied += 1,
                Ok(false) => transfer.unchanged += 1,
                Err(error) => {
                    transfer.in_the_way += usize::from(matches!(error, Error::FileExists(_)));
                    transfer.skipped.push(Skipped::new(path.as_str(), error));
                }
            }
            twins.push(path);
        }
        options.progress.step("Exporting", files.len(), files.len());
        Ok(transfer)
    }

    /// Whether it had to be written. `twins` are the earlier paths that differ from it only in case.
    fn export_file(
        &self,
        folder: Folder<'_>,
        path: &FilePath,
        overwrite: bool,
        twins: &[&FilePath],
    ) -> Result<bool> {
        let (name, content) = (path.as_str(), self.read(path)?.content);
        folder.check(name)?;
        // Where the file system folds case, overwriting would replace a file just exported.
        let may_be_twin = |existing: &[u8]| {
            let mut theirs =
                twins.iter().filter_map(|twin| folder.read(twin.as_str(), twin).ok()?);
            theirs.any(|bytes| bytes == existing)
        };
        match folder.read(name, path)? {
            Some(existing) if existing == content => Ok(false),
            Some(existing) if !overwrite || may_be_twin(&existing) => {
                Err(Error::FileExists(path.clone()))
            }
            _ => {
                folder.write(name, &content, self.shared.environment.entropy.next()).map(|()| true)
            }
        }
    }

    pub(crate) fn folder<'a>(&'a self, root: &'a Path) -> Folder<'a> {
        Folder { system: self.shared.environment.file_system.as_ref(), root }
    }
}
