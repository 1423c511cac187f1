//! JSON as people's editors save it, and as Stash writes it.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::durable::replace_file;
use crate::model::{At, Error, Result};

/// Reads a file in UTF-8 or, after a byte order mark, UTF-16. `None` if it is absent or blank.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = std::fs::read(path).if_at(path)? else { return Ok(None) };
    let bad = |reason: String| Error::Settings { place: path.display().to_string(), reason };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(bad("it is not UTF-8 text".to_owned()));
    }
    if text.trim().is_empty() {
        return Ok(None);
    }
    // Parsed in two steps, because an error about a type would quote the value, which may be secret.
    let value: serde_json::Value = serde_json::from_str(&text).map_err(|e| bad(e.to_string()))?;
    let misshapen = |_| bad("it does not have the expected form".to_owned());
    T::deserialize(value).map(Some).map_err(misshapen)
}

/// Replaces a file, durably and readable by its owner alone.
pub(crate) fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(|e| Error::Internal(e.to_string()))?;
    replace_file(path, (text + "\n").as_bytes(), false)
}
