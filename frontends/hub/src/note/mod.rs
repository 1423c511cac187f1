//! A note as HTML that is safe to put in a page, and that reads as it does in an editor.
//!
//! As with [an agent's Markdown](crate::markdown), every tag is written here or by the renderer. A
//! link or an image within the stash has no address: it has its number among the note's
//! [`links`](Note::links), for the app to give it one.

mod properties;
mod tags;

use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pulldown_cmark::{
    CowStr, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset, html,
};
use regex::Regex;
use stash_engine::split_front_matter;
use stash_relay::NoteLink;

use self::tags::Piece;
use crate::markdown::{self, Links, MAX_PARSED};

const OPTIONS: Options =
    markdown::OPTIONS.union(Options::ENABLE_WIKILINKS).union(Options::ENABLE_FOOTNOTES);
const MAX_LINKS: usize = 5000;

/// What vaults add within a line: a highlight, a comment, a callout's kind and a block's id.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
static MARKS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"==(?<mark>[^=\s](?:[^=]*[^=\s])?)==|%%.*?%%|^\[!(?<kind>[\w-]+)\][+-]?|(?:^|\s)(?<id>\^[\w-]+)$")
        .expect("it is valid")
});

pub(crate) struct Note {
    pub(crate) html: String,
    pub(crate) links: Vec<NoteLink>,
}

#[derive(Default)]
struct Renderer<'a> {
    events: Vec<Event<'a>>,
    links: Vec<NoteLink>,
    anchors: Links,
    /// The lines so far of a block of HTML, whose tags may span them.
    block: Option<String>,
    is_code: bool,
    /// For each link or image that is open, the tag that closes it.
    open: Vec<Option<&'static str>>,
    /// Whether a link in HTML is open. One that the note never closes ends with its block.
    is_in_anchor: bool,
}

