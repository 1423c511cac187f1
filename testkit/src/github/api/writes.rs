//! The routes and the mutation that change a repository.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::shapes::Shapes;
use super::{Call, NOT_ACCESSIBLE, Outcome, Refusal, Reply, missing, refuse, visible};
use crate::github::git::{self, Edit, Id, Node};
use crate::github::state::{Repo, State};
use crate::github::{Access, FakeGitHub};

/// A tree or a commit of more entries than this takes GitHub over its ten seconds.
const MAX_ENTRIES: usize = 200;
/// As does one of several files and more bytes than this.
const MAX_BYTES: usize = 2_500_000;
const MAX_REQUEST_BYTES: usize = 40_000_000;
const TIMED_OUT: &str = "We couldn't respond to your request in time.";
const PROTECTED: &str =
    "Protected branch update failed. Changes must be made through a pull request.";

pub(super) fn route(api: &str, call: &Call<'_>, repo: &mut Repo, route: &[&str]) -> Outcome {
    let body = &call.body;
    let (status, json) = match (call.request.method.as_str(), route) {
        ("PUT", ["contents", path @ ..]) => {
            let commit = put_contents(call, repo, &path.join("/"))?;
            (201, json!({ "content": null, "commit": Shapes::new(api, repo).git_commit(commit) }))
        }
        ("POST", ["git", "trees"]) => {
            let tree = make_tree(repo, body)?;
            (201, Shapes::new(api, repo).tree(tree, None))
        }
        ("POST", ["git", "commits"]) => {
            let commit = make_commit(call, repo)?;
            (201, Shapes::new(api, repo).git_commit(commit))
        }
        ("POST", ["git", "refs"]) => {
            let name = text(body, "ref")?.strip_prefix("refs/heads/");
            let branch = name.ok_or((422, "Reference name is not valid".to_owned()))?;
            let commit = known_commit(repo, &body["sha"])?;
            if repo.branches.contains_key(branch) {
                return refuse(422, "Reference already exists");
            }
            repo.set_branch(branch, commit);
            repo.branches_created.insert(branch.to_owned(), call.seconds);
            (201, Shapes::new(api, repo).reference(branch, commit))
        }
        ("PATCH", ["git", "refs", "heads", branch @ ..]) => {
            let (branch, commit) = (branch.join("/"), known_commit(repo, &body["sha"])?);
            let tip = tip(repo, &branch)?;
            if body["force"] != true && !repo.objects.log(commit).any(|id| id == tip) {
                return refuse(422, "Update is not a fast forward");
            }
            move_branch(repo, &branch, commit)?;
            (200, Shapes::new(api, repo).reference(&branch, commit))
        }
        ("DELETE", ["git", "refs", "heads", branch @ ..]) => {
            let branch = branch.join("/");
            tip(repo, &branch)?;
            if branch == repo.default_branch {
                return refuse(422, "Cannot delete the default branch");
            }
            repo.branches.remove(&branch);
            return Ok(Reply::bytes(204, []));
        }
        _ => return Err(missing()),
    };
    Ok(Reply::json(status, json))
}

fn text<'a>(object: &'a Value, field: &str) -> Result<&'a str, Refusal> {
    let missing = || (422, format!("Invalid request.\n\n\"{field}\" wasn't supplied."));
    object[field].as_str().ok_or_else(missing)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn known_commit(repo: &Repo, id: &Value) -> Result<Id, Refusal> {
    let id = id.as_str().and_then(Id::parse).filter(|id| repo.objects.commits.contains_key(id));
    id.ok_or((422, "Object does not exist".to_owned()))
}

fn known_tree(repo: &Repo, id: &Value) -> Result<Id, Refusal> {
    let id = id.as_str().and_then(Id::parse).filter(|id| repo.objects.has_tree(*id));
    id.ok_or((422, "Tree SHA is not a tree object".to_owned()))
}

fn tip(repo: &Repo, branch: &str) -> Result<Id, Refusal> {
    repo.branches.get(branch).copied().ok_or((422, "Reference does not exist".to_owned()))
}

fn move_branch(repo: &mut Repo, branch: &str, commit: Id) -> Result<(), Refusal> {
    if repo.protected && branch == repo.default_branch {
        return refuse(422, PROTECTED);
    }
    repo.set_branch(branch, commit);
    Ok(())
}

/// Stores a file given in base64. The API has no way to say that it is executable.
fn upload(repo: &mut Repo, encoded: &str) -> Result<Node, Refusal> {
    let bytes = BASE64_STANDARD.decode(encoded).or(refuse(422, "content is not valid Base64"))?;
    if repo.secrets.iter().any(|secret| String::from_utf8_lossy(&bytes).contains(secret)) {
        return refuse(409, "Repository rule violations found\n\nSecret detected in content\n\n");
    }
    Ok(repo.objects.blob(git::FILE, bytes))
}

