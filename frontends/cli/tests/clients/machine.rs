//! The binary, with a scratch home.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use stash_engine::{Home, HomeOptions};
use tempfile::TempDir;

pub(crate) struct Machine {
    folder: TempDir,
    variables: BTreeMap<String, String>,
}

pub(crate) fn binary() -> String {
    std::env::var("STASH_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_stash").to_owned())
}

impl Machine {
    pub(crate) fn new(author: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home");
        // Windows has no sockets without this one.
        let variables =
            std::env::vars().filter(|(name, _)| name.eq_ignore_ascii_case("SystemRoot"));
        Self { folder, variables: variables.collect() }
            .with("STASH_HOME", home.to_str().unwrap())
            .with("STASH_AUTHOR", author)
    }

    /// Ada's machine, with the local stash `notes`.
    pub(crate) fn with_notes() -> Self {
        let machine = Self::new("ada");
        machine.run(&["create", "notes"]);
        machine
    }

    pub(crate) fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.insert(variable.to_owned(), value.to_owned());
        self
    }

    /// A folder for the test's own files.
    pub(crate) fn scratch(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).env_clear().envs(&self.variables).stdin(Stdio::null());
        command
    }

    /// The output of a command that succeeds.
    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Starts the daemon on a free port, and returns its URL.
    pub(crate) fn start(&self) -> Value {
        self.run(&["start", "--port", "0"]);
        let home = Home::open(&self.variables["STASH_HOME"], HomeOptions::default()).unwrap();
        stash_daemon::running(&home).unwrap().unwrap().url.into()
    }

    /// How a client launches the stdio server.
    pub(crate) fn launch(&self) -> Value {
        json!({ "command": binary(), "args": ["mcp"], "env": self.variables })
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.command(&["stop"]).output();
    }
}
