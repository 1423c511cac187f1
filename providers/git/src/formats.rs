//! The text that git's plumbing prints and reads. A parser gives `None` for what makes no sense.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stash_engine::provider::RemoteResult;
use stash_repository::{Commit, Entry, Mode, ObjectId, Plan, Tree};

/// The domain is reserved, so no account on a host can claim the commits.
const EMAIL: &str = "stash@stash.invalid";

/// Small files go to `fast-import` together, in pieces of about this many bytes.
const PIECE: usize = 64 << 10;

/// The option of `rev-list` whose output [`commits`] reads.
pub(crate) const COMMIT_FORMAT: &str =
    "--format=%x00%H%x00%P%x00%an%x00%ae%x00%ce%x00%at%x00%ct%x00%B%x00";

/// Reads `ls-tree -r -l -z`.
pub(crate) fn tree(output: &[u8]) -> Option<Tree> {
    let entry = |record: &[u8]| {
        let (fields, name) = split_at_byte(record, b'\t')?;
        let mut fields = str::from_utf8(fields).ok()?.split_whitespace();
        let (mode, id, size) = (fields.next()?, fields.nth(1)?, fields.next()?);
        let size = if size == "-" { None } else { Some(size.parse().ok()?) };
        Some((path(name), Entry::new(Mode::from_octal(mode)?, id.parse().ok()?, size)))
    };
    records(output).map(entry).collect()
}

/// A name that is not UTF-8 gets backslashes, so the engine refuses it by name and no file of the
/// stash is mistaken for it.
fn path(name: &[u8]) -> String {
    str::from_utf8(name).map_or_else(|_| name.escape_ascii().to_string(), str::to_owned)
}

/// Reads `cat-file --batch`. A missing object makes no sense, since a tree named it.
pub(crate) fn blobs(mut output: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut blobs = Vec::new();
    while !output.is_empty() {
        let (header, rest) = split_at_byte(output, b'\n')?;
        let size = str::from_utf8(header).ok()?.split(' ').nth(2)?.parse().ok()?;
        let (blob, rest) = rest.split_at_checked(size)?;
        blobs.push(blob.to_vec());
        output = rest.strip_prefix(b"\n")?;
    }
    Some(blobs)
}

/// Reads `rev-list` in [`COMMIT_FORMAT`].
pub(crate) fn commits(output: &[u8]) -> Option<Vec<Commit>> {
    let text = String::from_utf8_lossy(output);
    let fields: Vec<_> = text.split('\0').collect();
    let time = |seconds: &str| {
        let time = seconds.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into()));
        UNIX_EPOCH + time.unwrap_or_default()
    };
    let commit = |fields: &[&str; 9]| {
        let [_, id, parents, author, email, committer, written, committed, message] = *fields;
        let parents =
            parents.split_whitespace().map(|id| id.parse().ok()).collect::<Option<_>>()?;
        let mut commit =
            Commit::new(id.parse().ok()?, parents, message, author.into(), time(written));
        commit.committed = time(committed);
        commit.rewritten = email == EMAIL && committer != EMAIL;
        Some(commit)
    };
    fields.as_chunks().0.iter().map(commit).collect()
}

/// Reads `diff-tree --stdin -r -z`: each path, with the first of the commits to touch it.
pub(crate) fn touched(output: &[u8]) -> Option<HashMap<String, ObjectId>> {
    let (mut records, mut commit, mut touched) = (records(output), None, HashMap::new());
    while let Some(record) = records.next() {
        if record.starts_with(b":") {
            touched.entry(path(records.next()?)).or_insert(commit?);
        } else {
            commit = Some(id(record)?);
        }
    }
    Some(touched)
}

pub(crate) fn id(output: &[u8]) -> Option<ObjectId> {
    str::from_utf8(output).ok()?.trim().parse().ok()
}

/// What makes `fast-import` commit a plan, point `reference` at it and print its id. That command
/// applies no filter, attribute, signature or hook.
///
/// It goes to `send` piece by piece, until that returns false.
pub(crate) fn import(
    reference: &str,
    parent: Option<ObjectId>,
    plan: &Plan,
    message: &str,
    time: SystemTime,
    send: impl Fn(Vec<u8>) -> bool,
) -> RemoteResult<()> {
    let seconds = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    // With `done` promised, a stream that is cut short commits nothing.
    let mut stream = format!(
        "feature done\nfeature force\ncommit {reference}\nmark :1\n\
         committer Stash <{EMAIL}> {seconds} +0000\ndata {}\n{message}\n\n",
        message.len() + 1
    )
    .into_bytes();
    stream.extend(parent.map(|parent| format!("from {parent}\n")).unwrap_or_default().bytes());
    // Removals go first, since a file may be taking the place of a directory.
    for (path, _) in plan.changes.iter().filter(|(_, entry)| entry.is_none()) {
        stream.extend(format!("D {}\n", quoted(path)).bytes());
    }
    for (path, entry) in &plan.changes {
        if let Some((entry, content)) = entry.and_then(|it| Some((it, plan.blobs.get(&it.id)?))) {
            let bytes = content.read()?;
            let (mode, path, size) = (entry.mode.octal(), quoted(path), bytes.len());
            stream.extend(format!("M {mode} inline {path}\ndata {size}\n").bytes());
            // Room for the line feed too, or a large buffer would be doubled for it.
            stream.reserve(size + 1);
            stream.extend(bytes);
            stream.push(b'\n');
        }
        if stream.len() >= PIECE && !send(std::mem::take(&mut stream)) {
            return Ok(());
        }
    }
    stream.extend(b"\nget-mark :1\ndone\n");
    send(stream);
    Ok(())
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = bytes.iter().position(|byte| *byte == separator)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_not_utf8_is_no_path_of_a_stash() {
        assert!(path(b"caf\xe9.md").parse::<stash_engine::FilePath>().is_err());
    }
}
