//! The link's own files in a home: JSON with a format number, closed to other users.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::{Home, replace_file};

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
    let path = path(home, name);
    fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(Error::at(&path))?;
    let bytes = serde_json::to_vec_pretty(&Numbered { format: FORMAT, fields });
    Ok(replace_file(&path, &bytes.map_err(io::Error::from).map_err(Error::at(&path))?, false)?)
}

/// The JSON files in a subfolder, by the names that [`read`] takes.
pub(crate) fn list(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(path(home, folder)).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| name.ends_with(".json")).map(|name| format!("{folder}/{name}")).collect()
}

pub(crate) fn remove(home: &Home, name: &str) -> Result<(), Error> {
    let path = path(home, name);
    match fs::remove_file(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.map_err(Error::at(&path)),
    }
}

/// Makes the folder itself, and the removals so far, outlast a power cut. Windows has no such call.
pub(crate) fn sync(home: &Home) -> Result<(), Error> {
    if cfg!(unix) {
        for folder in [home.path().join(FOLDER).as_path(), home.path()] {
            match File::open(folder).and_then(|folder| folder.sync_all()) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                other => other.map_err(Error::at(folder))?,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stash_engine::HomeOptions;

    use super::*;

    #[test]
    fn a_file_is_replaced_while_it_is_being_read_and_nothing_is_left_beside_it() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(&folder, HomeOptions::default()).unwrap();
        write(&home, "a.json", &json!({ "turn": 1 })).unwrap();
        let _reader = File::open(path(&home, "a.json")).unwrap();
        write(&home, "a.json", &json!({ "turn": 2 })).unwrap();
        assert_eq!(read::<Value>(&home, "a.json").unwrap().unwrap()["turn"], 2);

        fs::create_dir(path(&home, "blocked")).unwrap();
        write(&home, "blocked", &json!({})).unwrap_err();
        assert_eq!(home.path().join(FOLDER).read_dir().unwrap().count(), 2);
    }
}
