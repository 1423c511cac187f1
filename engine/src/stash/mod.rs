//! The public front of one stash: a few lines for each operation.

mod forget;
mod status;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use self::status::{Problem, ProblemKind, Status, Trouble};
use crate::crdt::Note;
use crate::files::{
    Base, Conflict, Diff, File, FileDiff, Forget, Forgotten, History, HistoryQuery, Keep, Match,
    MoveOptions, Moved, Passage, Question, Revert, Reverted, Search, Written,
};
use crate::folder::Folders;
use crate::mirror::{Link, Mirror, Watchlist};
use crate::model::{
    Access, Edit, FilePath, Key, Mount, Progress, Result, StashName, SyncOptions, SyncReport,
    Version,
};
use crate::plain::{Import, Preview, Transfer, TransferOptions};
use crate::replica::{Pruned, Replica};
use crate::sync::{Mode, Network, Syncer};
use crate::{files, plain};

/// A handle on one stash in a [`Home`](crate::Home). Clones are cheap and share a cache.
///
/// Any number of threads and processes may use a stash at once. A method that changes it returns
/// `Ok` only once the change is on disk. Methods that are not `async` block, and never touch the
/// network.
#[derive(Clone, derive_more::Debug)]
#[debug("Stash({})", self.name())]
pub struct Stash {
    pub(crate) replica: Replica,
    pub(crate) syncer: Syncer,
    pub(crate) mirror: Mirror,
}

impl Stash {
    pub(crate) fn new(replica: Replica, network: Arc<Network>, folders: Arc<Folders>) -> Self {
        let syncer = Syncer::new(replica.clone(), network);
        Self {
            mirror: Mirror { replica: replica.clone(), folders, mount: Mount::default() },
            replica,
            syncer,
        }
    }

    /// Its name in the home.
    pub fn name(&self) -> &StashName {
        self.replica.name()
    }

    /// The key of its remote, or `None` if it is local.
    pub fn key(&self) -> Result<Option<Key>> {
        self.replica.key()
    }

    /// A handle whose changes are credited to `author` and not to the one in the settings.
    #[must_use]
    pub fn with_author(&self, author: &str) -> Self {
        self.through(self.replica.with_author(author))
    }

    pub(crate) fn with_access(&self, access: Access) -> Self {
        self.through(self.replica.with_access(access))
    }

    /// The mirror keeps its own handle, since saves are the person's.
    fn through(&self, replica: Replica) -> Self {
        let mut stash = Self { replica, ..self.clone() };
        stash.syncer.replica = stash.replica.clone();
        stash
    }

    /// Reads a file as it is now.
    pub fn read(&self, path: &FilePath) -> Result<File> {
        files::read(&self.replica, path)
    }

    /// Reads a version of a file that is, or once was, at `path`.
    pub fn read_at(&self, path: &FilePath, version: &Version) -> Result<File> {
        files::read_at(&self.replica, path, version)
    }

    /// The names directly in a directory, or in the root, in order. Those of directories end in
    /// `/`. A directory exists only through its files, so an unknown one is simply empty.
    /// As with `ls`, the listing of a file is its own name.
    pub fn list(&self, directory: Option<&FilePath>) -> Result<Vec<String>> {
        files::list(&self.replica, directory)
    }

    /// Applies an edit to the file as it is now.
    pub fn write(&self, path: &FilePath, edit: &Edit) -> Result<Written> {
        files::write(&self.replica, path, edit, &Base::Current, Note::default())
    }

    /// Applies content or a patch to the version `base`, and merges that with whatever has happened
    /// since. Other edits go on the current text. Its author's repeat of it changes nothing.
    ///
    /// The write follows a file that has been moved, and brings back one that has been deleted. It
    /// is refused if the path now holds another file.
    pub fn write_at(&self, path: &FilePath, edit: &Edit, base: &Version) -> Result<Written> {
        let base = Base::Given { version: base.clone(), caller: String::new() };
        files::write(&self.replica, path, edit, &base, Note::default())
    }

    /// Deletes a file. Its document stays on disk, for [`restore`](Self::restore).
    pub fn remove(&self, path: &FilePath) -> Result<()> {
        files::remove(&self.replica, path, &|_| Ok(None))
    }

    /// Moves a file or a whole directory, keeping each file's history, and returns the old and the
    /// new path of each.
    ///
    /// An existing target is refused unless `overwrite`. Then a file is replaced, and a directory
    /// keeps those of its files that nothing is moved onto.
    pub fn rename(
        &self,
        from: &FilePath,
        to: &FilePath,
        overwrite: bool,
    ) -> Result<Vec<(FilePath, FilePath)>> {
        Ok(self.relocate(from, to, MoveOptions { overwrite, update_links: false })?.files)
    }

