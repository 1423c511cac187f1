//! The name of a stash, and an address within one.

use std::fmt;
use std::str::FromStr;

use derive_more::{AsRef, Display};

use super::path::FilePath;
use super::string_type;
use crate::model::error::{Error, Result};

/// The local name of a stash, which is also its folder in the home.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, AsRef, Display)]
pub struct StashName(#[as_ref(str)] String);

string_type!(StashName);

impl StashName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for StashName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
        let reason = if text.is_empty() {
            "it is empty"
        } else if text.len() > 255 {
            "it is longer than 255 bytes"
        } else if text.starts_with('.') {
            "it starts with a dot"
        } else if !text.chars().all(allowed) {
            "only ASCII letters, digits, '.', '_' and '-' are allowed"
        } else if text.eq_ignore_ascii_case("config.json") {
            "that is the name of the settings file"
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(Error::invalid("stash name", text, reason))
    }
}

/// A place in a stash, written `STASH:PATH`, or `STASH:` for its root.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Address {
    /// The stash.
    pub stash: StashName,
    /// The file or directory; `None` is the root.
    pub path: Option<FilePath>,
    /// Whether it was written as a directory: the root, or with a slash at the end.
    pub is_directory: bool,
}

impl Address {
    /// The path, for an operation that needs a file.
    pub fn file(&self) -> Result<&FilePath, Error> {
        match &self.path {
            Some(path) if !self.is_directory => Ok(path),
            Some(_) => Err(Error::invalid("path", &self.to_string(), "a file cannot end in '/'")),
            None => Err(Error::invalid("path", &self.to_string(), "it is empty after the colon")),
        }
    }

    /// The two paths of a move from here to `target`. As with `mv`, a target that is written as a
    /// directory takes the source in under its own name, unless the source is written so too.
    pub fn move_to(&self, target: &Self) -> Result<(FilePath, FilePath), Error> {
        if self.stash != target.stash {
            return Err(Error::CrossStashMove);
        }
        let from = self.path.as_ref().map_or_else(|| self.file(), Ok)?;
        let to = match &target.path {
            Some(to) if target.is_directory && !self.is_directory => {
                format!("{to}/{}", from.name()).parse()?
            }
            Some(to) => to.clone(),
            None => from.name().parse()?,
        };
        Ok((from.clone(), to))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Some((stash, path)) = text.split_once(':') else {
            return Err(Error::invalid("address", text, "write it as STASH:PATH, or STASH: alone"));
        };
        let is_root = path.split('/').all(|part| matches!(part, "" | "."));
        Ok(Self {
            stash: stash.parse()?,
            path: if is_root { None } else { Some(path.parse()?) },
            is_directory: is_root || path.ends_with('/'),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.stash)?;
        match &self.path {
            Some(path) => write!(f, "{path}{}", if self.is_directory { "/" } else { "" }),
            None => Ok(()),
        }
    }
}
