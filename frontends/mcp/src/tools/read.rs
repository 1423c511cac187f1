//! Reading a file: whole, in part, as it once was, or as an image.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::ContentBlock;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use stash_engine::{FilePath, Heading, Reading, Session};

use super::{Tool, glance};
use crate::answer::{Answer, Failure, Outcome};
use crate::page::{PAGE_SIZE, Page};
use crate::schema::{address, given, optional};

/// The kinds of image that models can look at.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The largest image that is sent. In base64 it takes 5 MB, above which models refuse a request.
const MAX_IMAGE: usize = 3_750_000;

/// Read a file. Returns its content and its version, which stash_write takes as base. A PNG, JPEG,
/// GIF or WebP comes back as an image, and any other binary file as its size and type. If it has
/// conflicts, the content may hold two versions of a line, or lack one of two values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// STASH:PATH, such as "notes:docs/plan.md".
    path: String,
    /// The first line to return, counting from 1.
    #[schemars(range(min = 1))]
    start_line: Option<usize>,
    /// The last line to return.
    #[schemars(range(min = 1))]
    end_line: Option<usize>,
    /// Return only what is under this heading.
    section: Option<String>,
    /// Return only the headings with their lines, and the notes that link here.
    outline: Option<bool>,
    /// An earlier version from stash_history. Works for deleted files too.
    version: Option<String>,
}

impl Tool for Read {
    async fn run(self, session: &Session) -> Outcome {
        let address = address(session, &self.path).await?;
        let mut range = line_range(self.start_line, self.end_line)?;
        let (section, is_outline) = (given(self.section), self.outline == Some(true));
        let parts = [range.is_some(), section.is_some(), is_outline].into_iter().filter(|it| *it);
        let reading = match (optional(self.version)?, parts.count()) {
            (_, 2..) => {
                return Err(Failure::new(
                    "Provide only one of outline, section and a range of lines",
                ));
            }
            (Some(version), _) => Reading::At(version),
            (None, 1) => Reading::Part,
            (None, _) => Reading::Whole,
        };
        let reply = session.read(&address, reading).await?;
        let answer = Answer::of_query(&reply).with("version", reply.value.version.to_string());
        let answer = answer.with_conflicts(&reply.value.conflicts);
        if is_outline {
            let path = address.file()?.clone();
            let backlinks =
                glance(session, &address.stash, move |stash| stash.backlinks(&path)).await;
            let answer =
                answer.with_some("total_lines", reply.value.text().map(|it| it.lines().count()));
            return Ok(with_outline(
                answer,
                &reply.value.headings(),
                &backlinks.unwrap_or_default(),
            ));
        }
        if let Some(wanted) = section {
            range = Some(lines_under(&reply.value.headings(), &wanted)?);
        }
        match (String::from_utf8(reply.value.content), range) {
            (Ok(text), None) => Ok(with_text(answer, text)),
            (Ok(text), Some(range)) => with_lines(answer, &text, &range),
            (Err(error), _) => Ok(with_binary(answer, error.as_bytes())),
        }
    }
}

fn line_range(start: Option<usize>, end: Option<usize>) -> Outcome<Option<RangeInclusive<usize>>> {
    match (start, end) {
        (None, None) => Ok(None),
        (Some(0), _) | (_, Some(0)) => Err(Failure::new("Lines count from 1, so 0 is not a line")),
        (Some(start), Some(end)) if end < start => {
            Err(Failure::new(format!("end_line {end} is before start_line {start}")))
        }
        _ => Ok(Some(start.unwrap_or(1)..=end.unwrap_or(usize::MAX))),
    }
}

/// From a heading to the next of its level or above. Case and markup do not count.
fn lines_under(headings: &[Heading], wanted: &str) -> Outcome<RangeInclusive<usize>> {
    let words = |text: &str| {
        text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect::<String>()
    };
    let mut found = Vec::from_iter(headings.iter().filter(|it| words(&it.text) == words(wanted)));
    let is_exact = |it: &&Heading| it.text == wanted.trim_start_matches('#').trim();
    if found.iter().any(is_exact) {
        found.retain(is_exact);
    }
    match found[..] {
        [] => Err(Failure::new("The file has no such heading; outline lists those that it has")),
        [only] => {
            let next = headings.iter().find(|it| it.line > only.line && it.level <= only.level);
            Ok(only.line..=next.map_or(usize::MAX, |it| it.line - 1))
        }
        [first, second, ..] => Err(Failure::new(format!(
            "That heading is there {} times, first at lines {} and {}; use start_line",
            found.len(),
            first.line,
            second.line
        ))),
    }
}

fn with_outline(answer: Answer, headings: &[Heading], backlinks: &[FilePath]) -> Answer {
    let linking = Page::fill(PAGE_SIZE / 3, backlinks.iter().map(FilePath::as_str));
    let outline = Page::fill(PAGE_SIZE - linking.size, headings.iter().map(|it| json!(it))).items;
    let is_cut = outline.len() < headings.len() || linking.items.len() < backlinks.len();
    answer
        .with_some("truncated", is_cut.then_some(true))
        .with("headings", outline)
        .with("backlinks", linking.items)
}

fn with_text(answer: Answer, text: String) -> Answer {
    let warning = (text.len() > PAGE_SIZE).then(|| {
        format!(
            "This is {} bytes in {} lines, and your client may not show all of it. Read parts with \
             start_line and end_line, and change it with stash_edit: a rewrite would drop what you \
             were not shown",
            text.len(),
            text.lines().count()
        )
    });
    answer.with_some("warning", warning).with("content", text)
}

fn with_lines(answer: Answer, text: &str, range: &RangeInclusive<usize>) -> Outcome {
    let lines = text.split_inclusive('\n');
    let total = lines.clone().count();
    let (start, end) = (*range.start(), total.min(*range.end()));
    if start > total.max(1) {
        return Err(Failure::new(format!(
            "start_line {start} is past the end; the file has {total} lines"
        )));
    }
    let answer = answer.with("start_line", start).with("end_line", end).with("total_lines", total);
    Ok(with_text(answer, lines.take(end).skip(start - 1).collect()))
}

fn with_binary(answer: Answer, bytes: &[u8]) -> Answer {
    let kind = infer::get(bytes).map_or("application/octet-stream", |kind| kind.mime_type());
    let answer = answer.with("binary", true).with("size", bytes.len()).with("type", kind);
    if !IMAGES.contains(&kind) {
        answer
    } else if bytes.len() > MAX_IMAGE {
        answer.with("warning", "The image is too large to show")
    } else {
        answer.with_image(ContentBlock::image(BASE64_STANDARD.encode(bytes), kind))
    }
}
