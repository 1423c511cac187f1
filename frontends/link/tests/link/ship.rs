//! Reviewing a project's changes and committing them, with the real git.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::opencode::Version;
use crate::rig::Rig;

struct Repository {
    rig: Rig,
    root: PathBuf,
    session: String,
}

impl Repository {
    /// A repository with no commit, whose folder `inner` is the project.
    async fn empty(inner: &str) -> Self {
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

    async fn new() -> Self {
        let repository = Self::empty("").await;
        repository.write("a.txt", "one\ntwo\n");
        repository.write("old.txt", "old\n");
        repository.write(".gitignore", "*.log\n");
        repository.git("add .");
        repository.git("commit -m first");
        repository
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::write(self.root.join(path), content).unwrap();
    }

    fn git(&self, line: &str) -> String {
        git(&self.root, line)
    }

    async fn diff(&self) -> Value {
        self.rig.phone.get(&format!("{}/diff", self.session)).await
    }

    /// Ships the diff, and returns the status and the body.
    async fn ship(&self, diff: &Value, message: &str, push: bool) -> (u16, Value) {
        let body = json!({ "digest": diff["digest"], "message": message, "push": push });
        self.rig.phone.send(&format!("POST {}/ship", self.session), body, None).await
    }

    async fn refuses(&self, diff: &Value, wanted: u16, reason: &str) {
        let before = self.git("rev-parse HEAD");
        let (status, body) = self.ship(diff, "Change", false).await;
        assert!(status == wanted && body["error"].to_string().contains(reason), "{status} {body}");
        assert_eq!(self.git("rev-parse HEAD"), before);
    }
}

/// What git prints, whether or not it succeeds.
fn git(folder: &Path, line: &str) -> String {
    let output = Command::new("git").current_dir(folder).args(line.split(' ')).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

fn files(diff: &Value) -> Value {
    let file = |it: &Value| {
        json!([it["path"], it["status"], it["additions"], it["deletions"], it["patch"]])
    };
    diff["files"].as_array().unwrap().iter().map(file).collect()
}

#[tokio::test]
async fn the_commit_is_the_diff_with_untracked_files_and_without_ignored_ones() {
    let repository = Repository::new().await;
    repository.write("a.txt", "uno\ntwo\n");
    repository.write("--é b.txt", "diff --git a/x b/x\n");
    repository.write("big.txt", "line\n".repeat(60_000));
    repository.write("image.bin", [0, 1]);
    repository.write("debug.log", "noise");
    fs::remove_file(repository.root.join("old.txt")).unwrap();
    let before = repository.git("status --porcelain");
    let diff = repository.diff().await;
    let wanted = json!([
        ["--é b.txt", "added", 1, 0, "@@ -0,0 +1 @@\n+diff --git a/x b/x\n"],
        ["a.txt", "modified", 1, 1, "@@ -1,2 +1,2 @@\n-one\n+uno\n two\n"],
        ["big.txt", "added", 60_000, 0, null],
        ["image.bin", "added", 0, 0, null],
        ["old.txt", "deleted", 0, 1, "@@ -1 +0,0 @@\n-old\n"],
    ]);
    assert_eq!((files(&diff), &diff["branch"]), (wanted, &json!("main")));
    assert_eq!(repository.git("status --porcelain"), before);

    let message = "--amend $(true)\n\n# and why";
    let (_, shipped) = repository.ship(&diff, message, false).await;
    assert_eq!(shipped["commit"], repository.git("rev-parse main"));
    assert_eq!(repository.git("log --format=%B"), format!("{message}\n\nfirst"));
    assert_eq!(repository.git("status --porcelain --ignored"), "!! debug.log");
    repository.refuses(&repository.diff().await, 400, "nothing to commit").await;
}

#[tokio::test]
async fn any_change_since_the_review_is_refused() {
    let repository = Repository::new().await;
    repository.write("a.txt", "uno\ntwo\n");
    let changes: [&dyn Fn(); 5] = [
        &|| repository.write("a.txt", "une\ntwo\n"),
        &|| repository.write("new.txt", ""),
        &|| drop(repository.git("switch --create other")),
        &|| drop(repository.git("commit --allow-empty -m meanwhile")),
        &|| drop(repository.git("remote add origin ../elsewhere")),
    ];
    for change in changes {
        let diff = repository.diff().await;
        change();
        repository.refuses(&diff, 409, "has changed").await;
    }
}

#[tokio::test]
async fn unfinished_work_in_git_is_not_cut_across() {
    let repository = Repository::new().await;
    for (switch, text) in [("switch --create other", "theirs"), ("switch main", "ours")] {
        repository.git(switch);
        repository.write("a.txt", text);
        repository.git("commit --all -m change");
    }
    repository.git("merge other");
    repository.refuses(&repository.diff().await, 409, "A merge is in progress").await;
    repository.git("merge --quit");
    repository.refuses(&repository.diff().await, 409, "Files are in conflict").await;
    repository.git("reset --hard");
    repository.git("switch --detach");
    repository.write("a.txt", "adrift");
    repository.refuses(&repository.diff().await, 409, "not on a branch").await;
}

#[tokio::test]
async fn a_push_is_never_forced_and_its_failure_leaves_the_commit() {
    let repository = Repository::new().await;
    let origin = repository.rig.folder.path().join("origin");
    repository.git("init --bare ../origin");
    repository.git("remote add origin ../origin");
    repository.git("config remote.origin.push +refs/heads/*:refs/heads/*");
    repository.write("a.txt", "pushed");
    let diff = repository.diff().await;
    assert_eq!(diff["remote"], "origin");
    let (_, first) = repository.ship(&diff, "First", true).await;
    assert_eq!(
        (&first["pushed"], &first["commit"]),
        (&json!(true), &json!(git(&origin, "rev-parse main")))
    );

    repository.git("reset HEAD~");
    let (_, second) = repository.ship(&repository.diff().await, "Rewritten", true).await;
    assert!(second["pushed"] == false && second["push_error"].is_string(), "{second}");
    assert_eq!(second["commit"], repository.git("rev-parse main"));
    assert_eq!(first["commit"], git(&origin, "rev-parse main"));
}

#[tokio::test]
async fn a_project_inside_a_repository_shows_and_commits_only_itself() {
    let repository = Repository::empty("inner").await;
    repository.write("inner/a.txt", "in\n");
    repository.write("staged.txt", "out\n");
    repository.write("untracked.txt", "out\n");
    repository.git("add staged.txt");
    let diff = repository.diff().await;
    assert_eq!(files(&diff), json!([["inner/a.txt", "added", 1, 0, "@@ -0,0 +1 @@\n+in\n"]]));
    assert_eq!(repository.ship(&diff, "The first commit", false).await.0, 200);
    assert_eq!(repository.git("status --porcelain"), "A  staged.txt\n?? untracked.txt");
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_becomes_a_link_keeps_the_later_patches_in_step() {
    let repository = Repository::new().await;
    fs::remove_file(repository.root.join("a.txt")).unwrap();
    std::os::unix::fs::symlink("old.txt", repository.root.join("a.txt")).unwrap();
    repository.write("b.txt", "");
    repository.write("old.txt", "new\n");
    let files = files(&repository.diff().await);
    assert!(files[0][4].as_str().unwrap().contains("-two\n@@ -0,0 +1 @@\n+old.txt"));
    assert_eq!([&files[1][4], &files[2][4]], ["", "@@ -1 +1 @@\n-old\n+new\n"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_hook_can_stop_a_commit_but_not_slip_anything_into_it() {
    use std::os::unix::fs::PermissionsExt;

    let repository = Repository::new().await;
    let hook = |name: &str, script: &str| {
        let path = format!(".git/hooks/{name}");
        repository.write(&path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(repository.root.join(path), PermissionsExt::from_mode(0o700)).unwrap();
    };
    repository.write("a.txt", "uno\n");
    hook("pre-commit", "git diff --cached --name-only; exit 1");
    repository.refuses(&repository.diff().await, 400, "hook objected: a.txt").await;
    hook("pre-commit", "echo tidy > a.txt; git add a.txt");
    repository.refuses(&repository.diff().await, 409, "A hook changed the files").await;
    hook("commit-msg", r#"echo Checked >> "$1""#);
    assert_eq!(repository.ship(&repository.diff().await, "Tidy", false).await.0, 200);
    assert_eq!(repository.git("log -1 --format=%B"), "Tidy\nChecked");
}
