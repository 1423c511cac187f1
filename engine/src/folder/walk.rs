//! Lists the files of a folder, and says why each of the others is left out.

use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::disk::Stamp;
use crate::error::At;
use crate::text::check_size;
use crate::{FilePath, Result, Skipped};

/// Secrets, and what editors and file managers leave lying around. An ignore file can take any of
/// them back with `!`.
const BUILT_IN: &[&str] = &[
    ".env",
    ".env.*",
    "!.env.example",
    "*~",
    ".*.sw[a-p]",
    ".#*",
    "\\#*#",
    "4913",
    ".~lock.*#",
    "~$*",
    "*.crswap",
    "*___jb_tmp___",
    "*___jb_old___",
    ".goutputstream-*",
    ".DS_Store",
    "Thumbs.db",
];

/// Whether ignore rules apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ignore {
    /// `.gitignore`, `.stashignore` and the built-in rules do.
    Rules,
    Nothing,
}

/// A regular file within the limits.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub(crate) path: FilePath,
    pub(crate) location: PathBuf,
    pub(crate) stamp: Stamp,
}

/// Everything under `root`, each directory in order of names. It reads no file but ignore files.
pub(crate) fn walk(root: &Path, ignore: Ignore) -> Result<(Vec<Found>, Vec<Skipped>)> {
    let mut walk = Walk { ignore, rules: Vec::new(), found: Vec::new(), skipped: Vec::new() };
    if ignore == Ignore::Rules {
        let mut built_in = GitignoreBuilder::new(root);
        BUILT_IN.iter().for_each(|rule| drop(built_in.add_line(None, rule)));
        walk.rules.extend(built_in.build());
    }
    walk.enter(root, "").at(root)?;

    // Two spellings of one name in Unicode are two files here, and would be one in a stash.
    let Walk { mut found, mut skipped, .. } = walk;
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|later, first| {
        let same = later.path == first.path;
        if same {
            let reason = "another file has the same name in another Unicode form; rename one";
            skipped.push(Skipped::new(later.path.as_str(), reason));
        }
        same
    });
    Ok((found, skipped))
}

struct Walk {
    ignore: Ignore,
    /// The rules in force, the outermost first.
    rules: Vec<Gitignore>,
    found: Vec<Found>,
    skipped: Vec<Skipped>,
}

impl Walk {
    fn enter(&mut self, directory: &Path, prefix: &str) -> std::io::Result<()> {
        let mut entries = fs::read_dir(directory)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_cached_key(DirEntry::file_name);
        let depth = self.rules.len();
        for entry in entries.iter().filter(|_| self.ignore == Ignore::Rules) {
            if entry.file_name() == ".gitignore" || entry.file_name() == ".stashignore" {
                // As in git, a line that is no valid rule is passed over.
                self.rules.push(Gitignore::new(entry.path()).0);
            }
        }
        for entry in &entries {
            let name = entry.file_name();
            let path = format!("{prefix}{}", name.to_string_lossy());
            let is_ours = path == ".stash" || name.to_string_lossy().starts_with(".stash-tmp-");
            if name != ".git"
                && !is_ours
                && let Err(reason) = self.visit(entry, &path)
            {
                self.skipped.push(Skipped::new(&path, reason));
            }
        }
        self.rules.truncate(depth);
        Ok(())
    }

    fn visit(&mut self, entry: &DirEntry, shown: &str) -> Result<(), String> {
        let metadata = entry.metadata().map_err(|error| error.to_string())?;
        let location = entry.path();
        let verdicts =
            self.rules.iter().rev().map(|rules| rules.matched(&location, metadata.is_dir()));
        if verdicts.into_iter().find(|verdict| !verdict.is_none()).is_some_and(|it| it.is_ignore())
        {
            self.skipped.push(Skipped {
                ignored: true,
                ..Skipped::new(shown, "an ignore rule matches it")
            });
            return Ok(());
        }
        if entry.file_name().to_str().is_none() {
            return Err("its name is not valid Unicode; rename it".to_owned());
        }
        let path: FilePath = shown.parse().map_err(|error| format!("{error}"))?;
        if metadata.is_dir() {
            self.enter(&location, &format!("{shown}/")).map_err(|error| error.to_string())
        } else if metadata.is_file() {
            check_size(&path, metadata.len()).map_err(|error| error.to_string())?;
            self.found.push(Found { path, location, stamp: Stamp::of(&metadata) });
            Ok(())
        } else if metadata.is_symlink() {
            Err("it is a symbolic link".to_owned())
        } else {
            Err("it is not a regular file".to_owned())
        }
    }
}