    /// As [`rename`](Self::rename), and says or mends what that does to links.
    pub fn relocate(&self, from: &FilePath, to: &FilePath, how: MoveOptions) -> Result<Moved> {
        files::rename(&self.replica, from, to, how, &|_| Ok(None))
    }

    /// Deletes a file, or every file in a directory at once, and returns how many that was.
    pub fn remove_all(&self, path: &FilePath) -> Result<usize> {
        files::remove_all(&self.replica, path, &|_| Ok(None))
    }

    /// The paths that match a glob, in order. `*` stops at `/`, `**` does not, and `{a,b}` is either.
    pub fn glob(&self, pattern: &str) -> Result<Vec<FilePath>> {
        files::glob(&self.replica, pattern)
    }

    /// The matching lines of every UTF-8 file, in order of paths and lines.
    pub fn grep(&self, search: &Search) -> Result<Vec<Match>> {
        files::grep(&self.replica, search)
    }

    /// The passages that best answer a question, the best first. Names, headings and aliases count,
    /// and case, accents and English word endings make no difference.
    pub fn search(&self, question: &Question) -> Result<Vec<Passage>> {
        files::search(&self.replica, question)
    }

    /// The Markdown files that link to a file, in order.
    pub fn backlinks(&self, path: &FilePath) -> Result<Vec<FilePath>> {
        files::backlinks(&self.replica, path)
    }

    /// The files that links lead to from the note at `source`. Each link is its target without any
    /// `#heading`, and whether it is a wikilink.
    pub fn link_targets(
        &self,
        source: &FilePath,
        links: &[(&str, bool)],
    ) -> Result<Vec<Option<FilePath>>> {
        files::targets(&self.replica, source, links)
    }

    /// Where the file that had a version is now, unless it has been deleted.
    pub fn whereabouts(&self, version: &Version) -> Result<Option<FilePath>> {
        files::whereabouts(&self.replica, version)
    }

    /// A typed path as the stash spells it. A plain space or quote stands for a typographic one
    /// where just one name fits.
    pub fn spelling(&self, typed: &FilePath) -> Result<FilePath> {
        files::spelling(&self.replica, typed)
    }

    /// Who changed what, and when.
    pub fn history(&self, query: &HistoryQuery) -> Result<History> {
        files::history(&self.replica, query)
    }

    /// Compares two versions of a file. `to` defaults to the latest, and `from` to `to`
    /// without its latest edit.
    pub fn diff(
        &self,
        path: &FilePath,
        from: Option<&Version>,
        to: Option<&Version>,
    ) -> Result<Diff> {
        files::diff(&self.replica, path, from, to)
    }

    /// Brings back a deleted file, or makes an earlier version the current content, or both.
    /// Nothing leaves the history, so a restore can itself be undone.
    pub fn restore(&self, path: &FilePath, version: Option<&Version>) -> Result<Written> {
        files::restore(&self.replica, path, version)
    }

    /// How the files under a path, or in the stash, have changed from the second `since` on.
    pub fn diff_since(&self, path: Option<&FilePath>, since: SystemTime) -> Result<Vec<FileDiff>> {
        files::diff_since(&self.replica, path, since)
    }

    /// Takes back edits, moves, deletions and creations, all of them or none. Nothing leaves the
    /// history, so this can itself be taken back.
    pub fn revert(&self, what: &Revert) -> Result<Reverted> {
        files::revert(&self.replica, what, false)
    }

    /// What [`revert`](Self::revert) would do. It changes nothing.
    pub fn preview_revert(&self, what: &Revert) -> Result<Reverted> {
        files::revert(&self.replica, what, true)
    }

    /// Removes a file or a text, with its history, for good: from this replica, from the remote, and
    /// from every other replica when that syncs. It takes in what is new first, and sends none of it.
    pub async fn forget(&self, what: &Forget, progress: &Progress) -> Result<Forgotten> {
        forget::forget(self, what, progress).await
    }

    /// What [`forget`](Self::forget) would remove. It takes in what is new, and changes nothing else.
    pub async fn preview_forget(&self, what: &Forget, progress: &Progress) -> Result<Forgotten> {
        forget::forget_here(self, what, progress, true).await
    }

