//! Telling the harmless HTML in a note from all else, which is shown as the text that it is.

use std::sync::LazyLock;

use regex::Regex;

/// Tags that only shape text. They are written anew, without their attributes.
const PLAIN: &str = "abbr b big blockquote br caption center cite code dd del details div dl dt em \
    figcaption figure font h1 h2 h3 h4 h5 h6 hr i ins kbd li mark ol p pre q s samp small span strike \
    strong sub summary sup table tbody td tfoot th thead tr tt u ul var";

const ATTRIBUTE: &str = r#"\s+([\w:-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'<>]+)))?"#;

#[expect(clippy::expect_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let tag =
        format!(r"(?s)<!--.*?-->|<(?<end>/?)(?<name>\w+)(?<attributes>(?:{ATTRIBUTE})*)\s*/?>");
    [&*tag, ATTRIBUTE].map(|pattern| Regex::new(pattern).expect("it is valid"))
});

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    /// It may have character references.
    Text(&'a str),
    Plain {
        name: &'static str,
        is_end: bool,
    },
    Link(&'a str),
    LinkEnd,
    Image {
        source: &'a str,
        alt: &'a str,
    },
}

/// Comments are left out.
pub(super) fn pieces(html: &str) -> Vec<Piece<'_>> {
    let ([tag, attribute], mut pieces, mut at) = (&*PATTERNS, Vec::new(), 0);
    for found in tag.captures_iter(html) {
        let whole = found.get_match();
        pieces.push(Piece::Text(&html[at..whole.start()]));
        at = whole.end();
        let (Some(name), Some(attributes)) = (found.name("name"), found.name("attributes")) else {
            continue;
        };
        let pairs = Vec::from_iter(attribute.captures_iter(attributes.as_str()).map(|it| {
            (
                it[1].to_lowercase(),
                (2..5).find_map(|group| it.get(group)).map_or("", |it| it.as_str()),
            )
        }));
        let value = |wanted: &str| pairs.iter().find(|it| it.0 == wanted).map_or("", |it| it.1);
        let is_end = !found["end"].is_empty();
        pieces.push(match &*name.as_str().to_lowercase() {
            _ if pairs.iter().any(|(name, _)| name.starts_with("on")) => {
                Piece::Text(whole.as_str())
            }
            "a" if is_end => Piece::LinkEnd,
            "a" if value("href").is_empty() || whole.as_str().ends_with("/>") => continue,
            "a" => Piece::Link(value("href")),
            "img" if !is_end => Piece::Image { source: value("src"), alt: value("alt") },
            name => match PLAIN.split(' ').find(|plain| *plain == name) {
                Some(name) => Piece::Plain { name, is_end },
                None => Piece::Text(whole.as_str()),
            },
        });
    }
    pieces.push(Piece::Text(&html[at..]));
    pieces
}
