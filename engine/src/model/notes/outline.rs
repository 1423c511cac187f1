//! A note's headings, and the other names that its front matter gives it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

use crate::model::line_number;
use crate::model::merge::split_front_matter;

/// A heading of a Markdown file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Heading {
    /// Its line, from 1.
    pub line: usize,
    /// From 1, for `#`, to 6.
    pub level: usize,
    /// Its words, without markup.
    pub text: String,
}

/// In order. What only looks like one, in code or front matter, is none.
pub(crate) fn headings(text: &str) -> Vec<Heading> {
    let (front, body) = split_front_matter(text);
    let (mut all, mut open) = (Vec::new(), None);
    let (mut line, mut counted) = (line_number(front, front.len()), 0);
    for (event, range) in Parser::new_ext(body, Options::ENABLE_WIKILINKS).into_offset_iter() {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                line += line_number(&body[counted..], range.start - counted) - 1;
                counted = range.start;
                open = Some(Heading { line, level: level as usize, text: String::new() });
            }
            (Event::Text(part) | Event::Code(part), Some(heading)) => heading.text += &part,
            (Event::SoftBreak, Some(heading)) => heading.text.push(' '),
            (Event::End(TagEnd::Heading(_)), _) => all.extend(open.take()),
            _ => {}
        }
    }
    all
}

/// The lines of the front matter's `aliases` and `title`, less those keys.
pub(crate) fn aliases(text: &str) -> String {
    let (mut found, mut is_inside) = (Vec::new(), false);
    for line in split_front_matter(text).0.lines() {
        let key = line.split_once([':', '=']).filter(|_| line.starts_with(char::is_alphabetic));
        if let Some((key, _)) = key {
            is_inside = ["alias", "aliases", "title"].contains(&key.trim().to_lowercase().as_str());
        }
        found.extend(is_inside.then(|| key.map_or(line, |(_, value)| value)));
    }
    found.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &str = "---\ntags: x\nAliases:\n  - Big Apple\ndate: 1\n---\n# One *a*\n```\n# no\n```\nTwo\n---\n";

    #[test]
    fn headings_and_aliases_are_found_however_the_file_is_saved() {
        for text in [NOTE.to_owned(), format!("\u{feff}{}", NOTE.trim_end().replace('\n', "\r\n"))]
        {
            let found = headings(&text).into_iter().map(|it| (it.line, it.level, it.text));
            assert_eq!(Vec::from_iter(found), [(7, 1, "One a".into()), (11, 2, "Two".into())]);
            assert_eq!(aliases(&text).trim(), "- Big Apple");
        }
    }
}
