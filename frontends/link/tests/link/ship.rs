//! Reviewing a project's changes and committing them, with the real git.

use std::fs;

use serde_json::{Value, json};

use crate::repository::{Repository, git};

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
    assert!(repository.diff().await["obstacle"].to_string().contains("A merge is in progress"));
    repository.refuses(&repository.diff().await, 409, "A merge is in progress").await;
    repository.git("merge --quit");
    repository.refuses(&repository.diff().await, 409, "Files are in conflict").await;
    repository.git("reset --hard");
    repository.git("switch --detach");
    repository.write("a.txt", "adrift");
    assert!(repository.diff().await["obstacle"].to_string().contains("not on a branch"));
    repository.refuses(&repository.diff().await, 409, "not on a branch").await;

    fs::remove_dir_all(repository.root.join(".git")).unwrap();
    repository.write(".git", "gitdir: none");
    let refusal = repository
        .rig
        .phone
        .refusal(&format!("GET {}/diff", repository.session), Value::Null)
        .await;
    assert!(refusal.starts_with("400 This project is not a git repository"), "{refusal}");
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
    assert!(
        second["pushed"] == false && second["push_error"].to_string().contains("pull them"),
        "{second}"
    );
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
    let repository = Repository::new().await;
    let hook = |name: &str, script| repository.script(&format!(".git/hooks/{name}"), script);
    repository.write("a.txt", "uno\n");
    hook("pre-commit", "git diff --cached --name-only; exit 1");
    repository.refuses(&repository.diff().await, 400, "hook objected: a.txt").await;
    hook("pre-commit", "echo tidy > a.txt; git add a.txt");
    repository.refuses(&repository.diff().await, 409, "A hook changed the files").await;
    hook("commit-msg", r#"echo Checked >> "$1""#);
    assert_eq!(repository.ship(&repository.diff().await, "Tidy", false).await.0, 200);
    assert_eq!(repository.git("log -1 --format=%B"), "Tidy\nChecked");
}

#[cfg(unix)]
#[tokio::test]
async fn renames_modes_links_and_sizes_are_shown() {
    let repository = Repository::new().await;
    let lines: String = (0..20).map(|line| format!("{line}\n")).collect();
    repository.write("long.txt", &lines);
    repository.write("gone.bin", [0; 3]);
    repository.script("run", "");
    repository.git("add .");
    repository.git("update-index --chmod=-x run");
    repository.git("commit -m more");
    for path in ["long.txt", "gone.bin", "a.txt"] {
        fs::remove_file(repository.root.join(path)).unwrap();
    }
    repository.write("moved.txt", lines + "end\n");
    repository.write("new.bin", [0, 1]);
    std::os::unix::fs::symlink("old.txt", repository.root.join("a.txt")).unwrap();

    let diff = repository.diff().await;
    let shown =
        |it: &Value| json!([it["path"], it["from"], it["labels"], it["size"], it["additions"]]);
    let wanted = [
        json!(["a.txt", null, ["now a symbolic link"], null, 1]),
        json!(["gone.bin", null, null, 3, 0]),
        json!(["moved.txt", "long.txt", null, null, 1]),
        json!(["new.bin", null, null, 2, 0]),
        json!(["run", null, ["now executable"], null, 0]),
    ];
    assert_eq!(Vec::from_iter(diff["files"].as_array().unwrap().iter().map(shown)), wanted);
    assert!(diff["files"][2]["patch"].as_str().unwrap().ends_with(" 19\n+end\n"));
}

#[tokio::test]
async fn a_nested_repository_is_named_and_left_out_with_or_without_a_commit() {
    let repository = Repository::new().await;
    repository.git("clone . full");
    repository.git("init deep/[empty]");
    repository.write("deep/b.txt", "");
    let diff = repository.diff().await;
    assert_eq!(files(&diff), json!([["deep/b.txt", "added", 0, 0, ""]]));
    let left_out = |path| format!("{path} is a git repository of its own, and is left out.");
    assert_eq!(diff["warnings"], json!(["deep/[empty]", "full"].map(left_out)));
}

#[tokio::test]
async fn a_review_that_was_shipped_is_said_to_be_however_it_is_asked_for_again() {
    let mut repository = Repository::new().await;
    repository.write("a.txt", "uno\n");
    let diff = repository.diff().await;
    let first = repository.ship(&diff, "Change", false).await;
    repository.rig.hurry().await;
    assert_eq!(repository.ship(&diff, "Another message", false).await, first);
    assert_eq!((first.0, repository.git("log --format=%s")), (200, "Change\nfirst".to_owned()));
}

#[cfg(unix)]
#[tokio::test]
async fn a_hook_is_seen_to_run_and_a_restart_during_it_is_reported() {
    use crate::phone::until;
    let mut repository = Repository::new().await;
    repository.script(".git/hooks/pre-commit", "while [ -e a.txt ]; do sleep 0.05; done; exit 1");
    repository.write("a.txt", "uno\n");
    let diff = repository.diff().await;
    tokio::select! {
        answer = repository.ship(&diff, "Change", false) => panic!("{answer:?}"),
        () = until(async || repository.shipment().await["step"].take(), "Running the pre-commit hook") => {}
    }
    repository.rig.hurry().await;
    until(
        async || {
            repository.shipment().await["error"].to_string().contains("stopped on the machine")
        },
        true,
    )
    .await;
    repository.rig.phone.succeed(&format!("DELETE {}/ship", repository.session), Value::Null).await;
    until(async || repository.shipment().await, Value::Null).await;
    fs::remove_file(repository.root.join("a.txt")).unwrap();
}
