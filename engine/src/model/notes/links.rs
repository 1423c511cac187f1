//! The links in a note: where each leads, and how to spell it so that it leads elsewhere.

use std::collections::HashMap;
use std::ops::Range;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use unicode_normalization::UnicodeNormalization;

const EXTENSION: &str = ".md";

/// A wikilink, or a Markdown link that has no scheme.
#[derive(Debug)]
pub(crate) struct Link<'a> {
    /// Where its target is in the note, without any `#heading` or label.
    pub(crate) range: Range<usize>,
    written: &'a str,
    style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Wiki,
    Markdown,
    /// In angle brackets, where a space may stand as it is.
    Bracketed,
}

/// The links outside code, in order.
pub(crate) fn links(text: &str) -> Vec<Link<'_>> {
    let body = text.trim_start_matches('\u{feff}');
    let parser = Parser::new_ext(body, Options::ENABLE_WIKILINKS | Options::ENABLE_FOOTNOTES);
    let after = |mark: &str, span: &Range<usize>| {
        Some(span.start + body[span.clone()].rfind(mark)? + 2..span.end)
    };
    let definitions = parser.reference_definitions().iter();
    let mut spans: Vec<_> =
        definitions.map(|(_, it)| (after("]:", &it.span), Style::Markdown)).collect();
    for (event, span) in parser.into_offset_iter() {
        let Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. }) = event else {
            continue;
        };
        match link_type {
            LinkType::WikiLink { .. } => spans.push((after("[[", &span), Style::Wiki)),
            LinkType::Inline => {
                spans.push((after("](", &(span.start..span.end - 1)), Style::Markdown));
            }
            _ => {}
        }
    }
    let mark = text.len() - body.len();
    let read = |(span, style): (Option<Range<usize>>, _)| {
        Link::read(text, span.map(|it| it.start + mark..it.end + mark)?, style)
    };
    let mut links: Vec<_> = spans.into_iter().filter_map(read).collect();
    links.sort_by_key(|link| link.range.start);
    links.dedup_by(|next, kept| next.range.start < kept.range.end);

    links
}

impl<'a> Link<'a> {
    /// A link to a target that a Markdown parser has already taken out of its note.
    pub(crate) fn to(written: &'a str, is_wiki: bool) -> Self {
        Self { range: 0..0, written, style: if is_wiki { Style::Wiki } else { Style::Markdown } }
    }

    /// The link whose target is the first thing in `span`.
    fn read(text: &'a str, span: Range<usize>, style: Style) -> Option<Self> {
        let rest = text[span.clone()].trim_start();
        let (rest, style, ends) = match (style, rest.strip_prefix('<')) {
            (Style::Wiki, _) => (rest, style, "#|]\\"),
            (_, Some(rest)) => (rest, Style::Bracketed, "#?>"),
            (_, None) => (rest, style, "#? \t\r\n"),
        };
        let (start, written) =
            (span.end - rest.len(), rest.split(|c| ends.contains(c)).next()?.trim_end());
        let is_outside = style != Style::Wiki
            && (written.starts_with("//") || written.split('/').next()?.contains(':'));
        (!written.is_empty() && !is_outside).then_some(Self {
            range: start..start + written.len(),
            written,
            style,
        })
    }

    fn decoded(&self) -> String {
        match self.style {
            Style::Wiki => self.written.nfc().collect(),
            _ => percent_decode_str(&self.written.replace('\\', ""))
                .decode_utf8_lossy()
                .nfc()
                .collect(),
        }
    }

    /// The [`link_name`] of any file that it could lead to.
    pub(crate) fn name(&self) -> String {
        link_name(&self.decoded())
    }

