//! A machine whose project is a git repository, with a session in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::opencode::Version;
use crate::rig::Rig;

pub(crate) struct Repository {
    pub(crate) rig: Rig,
    pub(crate) root: PathBuf,
    pub(crate) session: String,
}

impl Repository {
    /// A repository with no commit, whose folder `inner` is the project.
    pub(crate) async fn empty(inner: &str) -> Self {
        let mut rig = Rig::new(Version::Two).await;
        let root = PathBuf::from(&rig.project);
        rig.project = root.join(inner).components().collect::<PathBuf>().display().to_string();
        fs::create_dir_all(&rig.project).unwrap();
        rig.attach().await;
        rig.pair().await;
        rig.start_link();
        rig.sees_agent("healthy").await;
        let repository = Self { session: rig.session().await.0, rig, root };
        repository.git("init --initial-branch=main");
        // The link runs git with this user's own settings, which these overrule.
        for setting in [
            "user.name Ada",
            "user.email ada@example.com",
            "commit.gpgSign false",
            "core.autocrlf false",
            "core.hooksPath .git/hooks",
        ] {
            repository.git(&format!("config {setting}"));
        }
        repository
    }

    pub(crate) async fn new() -> Self {
        let repository = Self::empty("").await;
        repository.write("a.txt", "one\ntwo\n");
        repository.write("old.txt", "old\n");
        repository.write(".gitignore", "*.log\n");
        repository.git("add .");
        repository.git("commit -m first");
        repository
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.root.join(path), content).unwrap();
    }

    pub(crate) fn git(&self, line: &str) -> String {
        git(&self.root, line)
    }

    pub(crate) async fn diff(&self) -> Value {
        self.rig.phone.get(&format!("{}/diff", self.session)).await
    }

    /// Ships the diff, and returns the status and the body.
    pub(crate) async fn ship(&self, diff: &Value, message: &str, push: bool) -> (u16, Value) {
        let body = json!({ "digest": diff["digest"], "message": message, "push": push, "reviewed": reviewed(diff) });
        self.rig.phone.send(&format!("POST {}/ship", self.session), body, None).await
    }

    /// Pushes the diff's commits, and returns what went wrong, if anything did.
    #[cfg(unix)]
    pub(crate) async fn push(&self, diff: &Value) -> String {
        let body = json!({ "digest": diff["digest"], "reviewed": reviewed(diff) });
        let pushed = self.rig.phone.post(&format!("{}/push", self.session), body).await;
        assert_eq!(pushed["pushed"], pushed["push_error"].is_null());
        pushed["push_error"].as_str().unwrap_or_default().to_owned()
    }

    #[cfg(unix)]
    pub(crate) fn script(&self, path: &str, script: &str) {
        self.write(path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(
            self.root.join(path),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )
        .unwrap();
    }

    #[cfg(unix)]
    pub(crate) async fn shipment(&self) -> Value {
        self.rig.phone.get(&self.session).await["session"]["shipment"].take()
    }

    pub(crate) async fn refuses(&self, diff: &Value, wanted: u16, reason: &str) {
        let before = self.git("rev-parse HEAD");
        let (status, body) = self.ship(diff, "Change", false).await;
        assert!(status == wanted && body["error"].to_string().contains(reason), "{status} {body}");
        assert_eq!(self.git("rev-parse HEAD"), before);
    }
}

/// What git prints, whether or not it succeeds.
pub(crate) fn git(folder: &Path, line: &str) -> String {
    let output = Command::new("git").current_dir(folder).args(line.split(' ')).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

fn reviewed(diff: &Value) -> Vec<&Value> {
    diff["unpushed"].as_array().into_iter().flatten().map(|commit| &commit["id"]).collect()
}
