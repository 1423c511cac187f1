//! One-off copies between a stash and a folder.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::{Arrival, Base, Stash, batches};
use crate::crdt::{Note, Signer};
use crate::error::At;
use crate::folder::{self, Found, Ignore};
use crate::index::Summary;
use crate::tree::{Entry, Plan, Step};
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
}

/// A file or directory that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

/// One file of an import, as far as it can be taken without the lock.
enum Prepared {
    New(Box<Arrival>, Vec<u8>),
    Changed(Vec<u8>),
    Unchanged,
    Unreadable(String),
}

impl Stash {
    /// Copies a folder's files into the stash. A file that is there already is edited to match, and
    /// none is deleted. One that cannot be taken is reported, and the others go on.
    pub fn import(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        let ignore = if options.include_ignored { Ignore::Nothing } else { Ignore::Rules };
        let (found, skipped) = folder::walk(folder, ignore)?;
        let mut transfer = Transfer { skipped, ..Transfer::default() };
        let (mut done, total) = (0, found.len());
        for batch in batches(found, |file| file.stamp.len) {
            options.progress.step("Importing", done, total);
            done += batch.len();
            self.import_batch(&batch, &mut transfer)?;
        }
        options.progress.step("Importing", total, total);
        Ok(transfer)
    }

    fn import_batch(&self, batch: &[Found], transfer: &mut Transfer) -> Result<()> {
        let known: Vec<(Option<String>, Signer)> = self.query(|locked| {
            let known = batch.iter().map(|file| {
                let entry = locked.index.entry(file.path.as_str())?;
                let summary = entry.map(|entry| locked.summary(&entry.doc)).transpose()?;
                Ok((summary.map(|it| it.map(|it| it.digest).unwrap_or_default()), locked.signer()))
            });
            known.collect()
        })?;
        let prepared = batch.par_iter().zip(known).map(|(file, (digest, signer))| {
            Ok(match (folder::read(&file.location, &file.path), digest) {
                (Err(error), _) => Prepared::Unreadable(error.to_string()),
                (Ok(None), _) => Prepared::Unreadable("it vanished during the import".to_owned()),
                (Ok(Some(bytes)), Some(digest)) if digest == Summary::digest_of(&bytes) => {
                    Prepared::Unchanged
                }
                (Ok(Some(bytes)), Some(_)) => Prepared::Changed(bytes),
                (Ok(Some(bytes)), None) => Prepared::New(
                    Box::new(self.build(&file.path, &bytes, &signer, Note::default())?),
                    bytes,
                ),
            })
        });
        let prepared: Vec<Prepared> = prepared.collect::<Result<_>>()?;

        let mut singly = Vec::new();
        self.locked(|locked| {
            let (mut arrivals, mut plan) = (Vec::new(), Plan::default());
            for (Found { path, .. }, prepared) in batch.iter().zip(prepared) {
                let is_free = locked.index.entry(path.as_str())?.is_none()
                    && locked.check_place(path).is_ok();
                match prepared {
                    Prepared::New(arrival, _) if is_free => {
                        let entry = Entry::new(arrival.id.clone(), arrival.id.created());
                        plan.steps.push(Step::Put(path.clone(), entry));
                        arrivals.push(*arrival);
                    }
                    Prepared::New(_, bytes) => singly.push((path, bytes, Base::Absent)),
                    Prepared::Changed(bytes) => singly.push((path, bytes, Base::Current)),
                    Prepared::Unchanged => transfer.unchanged += 1,
                    Prepared::Unreadable(why) => {
                        transfer.skipped.push(Skipped::new(path.as_str(), why))
                    }
                }
            }
            transfer.copied += locked.install(arrivals)?.len();
            locked.restructure(plan)
        })?;
        for (path, bytes, base) in singly {
            match self.write_from(path, &Edit::Content(bytes), &base, None) {
                Ok(_) => transfer.copied += 1,
                Err(error @ (Error::IsFile(_) | Error::IsDirectory(_))) => {
                    transfer.skipped.push(Skipped::new(path.as_str(), error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Copies the stash's files into a folder, creating it if need be, and deletes nothing. A file
    /// that cannot be written is reported, and the others go on.
    pub fn export(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        std::fs::create_dir_all(folder).at(folder)?;
        self.sweep(false)?;
        let files = self.query(|locked| locked.index.files(""))?;
        let mut transfer = Transfer::default();
        let mut written = std::collections::HashSet::new();
        for (done, (path, _)) in files.iter().enumerate() {
            options.progress.step("Exporting", done, files.len());
            // Where the file system folds case, overwriting would replace a file just exported.
            let overwrite = written.insert(path.as_str().to_lowercase()) && options.overwrite;
            match self.export_file(folder, path, overwrite) {
                Ok(true) => transfer.copied += 1,
                Ok(false) => transfer.unchanged += 1,
                Err(error) => transfer.skipped.push(Skipped::new(path.as_str(), error)),
            }
        }
        options.progress.step("Exporting", files.len(), files.len());
        Ok(transfer)
    }

    /// Whether it had to be written.
    fn export_file(&self, root: &Path, path: &FilePath, overwrite: bool) -> Result<bool> {
        let content = self.read(path)?.content;
        let location = folder::target(root, path)?;
        match folder::read(&location, path)? {
            Some(existing) if existing == content => Ok(false),
            Some(_) if !overwrite => Err(Error::FileExists(path.clone())),
            _ => folder::write(&location, &content).map(|()| true),
        }
    }
}
