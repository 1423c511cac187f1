//! Patterns for paths.

use globset::{GlobBuilder, GlobSet};
use unicode_normalization::UnicodeNormalization;

use super::error::{Error, Result};

const MAX_PATTERN: usize = 4096;

/// The characters that are not literal.
pub(super) const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Debug)]
pub(crate) struct Glob {
    matcher: GlobSet,
    /// What every matching path starts with, unless case is ignored.
    pub(crate) prefix: String,
}

impl Glob {
    pub(crate) fn new(pattern: &str) -> Result<Self> {
        Self::with_case(pattern, false)
    }

    /// For the files that a search looks at. One without a `/` applies to names at any depth.
    pub(crate) fn of_filter(pattern: Option<&str>) -> Result<Self> {
        match pattern {
            Some(glob) if glob.contains('/') => Self::new(glob),
            Some(name) if !name.is_empty() => Self::new(&format!("**/{name}")),
            _ => Self::new("**"),
        }
    }

    pub(super) fn with_case(pattern: &str, ignores_case: bool) -> Result<Self> {
        check_pattern(pattern)?;
        let tidy: String = pattern.trim_start_matches("./").trim_start_matches('/').nfc().collect();
        let mut glob = GlobBuilder::new(&tidy);
        glob.literal_separator(true).backslash_escape(true).empty_alternates(true);
        let glob = glob.case_insensitive(ignores_case).build();
        // A set reports a pattern that is too complex, where a single matcher would panic.
        let matcher = glob.and_then(|glob| GlobSet::builder().add(glob).build());
        let matcher = matcher
            .map_err(|error| Error::invalid("pattern", pattern, error.kind().to_string()))?;
        let literal = tidy.split(SPECIAL).next().unwrap_or_default();
        Ok(Self { matcher, prefix: literal.trim_end_matches('/').to_owned() })
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        self.matcher.is_match(path)
    }
}

/// Refuses a glob or a regular expression that is empty or too long.
pub(crate) fn check_pattern(pattern: &str) -> Result<()> {
    match pattern.len() {
        0 => Err(Error::invalid("pattern", pattern, "it is empty")),
        1..=MAX_PATTERN => Ok(()),
        _ => Err(Error::invalid("pattern", pattern, "it is longer than 4 KiB")),
    }
}