    /// The file that it leads to from the note at `source`.
    pub(crate) fn target<'f>(&self, source: &str, files: &Files<'f>) -> Option<&'f str> {
        let written = self.decoded();
        let spellings = [format!("{written}{EXTENSION}"), written];
        let exact = spellings.iter().rev().find_map(|it| files.at(&join(source, it)?));
        match self.style {
            Style::Wiki => {
                exact.or_else(|| spellings.iter().find_map(|it| files.nearest(source, it)))
            }
            _ => exact,
        }
    }

    /// Its target in the same style, so that it leads from `source` to `target`. `None` if no such
    /// link can name that file.
    pub(crate) fn respelled(
        &self,
        source: &str,
        target: &str,
        files: &Files<'_>,
    ) -> Option<String> {
        let has_extension = self.written.to_lowercase().ends_with(EXTENSION);
        let short = target.strip_suffix(EXTENSION).filter(|_| !has_extension).unwrap_or(target);
        let near = relative(source, short);
        let dotted = if near.starts_with("../") { near.clone() } else { format!("./{near}") };
        let escaped = |path: &str| {
            let is_special =
                |c| "%#?<>():".contains(c) || (c == ' ' && self.style == Style::Markdown);
            path.chars()
                .map(|c| if is_special(c) { format!("%{:02X}", c as u8) } else { c.into() })
                .collect()
        };
        let spellings: Vec<String> = match (self.style, self.written.as_bytes()) {
            (Style::Wiki, _) if short.contains(['#', '|', '[', ']']) => Vec::new(),
            (Style::Wiki, [b'.', b'.' | b'/', ..]) => vec![dotted],
            (Style::Wiki, written) => {
                // A vault may be one directory of a stash, so the shortest path that will do is taken.
                let tails =
                    short.rmatch_indices('/').map(|(at, _)| &short[at + 1..]).chain([short]);
                let fewest = usize::from(written.contains(&b'/') && short.contains('/'));
                tails.skip(fewest).map(str::to_owned).chain([dotted]).collect()
            }
            (_, [b'/', ..]) => vec![escaped(&format!("/{short}"))],
            (_, [b'.', b'/', ..]) => vec![escaped(&dotted)],
            _ => vec![escaped(&near)],
        };
        spellings.into_iter().find(|written| {
            Link { written, range: self.range.clone(), style: self.style }.target(source, files)
                == Some(target)
        })
    }
}

/// The paths that links can lead to, by their [`link_name`].
#[derive(Debug, Default)]
pub(crate) struct Files<'a>(HashMap<String, Vec<&'a str>>);

impl<'a> Files<'a> {
    pub(crate) fn new(paths: impl Iterator<Item = &'a str>) -> Self {
        let mut files = Self::default();
        paths.for_each(|path| files.0.entry(link_name(path)).or_default().push(path));
        files
    }

    fn namesakes(&self, path: &str) -> impl Iterator<Item = &'a str> {
        self.0.get(&link_name(path)).into_iter().flatten().copied()
    }

    /// The file at a path, in that case if possible.
    fn at(&self, path: &str) -> Option<&'a str> {
        let lower = path.to_lowercase();
        self.namesakes(path).filter(|it| it.to_lowercase() == lower).min_by_key(|it| *it != path)
    }

    /// Of the files whose paths end so, the one that is fewest steps from `source`.
    fn nearest(&self, source: &str, end: &str) -> Option<&'a str> {
        let suffix = format!("/{}", end.to_lowercase());
        let matching =
            self.namesakes(end).filter(|it| format!("/{it}").to_lowercase().ends_with(&suffix));
        matching.min_by_key(|it| (relative(source, it).matches('/').count(), *it))
    }
}

/// What all the ways to spell a link to a path have in common.
pub(crate) fn link_name(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
    name.trim_end_matches(EXTENSION).to_owned()
}

/// Where `path` leads from the file at `source`, unless that is out of the stash.
fn join(source: &str, path: &str) -> Option<String> {
    let mut parts: Vec<&str> = source.split('/').filter(|_| !path.starts_with('/')).collect();
    parts.pop();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

fn relative(source: &str, target: &str) -> String {
    let (mut source, mut target) = (source, target);
    while let Some(((here, rest), (there, more))) =
        source.split_once('/').zip(target.split_once('/'))
        && here == there
    {
        (source, target) = (rest, more);
    }
    "../".repeat(source.matches('/').count()) + target
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::properties::seeded(2000))]

        #[test]
        fn any_text_gives_targets_that_are_apart(text in r"(\[|\]|\[\[|\]\]|\]\(|\]:|\)|!|<|>|é|a|\||#| |\n|`){0,24}") {
            let links = links(&text);
            prop_assert!(links.iter().all(|link| text[link.range.clone()] == *link.written));
            prop_assert!(links.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
        }
    }
}
