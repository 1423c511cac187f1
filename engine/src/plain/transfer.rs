//! One-off copies between a stash and a folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::crdt::Note;
use crate::disk::json;
use crate::env::{batches, overlapped};
use crate::files;
use crate::files::{Base, File, NewFile};
use crate::folder::{
    Consent, Folder, FolderListing, Folders, Found, RuleSet, Rules, is_ignore_file, parse_rules,
};
use crate::model::{At, Edit, Error, FilePath, Mode, Mount, Progress, Result, Skipped, Version};
use crate::replica::Replica;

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

/// A folder's files, on their way into a stash.
pub(crate) struct Import<'a> {
    replica: &'a Replica,
    folder: Folder<'a>,
    listing: FolderListing,
}

impl<'a> Import<'a> {
    pub(crate) fn new(replica: &'a Replica, folder: Folder<'a>, takes_all: bool) -> Result<Self> {
        let incoming = (!takes_all)
            .then(|| ignore_files(replica, &Mount::default(), |_, _| true))
            .transpose()?;
        let rules = incoming.map(|incoming| Rules::new(Consent::default(), incoming));
        Ok(Self { replica, folder, listing: folder.list(rules, &|_, _| true)? })
    }

    pub(crate) fn run(self, progress: &Progress) -> Result<Transfer> {
        let (done, total) = (AtomicUsize::new(0), self.listing.files.len());
        progress.step("Importing", 0, total);
        let size = |(_, file): &(_, &Found)| file.node.len;
        let parts =
            overlapped(batches(self.listing.files.iter().collect(), size), size, |batch| {
                let (count, part) = (batch.len(), self.take(batch)?);
                progress.step("Importing", done.fetch_add(count, Ordering::Relaxed) + count, total);
                Ok(part)
            })?;
        let mut transfer = Transfer { skipped: self.listing.skipped, ..Transfer::default() };
        for part in parts {
            transfer.copied += part.copied;
            transfer.unchanged += part.unchanged;
            transfer.skipped.extend(part.skipped);
        }
        let source = |name| std::path::absolute(self.folder.location(name)).ok();
        let held = transfer.skipped.iter().filter(|skipped| skipped.held);
        let held = held.filter_map(|it| it.path.parse().ok().zip(source(&it.path)));
        let (earlier, mut all) = (held_sources(self.replica)?, held_sources(self.replica)?);
        all.extend(held.filter(|(_, source)| source.to_str().is_some()));
        if all != earlier {
            json::write(&self.replica.layout().held(), &all)?;
        }
        Ok(transfer)
    }

    pub(crate) fn preview(self) -> Preview {
        let mut preview = Preview { skipped: self.listing.skipped.clone(), ..Preview::default() };
        for (path, Found { name, .. }) in &self.listing.files {
            match self.read(path, name) {
                Ok(Some(content)) if !files::has_content(self.replica, path, &content) => {
                    preview.taken_in.push(path.clone());
                }
                Ok(_) => {}
                Err(skipped) => preview.skipped.push(skipped),
            }
        }
        preview
    }

    /// A file's content, if it is still there, or why it is left out.
    fn read(&self, path: &FilePath, name: &str) -> Result<Option<Vec<u8>>, Skipped> {
        let content = self.folder.read(name, path).map_err(|error| Skipped::new(name, error))?;
        let is_new =
            |_: &_| !files::read(self.replica, path).is_ok_and(|it| !it.content.is_empty());
        let held = content.as_ref().and_then(|it| self.listing.screen(path, it)).filter(is_new);
        held.map_or(Ok(content), Err)
    }

