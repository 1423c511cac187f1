//! A scratch home, the `stash` processes that use it, and the record of what they acknowledged.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use stash_engine::Entropy;
use stash_testkit::simulation::SeededEntropy;
use tempfile::TempDir;

pub(crate) const STASH: &str = env!("CARGO_BIN_EXE_stash");

pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn new(first_command: &[&str]) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.run(first_command, "");
        home
    }

    pub(crate) fn path(&self) -> &std::path::Path {
        self.0.path()
    }

    /// Starts a program with this home and all its streams piped.
    pub(crate) fn spawn(&self, program: &str, arguments: &[&str]) -> Child {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("STASH_HOME", self.path());
        command.envs(std::env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs a program to its end, or kills it after `patience`.
    pub(crate) fn attempt(
        &self,
        program: &str,
        arguments: &[&str],
        input: &str,
        patience: Option<Duration>,
    ) -> Output {
        let mut child = self.spawn(program, arguments);
        // It may be dead before it has read everything.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        if let Some(patience) = patience {
            std::thread::sleep(patience);
            child.kill().unwrap();
        }
        child.wait_with_output().unwrap()
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub(crate) fn run(&self, arguments: &[&str], input: &str) -> String {
        let output = self.attempt(STASH, arguments, input, None);
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{arguments:?} failed: {out}{err}");
        out
    }

    /// The first word of every line in the stash that starts with `tag-`.
    pub(crate) fn tags(&self) -> Vec<String> {
        let found = self.run(&["grep", "notes", "^tag-"], "");
        found.lines().map(|line| line.split([':', ' ']).nth(2).unwrap().to_owned()).collect()
    }
}

/// The tags whose writes were acknowledged.
#[derive(Default)]
pub(crate) struct Acknowledged(Mutex<BTreeSet<String>>);

impl Acknowledged {
    pub(crate) fn add(&self, tag: String) {
        self.0.lock().unwrap().insert(tag);
    }

    pub(crate) fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// A write that was not acknowledged may have happened, but no write may have happened twice.
    pub(crate) fn verify(&self, home: &Home) {
        home.run(&["check"], "");
        let tags = home.tags();
        let distinct: BTreeSet<String> = tags.iter().cloned().collect();
        assert_eq!(distinct.len(), tags.len(), "a write is doubled");
        assert_eq!(
            self.0.lock().unwrap().difference(&distinct).collect::<Vec<_>>(),
            [] as [&String; 0],
            "writes are lost"
        );
    }
}

/// Letters that do not compress much, the same for a seed.
pub(crate) fn noise(seed: u128, length: usize) -> String {
    let entropy = SeededEntropy::new(seed);
    let bytes = std::iter::repeat_with(|| entropy.next().to_le_bytes()).flatten();
    bytes.take(length).map(|byte| char::from(b'a' + byte % 26)).collect()
}
