//! A scratch home with the stash `notes`, and the processes that run on it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use stash_engine::provider::Registry;
use stash_engine::{Home, HomeOptions};
use stash_provider_object as _;
use tempfile::TempDir;

use crate::Run;
use crate::stdio::Server;
use crate::table::Figure;

pub(crate) struct Machine {
    binary: PathBuf,
    folder: TempDir,
    /// The most kibibytes that a process may allocate.
    cap: Option<u64>,
}

impl Machine {
    /// One with no stash yet.
    pub(crate) fn bare(run: &Run) -> Result<Self> {
        Ok(Self { binary: run.binary()?, folder: scratch()?, cap: None })
    }

    /// One whose stash holds these notes, which are also in [`files`](Self::files).
    pub(crate) fn with_notes(run: &Run, count: usize, size: usize) -> Result<Self> {
        let machine = Self::bare(run)?;
        std::fs::create_dir(machine.files())?;
        stash_benches::write_notes(&machine.files(), count, size)?;
        machine.run(["create", "notes"])?;
        machine.import(&machine.files())?;
        Ok(machine)
    }

    pub(crate) fn capped(self, mebibytes: u64) -> Self {
        Self { cap: Some(mebibytes * 1024), ..self }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn files(&self) -> PathBuf {
        self.path("files")
    }

    pub(crate) fn import(&self, folder: &Path) -> Result<()> {
        output(self.command(["import", "notes"]).arg(folder)).map(drop)
    }

    /// Deletes the index, so that the next reads show what the documents hold.
    pub(crate) fn forget_index(&self) -> Result<()> {
        forget_index(&self.path("home").join("notes"))
    }

    /// Gives the stash a `dir:` remote, and returns its key.
    pub(crate) fn connect(&self) -> Result<String> {
        let key = format!("dir:{}", self.path("remote").display());
        self.run(["connect", "notes", &key]).map(|_| key)
    }

    pub(crate) fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(&self.binary);
        if let Some(cap) = self.cap {
            command = Command::new("/bin/sh");
            command
                .args(["-c", &format!(r#"ulimit -d {cap} && exec "$@""#), "sh"])
                .arg(&self.binary);
        }
        command.args(arguments).env_clear().env("STASH_HOME", self.path("home"));
        command.env("STASH_AUTHOR", "bench").env("STASH_SYNC__ON_CALL", "false");
        command
    }

    pub(crate) fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<String> {
        output(&mut self.command(arguments))
    }

    pub(crate) fn server(&self) -> Result<Server> {
        Server::start(self.command(["mcp"]))
    }

    /// The home, in this process.
    pub(crate) fn home(&self) -> Result<Home> {
        let mut options = HomeOptions::default();
        options.registry = Registry::linked()?;
        Ok(Home::open(self.path("home"), options)?)
    }
}

/// A folder beside the build. The system's own may be in memory, where syncing a file is free.
pub(crate) fn scratch() -> Result<TempDir> {
    let program = std::env::current_exe()?;
    let folder = program.parent().context("this program is in no folder")?;
    Ok(tempfile::Builder::new().prefix("bench").tempdir_in(folder)?)
}

pub(crate) fn forget_index(stash: &Path) -> Result<()> {
    Ok(std::fs::remove_file(stash.join("index.sqlite"))?)
}

pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let files = |entry: std::fs::DirEntry| match entry.file_type().is_ok_and(|it| it.is_dir()) {
        true => files_under(&entry.path()),
        false => vec![entry.path()],
    };
    entries.flat_map(files).collect()
}

pub(crate) fn bytes_under(folder: &Path) -> u64 {
    files_under(folder).iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}

/// What a command that must succeed prints.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}: {errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// A child that ends when this is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Process {
    pub(crate) fn resident_memory(&self) -> Figure {
        Figure::Bytes(memory(self.0.id(), "VmRSS:"))
    }

    pub(crate) fn peak_memory(&self) -> Figure {
        Figure::Bytes(memory(self.0.id(), "VmHWM:"))
    }

    pub(crate) fn threads(&self) -> Option<u64> {
        status(self.0.id(), "Threads:")
    }

    /// How many inotify watches it has.
    pub(crate) fn watches(&self) -> Option<u64> {
        let files = std::fs::read_dir(format!("/proc/{}/fdinfo", self.0.id())).ok()?.flatten();
        let info: String = files.flat_map(|it| std::fs::read_to_string(it.path())).collect();
        Some(info.matches("inotify wd:").count() as u64)
    }
}

/// The bytes in a field of a process's status.
pub(crate) fn memory(process: u32, field: &str) -> Option<u64> {
    status(process, field).map(|kibibytes| kibibytes * 1024)
}

fn status(process: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once(field)?.1.split_whitespace().next()?.parse().ok()
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
