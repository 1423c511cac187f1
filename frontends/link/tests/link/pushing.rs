//! What a push sends, and what is said when it fails.

use serde_json::{Value, json};

use crate::phone::until;
use crate::repository::{Repository, git};

/// A repository whose first commit the remote has.
async fn cloned() -> Repository {
    let repository = Repository::new().await;
    for line in
        ["init --bare ../origin", "remote add origin ../origin", "push --set-upstream origin main"]
    {
        repository.git(line);
    }
    repository
}

fn commit(repository: &Repository, path: &str) {
    repository.write(path, format!("{path}\n"));
    repository.git("add .");
    repository.git(&format!("commit -m {path}"));
}

fn remote_log(repository: &Repository, branch: &str) -> String {
    git(&repository.root.join("../origin"), &format!("log --format=%s {branch}"))
}

#[tokio::test]
async fn every_commit_that_a_push_sends_is_in_the_review() {
    let repository = cloned().await;
    commit(&repository, "token");
    repository.git("rm token");
    repository.git("commit -m hide");
    repository.write("a.txt", "uno\n");
    let mut diff = repository.diff().await;
    let shown = |it: &Value| json!([it["author"], it["message"], it["files"][0]["patch"]]);
    let wanted = [
        json!(["Ada", "hide", "@@ -1 +0,0 @@\n-token\n"]),
        json!(["Ada", "token", "@@ -0,0 +1 @@\n+token\n"]),
    ];
    assert_eq!(Vec::from_iter(diff["unpushed"].as_array().unwrap().iter().map(shown)), wanted);

    diff["unpushed"].take();
    let (_, shipped) = repository.ship(&diff, "Change", true).await;
    assert!(shipped["push_error"].to_string().contains("not in the review"), "{shipped}");
    assert_eq!(remote_log(&repository, "main"), "first");
    assert_eq!(repository.push(&repository.diff().await).await, "");
    assert_eq!(remote_log(&repository, "main"), "Change\nhide\ntoken\nfirst");
}

#[tokio::test]
async fn a_commit_that_the_remote_has_dropped_is_not_sent_again_unseen() {
    let repository = cloned().await;
    commit(&repository, "secret");
    repository.git("push");
    git(&repository.root.join("../origin"), "update-ref refs/heads/main main~");
    commit(&repository, "later");

    assert!(repository.push(&repository.diff().await).await.contains("not in the review"));
    assert_eq!(remote_log(&repository, "main"), "first");
    assert_eq!(repository.diff().await["unpushed"][1]["message"], "secret");
}

#[tokio::test]
async fn commits_from_another_branch_of_the_remote_are_reviewed_before_they_join_this_one() {
    let repository = cloned().await;
    commit(&repository, "experiment");
    repository.git("push origin main:experiment");
    let mut diff = repository.diff().await;
    assert_eq!(diff["unpushed"].take()[0]["message"], "experiment");
    assert!(repository.push(&diff).await.contains("not in the review"));
}

#[tokio::test]
async fn a_push_is_never_taken_for_the_commit_of_the_same_review() {
    let repository = cloned().await;
    commit(&repository, "earlier");
    repository.write("a.txt", "uno\n");
    let diff = repository.diff().await;
    assert_eq!(repository.push(&diff).await, "");
    repository.ship(&diff, "Change", true).await;
    assert_eq!(remote_log(&repository, "main"), "Change\nearlier\nfirst");
}

#[tokio::test]
async fn a_new_branch_gets_an_upstream_even_if_the_remote_has_moved_on() {
    let repository = cloned().await;
    let origin = repository.root.join("../origin");
    let moved = git(
        &origin,
        "-c user.name=Bo -c user.email=bo@example.com commit-tree -p main -m theirs main^{tree}",
    );
    git(&origin, &format!("update-ref refs/heads/main {moved}"));
    repository.git("switch --create topic");
    commit(&repository, "new");

    assert_eq!(repository.push(&repository.diff().await).await, "");
    assert_eq!(repository.git("rev-parse --abbrev-ref @{upstream}"), "origin/topic");
    assert_eq!(repository.diff().await["unpushed"], json!([]));
}

#[tokio::test]
async fn a_hook_s_reason_is_kept_without_colours_until_the_commit_is_pushed() {
    let repository = cloned().await;
    repository.script(".git/hooks/pre-push", r"printf '\033[31mTests fail\033[0m\n'; exit 1");
    commit(&repository, "new");
    let error = repository.push(&repository.diff().await).await;
    assert!(error.contains("push again.\n\nTests fail\n") && !error.contains('\x1b'), "{error:?}");
    repository.diff().await;
    until(async || repository.shipment().await["error"].take(), &*error).await;

    repository.git("push --no-verify");
    repository.diff().await;
    until(async || repository.shipment().await, Value::Null).await;
}
