//! The log file, and keeping it small.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use stash_engine::Home;

use crate::{Error, folder};

const LOG: &str = "daemon.log";
const OLDER: &str = "daemon.old.log";
const MAX_SIZE: u64 = 1 << 20;

/// Where a detached daemon's messages go.
pub fn log_path(home: &Home) -> PathBuf {
    folder::path(home, LOG)
}

/// Opens the log for appending. Past 1 MiB its content moves to `daemon.old.log`, both now and
/// while a daemon runs.
pub fn open_log(home: &Home) -> Result<File, Error> {
    let opened =
        rotate(home).and_then(|()| folder::create(home, LOG, File::options().append(true)));
    opened.map_err(Error::at(&log_path(home)))
}

/// Never returns; drop the future to stop.
pub(crate) async fn keep_small(home: &Home) {
    loop {
        tokio::time::sleep(Duration::from_secs(60)).await;
        let home = home.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || rotate(&home)).await {
            tracing::warn!(%error, "cannot shorten the log");
        }
    }
}

/// Copies and truncates, since a renamed file would stay the daemon's stderr.
fn rotate(home: &Home) -> io::Result<()> {
    let log = log_path(home);
    if fs::metadata(&log).is_ok_and(|log| log.len() > MAX_SIZE) {
        fs::copy(&log, folder::path(home, OLDER))?;
        File::options().write(true).open(&log)?.set_len(0)?;
    }
    Ok(())
}
