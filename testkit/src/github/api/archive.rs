//! Tarballs, which like `git archive` obey the top-level `.gitattributes`.

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::Reply;
use crate::github::git::{self, Id};
use crate::github::state::{Repo, State};

/// Serves `/archives/REPOSITORY/COMMIT`.
pub(in crate::github) fn archive(state: &State, path: &str) -> Reply {
    let tarball = path.strip_prefix("/archives/").and_then(|rest| {
        let (id, commit) = rest.split_once('/')?;
        let repo = state.repositories.get(id.parse::<usize>().ok()?)?;
        pack(repo, repo.resolve(commit)?).ok()
    });
    tarball.map_or_else(Reply::not_found, |bytes| Reply::bytes(200, bytes))
}

fn pack(repo: &Repo, commit: Id) -> io::Result<Vec<u8>> {
    let tree = repo.objects.tree_of(Some(commit));
    let rules = repo.objects.find(tree, ".gitattributes");
    let rules = rules.and_then(|node| repo.objects.blobs.get(&node.id));
    let rules = String::from_utf8_lossy(rules.map_or(&[], |bytes| bytes));
    let top = format!("{}-{:.7}", repo.full_name.replace('/', "-"), commit.to_string());

    let mut builder = Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (path, node) in repo.objects.list(tree, true) {
        if !matches!(node.mode, git::FILE | git::EXECUTABLE) || has(&rules, &path, "export-ignore")
        {
            continue;
        }
        let mut bytes = repo.objects.blobs[&node.id].clone();
        if has(&rules, &path, "eol=crlf") {
            bytes = bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        }
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_mode(0o644);
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, format!("{top}/{path}"), &bytes[..])?;
    }
    builder.into_inner()?.finish()
}

/// Whether a path has an attribute. A pattern is a whole path, or a star and an ending.
fn has(rules: &str, path: &str, attribute: &str) -> bool {
    rules.lines().filter_map(|line| line.split_once(' ')).any(|(pattern, attributes)| {
        let matches = pattern.strip_prefix('*').map_or(pattern == path, |end| path.ends_with(end));
        matches && attributes.split(' ').any(|given| given == attribute)
    })
}
