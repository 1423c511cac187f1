//! Finds the files that both parents of a merge changed, in a git repository's history.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::machine::{Process, scratch};

/// One file of one merge.
#[derive(Clone, Debug, Default)]
pub(super) struct Case {
    pub(super) commit: String,
    pub(super) path: String,
    pub(super) base: String,
    /// The first parent's text, then the second's.
    pub(super) sides: [String; 2],
    /// What the merge commit holds, unless it has no such text file.
    pub(super) committed: Option<String>,
    /// What `git merge-file` makes, unless it finds a conflict.
    pub(super) by_git: Option<String>,
}

/// Each distinct case of UTF-8 text among the merges that `HEAD` reaches, newest first.
pub(super) fn cases(repository: &Path) -> Result<Vec<Case>> {
    let merges = ["rev-list", "--min-parents=2", "--max-parents=2", "--parents", "HEAD"];
    let merges = git(repository, &merges)?.context("git cannot list the merges")?;
    let (mut objects, folder) = (Objects::open(repository)?, scratch()?);
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    for line in merges.lines() {
        let [commit, first, second] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        // Histories with no common commit have no base.
        let Some(base) = git(repository, &["merge-base", first, second])? else { continue };
        let base = base.trim();
        if base == first || base == second {
            continue;
        }
        let theirs = modified(repository, base, second)?;
        for (path, [old, ours]) in modified(repository, base, first)? {
            let Some([_, theirs]) = theirs.get(&path).filter(|[_, theirs]| *theirs != ours) else {
                continue;
            };
            if !seen.insert([old.clone(), ours.clone(), theirs.clone()]) {
                continue;
            }
            let texts = [objects.text(&old)?, objects.text(&ours)?, objects.text(theirs)?];
            let [Some(base), Some(first), Some(second)] = texts else { continue };
            let committed = objects.text(&format!("{commit}:{path}"))?;
            let by_git = merge_file([&base, &first, &second], folder.path())?;
            let (commit, sides) = (commit.to_owned(), [first, second]);
            cases.push(Case { commit, path, base, sides, committed, by_git });
        }
    }
    Ok(cases)
}

fn merge_file(texts: [&str; 3], folder: &Path) -> Result<Option<String>> {
    for (name, text) in ["base", "first", "second"].into_iter().zip(texts) {
        fs::write(folder.join(name), text)?;
    }
    git(folder, &["merge-file", "-p", "first", "base", "second"])
}

/// The old and new blob of each ordinary file that both commits have, and that differs.
fn modified(repository: &Path, from: &str, to: &str) -> Result<BTreeMap<String, [String; 2]>> {
    let arguments = ["diff-tree", "-r", "-z", "--no-renames", "--diff-filter=M", from, to];
    let listing = git(repository, &arguments)?.context("git cannot compare two commits")?;
    let (mut fields, mut files) = (listing.split('\0'), BTreeMap::new());
    while let (Some(change), Some(path)) = (fields.next(), fields.next()) {
        if let [_, mode, old, new, _] = change.split(' ').collect::<Vec<_>>()[..]
            && mode.starts_with("100")
            && old != new
            && !path.contains('\n')
        {
            files.insert(path.to_owned(), [old, new].map(str::to_owned));
        }
    }
    Ok(files)
}

/// What git prints. `None` if it answers no, as it does with a status from 1 to 127.
fn git(folder: &Path, arguments: &[&str]) -> Result<Option<String>> {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).output();
    let output = output.context("cannot run git")?;
    match output.status.code() {
        Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned())),
        Some(1..=127) => Ok(None),
        _ => bail!("git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr).trim()),
    }
}

/// One `git cat-file` process that reads every blob.
struct Objects {
    process: Process,
    output: BufReader<ChildStdout>,
}

impl Objects {
    fn open(repository: &Path) -> Result<Self> {
        let mut command = Command::new("git");
        command.arg("-C").arg(repository).args(["cat-file", "--batch"]);
        let mut process = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let output = BufReader::new(process.0.stdout.take().context("git has no output")?);
        Ok(Self { process, output })
    }

    /// `None` if the object is missing or is not text.
    fn text(&mut self, name: &str) -> Result<Option<String>> {
        let input = self.process.0.stdin.as_mut().context("git has no input")?;
        input.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
        let Some(size) = size else { return Ok(None) };
        let mut bytes = vec![0; size + 1];
        self.output.read_exact(&mut bytes)?;
        bytes.pop();
        let text = String::from_utf8(bytes).ok();
        Ok(text.filter(|text| header.contains(" blob ") && !text.contains('\0')))
    }
}