    /// The conflicts that are open and have not been dismissed here, in order of paths.
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        files::conflicts(&self.replica)
    }

    /// Settles a file's conflict that has this id, or else all of its own and those of its conflict
    /// copies, for every replica. Returns how many that was. What is not kept stays in the history.
    pub fn resolve(&self, path: &FilePath, id: Option<&str>, keep: Keep) -> Result<usize> {
        files::resolve(&self.replica, path, id, keep, None)
    }

    /// Stops listing a file's present conflicts on this replica, and returns how many it had.
    pub fn dismiss(&self, path: &FilePath) -> Result<usize> {
        files::dismiss(&self.replica, path)
    }

    /// Copies a folder's files into the stash. A file that is there already is edited to match, and
    /// none is deleted. One that cannot be taken is reported, and the others go on.
    pub fn import(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        self.replica.query(|tx| tx.check_changeable())?;
        let folder = self.mirror.folders.open(folder);
        Import::new(&self.replica, folder, options.include_ignored)?.run(&options.progress)
    }

    /// What [`import`](Self::import) would do. It changes nothing.
    pub fn preview_import(&self, folder: &Path, options: &TransferOptions) -> Result<Preview> {
        let folder = self.mirror.folders.open(folder);
        Import::new(&self.replica, folder, options.include_ignored).map(Import::preview)
    }

    /// Copies the stash's files into a folder, creating it if need be, and deletes nothing. A file
    /// that cannot be written is reported, and the others go on.
    pub fn export(&self, folder: &Path, options: &TransferOptions) -> Result<Transfer> {
        plain::export(&self.replica, self.mirror.folders.open(folder), options)
    }

    /// All its links, in order of their directories. No two overlap.
    pub fn links(&self) -> Result<Vec<Link>> {
        self.mirror.links()
    }

    /// A handle on which [`linked`](Self::linked), [`link`](Self::link), its preview and
    /// [`unlink`](Self::unlink) concern one directory, and not the
    /// whole stash.
    #[must_use]
    pub fn for_link_at(&self, directory: Option<FilePath>) -> Self {
        Self { mirror: self.mirror.at(directory), ..self.clone() }
    }

    /// Its linked folder, if it has one.
    pub fn linked(&self) -> Result<Option<Link>> {
        self.mirror.linked()
    }

    /// Links a folder, which is created if need be, and mirrors it. Files in it are taken in, and
    /// none is deleted: where it and the stash differ, both are kept.
    pub async fn link(&self, folder: &Path, progress: &Progress) -> Result<SyncReport> {
        self.mirror.link(folder, progress).await
    }

    /// What [`link`](Self::link) would do. It changes nothing.
    pub fn preview_link(&self, folder: &Path) -> Result<Preview> {
        self.mirror.preview_link(folder)
    }

    /// Mirrors once more if it can, and ends the link. The folder keeps its files. Returns the
    /// folder, or `None` if there was none.
    pub async fn unlink(&self) -> Result<Option<PathBuf>> {
        self.mirror.unlink().await
    }

    /// Takes in a file or directory that is held or ignored, or all that is held under a directory,
    /// or in the stash if `path` is `None`. Given an ignore file, it lifts the rules which that no
    /// longer has. Returns the paths that were allowed.
    pub async fn allow(&self, path: Option<&FilePath>) -> Result<BTreeSet<FilePath>> {
        self.mirror.allow(path).await
    }

    /// What to watch in order to mirror each linked folder in time.
    pub fn watchlists(&self) -> Result<Vec<Watchlist>> {
        let layout = self.replica.layout();
        Ok(self.links()?.into_iter().map(|link| Watchlist::of_link(layout, link)).collect())
    }

    /// Exchanges changes with the linked folders and the remote, whichever it has, retrying where
    /// that can help. A failure of one does not stop the other. Dropping the future at any point
    /// loses nothing.
    pub async fn sync(&self, options: &SyncOptions) -> Result<SyncReport> {
        let before = self.mirror.mirror_all(options).await;
        let remote = self.syncer.sync(Mode::Explicit, options).await;
        let after = self.mirror.mirror_all(&SyncOptions::reporting(&options.progress)).await;
        let (before, after) = (before?, after?);
        Ok(SyncReport {
            taken_in: before.taken_in + after.taken_in,
            written_out: before.written_out + after.written_out,
            ..remote?
        })
    }

    /// Reports on the stash, loading only documents that have changed behind the index's back.
    pub fn status(&self) -> Result<Status> {
        status::status(&self.replica, &self.links()?)
    }

    /// The part of the [`status`](Self::status) that is worth a warning. It does not look at every
    /// document, so it takes no longer in a large stash.
    pub fn trouble(&self) -> Result<Trouble> {
        status::trouble(&self.replica, &self.links()?)
    }

    /// Frees the space of files that were deleted or replaced at least `age` ago, which this replica
    /// can then no longer restore. One whose deletion the remote has not got stays.
    pub fn prune(&self, age: Duration) -> Result<Pruned> {
        self.replica.prune(age, false)
    }

    /// What [`prune`](Self::prune) would do. It changes nothing.
    pub fn preview_prune(&self, age: Duration) -> Result<Pruned> {
        self.replica.prune(age, true)
    }

    /// Loads every document from disk, follows every reference, and returns what is wrong.
    pub fn check(&self) -> Result<Vec<Problem>> {
        status::check(&self.replica, &self.links()?)
    }
}
