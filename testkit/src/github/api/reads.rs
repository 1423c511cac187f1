//! The routes that read a repository's commits, trees and blobs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::shapes::Shapes;
use super::{Call, Outcome, Reply, missing, refuse};
use crate::github::git::Id;
use crate::github::state::{Repo, State};

/// About what fits in GitHub's 7 MB.
const MAX_TREE_ENTRIES: usize = 27_000;
const MAX_COMPARED_COMMITS: usize = 250;

pub(super) fn route(state: &State, call: &Call<'_>, repo: &Repo, route: &[&str]) -> Outcome {
    let shapes = Shapes::new(&state.api_url, repo);
    let resolve = |name: &str| repo.resolve(name).ok_or_else(missing);
    let json = match route {
        ["commits"] => {
            log(call, repo, &shapes, resolve(&call.query("sha").unwrap_or("HEAD".into()))?)
        }
        ["commits", name @ ..] => return commit(call, repo, &shapes, &name.join("/")),
        ["compare", range] => {
            let (base, head) = range.split_once("...").ok_or_else(missing)?;
            compare(repo, &shapes, resolve(base)?, resolve(head)?)?
        }
        ["git", "blobs", id] => return blob(call, repo, &shapes, id),
        ["git", "commits", id] => shapes.git_commit(resolve(id)?),
        ["git", "ref", "heads", branch @ ..] => {
            let branch = branch.join("/");
            if repo.is_branch_newer(&branch, call.seconds - state.delay) {
                return Err(missing());
            }
            shapes.reference(&branch, *repo.branches.get(&branch).ok_or_else(missing)?)
        }
        ["git", "trees", name] => {
            let tree = Id::parse(name).filter(|id| repo.objects.has_tree(*id));
            let tree = tree.or(repo.objects.tree_of(repo.resolve(name))).ok_or_else(missing)?;
            if tree == Id::of("tree", b"") {
                return Err(missing());
            }
            let most = state.max_tree_entries.unwrap_or(MAX_TREE_ENTRIES);
            shapes.tree(tree, call.query("recursive").map(|_| most))
        }
        ["tarball", name] => {
            let url = format!("{}/archives/{}/{}", state.archive_url, repo.id, resolve(name)?);
            return Ok(Reply::bytes(302, []).header("location", url));
        }
        _ => return Err(missing()),
    };
    Ok(Reply::json(200, json))
}

fn commit(call: &Call<'_>, repo: &Repo, shapes: &Shapes<'_>, name: &str) -> Outcome {
    let Some(id) = repo.previous_head.filter(|_| call.stale).or(repo.resolve(name)) else {
        return refuse(422, format!("No commit found for SHA: {name}"));
    };
    if !call.header_has("accept", ".sha") {
        let mut json = shapes.commit(id);
        json["files"] = shapes.files(repo.objects.commits[&id].parents.first().copied(), id);
        return Ok(Reply::json(200, json));
    }
    let etag = format!("\"{id}\"");
    let unchanged = call.header_has("if-none-match", &etag);
    let reply = if unchanged { Reply::bytes(304, []) } else { Reply::bytes(200, id.to_string()) };
    Ok(reply.header("etag", etag))
}

fn log(call: &Call<'_>, repo: &Repo, shapes: &Shapes<'_>, head: Id) -> Value {
    let number = |name| call.query(name).and_then(|text| text.parse::<usize>().ok());
    let per_page = number("per_page").unwrap_or(30).min(100);
    let skipped = number("page").unwrap_or(1).saturating_sub(1).saturating_mul(per_page);
    let path = call.query("path");
    let objects = &repo.objects;
    let touches = |id: &Id| {
        let Some(path) = &path else { return true };
        let at = |id: Id| objects.find(objects.tree_of(Some(id)), path);
        match &objects.commits[id].parents[..] {
            [] => at(*id).is_some(),
            parents => parents.iter().all(|parent| at(*parent) != at(*id)),
        }
    };
    objects
        .log(head)
        .filter(touches)
        .skip(skipped)
        .take(per_page)
        .map(|id| shapes.commit(id))
        .collect()
}

fn compare(repo: &Repo, shapes: &Shapes<'_>, base: Id, head: Id) -> Result<Value, super::Refusal> {
    let Some(fork) = repo.objects.merge_base(base, head) else {
        return refuse(404, format!("No common ancestor between {base} and {head}."));
    };
    let only_in = |one: Id, other: Id| -> Vec<Id> {
        let shared: std::collections::HashSet<_> = repo.objects.log(other).collect();
        repo.objects.log(one).filter(|id| !shared.contains(id)).collect()
    };
    let (ahead, behind) = (only_in(head, base), only_in(base, head));
    let status = match (ahead.len(), behind.len()) {
        (0, 0) => "identical",
        (_, 0) => "ahead",
        (0, _) => "behind",
        _ => "diverged",
    };
    let commits = ahead.iter().take(MAX_COMPARED_COMMITS).rev().map(|id| shapes.commit(*id));
    let url = shapes.url(&format!("compare/{base}...{head}"));
    Ok(json!({
        "url": url, "html_url": url, "permalink_url": url, "diff_url": url, "patch_url": url,
        "base_commit": shapes.commit(base), "merge_base_commit": shapes.commit(fork),
        "status": status, "ahead_by": ahead.len(), "behind_by": behind.len(),
        "total_commits": ahead.len(), "commits": commits.collect::<Value>(),
        "files": shapes.files(Some(fork), head),
    }))
}

fn blob(call: &Call<'_>, repo: &Repo, shapes: &Shapes<'_>, id: &str) -> Outcome {
    let bytes = Id::parse(id).and_then(|id| repo.objects.blobs.get(&id)).ok_or_else(missing)?;
    if call.header_has("accept", ".raw") {
        return Ok(Reply::bytes(200, bytes.clone()));
    }
    let content: String =
        bytes.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    let json = json!({
        "sha": id, "node_id": "B_1", "size": bytes.len(), "url": shapes.url(&format!("git/blobs/{id}")),
        "content": content, "encoding": "base64",
    });
    Ok(Reply::json(200, json))
}