impl Note {
    pub(crate) fn render(text: &str) -> Self {
        if text.len() > MAX_PARSED {
            return Self { html: markdown::to_html(text), links: Vec::new() };
        }
        let (front_matter, body) = split_front_matter(text.trim_start_matches('\u{feff}'));
        let mut renderer = Renderer::default();
        renderer.front_matter(front_matter);
        let (mut line, mut counted) = (1 + front_matter.matches('\n').count(), 0);
        for (event, span) in
            TextMergeWithOffset::new(Parser::new_ext(body, OPTIONS).into_offset_iter())
        {
            let is_block = matches!(
                event,
                Event::Start(
                    Tag::Paragraph
                        | Tag::Heading { .. }
                        | Tag::Item
                        | Tag::CodeBlock(_)
                        | Tag::TableCell
                )
            );
            renderer.take(event);
            // So that a place can be found by its line, from a search or from the editor.
            if is_block && span.start >= counted {
                line += body[counted..span.start].matches('\n').count();
                counted = span.start;
                renderer.tag(format!(r#"<span data-line="{line}"></span>"#));
            }
        }
        let mut html = String::new();
        html::push_html(&mut html, renderer.events.into_iter());
        Self { html, links: renderer.links }
    }
}

impl<'a> Renderer<'a> {
    fn front_matter(&mut self, text: &'a str) {
        let Some(rows) = properties::rows(text) else {
            if !text.is_empty() {
                self.tag("<pre><code>");
                self.events.push(Event::Text(text.into()));
                self.tag("</code></pre>");
            }
            return;
        };
        self.tag(r#"<table data-kind="properties"><tbody>"#);
        for (name, values) in rows {
            self.tag("<tr><th>");
            self.events.push(Event::Text(name.into()));
            self.tag("</th><td>");
            for (index, value) in values.into_iter().enumerate() {
                self.tag(if index > 0 { ", " } else { "" });
                let wiki = value.strip_prefix("[[").and_then(|it| it.strip_suffix("]]"));
                let (target, label) =
                    wiki.map_or((&*value, &*value), |it| it.split_once('|').unwrap_or((it, it)));
                let start = if wiki.is_some() {
                    self.link(target, true)
                } else {
                    self.anchors.open(target)
                };
                self.tag(start);
                self.events.push(Event::Text(label.to_owned().into()));
                let end = self.anchors.close();
                self.tag(end);
            }
            self.tag("</td></tr>");
        }
        self.tag("</tbody></table>");
    }

    fn take(&mut self, event: Event<'a>) {
        if matches!(
            event,
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::TableCell)
        ) {
            self.end_anchor();
        }
        match event {
            Event::Start(Tag::HtmlBlock) => self.block = Some(String::new()),
            Event::Html(line) | Event::Text(line) if self.block.is_some() => {
                self.block.get_or_insert_default().push_str(&line);
            }
            Event::End(TagEnd::HtmlBlock) => {
                let block = self.block.take().unwrap_or_default();
                self.html(&block);
                self.end_anchor();
            }
            Event::Html(tag) | Event::InlineHtml(tag) => self.html(&tag),
            Event::Text(text) if !self.is_code => self.text(&text),
            Event::Start(Tag::Link { link_type, dest_url, .. }) if link_type != LinkType::Email => {
                let start = self.link(&dest_url, matches!(link_type, LinkType::WikiLink { .. }));
                self.open.push(None);
                self.tag(start);
            }
            Event::Start(Tag::Image { link_type, dest_url, .. }) => {
                self.image(&dest_url, matches!(link_type, LinkType::WikiLink { .. }));
            }
            Event::End(TagEnd::Link) => self.close(),
            Event::End(TagEnd::Image) => self.end_image(),
            Event::FootnoteReference(name) => {
                self.tag(format!(r#"<sup><a data-heading="{}">"#, encoded(&format!("[^{name}]"))));
                self.events.push(Event::Text(name));
                self.tag("</a></sup>");
            }
            Event::Start(Tag::FootnoteDefinition(name)) => {
                self.tag(format!(
                    r#"<div data-kind="footnote" data-anchor="{}"><sup>"#,
                    encoded(&format!("[^{name}]"))
                ));
                self.events.push(Event::Text(name));
                self.tag("</sup>");
            }
            Event::End(TagEnd::FootnoteDefinition) => self.tag("</div>"),
            event => {
                self.is_code = matches!(event, Event::Start(Tag::CodeBlock(_)))
                    || self.is_code && matches!(event, Event::Text(_));
                self.events.push(markdown::defuse(event, &mut self.anchors));
            }
        }
    }

    fn text(&mut self, text: &str) {
        let mut at = 0;
        for found in MARKS.captures_iter(text) {
            self.plain(&text[at..found.get_match().start()]);
            at = found.get_match().end();
            for (group, tag) in [("mark", "mark"), ("kind", "strong")] {
                if let Some(inside) = found.name(group) {
                    self.tag(format!(r#"<{tag} data-kind="{group}">"#));
                    self.plain(inside.as_str());
                    self.tag(format!("</{tag}>"));
                }
            }
            if let Some(id) = found.name("id") {
                self.tag(format!(r#"<span data-anchor="{}"></span>"#, encoded(id.as_str())));
            }
        }
        if at < text.len() {
            self.plain(&text[at..]);
        }
    }

    fn html(&mut self, html: &str) {
        for piece in tags::pieces(html) {
            match piece {
                Piece::Text(text) => self.tag(text.replace('<', "&lt;").replace('>', "&gt;")),
                Piece::Plain { name, is_end } => {
                    self.tag(format!("<{}{name}>", if is_end { "/" } else { "" }));
                }
                Piece::Link(href) => {
                    self.end_anchor();
                    let start = self.link(&href.replace("&amp;", "&"), false);
                    self.is_in_anchor = true;
                    self.tag(start);
                }
                Piece::LinkEnd => self.end_anchor(),
                Piece::Image { source, alt } => {
                    self.image(&source.replace("&amp;", "&"), false);
                    self.plain(alt);
                    self.end_image();
                }
            }
        }
    }

    /// The tag that opens a link.
    fn link(&mut self, destination: &str, is_wiki: bool) -> String {
        match self.within_stash(destination, is_wiki) {
            Some(attributes) => self.anchors.open_with(Some(attributes)),
            None => self.anchors.open(destination),
        }
    }

    /// One from the web stays a link, since fetching it would tell its server what is being read.
    fn image(&mut self, source: &str, is_wiki: bool) {
        let (start, end) = match self.within_stash(source, is_wiki) {
            Some(attributes) => {
                (format!(r#"<span data-kind="embed" {attributes}>"#), Some("</span>"))
            }
            None => (self.anchors.open(source), None),
        };
        self.open.push(end);
        self.tag(start);
    }

    /// One that cannot be shown must not vanish for want of a description.
    fn end_image(&mut self) {
        if !matches!(self.events.last(), Some(Event::Text(text)) if !text.is_empty()) {
            self.plain("image");
        }
        self.close();
    }

    fn end_anchor(&mut self) {
        if std::mem::take(&mut self.is_in_anchor) {
            let end = self.anchors.close();
            self.tag(end);
        }
    }

    fn close(&mut self) {
        let end = self.open.pop().flatten().unwrap_or_else(|| self.anchors.close());
        self.tag(end);
    }

    /// The attributes of a link that has no scheme.
    fn within_stash(&mut self, destination: &str, is_wiki: bool) -> Option<String> {
        // In a table, the bar before a wikilink's label is escaped.
        let destination = destination.trim_end_matches('\\');
        let (target, heading) = destination.split_once('#').unwrap_or((destination, ""));
        let is_outside =
            !is_wiki && (target.starts_with("//") || target.split('/').next()?.contains(':'));
        if is_outside || destination.is_empty() || self.links.len() >= MAX_LINKS {
            return None;
        }
        let heading = heading.rsplit('#').next().unwrap_or_default();
        let heading = format!(
            r#"data-heading="{}""#,
            encoded(&percent_decode_str(heading).decode_utf8_lossy())
        );
        let target = if is_wiki { target.trim() } else { target.split('?').next()? };
        if target.is_empty() {
            return Some(heading);
        }
        self.links.push(NoteLink { target: target.to_owned(), is_wiki });
        Some(format!(r#"data-link="{}" {heading}"#, self.links.len() - 1))
    }

    fn plain(&mut self, text: &str) {
        self.events.push(Event::Text(text.to_owned().into()));
    }

    fn tag(&mut self, tag: impl Into<CowStr<'a>>) {
        self.events.push(Event::InlineHtml(tag.into()));
    }
}

/// Text as an attribute's value, in characters that mean nothing there.
fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

#[cfg(test)]
mod tests;
