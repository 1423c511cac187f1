//! The commits that a remote lacks, and pushing no others than those that were reviewed.

use stash_relay::RefusalKind::{Conflict, Failed};
use stash_relay::{Commit, Refusal};

use super::diff::{self, Room};
use super::git::Git;
use crate::Answer;
use crate::agent::present::shorten;

/// The most commits in a review.
const MAX_COMMITS: usize = 100;
const MAX_MESSAGE: usize = 16 << 10;

/// By words that git says, what went wrong and what to do next.
const ADVICE: [(&[&str], &str); 4] = [
    (
        &["(fetch first)", "(non-fast-forward)"],
        "The remote has commits that this branch lacks. Ask the agent to pull them, and push again.",
    ),
    (
        &["[remote rejected]"],
        "The remote turned the push down. See to what it says, and push again.",
    ),
    (
        &[
            "Permission denied",
            "Authentication failed",
            "could not read Username",
            "could not read Password",
            "Host key verification",
        ],
        "Git could not sign in by itself. On the machine, give it a key or a credential helper that asks nothing.",
    ),
    (
        &["unable to access", "Could not read from remote"],
        "The machine could not reach the remote. Push again when it can.",
    ),
];

/// What a push would add to the remote's branch, as of the last fetch, but for what its default
/// branch has. For a new branch, it is what none has. `None` if that is too much to review.
pub(super) async fn unpushed(
    git: Git<'_>,
    head: &str,
    remote: &str,
    branch: &str,
    room: &mut Room,
) -> Answer<Option<Vec<Commit>>> {
    let [own, default] = [branch, "HEAD"].map(|name| format!("refs/remotes/{remote}/{name}"));
    let (most, all) = (format!("--max-count={}", MAX_COMMITS + 1), format!("--remotes={remote}/*"));
    let exists = git.maybe(&["rev-parse", "--quiet", "--verify", &own]).await?.is_some();
    let known = if exists { vec![&*own, &default] } else { vec![&*all] };
    let list = ["rev-list", "--ignore-missing", "--topo-order", "--parents", &most, head, "--not"];
    let listed = git.line(&[&list, &known[..], &["--"]].concat()).await?;
    if listed.lines().count() > MAX_COMMITS {
        return Ok(None);
    }
    let (mut commits, nothing) = (Vec::new(), git.line(&["mktree"]).await?);
    for mut ids in listed.lines().map(|line| line.split(' ')) {
        let (id, parent) = (ids.next().unwrap_or_default(), ids.next().unwrap_or(&nothing));
        let Some(files) = diff::between(git, [parent, id], room).await? else { return Ok(None) };
        let said =
            git.line(&["log", "-1", "--no-show-signature", "--format=%an%n%B", id, "--"]).await?;
        let (author, message) = said.split_once('\n').unwrap_or((&said, ""));
        let (author, message) = (shorten(author, 200), shorten(message.trim(), MAX_MESSAGE));
        commits.push(Commit { id: id.to_owned(), author, message, files });
    }
    Ok(Some(commits))
}

pub(super) async fn push(
    git: Git<'_>,
    remote: &str,
    branch: &str,
    commit: &str,
    reviewed: &[String],
) -> Answer<()> {
    let target = format!("refs/heads/{branch}");
    // A review goes by the last fetch, and the remote may since have lost commits, or gained some
    // that hide which ones it has.
    if !sends_only(git, remote, &target, commit, reviewed).await? {
        let fetch = ["fetch", "--prune", "--no-tags", "--no-recurse-submodules", "--", remote];
        git.run_long(&fetch).await?.map_err(explained)?;
        if !sends_only(git, remote, &target, commit, reviewed).await? {
            return Err(Conflict.because(
                "The push would also send commits that were not in the review, so nothing was pushed. Review the changes again.",
            ));
        }
    }
    // A refspec that is given, and has no `+`, is never forced, whatever the settings say.
    let only = ["--no-follow-tags", "--recurse-submodules=no"];
    let refspec = format!("{commit}:{target}");
    git.run_long(&[&["push"], &only[..], &["--", remote, &refspec]].concat())
        .await?
        .map_err(explained)?;

    let [merge, from] = ["merge", "remote"].map(|key| format!("branch.{branch}.{key}"));
    let set_upstream = async {
        if git.maybe(&["config", "--get", &merge]).await?.is_none() {
            git.bytes(&["config", "--", &from, remote]).await?;
            git.bytes(&["config", "--", &merge, &target]).await?;
        }
        Answer::Ok(())
    };
    if let Err(refusal) = set_upstream.await {
        tracing::warn!(problem = refusal.message, "the branch was pushed, and has no upstream");
    }
    Ok(())
}

/// Asks each of the addresses that a push goes to what it has.
async fn sends_only(
    git: Git<'_>,
    remote: &str,
    target: &str,
    commit: &str,
    reviewed: &[String],
) -> Answer<bool> {
    let addresses = git.maybe(&["remote", "get-url", "--push", "--all", "--", remote]).await?;
    for address in addresses.as_deref().unwrap_or(remote).lines() {
        let listed = git
            .run_long(&["ls-remote", "--", address, "HEAD", "refs/heads/*"])
            .await?
            .map_err(explained)?;
        let listed = String::from_utf8_lossy(&listed);
        let tips = Vec::from_iter(listed.lines().filter_map(|line| line.split_once('\t')));
        let is_new = tips.iter().all(|(_, name)| *name != target);
        let had = tips.iter().filter(|(_, name)| is_new || ["HEAD", target].contains(name));
        let had = had.map(|(id, _)| format!("^{id}\n"));
        let range = [format!("{commit}\n")].into_iter().chain(had).collect();
        let sent = git.lines(&["rev-list", "--ignore-missing", "--stdin"], range).await?;
        if !sent.iter().all(|id| reviewed.contains(id)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn explained(said: String) -> Refusal {
    const OTHERWISE: &str = "The push failed. See to what git or its hook says, and push again.";
    let known = ADVICE.iter().find(|(signs, _)| signs.iter().any(|sign| said.contains(sign)));
    Failed.because(format!("{}\n\n{said}", known.map_or(OTHERWISE, |(_, advice)| advice)))
}
