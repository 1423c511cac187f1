//! What a person does at a folder, and what is there afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::world::{Machine, World};

/// Files by their paths.
pub(crate) type Tree = BTreeMap<String, Vec<u8>>;

impl World {
    /// Two machines that share `notes`, linked to the folders `a` and `b`.
    pub(crate) fn linked_pair(&self, files: &[(&str, &str)]) -> (Machine<'_>, Machine<'_>) {
        let (ada, bob) = self.pair(files);
        ada.quietly("link notes a");
        bob.quietly("link notes b");
        (ada, bob)
    }

    /// A machine with the local stash `notes`, linked to the folder `a`.
    pub(crate) fn linked(&self, files: &[(&str, &str)]) -> Machine<'_> {
        let ada = self.alone(files);
        ada.quietly("link notes a");
        ada
    }

    /// Runs a script that must succeed, with none of the user's settings.
    pub(crate) fn shell(&self, script: &str) {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("")).env_clear();
        shell.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test");
            shell.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    }

    /// Every regular file under a folder, but its marker.
    pub(crate) fn tree(&self, folder: &str) -> Tree {
        let mut tree = Tree::new();
        collect(&self.path(folder), "", &mut tree);
        tree.remove(".stash");
        tree
    }
}

fn collect(directory: &Path, prefix: &str, tree: &mut Tree) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => collect(&entry.path(), &format!("{name}/"), tree),
            kind if kind.is_file() => drop(tree.insert(name, fs::read(entry.path()).unwrap())),
            _ => {}
        }
    }
}

pub(crate) fn tree(files: &[(&str, &str)]) -> Tree {
    files.iter().map(|(path, content)| (path.to_string(), content.as_bytes().to_vec())).collect()
}

/// Takes one machine's changes to the other.
pub(crate) fn carry(from: &Machine<'_>, to: &Machine<'_>) {
    from.quietly("sync");
    to.quietly("sync");
}

impl Machine<'_> {
    /// Every file in the stash `notes`.
    pub(crate) fn stashed(&self) -> Tree {
        let content = |path| self.output(b"", &format!("cat 'notes:{path}'")).stdout;
        self.quietly("glob notes **").lines().map(|path| (path.into(), content(path))).collect()
    }

    /// The kinds of change in a file's history, oldest first.
    pub(crate) fn story(&self, path: &str) -> Vec<String> {
        let log = self.json(&format!("log notes:{path}"));
        let changes = log["changes"].as_array().unwrap().iter().rev();
        changes.map(|change| change["kind"].as_str().unwrap().to_owned()).collect()
    }

    pub(crate) fn link_state(&self) -> Value {
        self.json("status notes")["stashes"][0]["link"].clone()
    }

    /// The result of one tool call, in a server of its own.
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Value {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let call = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call });
        let output = self.output(format!("{request}\n").as_bytes(), "mcp --author agent");
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_ne!(reply["result"]["isError"], true, "{reply}");
        reply["result"]["structuredContent"].clone()
    }
}
