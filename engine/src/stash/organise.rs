//! Deleting and moving files.

use std::collections::BTreeSet;

use super::{Locked, Stash};
use crate::tree::{Entry, Plan};
use crate::{Error, FilePath, Result, Version};

/// Gives the version at which a caller saw the file at a path, if it has read it.
type Seen<'a> = &'a dyn Fn(&FilePath) -> Result<Option<Version>>;

impl Stash {
    /// Deletes a file. Its document stays on disk, for [`restore`](Self::restore).
    pub fn remove(&self, path: &FilePath) -> Result<()> {
        self.remove_seen(path, &|_| Ok(None))
    }

    pub(crate) fn remove_seen(&self, path: &FilePath, seen: Seen<'_>) -> Result<()> {
        self.locked(|locked| {
            if locked.index.is_directory(path)? {
                return Err(Error::IsDirectory(path.clone()));
            }
            let Entry { doc, .. } = locked.entry(path)?;
            seen(path)?.map_or(Ok(()), |seen| locked.check_seen(path, &seen))?;
            let mut plan = Plan::default();
            plan.delete(&doc, locked.tombstone(&doc, path)?);
            locked.restructure(plan)
        })
    }

    /// Deletes a file, or every file in a directory at once, and returns how many that was.
    pub fn remove_all(&self, path: &FilePath) -> Result<usize> {
        self.locked(|locked| {
            let mut files = locked.index.files(&format!("{path}/"))?;
            if files.is_empty() {
                files.push((path.clone(), locked.entry(path)?));
            }
            let mut plan = Plan::default();
            for (path, Entry { doc, .. }) in &files {
                plan.delete(doc, locked.tombstone(doc, path)?);
            }
            locked.restructure(plan).map(|()| files.len())
        })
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
        self.rename_seen(from, to, overwrite, &|_| Ok(None))
    }

    pub(crate) fn rename_seen(
        &self,
        from: &FilePath,
        to: &FilePath,
        overwrite: bool,
        seen: Seen<'_>,
    ) -> Result<Vec<(FilePath, FilePath)>> {
        self.locked(|locked| {
            let moves = locked.moves(from, to)?;
            if from == to {
                return Ok(Vec::new());
            }
            let leaving: BTreeSet<&str> = moves.iter().map(|(from, ..)| from.as_str()).collect();
            let is_directory_move = !leaving.contains(from.as_str());
            if is_directory_move && !overwrite && locked.index.is_directory(to)? {
                return Err(Error::FileExists(to.clone()));
            }
            let mut plan = Plan::default();
            for (_, target, _) in &moves {
                match locked.obstacle(target, &leaving)? {
                    Some(Entry { doc, .. }) if overwrite => {
                        seen(target)?.map_or(Ok(()), |seen| locked.check_seen(target, &seen))?;
                        plan.delete(&doc, locked.tombstone(&doc, target)?);
                    }
                    Some(_) => return Err(Error::FileExists(target.clone())),
                    None => {}
                }
            }
            let moved = moves.iter().map(|(from, to, _)| (from.clone(), to.clone())).collect();
            plan.relocate(moves);
            locked.restructure(plan).map(|()| moved)
        })
    }
}

impl Locked<'_> {
    fn moves(&self, from: &FilePath, to: &FilePath) -> Result<Vec<(FilePath, FilePath, Entry)>> {
        if let Some(entry) = self.index.entry(from.as_str())? {
            return Ok(vec![(from.clone(), to.clone(), entry)]);
        }
        let prefix = format!("{from}/");
        let files = self.index.files(&prefix)?;
        if files.is_empty() {
            return Err(Error::FileNotFound(from.clone()));
        }
        if to.as_str().starts_with(&prefix) {
            return Err(Error::invalid("path", to.as_str(), "a directory cannot move into itself"));
        }
        let target = |path: &FilePath| format!("{to}/{}", &path.as_str()[prefix.len()..]).parse();
        files.into_iter().map(|(path, entry)| target(&path).map(|to| (path, to, entry))).collect()
    }

    /// The file that would still be at `target` once the paths in `leaving` are gone. Fails if a
    /// file could not go there at all.
    fn obstacle(&self, target: &FilePath, leaving: &BTreeSet<&str>) -> Result<Option<Entry>> {
        let staying = |path: &str| {
            Ok::<_, Error>(self.index.entry(path)?.filter(|_| !leaving.contains(path)))
        };
        for directory in target.ancestors() {
            if staying(directory)?.is_some() {
                return Err(Error::IsFile(directory.parse()?));
            }
        }
        if self
            .index
            .paths(&format!("{target}/"))?
            .iter()
            .any(|path| !leaving.contains(path.as_str()))
        {
            return Err(Error::IsDirectory(target.clone()));
        }
        staying(target.as_str())
    }
}
