//! One-off copies between a stash and a folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use super::{Base, NewFile, Stash};
use crate::bulk::{batches, overlapped};
use crate::crdt::Note;
use crate::error::At;
use crate::folder::{Consent, Folder, Found, RuleSet, Rules, Survey, is_ignore_file, parse_rules};
use crate::{Edit, Error, FilePath, Progress, Result, Version, json};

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
    /// Whether it may be private, and waits for [`Stash::allow`].
    #[serde(default)]
    pub held: bool,
}

/// What linking or importing a folder would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Preview {
    /// The files that would be taken into the stash, or deleted there.
    pub taken_in: Vec<FilePath>,
    /// The files that would be written in the folder, or removed.
    pub written_out: Vec<FilePath>,
    /// What would be left out.
    pub skipped: Vec<Skipped>,
}

impl Skipped {
    pub(crate) fn new(path: &str, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string(), ignored: false, held: false }
    }
}

impl Stash {
    /// Copies a folder's files into the stash. A file that is there already is edited to match, and
    /// none is deleted. One that cannot be taken is reported, and the others go on.
    pub fn import(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        let folder = self.folder(folder);
        let survey = self.survey_import(folder, options)?;
        let (done, total) = (AtomicUsize::new(0), survey.files.len());
        options.progress.step("Importing", 0, total);
        let batches = batches(survey.files.iter().collect(), |(_, file)| file.node.len);
        let parts = overlapped(batches, |batch| {
            let (count, part) = (batch.len(), self.import_batch(folder, &survey, batch)?);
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
        let held = transfer.skipped.iter().filter(|skipped| skipped.held);
        let held = held.filter_map(|it| {
            Some((it.path.parse().ok()?, std::path::absolute(folder.location(&it.path)).ok()?))
        });
        let (earlier, mut all) = (self.held()?, self.held()?);
        all.extend(held.filter(|(_, source)| source.to_str().is_some()));
        if all != earlier {
            json::write(&self.shared.layout.held(), &all)?;
        }
        Ok(transfer)
    }

    /// What [`import`](Self::import) would do. It changes nothing.
    pub fn preview_import(&self, folder: &Path, options: &TransferOptions) -> Result<Preview> {
        let folder = self.folder(folder);
        let survey = self.survey_import(folder, options)?;
        let mut preview = Preview { skipped: survey.skipped.clone(), ..Preview::default() };
        for (path, Found { name, .. }) in &survey.files {
            match self.read_for_import(folder, &survey, path, name) {
                Ok(Some(content)) if !self.read(path).is_ok_and(|it| it.content == content) => {
                    preview.taken_in.push(path.clone());
                }
                Ok(_) => {}
                Err(skipped) => preview.skipped.push(skipped),
            }
        }
        Ok(preview)
    }

    /// Takes in the files within `scope` that imports have held, and returns their paths.
    pub(crate) fn import_held(&self, scope: Option<&FilePath>) -> Result<BTreeSet<FilePath>> {
        let (wanted, others): (BTreeMap<_, _>, BTreeMap<_, _>) =
            self.held()?.into_iter().partition(|(path, _)| path.is_within(scope));
        let mut taken = BTreeSet::new();
        for (path, source) in &wanted {
            if let Some(content) = self.folder(source).read("", path)? {
                self.write_from(
                    path,
                    &Edit::Content(content),
                    &Base::Saved(Vec::new()),
                    Note::default(),
                )?;
                taken.insert(path.clone());
            }
        }
        if !wanted.is_empty() {
            json::write(&self.shared.layout.held(), &others)?;
        }
        Ok(taken)
    }

    fn held(&self) -> Result<BTreeMap<FilePath, PathBuf>> {
        Ok(json::read(&self.shared.layout.held())?.unwrap_or_default())
    }

    fn survey_import(&self, folder: Folder<'_>, options: &TransferOptions) -> Result<Survey> {
        let rules =
            || Ok::<_, Error>(Rules::new(Consent::default(), self.ignore_files(|_, _| true)?));
        folder.survey((!options.include_ignored).then(rules).transpose()?, &|_, _| true)
    }

    /// The rules of those of the stash's ignore files that are `wanted`. One that cannot be read
    /// leaves out everything.
    pub(crate) fn ignore_files(
        &self,
        wanted: impl Fn(&FilePath, &Version) -> bool,
    ) -> Result<RuleSet> {
        self.query(|locked| {
            let mut files = RuleSet::new();
            for name in
                locked.index.paths_ending("ignore")?.into_iter().filter(|it| is_ignore_file(it))
            {
                let path = name.parse()?;
                if let Some(version) = locked.version(&path)?.filter(|it| wanted(&path, it)) {
                    let lines = parse_rules(locked.past(&path, &version)?.1.bytes());
                    files.insert(
                        name,
                        lines
                            .unwrap_or_else(|_| vec!["*".to_owned(), format!("!/{}", path.name())]),
                    );
                }
            }
            Ok(files)
        })
    }

    /// A file's content, if it is still there, or why it is left out.
    fn read_for_import(
        &self,
        folder: Folder<'_>,
        survey: &Survey,
        path: &FilePath,
        name: &str,
    ) -> Result<Option<Vec<u8>>, Skipped> {
        let content = folder.read(name, path).map_err(|error| Skipped::new(name, error));
        match content.as_ref().ok().and_then(|it| survey.screen(path, it.as_ref()?)) {
            Some(skipped) if !self.read(path).is_ok_and(|it| !it.content.is_empty()) => {
                Err(skipped)
            }
            _ => content,
        }
    }

    fn import_batch(
        &self,
        folder: Folder<'_>,
        survey: &Survey,
        batch: Vec<(&FilePath, &Found)>,
    ) -> Result<Transfer> {
        let (mut transfer, mut files) = (Transfer::default(), Vec::new());
        for (path, Found { name, .. }) in batch {
            match self.read_for_import(folder, survey, path, name) {
                Ok(Some(content)) => {
                    files.push(NewFile { path: path.clone(), content, request: None });
                }
                Ok(None) => {}
                Err(skipped) => transfer.skipped.push(skipped),
            }
        }
        let created = self.create_all(&files)?;
        for (NewFile { path, content, .. }, created) in files.into_iter().zip(created) {
            let (edit, base) = (Edit::Content(content), Base::Unknown(None));
            match created.map_or_else(|| self.write_from(&path, &edit, &base, Note::default()), Ok)
            {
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
        let environment = &self.shared.environment;
        Folder { system: environment.file_system.as_ref(), git_user: &environment.git_user, root }
    }
}
