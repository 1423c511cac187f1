//! The path of a file within a stash.

use std::borrow::Borrow;
use std::str::FromStr;

use derive_more::{AsRef, Display};
use unicode_normalization::UnicodeNormalization;

use super::id::DocId;
use super::string_type;
use crate::model::error::{Error, Result};

const MAX_BYTES: usize = 1024;
const MAX_COMPONENT: usize = 255;
const MAX_DEPTH: usize = 50;
const MARKER: &str = ".conflict-";

/// A relative, slash-separated path in Unicode NFC that cannot leave a stash or reach git's files.
///
/// Parsing drops a leading `/` or `./` and doubled slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, AsRef, Display)]
pub struct FilePath(#[as_ref(str)] String);

string_type!(FilePath);

impl FilePath {
    /// The characters that are typed in place of others which look like them.
    pub(crate) const TYPED: [char; 3] = [' ', '\'', '"'];

    /// The path as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The last component.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it is `scope` or lies under it. Every path is within the root, which is `None`.
    pub fn is_within(&self, scope: Option<&Self>) -> bool {
        scope.is_none_or(|scope| self == scope || self.ancestors().any(|it| it == scope.0))
    }

    /// The ranges of paths, each with its start and without its end, that are `scope` or lie under
    /// it. The root is the empty one.
    pub(crate) fn ranges_within(scope: &str) -> Vec<(String, String)> {
        if scope.is_empty() {
            return vec![(String::new(), format!("{0}{0}", char::MAX))];
        }
        // No path has a control character, and '0' follows '/'.
        let range = |start, end| (format!("{scope}{start}"), format!("{scope}{end}"));
        vec![range("", '\u{1}'), range("/", '0')]
    }

    /// The directories that hold it, outermost first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.0.match_indices('/').map(|(at, _)| &self.0[..at])
    }

    /// Where a document goes when another keeps this path: `NAME.conflict-SUFFIX.EXT`.
    ///
    /// Each `attempt` after the first adds its number. The name is shortened if the result would pass
    /// a limit, and a file whose directory leaves no room at all goes to the root.
    pub(crate) fn conflict_copy(&self, doc: &DocId, attempt: usize) -> Self {
        let marker = if attempt > 1 { format!("{}-{attempt}", marker(doc)) } else { marker(doc) };
        let (mut directory, stem, extension) = self.parts();
        let fixed = marker.len() + extension.len();
        if directory.len() + fixed >= MAX_BYTES {
            directory = "";
        }
        let room = MAX_COMPONENT.min(MAX_BYTES - directory.len()) - fixed;
        let stem = &stem[..stem.floor_char_boundary(room)];
        Self(format!("{directory}{stem}{marker}{extension}"))
    }

    /// What the paths of its conflict copies start with, unless they had to be shortened.
    pub(crate) fn conflict_copy_prefix(&self) -> String {
        let (directory, stem, _) = self.parts();
        format!("{directory}{stem}{MARKER}")
    }

    /// The path that this one is the conflict copy of, for `doc`.
    pub(crate) fn original(&self, doc: &DocId) -> Option<Self> {
        let (start, rest) = self.0.rsplit_once(&marker(doc)).filter(|(_, it)| !it.contains('/'))?;
        format!("{start}{}", rest.find('.').map_or("", |dot| &rest[dot..])).parse().ok()
    }

    /// Its directory with the slash, its stem and its extension with the dot.
    fn parts(&self) -> (&str, &str, &str) {
        let (directory, name) = self.0.split_at(self.0.len() - self.name().len());
        let dot = name.rfind('.').filter(|dot| *dot > 0 && name.len() - dot <= 32);
        let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
        (directory, stem, extension)
    }

    /// Whether [`conflict_copy`](Self::conflict_copy) gave this path to `doc`.
    pub(crate) fn is_conflict_copy(&self, doc: &DocId) -> bool {
        self.name().contains(&marker(doc))
    }
}

/// What a path that looks like a conflict copy's is the copy of, whichever document it holds.
pub(crate) fn without_conflict_marker(path: &str) -> Option<String> {
    let name = path.rfind('/').map_or(0, |slash| slash + 1);
    let (first, last) = (path[name..].find(MARKER)?, path[name..].rfind(MARKER)?);
    let rest = &path[name + last + MARKER.len()..];
    Some(format!("{}{}", &path[..name + first], rest.find('.').map_or("", |dot| &rest[dot..])))
}

fn marker(doc: &DocId) -> String {
    format!("{MARKER}{}", &doc.as_ref()[doc.as_ref().len() - 8..])
}

impl Borrow<str> for FilePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl FromStr for FilePath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |reason| Err(Error::invalid("path", text, reason));
        // Composing shrinks text threefold at most, so this spares the work on hopeless input.
        if text.len() > 4 * MAX_BYTES {
            return refuse("it is longer than 1,024 bytes");
        }
        let composed: String = if text.is_ascii() { text.to_owned() } else { text.nfc().collect() };
        let parts: Vec<&str> = composed.split('/').filter(|p| !matches!(*p, "" | ".")).collect();
        let path = parts.join("/");
        if path.is_empty() {
            refuse("it is empty")
        } else if path.chars().any(char::is_control) {
            refuse("it has a control character")
        } else if path.contains('\\') {
            refuse("it has a backslash; separate directories with '/'")
        } else if parts.contains(&"..") {
            refuse("it has a '..' component")
        } else if parts.iter().any(|part| is_spelling_of(".git", part)) {
            refuse("it has a '.git' component")
        } else if is_spelling_of(".stash", parts[0]) {
            refuse("'.stash' is reserved at the top level")
        } else if path.len() > MAX_BYTES {
            refuse("it is longer than 1,024 bytes")
        } else if parts.iter().any(|part| part.len() > MAX_COMPONENT) {
            refuse("a component is longer than 255 bytes")
        } else if parts.len() > MAX_DEPTH {
            refuse("it is more than 50 levels deep")
        } else {
            Ok(Self(path))
        }
    }
}

/// Whether some file system takes `part` for the dot-name `reserved`: all may fold case, NTFS
/// ignores trailing dots, spaces and stream names and has short names, and HFS+ skips joiners.
fn is_spelling_of(reserved: &str, part: &str) -> bool {
    if part.is_ascii() && !part.starts_with('.') && !part.contains('~') {
        return false;
    }
    let skipped = |c: &char| {
        matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}')
            || *c == '\u{feff}'
    };
    let seen: String = part.chars().take_while(|c| *c != ':').filter(|c| !skipped(c)).collect();
    let seen = seen.trim_end_matches(['.', ' ']).to_ascii_lowercase();
    seen == reserved || seen.strip_suffix("~1") == Some(&reserved[1..])
}
