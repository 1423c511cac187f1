//! The kinds of write, and what each does to a file's content.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::diff::diff;
use super::replace::replace;
use super::{Splice, apply, byte_offset};
use crate::model::error::{Error, Result};
use crate::model::merge;
use crate::model::names::FilePath;

/// The largest text that is merged. Automerge needs about a hundred times a text's size to load it.
pub(crate) const MAX_MERGEABLE: usize = 1 << 20;

/// A change of no more bytes than this is no rewrite, however short the text.
const MIN_REWRITE: usize = 256;

/// How many characters a document's history may hold before a rewrite starts a new document.
const MAX_HISTORY: u64 = 2_500_000;

/// The largest file, in bytes: 25 MiB.
pub const MAX_FILE_SIZE: u64 = 25 << 20;

/// A change to one file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Edit {
    /// Makes these bytes the content, creating the file if need be.
    Content(Vec<u8>),
    /// Replaces a range of the text.
    Patch {
        /// The first code point replaced.
        start: usize,
        /// The code point after the last one replaced.
        end: usize,
        /// What takes their place.
        text: String,
    },
    /// Adds bytes at the end, creating the file if need be.
    Append(Vec<u8>),
    /// As `Append`, but whole lines start on a line of their own if the file is prose.
    AppendText(String),
    /// Makes each replacement in turn, or none if one does not fit.
    Replace(Vec<Replacement>),
}

/// Replaces a passage that is found by its text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replacement {
    /// The passage. A line feed in it also matches CRLF.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Whether to replace every match. If not, there must be exactly one.
    pub all: bool,
}

impl Replacement {
    /// Replaces the one occurrence of `old`.
    pub fn new(old: impl Into<String>, new: impl Into<String>) -> Self {
        Self { old: old.into(), new: new.into(), all: false }
    }
}

/// What an edit comes to.
#[derive(Debug)]
pub(crate) enum Outcome {
    /// Splices on the same document. None at all means that nothing changes.
    Splices(Vec<Splice>),
    /// A new document with this content.
    Fresh(Vec<u8>),
}

impl Outcome {
    /// Turns splices that write most of the text anew into a new document, if the present one,
    /// which has had `history` characters, would pass its bound. Deleted text stays in a document,
    /// so a file that is generated again and again would otherwise come to need gigabytes to load.
    pub(crate) fn within_bounds(self, old: &[u8], history: u64) -> Self {
        let Self::Splices(splices) = &self else { return self };
        let kept = old.len() - splices.iter().map(|splice| splice.range.len()).sum::<usize>();
        let inserted: usize = splices.iter().map(|splice| splice.text.len()).sum();
        let is_due = inserted > kept.max(MIN_REWRITE) && history + inserted as u64 > MAX_HISTORY;
        match is_due.then(|| str::from_utf8(old)) {
            Some(Ok(old)) => Self::Fresh(apply(old, splices).into_bytes()),
            _ => self,
        }
    }
}

impl Edit {
    /// Whether its meaning depends on which version the writer saw.
    pub(crate) fn needs_base(&self) -> bool {
        matches!(self, Self::Content(_) | Self::Patch { .. })
    }

    /// Whether it asks to add text, so that two equal ones are two additions.
    pub(crate) fn is_insertion(&self) -> bool {
        match self {
            Self::Append(_) | Self::AppendText(_) => true,
            Self::Patch { start, end, .. } => start == end,
            Self::Content(_) | Self::Replace(_) => false,
        }
    }

    /// Identifies this edit by one writer at one base, so that a repeat can be recognised.
    pub(crate) fn request_hash(&self, circumstances: &str) -> String {
        let mut hash = Sha256::new_with_prefix(circumstances);
        match self {
            Self::Content(bytes) => hash.update([b" content ", bytes.as_slice()].concat()),
            Self::Append(bytes) => hash.update([b" append ", bytes.as_slice()].concat()),
            Self::AppendText(text) => hash.update(format!(" append {text}")),
            Self::Patch { start, end, text } => hash.update(format!(" patch {start} {end} {text}")),
            Self::Replace(replacements) => {
                for Replacement { old, new, all } in replacements {
                    hash.update(format!(" replace {all} {} {} {old}{new}", old.len(), new.len()));
                }
            }
        }
        hex::encode(&hash.finalize()[..16])
    }

