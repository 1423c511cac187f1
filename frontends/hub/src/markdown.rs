//! Markdown as HTML that is safe to put in a page, and as one line of plain text.
//!
//! No markup of the source gets through. Every tag in the result is written by the renderer or by
//! this module, and the only attribute that carries the source's text is a checked `href`.

use pulldown_cmark::{
    Alignment, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, html,
};
use url::Url;

/// Longer text is shown as it is, without being parsed.
pub(crate) const MAX_PARSED: usize = 1 << 20;

const PREVIEW_CHARS: usize = 140;
pub(crate) const OPTIONS: Options =
    Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

const PLAIN_BLOCK: Event<'static> = Event::Start(Tag::CodeBlock(CodeBlockKind::Indented));

pub(crate) fn to_html(markdown: &str) -> String {
    let mut output = String::new();
    if markdown.len() > MAX_PARSED {
        let block = [PLAIN_BLOCK, Event::Text(markdown.into()), Event::End(TagEnd::CodeBlock)];
        html::push_html(&mut output, block.into_iter());
    } else {
        let mut links = Links::default();
        html::push_html(&mut output, parse(markdown).map(|event| defuse(event, &mut links)));
    }
    output
}

/// The opening words, without their marks.
pub(crate) fn preview(markdown: &str) -> String {
    let mut words = String::new();
    for event in parse(&markdown[..markdown.floor_char_boundary(8 * PREVIEW_CHARS)]) {
        match event {
            Event::Text(it) | Event::Code(it) | Event::Html(it) | Event::InlineHtml(it) => {
                words += &it;
            }
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. })
            | Event::End(_) => {}
            _ => words.push(' '),
        }
    }
    one_line(&words)
}

/// The opening words of plain text.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced =
        words.filter(|word| !word.is_empty()).flat_map(|word| " ".chars().chain(word.chars()));
    let mut chars = spaced.skip(1);
    let mut line: String = chars.by_ref().take(PREVIEW_CHARS).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, OPTIONS)
}

pub(crate) fn defuse<'a>(event: Event<'a>, links: &mut Links) -> Event<'a> {
    match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) | Event::Start(Tag::CodeBlock(_)) => PLAIN_BLOCK,
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        // An image would be fetched unasked, with whatever an agent had put in its address.
        Event::Start(Tag::Link { link_type, dest_url, .. })
        | Event::Start(Tag::Image { link_type, dest_url, .. }) => {
            let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
            Event::InlineHtml(links.open(&format!("{scheme}{dest_url}")).into())
        }
        Event::End(TagEnd::Link | TagEnd::Image) => Event::InlineHtml(links.close().into()),
        // Alignment is written as an inline style, which the page's policy forbids.
        Event::Start(Tag::Table(columns)) => {
            Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
        }
        Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
        other => other,
    }
}

/// The links and images that are open. Only the outermost can become an anchor.
#[derive(Default)]
pub(crate) struct Links {
    depth: usize,
    is_anchor: bool,
}

impl Links {
    /// The tag that opens a link to the web or to a mail address, if that is where it leads.
    pub(crate) fn open(&mut self, destination: &str) -> String {
        let is_safe = |url: &Url| matches!(url.scheme(), "http" | "https" | "mailto");
        let href = Url::parse(destination).ok().filter(is_safe).map(|url| {
            let href = url.as_str().replace('&', "&amp;").replace('"', "%22");
            href.replace('<', "%3C").replace('>', "%3E")
        });
        self.open_with(
            href.map(|href| format!(r#"href="{href}" target="_blank" rel="noopener noreferrer""#)),
        )
    }

    pub(crate) fn open_with(&mut self, attributes: Option<String>) -> String {
        self.depth += 1;
        let attributes = attributes.filter(|_| self.depth == 1);
        self.is_anchor |= attributes.is_some();
        attributes.map(|attributes| format!("<a {attributes}>")).unwrap_or_default()
    }

    pub(crate) fn close(&mut self) -> &'static str {
        self.depth = self.depth.saturating_sub(1);
        if self.depth == 0 && std::mem::take(&mut self.is_anchor) { "</a>" } else { "" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPENS_APART: &str = r#"target="_blank" rel="noopener noreferrer""#;

    #[test]
    fn raw_html_is_shown_as_text() {
        assert_eq!(to_html("**a** <b>"), "<p><strong>a</strong> &lt;b&gt;</p>\n");
        assert_eq!(
            to_html("<script>x</script>"),
            "<pre><code>&lt;script&gt;x&lt;/script&gt;</code></pre>\n"
        );
    }

    #[test]
    fn only_web_and_mail_links_are_links() {
        for target in ["javascript:x", "JaVa&#9;Script:x", "data:text/html,x", "#/pair/1", "//a.b"]
        {
            assert_eq!(to_html(&format!("[a](<{target}>)")), "<p>a</p>\n", "{target}");
        }
        assert_eq!(
            to_html("<a@b.example>"),
            format!("<p><a href=\"mailto:a@b.example\" {OPENS_APART}>a@b.example</a></p>\n")
        );
    }

    #[test]
    fn an_image_becomes_a_link_unless_it_is_inside_one() {
        let link = format!("<p><a href=\"https://a.example/?x&amp;y\" {OPENS_APART}>alt</a></p>\n");
        assert_eq!(to_html("![alt](https://a.example/?x&y)"), link);
        assert_eq!(to_html("[![alt](https://b.example)](https://a.example/?x&y)"), link);
    }

    #[test]
    fn no_mixture_of_hostile_pieces_yields_another_tag_or_attribute() {
        let pieces = [
            "<img src=x onerror=y>",
            "\n\n",
            "```\"><i x=",
            "\n",
            "[a](",
            "![",
            "](",
            ")",
            "<",
            ">",
            "mailto:\"onclick=\"y",
            "https://a.b/\"x",
            " \"t\"",
            "|a|\n|:-:|\n|",
            "- [x] ",
            "<!--",
        ];
        let plain = "p pre code ul li table thead tbody tr th td blockquote a em";
        for number in 0..pieces.len().pow(4) {
            let source: String = (0..4).map(|place| pieces[number >> (4 * place) & 15]).collect();
            for tag in to_html(&source).split('<').skip(1).map(|it| it.split_once('>').unwrap().0) {
                let is_safe =
                    match tag.strip_prefix("a href=\"").and_then(|it| it.split_once("\" ")) {
                        Some((href, rest)) => rest == OPENS_APART && !href.contains('"'),
                        None => plain.split(' ').any(|name| name == tag.trim_start_matches('/')),
                    };
                assert!(is_safe, "<{tag}> from {source:?}");
            }
        }
    }

    #[test]
    fn huge_text_is_escaped_without_being_parsed() {
        assert!(to_html(&"<*a*>".repeat(MAX_PARSED / 4)).starts_with("<pre><code>&lt;*a*&gt;"));
    }

    #[test]
    fn a_preview_is_one_short_line_of_words() {
        assert_eq!(preview("# Done\n\nI **fix**ed `it`:\n- a\n- b"), "Done I fixed it: a b");
        assert_eq!(preview(&"€".repeat(9000)), "€".repeat(PREVIEW_CHARS) + "…");
        assert_eq!(one_line(" a\0\x1b\n b "), "a b");
    }
}
