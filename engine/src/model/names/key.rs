//! The address of a remote.

use std::str::FromStr;

use derive_more::{AsRef, Display};

use super::string_type;
use crate::model::error::{Error, Result};

/// Names a remote as `PREFIX:LOCATION`, such as `github:owner/repo`.
///
/// Parsing checks only the form. [`Home::locate`](crate::Home::locate) turns what a person typed
/// into the key to store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, AsRef, Display)]
pub struct Key(#[as_ref(str)] String);

string_type!(Key);

impl Key {
    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The provider's prefix.
    pub fn prefix(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    /// What follows the prefix and its colon.
    pub fn location(&self) -> &str {
        &self.0[self.prefix().len() + 1..]
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // What follows the first colon may hold a password, so errors leave it out.
        let (prefix, location) = text.trim().split_once(':').unwrap_or((text, ""));
        let refuse = |reason| {
            let cut = if location.is_empty() { "" } else { ":…" };
            Err(Error::invalid("key", &format!("{prefix}{cut}"), reason))
        };
        let word = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if prefix.is_empty() || !prefix.chars().all(word) || location.is_empty() {
            return refuse("a key has the form PROVIDER:LOCATION");
        }
        if location.chars().any(char::is_control) {
            return refuse("its location has a control character");
        }
        Ok(Self(format!("{}:{location}", prefix.to_ascii_lowercase())))
    }
}
