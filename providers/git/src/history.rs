//! Finds the last commit that Stash made, and who has changed which file since.

use std::collections::HashMap;

use stash_engine::provider::{Outside, RemoteError, RemoteResult};
use stash_repository::{
    Changes, ObjectId, Tree, baselines, edited_files, last_published, last_to_write_documents,
    layout,
};

use crate::cache::Cache;

/// Older edits are credited to the newest author.
const MAX_COMMITS_BLAMED: usize = 1000;

pub(crate) async fn edits_by_people(cache: &Cache, at: ObjectId) -> RemoteResult<Outside> {
    let head = cache.log(at, &["--max-count=1"]).await?.pop().ok_or_else(RemoteError::lost_race)?;
    if head.is_pristine() {
        return Ok(Outside::new(Some(at.into()), Vec::new()));
    }
    let commits = cache.log(at, &[]).await?;
    // A line of commits that does not start at the horizon may lead past it, where it cannot be
    // told which of them Stash has taken in. This error has the whole history fetched again.
    if let Some(horizon) = cache.horizon().await?
        && commits.iter().any(|commit| commit.parents.is_empty() && commit.id != horizon)
    {
        return Err(RemoteError::corrupt("The git cache lacks history that a merge refers to"));
    }
    let (published, people) = last_published(at, &commits);
    let since = match published {
        Some(commit) => Some(commit.clone()),
        None => last_to_write_documents(&cache.log(at, &["--", layout::DIRECTORY]).await?).cloned(),
    };

    let (now, mut edited) = (cache.tree(at).await?, Changes::new());
    for baseline in baselines(since.as_ref()) {
        let before = match baseline {
            Some(commit) => cache.tree(commit).await?,
            None => Tree::default(),
        };
        edited.extend(edited_files(&before, &now));
    }

    // `diff-tree` passes over a merge, which only repeats the work of the commits that it joins.
    let recent: Vec<_> = people.iter().take(MAX_COMMITS_BLAMED).map(|commit| commit.id).collect();
    let touched = cache.touched(&recent).await?;
    let by_id: HashMap<_, _> = people.into_iter().map(|commit| (commit.id, commit)).collect();
    let blame =
        |path: &str| touched.get(path).and_then(|id| by_id.get(id).copied()).unwrap_or(&head);
    Ok(stash_repository::outside(since.map(|commit| commit.id), edited, blame))
}
