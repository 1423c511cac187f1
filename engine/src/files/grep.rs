//! Finding files by name and lines by content.

use std::ops::ControlFlow;

use regex::bytes::{Regex, RegexBuilder};

use crate::model::{Error, FilePath, Glob, Result, check_pattern};
use crate::replica::{Kind, Replica, Transaction};

/// The most lines of context on each side of a match.
const MAX_CONTEXT: usize = 100;

/// A search for lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// A regular expression, tried on each line without its ending or a byte order mark.
    pub pattern: String,
    /// Searches only the files that match this glob. One without a `/` applies to names at any depth.
    pub glob: Option<String>,
    /// Whether letters match in either case.
    pub ignore_case: bool,
    /// How many lines to give before and after each match, up to 100.
    pub context: usize,
    /// Whether only the first match of each file counts.
    pub files_only: bool,
    /// How many matches to pass over.
    pub offset: usize,
    /// The most matches to return.
    pub limit: Option<usize>,
}

impl Search {
    /// A search of every file for every match.
    pub fn new(pattern: impl Into<String>) -> Self {
        let (glob, ignore_case, context, files_only, offset, limit) = Default::default();
        Self { pattern: pattern.into(), glob, ignore_case, context, files_only, offset, limit }
    }
}

/// A line that matched.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Match {
    /// Its file.
    pub path: FilePath,
    /// Its number, from 1.
    pub line: usize,
    /// The line, without its ending.
    pub text: String,
    /// The byte in `text` at which the first match starts.
    pub start: usize,
    /// The lines just above.
    pub before: Vec<String>,
    /// The lines just below.
    pub after: Vec<String>,
}

pub(crate) fn glob(replica: &Replica, pattern: &str) -> Result<Vec<FilePath>> {
    let glob = Glob::new(pattern)?;
    let paths = replica.query(|tx| tx.paths().names(&glob.prefix))?;
    let is_found = |path: &&String| glob.matches(path) && !replica.hides(path);
    paths.iter().filter(is_found).map(|path| path.parse()).collect()
}

pub(crate) fn grep(replica: &Replica, search: &Search) -> Result<Vec<Match>> {
    check_pattern(&search.pattern)?;
    if search.context > MAX_CONTEXT {
        let context = search.context.to_string();
        return Err(Error::invalid("context", &context, "the most is 100 lines"));
    }
    let mut regex = RegexBuilder::new(&search.pattern);
    let regex = regex.case_insensitive(search.ignore_case).multi_line(true).crlf(true).build();
    let regex = regex.map_err(|error| {
        // The last line has the reason; those above it draw the pattern.
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid("pattern", &search.pattern, reason)
    })?;
    let glob = Glob::of_filter(search.glob.as_deref())?;

    let can_sift = !anchors_to_whole_input(&search.pattern);
    replica.swept_during(|tx| {
        let mut found = Found { search, regex: &regex, can_sift, passed: 0, matches: Vec::new() };
        found.scan_stash(tx, &glob).map(|()| found.matches)
    })
}

struct Found<'a> {
    search: &'a Search,
    /// On bytes, so that only the texts that match need decoding.
    regex: &'a Regex,
    /// Whether a text in which the pattern finds nothing is sure to have no line that matches.
    can_sift: bool,
    passed: usize,
    matches: Vec<Match>,
}

/// Why a scan of the index stopped.
enum Stop {
    Enough,
    /// This file's content is only in its document.
    Whole(FilePath),
}

impl Found<'_> {
    fn scan_stash(&mut self, tx: &mut Transaction<'_>, glob: &Glob) -> Result<()> {
        let mut after = String::new();
        while let Some(Stop::Whole(path)) =
            tx.paths().scan(&glob.prefix, &after, |path, text| match text {
                _ if !glob.matches(path) || tx.replica.hides(path) => Ok(ControlFlow::Continue(())),
                Some(text) => Ok(self.scan(path, text)?.map_break(|()| Stop::Enough)),
                None => Ok(ControlFlow::Break(Stop::Whole(path.parse()?))),
            })?
        {
            let id = tx.entry(&path)?.doc;
            if let Some(summary) = tx.summary(&id)?
                && matches!(summary.kind, Kind::Text | Kind::WholeText)
                && self.scan(path.as_str(), tx.body(&summary, &path)?.bytes())?.is_break()
            {
                break;
            }
            after = path.to_string();
        }
        Ok(())
    }

    fn scan(&mut self, path: &str, text: &[u8]) -> Result<ControlFlow<()>> {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        if self.can_sift && !self.regex.is_match(text) {
            return Ok(ControlFlow::Continue(()));
        }
        let (path, text): (FilePath, _) = (path.parse()?, String::from_utf8_lossy(text));
        let lines: Vec<&str> = text.lines().collect();
        let owned = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect();
        let context = self.search.context;
        for (index, line) in lines.iter().enumerate() {
            let Some(found) = self.regex.find(line.as_bytes()) else { continue };
            if self.passed < self.search.offset {
                self.passed += 1;
            } else if self.search.limit.is_none_or(|limit| self.matches.len() < limit) {
                self.matches.push(Match {
                    path: path.clone(),
                    line: index + 1,
                    text: (*line).to_owned(),
                    start: line.floor_char_boundary(found.start()),
                    before: owned(&lines[index.saturating_sub(context)..index]),
                    after: owned(&lines[index + 1..lines.len().min(index + 1 + context)]),
                });
            } else {
                return Ok(ControlFlow::Break(()));
            }
            if self.search.files_only {
                break;
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Whether a pattern may hold `\A` or `\z`, or turn off the flags that make `^` and `$` see lines.
fn anchors_to_whole_input(pattern: &str) -> bool {
    let clears_flags = |group: &str| group.trim_start_matches(char::is_alphabetic).starts_with('-');
    pattern.contains(r"\A")
        || pattern.contains(r"\z")
        || pattern.split("(?").skip(1).any(clears_flags)
}
