//! The JSON of GitHub's replies, with every field that its OpenAPI description requires.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::github::FakeGitHub;
use crate::github::git::{self, Difference, Id, Node};
use crate::github::state::Repo;

const MAX_DIFF_FILES: usize = 300;
const EPOCH: &str = "2020-01-01T00:00:00Z";

const USER_LINKS: &str = "avatar events followers following gists html organizations \
                          received_events repos starred subscriptions";
const REPOSITORY_LINKS: &str = "archive assignees blobs branches clone collaborators comments \
    commits compare contents contributors deployments downloads events forks git git_commits \
    git_refs git_tags hooks html issue_comment issue_events issues keys labels languages merges \
    milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn \
    tags teams trees";
const REPOSITORY_COUNTS: &str = "forks forks_count network_count open_issues open_issues_count \
                                 size stargazers_count subscribers_count watchers watchers_count";
const REPOSITORY_FLAGS: &str = "archived disabled fork has_discussions has_downloads has_issues \
                                has_pages has_projects has_wiki";

/// Sets each of the space-separated `names`, with `suffix` after it, to `value`.
fn fill(object: &mut Value, names: &str, suffix: &str, value: impl Into<Value>) {
    let value = value.into();
    for name in names.split_whitespace() {
        object[format!("{name}{suffix}")] = value.clone();
    }
}

pub(super) fn error(status: u16, message: &str) -> Value {
    json!({
        "message": message,
        "documentation_url": "https://docs.github.com/rest",
        "status": status.to_string(),
    })
}

fn user(api: &str, login: &str) -> Value {
    let url = format!("{api}/users/{login}");
    let mut user = json!({
        "login": login, "id": 1, "node_id": "U_1", "gravatar_id": "", "url": url,
        "type": "User", "site_admin": false,
    });
    fill(&mut user, USER_LINKS, "_url", url);
    user
}

pub(super) fn account(api: &str) -> Value {
    let mut account = user(api, FakeGitHub::OWNER);
    fill(&mut account, "bio blog company email hireable location name", "", Value::Null);
    fill(&mut account, "followers following public_gists public_repos", "", 0);
    fill(&mut account, "created updated", "_at", EPOCH);
    account
}

/// Describes the things in one repository.
pub(super) struct Shapes<'a> {
    api: &'a str,
    repo: &'a Repo,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(api: &'a str, repo: &'a Repo) -> Self {
        Self { api, repo }
    }

    pub(super) fn url(&self, rest: &str) -> String {
        format!("{}/repos/{}/{rest}", self.api, self.repo.full_name)
    }

    pub(super) fn repository(&self) -> Value {
        let Repo { id, full_name, private, default_branch, .. } = self.repo;
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        let mut json = json!({
            "id": id, "node_id": "R_1", "name": name, "full_name": full_name, "private": private,
            "owner": user(self.api, owner), "url": self.url(""), "default_branch": default_branch,
        });
        fill(&mut json, REPOSITORY_LINKS, "_url", self.url(""));
        fill(&mut json, REPOSITORY_COUNTS, "", 0);
        fill(&mut json, REPOSITORY_FLAGS, "", false);
        fill(&mut json, "description homepage language license mirror_url", "", Value::Null);
        fill(&mut json, "created pushed updated", "_at", EPOCH);
        json
    }

    pub(super) fn reference(&self, branch: &str, commit: Id) -> Value {
        let mut object = self.link("commits", commit);
        object["type"] = "commit".into();
        json!({
            "ref": format!("refs/heads/{branch}"), "node_id": "REF_1",
            "url": self.url(&format!("git/refs/heads/{branch}")), "object": object,
        })
    }

    fn link(&self, kind: &str, id: Id) -> Value {
        json!({ "sha": id.to_string(), "url": self.url(&format!("git/{kind}/{id}")) })
    }

    /// A tree's own entries, or those at every depth up to a number of them.
    pub(super) fn tree(&self, id: Id, recursive_up_to: Option<usize>) -> Value {
        let entries = self.repo.objects.list(Some(id), recursive_up_to.is_some());
        let most = recursive_up_to.unwrap_or(usize::MAX);
        let mut json = self.link("trees", id);
        json["truncated"] = (entries.len() > most).into();
        json["tree"] = entries.into_iter().take(most).map(|entry| self.tree_entry(entry)).collect();
        json
    }

    fn tree_entry(&self, (path, Node { mode, id }): (String, Node)) -> Value {
        let kind = match mode {
            git::DIRECTORY => "tree",
            git::SUBMODULE => "commit",
            _ => "blob",
        };
        let mut json = json!({ "path": path, "mode": mode, "type": kind, "sha": id.to_string() });
        if kind == "blob" {
            json["size"] = self.repo.objects.blobs[&id].len().into();
        }
        json
    }

    pub(super) fn git_commit(&self, id: Id) -> Value {
        let commit = &self.repo.objects.commits[&id];
        let people = commit.seconds.map(|seconds| {
            let date = Timestamp::from_second(seconds.cast_signed()).unwrap_or_default();
            json!({ "name": commit.author, "email": "nobody@example.com", "date": date })
        });
        let page = |id: Id| {
            let mut link = self.link("commits", id);
            link["html_url"] = link["url"].clone();
            link
        };
        let mut json = page(id);
        json["node_id"] = "C_1".into();
        [json["author"], json["committer"]] = people;
        json["message"] = commit.message.as_str().into();
        json["tree"] = self.link("trees", commit.tree);
        json["parents"] = commit.parents.iter().copied().map(page).collect();
        json["verification"] = json!({
            "verified": false, "reason": "unsigned",
            "signature": null, "payload": null, "verified_at": null,
        });
        json
    }

    pub(super) fn commit(&self, id: Id) -> Value {
        let git = self.git_commit(id);
        let url = &git["url"];
        json!({
            "sha": git["sha"], "node_id": "C_1", "url": url, "html_url": url, "comments_url": url,
            "author": null, "committer": null, "parents": git["parents"],
            "commit": {
                "url": url, "author": git["author"], "committer": git["committer"],
                "message": git["message"], "tree": git["tree"], "comment_count": 0,
            },
        })
    }

    /// The files that differ between two commits. As on GitHub, they come without their modes.
    pub(super) fn files(&self, from: Option<Id>, to: Id) -> Value {
        let objects = &self.repo.objects;
        let mut differences = objects.diff(objects.tree_of(from), objects.tree_of(Some(to)));
        differences.sort_by(|one, other| one.0.cmp(&other.0));
        let (mut removed, others): (Vec<Difference>, Vec<_>) =
            differences.into_iter().partition(|(.., after)| after.is_none());

        let mut files = Vec::new();
        for (path, before, after) in others.into_iter().take(MAX_DIFF_FILES) {
            let source = removed.iter().position(|(_, gone, _)| before.is_none() && *gone == after);
            let mut file =
                self.file(&path, after, if before.is_some() { "modified" } else { "added" });
            if let Some(source) = source {
                file["status"] = "renamed".into();
                file["previous_filename"] = removed.remove(source).0.into();
            }
            files.push(file);
        }
        let removed = removed.iter().map(|(path, before, _)| self.file(path, *before, "removed"));
        files.into_iter().chain(removed).take(MAX_DIFF_FILES).collect()
    }

    fn file(&self, path: &str, node: Option<Node>, status: &str) -> Value {
        let sha = node.map(|node| node.id.to_string());
        let mut file = json!({ "sha": sha, "filename": path, "status": status });
        fill(&mut file, "additions deletions changes", "", 0);
        fill(&mut file, "blob raw contents", "_url", self.url("contents"));
        file
    }
}
