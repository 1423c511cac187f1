//! The link's own files in a home: JSON with a format number, closed to other users.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::Home;
use tempfile::NamedTempFile;

use crate::Error;

/// No stash's name starts with a dot.
const FOLDER: &str = ".remote";
const FORMAT: u64 = 1;

fn path(home: &Home, name: &str) -> PathBuf {
    home.path().join(FOLDER).join(name)
}

/// `None` if there is no such file.
pub(crate) fn read<T: DeserializeOwned>(home: &Home, name: &str) -> Result<Option<T>, Error> {
    let path = path(home, name);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(Error::at(&path))?,
    };
    // The parser's own message could quote the key.
    let damaged = || Error::at(&path)(io::Error::other("it is damaged; delete it"));
    let value: Value = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
    match value["format"].as_u64() {
        Some(FORMAT) => T::deserialize(value).map(Some).map_err(|_| damaged()),
        Some(found) if found > FORMAT => Err(Error::NewerFormat { path, found }),
        _ => Err(damaged()),
    }
}

/// Replaces a file whole. `fields` must be a struct.
pub(crate) fn write(home: &Home, name: &str, fields: &impl Serialize) -> Result<(), Error> {
    #[derive(Serialize)]
    struct Numbered<T> {
        format: u64,
        #[serde(flatten)]
        fields: T,
    }

    home.prepare()?;
    let (folder, path) = (home.path().join(FOLDER), path(home, name));
    let replace = || {
        fs::create_dir_all(&folder)?;
        // It has mode 0600 from the start.
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Numbered { format: FORMAT, fields })?)?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        Ok(())
    };
    replace().map_err(Error::at(&path))
}

pub(crate) fn remove(home: &Home, name: &str) -> Result<(), Error> {
    let path = path(home, name);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.map_err(Error::at(&path)),
    }
}