    /// The content of a file that this edit creates.
    pub(crate) fn create(&self, path: &FilePath) -> Result<&[u8]> {
        let bytes = match self {
            Self::Content(bytes) | Self::Append(bytes) => bytes,
            Self::AppendText(text) => text.as_bytes(),
            Self::Patch { .. } | Self::Replace(_) => return Err(Error::FileNotFound(path.clone())),
        };
        check_size(path, bytes.len() as u64).map(|()| bytes)
    }

    /// Works out the edit against `old`, which can take splices only if `spliceable`.
    pub(crate) fn plan(&self, path: &FilePath, old: &[u8], spliceable: bool) -> Result<Outcome> {
        let text = || str::from_utf8(old).map_err(|_| Error::NotText(path.clone()));
        // An append or a patch says exactly where it goes, which a diff could only guess.
        let (new, exact) = match self {
            Self::Content(bytes) => {
                check_size(path, bytes.len() as u64)?;
                (bytes.clone(), None)
            }
            Self::Append(bytes) => {
                check_size(path, (old.len() + bytes.len()) as u64)?;
                let text = String::from_utf8(bytes.clone()).ok();
                let exact = text.map(|text| Splice { range: old.len()..old.len(), text });
                ([old, bytes].concat(), exact)
            }
            Self::AppendText(added) => {
                let is_open = |old: &&str| {
                    !old.trim_start_matches('\u{feff}').is_empty() && !old.ends_with(['\n', '\r'])
                };
                let is_lines = added.ends_with('\n') && !added.starts_with(['\n', '\r']);
                let ending = match text()
                    .ok()
                    .filter(|old| is_lines && is_open(old) && merge::is_prose(path.as_str()))
                {
                    Some(old) if old.contains("\r\n") => "\r\n",
                    Some(_) => "\n",
                    None => "",
                };
                return Self::Append([ending, added].concat().into()).plan(path, old, spliceable);
            }
            Self::Patch { start, end, text: inserted } => {
                let range = patch_range(path, text()?, *start, *end)?;
                let splice = [Splice { range, text: inserted.clone() }];
                (apply(text()?, &splice).into_bytes(), splice.into_iter().next())
            }
            Self::Replace(replacements) => (replace(path, text()?, replacements)?.into(), None),
        };
        check_size(path, new.len() as u64)?;
        if new == old {
            return Ok(Outcome::Splices(Vec::new()));
        }
        Ok(match (mergeable(&new).filter(|_| spliceable), exact) {
            (Some(_), Some(splice)) => Outcome::Splices(vec![splice]),
            (Some(new), None) => Outcome::Splices(diff(text()?, new)),
            (None, _) => Outcome::Fresh(new),
        })
    }
}

fn patch_range(path: &FilePath, text: &str, start: usize, end: usize) -> Result<Range<usize>> {
    match (byte_offset(text, start), byte_offset(text, end)) {
        (Some(from), Some(to)) if from <= to => Ok(from..to),
        _ if start > end => {
            Err(Error::Edit(format!("Patch range {start}..{end} ends before it starts")))
        }
        _ => Err(Error::Edit(format!(
            "Patch range {start}..{end} is out of range: {path} has {} code points",
            text.chars().count()
        ))),
    }
}

/// The content as text, if it is to be stored as text that merges.
pub(crate) fn mergeable(content: &[u8]) -> Option<&str> {
    (content.len() <= MAX_MERGEABLE).then(|| str::from_utf8(content).ok()).flatten()
}

pub(crate) fn check_size(path: &FilePath, size: u64) -> Result<()> {
    if size > MAX_FILE_SIZE { Err(Error::TooLarge { path: path.clone(), size }) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rewrite_of_a_long_history_starts_a_new_document() {
        let is_fresh = |old: usize, changed: usize, history| {
            let splice = Splice { range: 0..changed, text: "b".repeat(changed) };
            let outcome = Outcome::Splices(vec![splice]).within_bounds(&vec![b'a'; old], history);
            let expected = "b".repeat(changed) + &"a".repeat(old - changed);
            matches!(outcome, Outcome::Fresh(content) if content == expected.as_bytes())
        };
        assert!(is_fresh(1000, 600, MAX_HISTORY - 599));
        assert!(!is_fresh(1000, 600, MAX_HISTORY - 600));
        assert!(!is_fresh(1000, 400, 2 * MAX_HISTORY));
        assert!(!is_fresh(10, 10, 2 * MAX_HISTORY));
        assert!(!is_fresh(MAX_MERGEABLE, MAX_MERGEABLE, MAX_MERGEABLE as u64));
    }
}