    fn take(&self, batch: Vec<(&FilePath, &Found)>) -> Result<Transfer> {
        let (mut transfer, mut files) = (Transfer::default(), Vec::new());
        for (path, Found { name, node }) in batch {
            // A file system without modes shows every file as open to all.
            let mode = node.mode.filter(|bits| *bits != 0o777).map(Mode::of).unwrap_or_default();
            let note = Note { modified: Some(node.saved()), ..Note::default() };
            let new = |content| NewFile { path: path.clone(), content, mode, note };
            match self.read(path, name) {
                Ok(content) => files.extend(content.map(new)),
                Err(skipped) => transfer.skipped.push(skipped),
            }
        }
        let created = files::create_all(self.replica, &files)?;
        for (NewFile { path, content, note, .. }, created) in files.into_iter().zip(created) {
            let (edit, base) = (Edit::Content(content), Base::Unknown(None));
            let write = || files::write(self.replica, &path, &edit, &base, note);
            match created.map_or_else(write, Ok) {
                Ok(it) if it.base.as_ref() == Some(&it.version) => transfer.unchanged += 1,
                Ok(_) => transfer.copied += 1,
                Err(error @ (Error::IsFile(_) | Error::IsDirectory(_))) => {
                    transfer.skipped.push(Skipped::new(path.as_str(), error));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(transfer)
    }
}

/// Takes in the files within `scope` that imports have held, and returns their paths.
pub(crate) fn import_held(
    replica: &Replica,
    folders: &Folders,
    scope: Option<&FilePath>,
) -> Result<BTreeSet<FilePath>> {
    let (wanted, others): (BTreeMap<_, _>, BTreeMap<_, _>) =
        held_sources(replica)?.into_iter().partition(|(path, _)| path.is_within(scope));
    let mut taken = BTreeSet::new();
    for (path, source) in &wanted {
        if let Some(content) = folders.open(source).read("", path)? {
            let (edit, base) = (Edit::Content(content), Base::Saved(Vec::new()));
            let written = files::write(replica, path, &edit, &base, Note::default())?;
            let bits = folders.open(source).stat("")?.and_then(|node| node.mode);
            files::set_modes(
                replica,
                &Vec::from_iter(bits.map(|it| (written.path, Mode::of(it)))),
            )?;

            taken.insert(path.clone());
        }
    }
    if !wanted.is_empty() {
        json::write(&replica.layout().held(), &others)?;
    }
    Ok(taken)
}

fn held_sources(replica: &Replica) -> Result<BTreeMap<FilePath, PathBuf>> {
    Ok(json::read(&replica.layout().held())?.unwrap_or_default())
}

/// The rules of those of the ignore files under a mount that are `wanted`. One that cannot be read
/// leaves out everything.
pub(crate) fn ignore_files(
    replica: &Replica,
    mount: &Mount,
    wanted: impl Fn(&FilePath, &Version) -> bool,
) -> Result<RuleSet> {
    replica.query(|tx| {
        let mut files = RuleSet::new();
        for name in tx.paths().names_ending("ignore")?.into_iter().filter(|it| is_ignore_file(it)) {
            let path = name.parse()?;
            let Some(local) = mount.local(&path) else { continue };
            if let Some(version) = tx.version(&path)?.filter(|it| wanted(&local, it)) {
                let lines = parse_rules(tx.past(&path, &version)?.1.bytes());
                let all = |_| vec!["*".to_owned(), format!("!/{}", path.name())];
                files.insert(local.to_string(), lines.unwrap_or_else(all));
            }
        }
        Ok(files)
    })
}

pub(crate) fn export(
    replica: &Replica,
    folder: Folder<'_>,
    options: &TransferOptions,
) -> Result<Transfer> {
    std::fs::create_dir_all(folder.root).at(folder.root)?;
    let files = replica.query(|tx| tx.paths().files(""))?;
    let mut transfer = Transfer::default();
    let mut spellings = HashMap::<String, Vec<&FilePath>>::new();
    for (done, (path, _)) in files.iter().enumerate() {
        options.progress.step("Exporting", done, files.len());
        let twins = spellings.entry(path.as_str().to_lowercase()).or_default();
        // Where the file system folds case, overwriting would replace a file just exported.
        let may_replace = |existing: &[u8]| {
            let mut theirs = twins.iter().filter_map(|it| folder.read(it.as_str(), it).ok()?);
            options.overwrite && !theirs.any(|bytes| bytes == existing)
        };
        let export = || {
            let (name, File { content, version, .. }) =
                (path.as_str(), files::read(replica, path)?);
            match folder.check(name).and_then(|()| folder.read(name, path))? {
                Some(existing) if existing == content => Ok(false),
                Some(existing) if !may_replace(&existing) => Err(Error::FileExists(path.clone())),
                _ => {
                    let (mode, modified) = files::attributes(replica, &version.doc)?;
                    folder.write(name, &content, mode, replica.env().entropy.next())?;
                    // Some file systems keep no times, and the content is what matters.
                    let _ = folder.system.set_modified(&folder.location(name), modified);
                    Ok(true)
                }
            }
        };
        match export() {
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
