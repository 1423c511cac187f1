//! Locks between processes, for which nobody waits long once the holder has been stopped.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::env::blocking;
use crate::model::{At, Error, Result};

/// How long a wait lasts before the holder is looked at, and between two looks.
const GLANCE: Duration = Duration::from_millis(250);

/// How long to wait for a holder that is not known to be running.
const PATIENCE: Duration = Duration::from_secs(4);

/// An open lock file. Dropping it lets go of the lock.
#[derive(Debug)]
pub(crate) struct Lock {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
}

/// One wait for a lock. It polls, because a thread that is blocked on one cannot give up.
struct Wait {
    started: Instant,
    glances: u32,
    /// Whether another task of this process may be the holder.
    is_shared: bool,
}

impl Lock {
    pub(crate) fn open(path: PathBuf) -> Result<Self> {
        let file =
            File::options().create(true).truncate(false).write(true).open(&path).at(&path)?;
        Ok(Self { file, path })
    }

    /// Waits on this thread, for a lock that no other thread of the process asks for meanwhile.
    pub(crate) fn acquire(&self) -> Result<()> {
        let mut wait = Wait { started: Instant::now(), glances: 0, is_shared: false };
        while let Some(pause) = self.attempt(&mut wait)? {
            std::thread::sleep(pause);
        }
        Ok(())
    }

    /// Waits for a lock that is held across awaits.
    pub(crate) async fn wait_for(path: PathBuf) -> Result<Self> {
        let lock = blocking(move || Self::open(path)).await?;
        let mut wait = Wait { started: Instant::now(), glances: 0, is_shared: true };
        while let Some(pause) = lock.attempt(&mut wait)? {
            tokio::time::sleep(pause).await;
        }
        Ok(lock)
    }

    /// Takes the lock, or says how long to pause before the next attempt.
    fn attempt(&self, wait: &mut Wait) -> Result<Option<Duration>> {
        match self.file.try_lock() {
            Ok(()) => {
                self.sign();
                return Ok(None);
            }
            Err(TryLockError::Error(cause)) => return Err(cause).at(&self.path),
            Err(TryLockError::WouldBlock) => {}
        }
        let waited = wait.started.elapsed();
        if waited >= GLANCE * (wait.glances + 1) {
            wait.glances += 1;
            let holder =
                signer(&self.signature()).filter(|it| wait.is_shared || *it != std::process::id());
            let is_stopped = holder.and_then(is_stopped);
            if is_stopped.unwrap_or(waited >= PATIENCE) {
                return Err(Error::Busy { process: holder.filter(|_| is_stopped.is_some()) });
            }
        }
        Ok(Some((waited / 8).clamp(Duration::from_micros(50), Duration::from_millis(5))))
    }

    /// Names this process as the holder, in place and so with no need of space. A holder that is
    /// not named is only waited for less long.
    fn sign(&self) {
        let (path, own) = (self.signature(), std::process::id());
        if signer(&path) != Some(own) {
            let file = File::options().create(true).truncate(false).write(true).open(path);
            let _ = file.and_then(|mut file| file.write_all(format!("{own:<10}\n").as_bytes()));
        }
    }

    /// It is a file of its own, since Windows lets nobody else read one that is locked.
    fn signature(&self) -> PathBuf {
        self.path.with_added_extension("pid")
    }
}

fn signer(signature: &Path) -> Option<u32> {
    fs::read_to_string(signature).ok()?.trim().parse().ok()
}

/// Whether a process has been stopped, as by Ctrl-Z or a debugger. `None` if it is not to be found.
fn is_stopped(process: u32) -> Option<bool> {
    let state = if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        stat.rsplit(')').next()?.to_owned()
    } else if cfg!(unix) {
        let mut ps = std::process::Command::new("/bin/ps");
        let output = ps.args(["-o", "state=", "-p", &process.to_string()]).output().ok()?;
        String::from_utf8(output.stdout).ok()?
    } else {
        // Windows has no key that stops a program.
        return Some(false);
    };
    Some(matches!(state.trim_start().chars().next()?, 'T' | 't'))
}
