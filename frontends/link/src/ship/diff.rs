//! The files that differ between two trees, with their hunks and all that hunks do not show.

use stash_relay::{FileDiff, FileStatus};

use super::git::Git;
use crate::Answer;

/// The most bytes of one file's hunks.
const MAX_PATCH: usize = 256 << 10;

const ABSENT: &str = "000000";
const EXECUTABLE: &str = "100755";
const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// What is left for the diffs of one review.
pub(super) struct Room {
    files: usize,
    bytes: usize,
}

impl Room {
    pub(super) const FILES: usize = 5000;

    pub(super) fn new() -> Self {
        Self { files: Self::FILES, bytes: 3 << 20 }
    }
}

/// `None` if there is no room for so many files.
pub(super) async fn between(
    git: Git<'_>,
    trees: [&str; 2],
    room: &mut Room,
) -> Answer<Option<Vec<FileDiff>>> {
    let compare = async |format: &[&str]| {
        let command = ["-c", "core.bigFileThreshold=4m", "diff-tree", "-r", "--find-renames"];
        let args = [&command, format, &["--ignore-submodules=none"], &trees].concat();
        Answer::Ok(String::from_utf8_lossy(&git.bytes(&args).await?).into_owned())
    };
    let (mut files, objects) = listed(&compare(&["--raw", "--numstat", "-z"]).await?);
    let Some(left) = room.files.checked_sub(files.len()) else { return Ok(None) };
    room.files = left;

    let mut patches = hunks(&compare(&["--patch"]).await?);
    // If git's output was cut short, so was the last of these.
    if patches.len() < files.len() {
        patches.pop();
    }
    let mut patches = patches.into_iter();
    for file in &mut files {
        let fits = |it: &String| file.patch.is_some() && it.len() <= MAX_PATCH.min(room.bytes);
        file.patch = patches.next().filter(fits);
        room.bytes -= file.patch.as_ref().map_or(0, String::len);
    }

    let unshown = Vec::from_iter(files.iter_mut().zip(objects).filter(|it| it.0.patch.is_none()));
    if !unshown.is_empty() {
        let ids = unshown.iter().map(|(_, id)| format!("{id}\n")).collect();
        let sizes = git.lines(&["cat-file", "--batch-check=%(objectsize)"], ids).await?;
        unshown.into_iter().zip(sizes).for_each(|((file, _), size)| file.size = size.parse().ok());
    }
    Ok(Some(files))
}

/// The files in the output of `--raw --numstat -z`, and the object of each. A text has an empty patch.
fn listed(summary: &str) -> (Vec<FileDiff>, Vec<String>) {
    let mut fields = summary.split_terminator('\0').peekable();
    let (mut files, mut objects) = (Vec::new(), Vec::new());
    while let Some(raw) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, mode, old_id, id, letter] = Vec::from_iter(raw[1..].split(' '))[..] else {
            break;
        };
        let from = letter.starts_with('R').then(|| fields.next().unwrap_or_default().to_owned());
        let status = match letter {
            "A" => FileStatus::Added,
            "D" => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        let (path, labels) = (fields.next().unwrap_or_default().to_owned(), labels(old_mode, mode));
        let (additions, deletions, patch, size) = Default::default();
        files.push(FileDiff { path, status, additions, deletions, patch, from, labels, size });
        objects.push(if mode == ABSENT { old_id } else { id }.to_owned());
    }
    for file in &mut files {
        // A file that is not text has dashes here.
        let mut counts =
            fields.next().unwrap_or_default().split('\t').map_while(|it| it.parse().ok());
        if let Some(lines) = counts.next().zip(counts.next()) {
            ((file.additions, file.deletions), file.patch) = (lines, Some(String::new()));
        }
        // The two paths of a rename follow once more.
        if file.from.is_some() {
            fields.nth(1);
        }
    }
    (files, objects)
}

fn labels(before: &str, after: &str) -> Vec<String> {
    let kinds = [(EXECUTABLE, "executable"), (LINK, "a symbolic link"), (SUBMODULE, "a submodule")];
    let label = |(mode, kind): (&str, &str)| match (before == mode, after == mode) {
        (false, false) => None,
        (true, true) if mode == EXECUTABLE => None,
        (false, true) if before != ABSENT => Some(format!("now {kind}")),
        (true, false) if after != ABSENT => Some(format!("no longer {kind}")),
        _ => Some(kind.trim_start_matches("a ").to_owned()),
    };
    kinds.into_iter().filter_map(label).collect()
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
