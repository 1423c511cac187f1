//! Reading a file: whole, in part, as it once was, or as an image.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::ContentBlock;
use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::{Address, Reading, Session};

use super::Tool;
use crate::answer::{Answer, Failure, Outcome};
use crate::page::PAGE_SIZE;
use crate::schema::optional;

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
    /// An earlier version from stash_history. Works for deleted files too.
    version: Option<String>,
}

impl Tool for Read {
    async fn run(self, session: &Session) -> Outcome {
        let address: Address = self.path.parse()?;
        let range = line_range(self.start_line, self.end_line)?;
        let reading = match (optional(self.version)?, &range) {
            (Some(version), _) => Reading::At(version),
            (None, Some(_)) => Reading::Part,
            (None, None) => Reading::Whole,
        };
        let reply = session.read(&address, reading).await?;
        let answer = Answer::of_query(&reply).with("version", reply.value.version.to_string());
        let answer = answer.with_conflicts(&reply.value.conflicts);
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
