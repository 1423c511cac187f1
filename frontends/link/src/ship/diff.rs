//! Turning what `git diff-tree` prints into a list of files with their hunks.

use stash_relay::{FileDiff, FileStatus};

/// The most bytes of one file's hunks, and of all of them.
const MAX_PATCH: usize = 256 << 10;
const MAX_PATCHES: usize = 3 << 20;

/// `summary` is the output of `--raw --numstat -z`, and `patch` that of `--patch`, which may have
/// been cut short. Both list the files in the same order.
pub(super) fn files(summary: &str, patch: &str) -> Vec<FileDiff> {
    let mut fields = summary.split_terminator('\0').peekable();
    let mut changes = Vec::new();
    while let Some(raw) = fields.next_if(|field| field.starts_with(':')) {
        changes.push((raw, fields.next().unwrap_or_default()));
    }
    let mut patches = hunks(patch);
    if patches.len() < changes.len() {
        patches.pop();
    }
    let (mut patches, mut room) = (patches.into_iter(), MAX_PATCHES);
    let file = |((raw, path), counts): ((&str, &str), &str)| {
        // A file that is not text has dashes here.
        let mut counts = counts.split('\t').map(|count| count.parse().ok());
        let (additions, deletions) = (counts.next().flatten(), counts.next().flatten());
        let patch =
            patches.next().filter(|it| additions.is_some() && it.len() <= MAX_PATCH.min(room));
        room -= patch.as_ref().map_or(0, String::len);
        let status = match raw.chars().last() {
            Some('A') => FileStatus::Added,
            Some('D') => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let (additions, deletions) = (additions.unwrap_or(0), deletions.unwrap_or(0));
        FileDiff { path: path.to_owned(), status, additions, deletions, patch }
    };
    changes.into_iter().zip(fields).map(file).collect()
}

/// Each file's hunks. No line in a hunk can pass for a header, since each begins with a sign.
fn hunks(patch: &str) -> Vec<String> {
    let (mut files, mut header, mut is_in_hunk) = (Vec::new(), "", false);
    for line in patch.split_inclusive('\n') {
        if line.starts_with("diff --git ") {
            // A file that has become a link has two sections under the same header.
            if line != header {
                files.push(String::new());
            }
            (header, is_in_hunk) = (line, false);
        }
        is_in_hunk |= line.starts_with("@@ ");
        if let Some(file) = files.last_mut().filter(|_| is_in_hunk) {
            file.push_str(line);
        }
    }
    files
}
