//! Turns a path that a person typed into a location that means the same to every process.

use std::io;
use std::path::{Component, Path, PathBuf};

use crate::model::{RemoteError, RemoteResult};

/// The absolute path that a person means by `answer`, for [`Provider::locate`](super::Provider::locate).
///
/// A relative path starts at the working directory. A leading `~` stands for `home`, since no shell
/// expands it in `dir:~/notes`. The path need not exist.
pub fn absolute_path(answer: &str, home: Option<PathBuf>) -> RemoteResult<String> {
    let text = resolve(answer, home).and_then(|path| {
        path.into_os_string().into_string().map_err(|_| io::Error::other("it is not UTF-8"))
    });
    text.map_err(|error| RemoteError::rejected(format!("Cannot use {answer:?} as a path: {error}")))
}

fn resolve(answer: &str, home: Option<PathBuf>) -> io::Result<PathBuf> {
    let typed = match Path::new(answer).strip_prefix("~") {
        Ok(rest) => home.ok_or_else(|| io::Error::other("the home folder is unknown"))?.join(rest),
        Err(_) if answer.starts_with('~') => {
            return Err(io::Error::other("only your own home can be written with ~"));
        }
        Err(_) => answer.into(),
    };
    let mut path = PathBuf::new();
    for component in std::path::absolute(typed)?.components() {
        if component == Component::ParentDir {
            // The parent of a link is its target's. Other links stay, as mounts move behind them.
            path = path.canonicalize().unwrap_or(path);
            path.pop();
        } else {
            path.push(component);
        }
    }
    Ok(path)
}
