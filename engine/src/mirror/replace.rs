//! Changes one file on disk, without losing what someone else writes to it at that moment.
//!
//! The new content is exchanged with the file, so that what was displaced can be checked afterwards:
//! a save that slipped in is put back, or taken in. The displaced file is then given the new content
//! too and exchanged back, because a program that has it open, or a hard link, writes to that very
//! file. Readers see whole contents throughout. A removal renames the file, and checks it likewise.

use std::io::ErrorKind;
use std::path::Path;

use super::baselines::{Baseline, Swap};
use super::round::Round;
use crate::crdt::Note;
use crate::model::{At, Edit, Error, FilePath, Result, digest};

impl Round<'_> {
    pub(super) fn swap(&self, swap: &Swap) -> Result<()> {
        let (system, name) = (self.folder.system, swap.name());
        let (temporary, location) =
            (self.folder.location(&swap.temporary), self.folder.location(name));
        self.folder.check(name)?;
        let Some(old) = &swap.old else {
            let placed = system.rename(&temporary, &location);
            return placed.map_err(|cause| collision(&swap.path, cause, &location));
        };
        if self.is_old(name, swap)? != Some(true) {
            return Ok(());
        }
        match swap.new {
            None => system.rename(&location, &temporary),
            Some(_) => system.exchange(&temporary, &location),
        }
        .at(&location)?;
        match (self.is_old(&swap.temporary, swap), &swap.new) {
            (Ok(Some(true)), Some((new, staged))) => self.reinstate(swap, old, new, *staged),
            (Ok(None | Some(true)), _) => Ok(()),
            // Back at once, since an editor that writes in place may still have it open.
            (_, None) => system.rename(&temporary, &location).at(&location),
            (_, Some(_)) => system.exchange(&temporary, &location).at(&location),
        }
    }

    /// Gives the displaced file the new content, and its name back.
    fn reinstate(&self, swap: &Swap, old: &Baseline, new: &Baseline, staged: u64) -> Result<()> {
        let (system, name, second) = (self.folder.system, swap.name(), swap.second_temporary());
        let (aside, location) = (self.folder.location(&second), self.folder.location(name));
        system.rename(&self.folder.location(&swap.temporary), &aside).at(&location)?;
        // The staged file's content, unless someone has done more than append to it.
        let unsaved = |name: &str| -> Result<Option<Vec<u8>>> {
            let is_staged = self.folder.stat(name)?.is_some_and(|node| node.identity == staged);
            let bytes = self.folder.read(name, &swap.path)?.filter(|_| is_staged);
            let start = bytes.and_then(|it| it.get(..new.state.len as usize).map(<[u8]>::to_vec));
            Ok(start.filter(|start| digest(start) == new.state.digest))
        };
        let Some(content) = unsaved(name)? else { return Ok(()) };
        // A file that cannot be written, such as a program that is running, is only replaced.
        if system.overwrite(&aside, old.state.len, &content).is_ok() {
            system.exchange(&aside, &location).at(&location)?;
            if !matches!(unsaved(&second), Ok(Some(_))) {
                system.exchange(&aside, &location).at(&location)?;
            }
        }
        Ok(())
    }

    /// Whether a swap took place. It goes by what is on disk alone, and so serves after a crash too.
    pub(super) fn has_happened(&self, swap: &Swap) -> Result<bool> {
        Ok(match (&swap.new, self.folder.stat(&swap.temporary)?) {
            (Some((_, staged)), Some(left)) => left.identity != *staged,
            // The staged file was renamed into place, unless someone cleaned it away after a crash.
            (Some(_), None) => {
                self.folder.stat(&swap.second_temporary())?.is_some()
                    || !matches!(self.is_old(swap.name(), swap), Ok(None | Some(true)))
            }
            (None, left) => left.is_some(),
        })
    }

    /// Whether the named file has the content of a swap's old base. `None` if there is no such file.
    fn is_old(&self, name: &str, swap: &Swap) -> Result<Option<bool>> {
        let old = swap.old.as_ref().map(|old| &old.state.digest);
        let content = self.folder.read(name, &swap.path)?;
        Ok(content.map(|bytes| Some(&digest(&bytes)) == old))
    }

    /// Takes in whatever was written to the file that a swap left under a temporary name.
    pub(super) fn rescue(&self, swap: &Swap) -> Result<()> {
        let Some(old) = &swap.old else { return Ok(()) };
        let second = swap.second_temporary();
        let reinstated = swap.new.as_ref().zip(self.folder.stat(&second)?);
        let name = if reinstated.is_some() { &second } else { &swap.temporary };
        let left = match self.folder.read(name, &swap.path) {
            Ok(Some(left)) => left,
            Ok(None) => return Ok(()),
            Err(_) => {
                let beside = self.folder.location(&format!("{}.displaced", swap.name()));
                return self.folder.system.rename(&self.folder.location(name), &beside).at(beside);
            }
        };
        let (base, content) = match reinstated {
            None => (Some(old), left),
            Some(((new, staged), node)) if node.identity == *staged => (Some(new), left),
            Some(((new, _), _)) => {
                let content = |base: &Baseline| self.content_at(&swap.path, &base.version);
                let (was, now) = (content(old)?, content(new)?);
                match appended(&left, &was, &now) {
                    Some(tail) => (Some(new), [&now, tail].concat()),
                    None => (None, left),
                }
            }
        };
        if base.is_none_or(|base| base.state.digest != digest(&content)) {
            let request = Edit::Content(content.clone()).request_hash(name);
            let versions = base.map(|base| base.version.clone()).into_iter().collect();
            self.write_save(
                &swap.path,
                content,
                versions,
                Note { request: Some(request), ..Note::default() },
            )?;
        }
        Ok(())
    }
}

/// What others have appended to a file that was on its way from `old` to `new`, however far it got.
/// `None` if it holds something else.
fn appended<'a>(left: &'a [u8], old: &[u8], new: &[u8]) -> Option<&'a [u8]> {
    let (short, long) = if old.len() < new.len() { (old, new) } else { (new, old) };
    let midway = [short, &long[short.len()..]].concat();
    let tail = [long, &midway, short].into_iter().find_map(|start| left.strip_prefix(start))?;
    Some(if midway.starts_with(left) { &[] } else { tail })
}

impl Swap {
    pub(super) fn name(&self) -> &str {
        let base = self.old.as_ref().or(self.new.as_ref().map(|(base, _)| base));
        base.map_or(self.path.as_str(), |base| &base.state.name)
    }

    /// The displaced file's name once it has been checked, which shows that the swap took place.
    pub(super) fn second_temporary(&self) -> String {
        format!("{}-2", self.temporary)
    }
}

pub(super) fn collision(path: &FilePath, cause: std::io::Error, location: &Path) -> Error {
    let reason =
        "something else in the folder has that name, perhaps in another case; rename one of them";
    match cause.kind() {
        ErrorKind::AlreadyExists => Error::invalid("path", path.as_str(), reason),
        _ => Error::Io { path: location.to_owned(), cause },
    }
}

#[cfg(test)]
mod tests {
    use super::appended;

    #[test]
    fn only_what_others_appended_is_taken_from_a_file_that_was_half_rewritten() {
        for (old, new) in [("ab", "WXYZ"), ("WXYZ", "ab")] {
            let tail =
                |left: &'static str| appended(left.as_bytes(), old.as_bytes(), new.as_bytes());
            for left in ["ab+", "abYZ+", "WXYZ+"] {
                assert_eq!(tail(left), Some(&b"+"[..]), "{left}");
            }
            assert_eq!((tail("abY"), tail("other")), (Some(&b""[..]), None));
        }
    }
}
