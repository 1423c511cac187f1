//! Showing all that a commit and a push would publish, and publishing exactly what was shown.

mod commit;
mod diff;
mod git;
mod push;
mod snapshot;

use std::path::Path;

use stash_relay::RefusalKind::{Conflict, Invalid};
use stash_relay::{Review, Shipment};
use tokio::sync::watch;

use self::diff::Room;
use self::git::{Git, without_credentials};
use self::snapshot::Snapshot;
use crate::Answer;

const MAX_MESSAGE: usize = 64 << 10;

/// What a person has agreed to.
pub(crate) struct Order {
    pub(crate) digest: String,
    /// Without one, nothing is committed.
    pub(crate) message: Option<String>,
    pub(crate) push: bool,
    /// The earlier commits that a push may send.
    pub(crate) reviewed: Vec<String>,
}

pub(crate) async fn review(project: &str) -> Answer<Review> {
    let snapshot = Snapshot::take(project).await?;
    let (git, room) = (snapshot.git(), &mut Room::new());
    let files =
        diff::between(git, [&snapshot.base, &snapshot.tree], room).await?.ok_or_else(|| {
            Invalid.because(format!(
                "Over {} files have changed, which is too many to review; see to .gitignore",
                Room::FILES
            ))
        })?;
    let unpushed = match (snapshot.remote.as_ref().zip(snapshot.branch.as_ref()), &snapshot.head) {
        (Some((remote, branch)), Some(head)) => {
            push::unpushed(git, head, remote, branch, room).await?
        }
        (Some(_), None) => Some(Vec::new()),
        (None, _) => None,
    };
    let nested = |path| format!("{path} is a git repository of its own, and is left out.");
    let mut warnings = Vec::from_iter(snapshot.nested.iter().map(nested));
    let remote = snapshot.remote.as_deref().map(without_credentials);
    if let (Some(remote), None) = (&remote, &unpushed) {
        warnings
            .push(format!("{remote} lacks more than can be reviewed here. Push from the machine."));
    }
    let (digest, branch, obstacle) =
        (snapshot.digest(), snapshot.branch.clone(), snapshot.obstacle().await?);
    Ok(Review { digest, branch, remote, files, unpushed, obstacle, warnings })
}

/// Tells `progress` of each step, and of the commit as soon as it stands.
pub(crate) async fn ship(
    project: &str,
    order: &Order,
    progress: &watch::Sender<Shipment>,
) -> Answer<()> {
    let step = |step: &str| progress.send_modify(|it| it.step = Some(step.to_owned()));
    step("Checking the changes");
    let message = order.message.as_deref().map(str::trim);
    if message.is_some_and(|it| it.is_empty() || it.len() > MAX_MESSAGE || it.contains('\0')) {
        return Err(Invalid.because("A commit needs a message, of at most 64 KiB of text"));
    }
    let snapshot = Snapshot::take(project).await?;
    if let Some(obstacle) = snapshot.obstacle().await? {
        return Err(Conflict.because(obstacle));
    }
    let Some(branch) = snapshot.branch.as_ref().filter(|_| snapshot.digest() == order.digest)
    else {
        return Err(Conflict.because("The tree has changed since that diff; nothing was shipped"));
    };

    let mut reviewed = order.reviewed.clone();
    let commit = match (message, &snapshot.head) {
        (Some(message), _) if snapshot.tree != snapshot.base => {
            let commit = commit::commit(&snapshot, branch, message, step).await?;
            reviewed.push(commit.clone());
            commit
        }
        (None, Some(head)) => head.clone(),
        _ => return Err(Invalid.because("There is nothing to commit")),
    };
    progress
        .send_modify(|it| (it.commit, it.committed) = (Some(commit.clone()), message.is_some()));
    if order.push {
        let remote = snapshot.remote.as_ref();
        let remote =
            remote.ok_or_else(|| Invalid.because("The repository has no remote to push to"))?;
        step(&format!("Pushing to {}", without_credentials(remote)));
        push::push(Git { index: None, ..snapshot.git() }, remote, branch, &commit, &reviewed)
            .await?;
        progress.send_modify(|it| it.pushed = true);
    }
    Ok(())
}

/// Whether the project's branch still has this commit.
pub(crate) async fn has_commit(project: &str, commit: &str) -> bool {
    let git = Git { project: Path::new(project), index: None };
    git.bytes(&["merge-base", "--is-ancestor", commit, "HEAD"]).await.is_ok()
}
