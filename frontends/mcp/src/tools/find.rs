//! Finding files: by directory, by name and by content.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use stash_engine::{Match, Search, Session, StashName};

use super::{Tool, glance};
use crate::answer::{Answer, Outcome};
use crate::page::{PAGE_SIZE, Page};
use crate::schema::{given, place, stash_name};

/// The most bytes shown of one line.
const MAX_LINE: usize = 500;

/// List the stashes, or the entries of one directory, sorted. Directories end in "/". For all
/// files at any depth, use stash_glob.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    /// "notes:" for a stash's root, or "notes:docs/". Omit it to list the stashes.
    path: Option<String>,
    /// The next_offset of a truncated result.
    offset: Option<usize>,
}

impl Tool for List {
    async fn run(self, session: &Session) -> Outcome {
        let offset = self.offset.unwrap_or(0);
        let Some(path) = given(self.path) else {
            return Ok(Answer::default().with_names("items", offset, &session.names().await?));
        };
        let address = place(session, &path).await?;
        let directory = address.path;
        let reply =
            session.query(&address.stash, move |stash| stash.list(directory.as_ref())).await?;
        Ok(Answer::of_query(&reply).with_names("items", offset, &reply.value))
    }
}

/// Find files by path pattern. Returns sorted paths inside the stash; put "STASH:" before one to
/// use it with other tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Glob {
    /// The stash's name.
    stash: String,
    /// Such as `**/*.md` or `docs/*.{md,txt}`. `*` stops at "/" and `**` does not.
    pattern: String,
    /// The next_offset of a truncated result.
    offset: Option<usize>,
}

impl Tool for Glob {
    async fn run(self, session: &Session) -> Outcome {
        let name = stash_name(&self.stash)?;
        let pattern = path_pattern(&name, &self.pattern);
        let deeper = format!("**/{pattern}");
        let reply = session.query(&name, move |stash| stash.glob(&pattern)).await?;
        let mut answer = Answer::of_query(&reply);
        if reply.value.is_empty() {
            let warning = format!("Nothing matches from the root, but {deeper} finds files");
            let found = glance(session, &name, move |stash| stash.glob(&deeper)).await;
            answer =
                answer.with_some("warning", found.filter(|it| !it.is_empty()).map(|_| warning));
        }
        Ok(answer.with_names("files", self.offset.unwrap_or(0), &reply.value))
    }
}

/// A glob, which may be written as the other tools take paths: after "STASH:", or as "directory/".
pub(super) fn path_pattern(name: &StashName, text: &str) -> String {
    let text = text.strip_prefix(&format!("{name}:")).unwrap_or(text);
    if text.ends_with('/') { format!("{text}**") } else { text.to_owned() }
}

/// Search the text files of a stash, line by line. Returns each matching line with its path and
/// line number. Very long lines are cut, and marked with "…".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Grep {
    /// The stash's name.
    stash: String,
    /// A regular expression, without look-around or backreferences.
    pattern: String,
    /// Search only these files: `docs/**`, or `*.md` at any depth.
    glob: Option<String>,
    /// Match letters in either case.
    ignore_case: Option<bool>,
    /// Lines to show before and after each match, up to 100.
    context: Option<usize>,
    /// Return only the paths of the files that match.
    files_only: Option<bool>,
    /// The next_offset of a truncated result.
    offset: Option<usize>,
}

impl Tool for Grep {
    async fn run(self, session: &Session) -> Outcome {
        /// No match takes fewer bytes than this, so the limit is never what ends a page.
        const SMALLEST: usize = r#"{"path":"","line":0,"text":""}"#.len();

        let (offset, context) = (self.offset.unwrap_or(0), self.context.unwrap_or(0));
        let name = stash_name(&self.stash)?;
        let mut search = Search::new(self.pattern);
        search.glob = given(self.glob).map(|glob| path_pattern(&name, &glob));
        search.ignore_case = self.ignore_case.unwrap_or(false);
        (search.context, search.offset) = (context, offset);
        search.files_only = self.files_only.unwrap_or(false);
        search.limit = Some(PAGE_SIZE / if search.files_only { r#""a""#.len() } else { SMALLEST });
        let asked = search.clone();
        let reply = session.query(&name, move |stash| stash.grep(&search)).await?;
        let mut answer = Answer::of_query(&reply);
        if reply.value.is_empty() && offset == 0 {
            answer = answer.with_some("warning", why_futile(session, &name, asked).await);
        }
        if self.files_only == Some(true) {
            let files = reply.value.iter().map(|found| found.path.as_str());
            return Ok(answer.with_page("files", offset, Page::fill(PAGE_SIZE, files)));
        }
        let matches = reply.value.iter().map(|found| describe(found, context));
        Ok(answer.with_page("matches", offset, Page::fill(PAGE_SIZE, matches)))
    }
}

/// Why a search that found nothing is no proof that the text is absent, if it is not.
async fn why_futile(session: &Session, name: &StashName, search: Search) -> Option<&'static str> {
    if search.pattern.contains('\n') || search.pattern.replace(r"\\", "").contains(r"\n") {
        return Some("Each line is searched alone, so \\n never matches");
    }
    let mut any_line = Search::new("^");
    (any_line.glob, any_line.limit) = (Some(search.glob?), Some(1));
    let lines = glance(session, name, move |stash| stash.grep(&any_line)).await?;
    lines.is_empty().then_some("glob matches no file with text. For a directory, end it in /**")
}

fn describe(found: &Match, context: usize) -> Value {
    let text = clip(&found.text, found.start, MAX_LINE);
    let mut described = json!({ "path": found.path, "line": found.line, "text": text });
    // One match with all of its context has to fit on a page.
    if let Some(share) = (PAGE_SIZE / 3).checked_div(context) {
        let width = MAX_LINE.min(share);
        let clipped = |lines: &[String]| lines.iter().map(|line| clip(line, 0, width)).collect();
        described["before"] = clipped(&found.before);
        described["after"] = clipped(&found.after);
    }
    described
}

/// At most `width` bytes of a line, from a little before the byte `focus`.
fn clip(line: &str, focus: usize, width: usize) -> String {
    let start = focus.saturating_sub(width / 4).min(line.len().saturating_sub(width));
    let (start, end) = (line.floor_char_boundary(start), line.floor_char_boundary(start + width));
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{}{}", mark(start > 0), &line[start..end], mark(end < line.len()))
}