fn edit(repo: &mut Repo, tree: Option<Id>, edits: &[Edit<'_>]) -> Result<Id, Refusal> {
    if edits.iter().any(|(path, _)| path.starts_with(".github/workflows/")) {
        return Err(missing());
    }
    repo.objects.edit(tree, edits).map_err(|message| (422, message))
}

fn commit_on(
    call: &Call<'_>,
    repo: &mut Repo,
    branch: &str,
    edits: &[Edit<'_>],
    message: &str,
) -> Result<Id, Refusal> {
    let parent = repo.branches.get(branch).copied();
    let tree = edit(repo, repo.objects.tree_of(parent), edits)?;
    let parents = Vec::from_iter(parent);
    let commit = repo.objects.commit(tree, parents, FakeGitHub::OWNER, [call.seconds; 2], message);
    move_branch(repo, branch, commit)?;
    Ok(commit)
}

fn put_contents(call: &Call<'_>, repo: &mut Repo, path: &str) -> Result<Id, Refusal> {
    if let Some(present) = repo.objects.find(repo.objects.tree_of(repo.head()), path)
        && text(&call.body, "sha")? != present.id.to_string()
    {
        return refuse(409, format!("{path} does not match"));
    }
    let node = upload(repo, text(&call.body, "content")?)?;
    let branch = repo.default_branch.clone();
    if repo.head().is_none() {
        repo.branches_created.insert(branch.clone(), call.seconds);
    }
    commit_on(call, repo, &branch, &[(path, Some(node))], text(&call.body, "message")?)
}

fn make_tree(repo: &mut Repo, body: &Value) -> Result<Id, Refusal> {
    let base = body.get("base_tree").map(|id| known_tree(repo, id)).transpose()?;
    let entries = list(&body["tree"]);
    if entries.is_empty() {
        return refuse(422, "Invalid tree info");
    } else if entries.len() > MAX_ENTRIES {
        return refuse(504, TIMED_OUT);
    }
    let mut edits = Vec::new();
    for entry in entries {
        let modes = [git::FILE, git::EXECUTABLE, git::SYMLINK, git::SUBMODULE];
        let mode = modes.into_iter().find(|mode| entry["mode"] == *mode);
        let mode = mode.ok_or((422, "Must supply a valid tree.mode".to_owned()))?;
        let node = match entry.get("sha") {
            Some(Value::Null) => None,
            Some(id) => {
                let known = |id: &Id| mode == git::SUBMODULE || repo.objects.blobs.contains_key(id);
                let id = id.as_str().and_then(Id::parse).filter(known);
                Some(Node { mode, id: id.ok_or((422, "tree.sha is not a valid blob".to_owned()))? })
            }
            None => Some(repo.objects.blob(mode, text(entry, "content")?.into())),
        };
        edits.push((text(entry, "path")?, node));
    }
    edit(repo, base, &edits)
}

fn make_commit(call: &Call<'_>, repo: &mut Repo) -> Result<Id, Refusal> {
    let tree = known_tree(repo, &call.body["tree"])?;
    let parents = list(&call.body["parents"]).iter().map(|id| known_commit(repo, id));
    let parents = parents.collect::<Result<_, _>>()?;
    let message = text(&call.body, "message")?;
    Ok(repo.objects.commit(tree, parents, FakeGitHub::OWNER, [call.seconds; 2], message))
}

/// Answers `createCommitOnBranch`, the only operation that the fake knows, with the commit's id.
pub(in crate::github) fn graphql(state: &mut State, call: &Call<'_>) -> Reply {
    const FIELD: &str = "createCommitOnBranch";
    if !call.body["query"].as_str().is_some_and(|query| query.contains(FIELD)) {
        return Reply::error(400, "The fake knows only createCommitOnBranch");
    }
    let (kind, message) = match create_commit_on_branch(state, call) {
        Ok(commit) => {
            let data = json!({ FIELD: { "commit": { "oid": commit.to_string() } } });
            return Reply::json(200, json!({ "data": data }));
        }
        Err((status @ (413 | 500..), message)) => return Reply::error(status, &message),
        Err((403, message)) => ("FORBIDDEN", message),
        Err((404, message)) => ("NOT_FOUND", message),
        Err((412, message)) => ("STALE_DATA", message),
        Err((_, message)) => ("UNPROCESSABLE", message),
    };
    let error = json!({ "type": kind, "path": [FIELD], "message": message });
    Reply::json(200, json!({ "data": { FIELD: null }, "errors": [error] }))
}

fn create_commit_on_branch(state: &mut State, call: &Call<'_>) -> Result<Id, Refusal> {
    if call.request.body.len() > MAX_REQUEST_BYTES {
        return refuse(413, "The request is too large");
    }
    let input = &call.body["variables"]["input"];
    let full_name = text(&input["branch"], "repositoryNameWithOwner")?;
    let id = visible(state, call, state.find(full_name))?;
    let max_files = state.max_commit_files.unwrap_or(MAX_ENTRIES);
    let repo = &mut state.repositories[id];
    if !repo.full_name.eq_ignore_ascii_case(full_name) {
        return refuse(404, format!("Could not resolve to a Repository named '{full_name}'."));
    } else if matches!(call.access, Access::ReadOnly | Access::Reader | Access::NoScope) {
        return refuse(403, NOT_ACCESSIBLE);
    }

    let branch = text(&input["branch"], "branchName")?;
    let tip = tip(repo, branch)
        .ok()
        .filter(|_| !repo.is_branch_newer(branch, call.seconds - state.delay));
    let tip = tip.ok_or((404, "Could not resolve to a ref".to_owned()))?;
    let expected = text(input, "expectedHeadOid")?;
    if expected != tip.to_string() {
        return refuse(412, format!("Expected branch to point to \"{expected}\" but it did not."));
    }

    let [additions, deletions] =
        ["additions", "deletions"].map(|key| list(&input["fileChanges"][key]));
    let bytes = additions.iter().filter_map(|file| file["contents"].as_str()).map(str::len);
    let bytes = bytes.sum::<usize>() / 4 * 3;
    if additions.len() + deletions.len() > max_files || additions.len() > 1 && bytes > MAX_BYTES {
        return refuse(502, TIMED_OUT);
    }
    let mut edits = Vec::new();
    for file in deletions {
        edits.push((text(file, "path")?, None));
    }
    for file in additions {
        edits.push((text(file, "path")?, Some(upload(repo, text(file, "contents")?)?)));
    }
    let body = input["message"]["body"].as_str().unwrap_or_default();
    let message = format!("{}\n\n{body}", text(&input["message"], "headline")?);
    commit_on(call, repo, branch, &edits, message.trim_end())
}
