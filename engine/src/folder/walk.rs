//! Lists the files of a folder, and says why each of the others is left out.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use super::{Folder, Node, NodeKind, TEMPORARY};
use crate::error::At;
use crate::text::check_size;
use crate::{Error, FilePath, Result, Skipped};

/// The most bytes of an ignore file that are read.
const MAX_RULES: u64 = 1 << 20;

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
    pub(crate) name: String,
    pub(crate) node: Node,
}

/// All that a folder holds.
#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub(crate) files: BTreeMap<FilePath, Found>,
    /// The name of each directory, by its path.
    pub(crate) directories: HashMap<String, String>,
    pub(crate) skipped: Vec<Skipped>,
    /// Stash's own temporary files in the root.
    pub(crate) temporary: Vec<String>,
    skipped_paths: HashSet<String>,
    built_in: Option<Gitignore>,
    /// The rules of each directory that has some, by its path.
    rules: HashMap<String, Gitignore>,
}

impl Folder<'_> {
    /// Looks at everything in the folder. It reads no file but ignore files.
    pub(crate) fn survey(&self, ignore: Ignore) -> Result<Survey> {
        let built_in = (ignore == Ignore::Rules).then(|| compile(BUILT_IN.iter().copied()));
        let mut survey = Survey { built_in, ..Survey::default() };
        self.enter(&mut survey, "", "").map(|()| survey)
    }

    fn enter(&self, survey: &mut Survey, directory: &str, path: &str) -> Result<()> {
        let location = self.location(directory);
        let mut names = self.system.list(&location).at(&location)?;
        names.sort_unstable();
        let mut rules = String::new();
        for file in names.iter().filter(|name| *name == ".gitignore" || *name == ".stashignore") {
            let file = location.join(file);
            if survey.built_in.is_some()
                && self.system.stat(&file).is_ok_and(|node| node.kind == NodeKind::File)
            {
                // Unread rules might have kept a secret out, so a failure skips the directory.
                let bytes = self.system.read(&file, MAX_RULES).at(&file)?;
                rules.extend(
                    String::from_utf8_lossy(&bytes)
                        .trim_start_matches('\u{feff}')
                        .nfc()
                        .chain(['\n']),
                );
            }
        }
        if !rules.is_empty() {
            survey.rules.insert(path.to_owned(), compile(rules.lines()));
        }

        for raw in names {
            let part = raw.to_string_lossy();
            let name =
                if directory.is_empty() { part.to_string() } else { format!("{directory}/{part}") };
            if part.starts_with(TEMPORARY) {
                survey.temporary.extend(directory.is_empty().then_some(name));
            } else if raw.to_str().is_none() {
                let skipped = Skipped::new(&name, "its name is not valid Unicode");
                survey.skip(Skipped { ignored: survey.matches(&name, false), ..skipped });
            } else if part != ".git"
                && name != ".stash"
                && let Err(error) = self.visit(survey, &name)
            {
                survey.skip(Skipped::new(&name, error));
            }
        }
        Ok(())
    }

    fn visit(&self, survey: &mut Survey, name: &str) -> Result<()> {
        let Some(node) = self.stat(name)? else { return Ok(()) };
        let path = name.parse::<FilePath>();
        if survey
            .matches(path.as_ref().map_or(name, FilePath::as_str), node.kind == NodeKind::Directory)
        {
            survey
                .skip(Skipped { ignored: true, ..Skipped::new(name, "an ignore rule matches it") });
            return Ok(());
        }
        let path = path?;
        let refuse = |reason| Err(Error::invalid("path", name, reason));
        if survey.files.contains_key(&path) || survey.directories.contains_key(path.as_str()) {
            return refuse("the folder has that name in two Unicode forms; rename one");
        }
        match node.kind {
            NodeKind::Directory => {
                survey.directories.insert(path.to_string(), name.to_owned());
                self.enter(survey, name, path.as_str())
            }
            NodeKind::File => {
                check_size(&path, node.len)?;
                survey.files.insert(path, Found { name: name.to_owned(), node });
                Ok(())
            }
            NodeKind::Link => refuse("it is a symbolic link, which Stash does not follow"),
            NodeKind::Other => refuse("it is not a regular file"),
        }
    }
}

impl Survey {
    pub(crate) fn skip(&mut self, skipped: Skipped) {
        self.skipped_paths.insert(skipped.path.nfc().collect());
        self.skipped.push(skipped);
    }

    /// Whether the path or a directory above it was skipped, so that what is there is not known.
    pub(crate) fn is_skipped(&self, path: &FilePath) -> bool {
        path.ancestors().chain([path.as_str()]).any(|path| self.skipped_paths.contains(path))
    }

    /// Whether the rules leave out a file at this path, be there one or not.
    pub(crate) fn is_ignored(&self, path: &FilePath) -> bool {
        path.as_str().split('/').any(|part| part.starts_with(TEMPORARY))
            || path.ancestors().any(|directory| self.matches(directory, true))
            || self.matches(path.as_str(), false)
    }

    /// The verdict of the innermost rules that have one.
    fn matches(&self, path: &str, is_directory: bool) -> bool {
        let nested = path
            .rmatch_indices('/')
            .map(|(at, _)| (&path[..at], &path[at + 1..]))
            .chain([("", path)]);
        let own = nested.filter_map(|(directory, rest)| Some((self.rules.get(directory)?, rest)));
        let mut verdicts = own
            .chain(self.built_in.iter().map(|rules| (rules, path)))
            .map(|(rules, rest)| rules.matched(Path::new(rest), is_directory));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// As in git, a line that is no valid rule is passed over.
fn compile<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    lines.for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
