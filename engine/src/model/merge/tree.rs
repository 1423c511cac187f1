//! The shape that JSON, YAML and TOML share: nested entries that account for every byte.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use super::data::Syntax;

/// A part of a text, and the byte at which it starts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span<'a> {
    pub(super) at: usize,
    pub(super) text: &'a str,
}

impl Span<'_> {
    pub(super) fn end(self) -> usize {
        self.at + self.text.len()
    }

    pub(super) fn range(self) -> Range<usize> {
        self.at..self.end()
    }

    /// Splits off the white space at the start.
    pub(super) fn split_space(self) -> (Self, Self) {
        let (space, rest) =
            self.text.split_at(self.text.len() - self.text.trim_ascii_start().len());
        (Self { at: self.at, text: space }, Self { at: self.at + space.len(), text: rest })
    }
}

pub(super) struct Document<'a> {
    /// It starts at the first byte.
    pub(super) root: Node<'a>,
    pub(super) tail: Span<'a>,
    pub(super) syntax: Syntax,
}

/// A value, with all that lies between it and its key.
pub(super) struct Node<'a> {
    pub(super) span: Span<'a>,
    /// Equal for values that differ only in layout and comments.
    pub(super) digest: u64,
    /// How many entries it holds, at any depth.
    pub(super) size: usize,
    /// `None` for a value that merges as a whole.
    pub(super) collection: Option<Box<Collection<'a>>>,
}

/// In the text, `open` is followed by the entries and then by `close`.
pub(super) struct Collection<'a> {
    pub(super) shape: Shape,
    pub(super) layout: Layout,
    pub(super) open: Span<'a>,
    pub(super) entries: Vec<Entry<'a>>,
    pub(super) close: Span<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Map,
    List,
    /// The documents of a YAML file that has several.
    Documents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// Between brackets, with commas.
    Commas,
    /// Each entry on its own lines, which must start at this column.
    Lines(usize),
}

/// The spans are in the order of the text.
pub(super) struct Entry<'a> {
    /// Empty in a list.
    pub(super) key: String,
    pub(super) is_first: bool,
    /// Whether this is a TOML table with a header, which no plain key can follow.
    pub(super) is_section: bool,
    pub(super) space: Span<'a>,
    /// The comments above, with the white space after them.
    pub(super) comment: Span<'a>,
    /// The key and its colon, a list's dash, or a table's header.
    pub(super) head: Span<'a>,
    pub(super) value: Node<'a>,
    pub(super) comma: Span<'a>,
    /// The comment on the rest of the line.
    pub(super) remark: Span<'a>,
}

impl Node<'_> {
    pub(super) fn shape(&self) -> Option<Shape> {
        self.collection.as_ref().map(|collection| collection.shape)
    }

    /// Whether this value's entries, if it has any, can be found again in a later one.
    pub(super) fn can_precede(&self, later: &Self) -> bool {
        self.size == 0 || self.shape() == later.shape()
    }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Where a parser found a collection.
pub(super) struct Bounds {
    /// Where the value starts: right after its key's colon.
    pub(super) start: usize,
    /// Where its first entry can start.
    pub(super) inside: usize,
    /// Where it ends, if a bracket closes it.
    pub(super) end: Option<usize>,
}

/// Builds the nodes of one text. Positions that do not fit the text give a node with no entries.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    /// Whether comments start with a slash, as in JSON, or with `#`.
    pub(super) has_slashes: bool,
}

impl<'a> Source<'a> {
    pub(super) fn span(self, range: Range<usize>) -> Span<'a> {
        Span { at: range.start, text: self.text.get(range).unwrap_or_default() }
    }

    pub(super) fn rest(self, at: usize) -> &'a str {
        self.text.get(at..).unwrap_or_default()
    }

    /// The first byte from `at` on that is neither white space nor in a comment.
    pub(super) fn skip(self, mut at: usize) -> usize {
        loop {
            at += self.rest(at).len() - self.rest(at).trim_ascii_start().len();
            match self.comment_length(at) {
                Some(length) => at += length,
                None => return at,
            }
        }
    }

    /// Where the first entry after `at` starts, with the comments that no blank line parts from it.
    /// Those above are about the whole file.
    pub(super) fn after_preamble(self, at: usize) -> usize {
        let at = if at == 0 { 0 } else { self.remark(at).end() };
        let comments = self.span(at..self.skip(at)).text;
        let blank = comments.rfind("\n\n").max(comments.rfind("\n\r\n")).unwrap_or(0);
        let is_all = self.rest(at + comments.len()).is_empty();
        at + comments.len() - if is_all { 0 } else { comments[blank..].trim_ascii_start().len() }
    }

    /// Where a key's value starts, if the key ends at `at`.
    pub(super) fn after_colon(self, at: usize) -> usize {
        let colon = self.skip(at);
        if self.rest(colon).starts_with(':') { colon + 1 } else { at }
    }

    pub(super) fn scalar(self, range: Range<usize>) -> Node<'a> {
        let span = self.span(range);
        Node { span, digest: digest(span.text.trim_ascii()), size: 0, collection: None }
    }

    pub(super) fn document(self, root: Node<'a>, syntax: Syntax) -> Document<'a> {
        let is_whole = root.span.at == 0 && self.text.is_char_boundary(root.span.end());
        let root = if is_whole { root } else { self.scalar(0..self.text.len()) };
        Document { tail: self.span(root.span.end()..self.text.len()), root, syntax }
    }

    /// `None` if a map has a key twice.
    pub(super) fn collection(
        self,
        shape: Shape,
        layout: Layout,
        bounds: Bounds,
        values: Vec<(String, Node<'a>)>,
    ) -> Option<Node<'a>> {
        let mut keys = HashSet::new();
        if shape == Shape::Map && !values.iter().all(|(key, _)| keys.insert(key)) {
            return None;
        }
        let digests: Vec<_> = values.iter().map(|(key, value)| (key, value.digest)).collect();
        let digest = digest((shape, digests));
        let size = values.iter().map(|(_, value)| value.size + 1).sum();

        // A comment that starts its line belongs to the entry below it.
        let opens_line =
            self.text.get(..bounds.inside).is_none_or(|it| it.is_empty() || it.ends_with('\n'));
        let inside = if opens_line { bounds.inside } else { self.remark(bounds.inside).end() };
        let open = self.span(bounds.start..inside);
        let (mut at, mut length) = (inside, open.text.len());
        let mut entries = Vec::with_capacity(values.len());
        for (key, value) in values {
            let entry = self.entry(at, key, value, layout, entries.is_empty());
            let Entry { space, comment, head, comma, remark, .. } = entry;
            let spans = [space, comment, head, entry.value.span, comma, remark];
            length += spans.iter().map(|span| span.text.len()).sum::<usize>();
            at = remark.end();
            entries.push(entry);
        }
        let end = bounds.end.unwrap_or(at);
        let (span, close) = (self.span(bounds.start..end), self.span(at..end));
        let is_plain = |entry: &Entry<'_>| entry.comma.text.trim_ascii().len() <= 1;
        let fits = length + close.text.len() == span.text.len() && entries.iter().all(is_plain);
        let collection = fits.then(|| Box::new(Collection { shape, layout, open, entries, close }));
        Some(Node { span, digest, size, collection })
    }

    fn entry(
        self,
        at: usize,
        key: String,
        value: Node<'a>,
        layout: Layout,
        is_first: bool,
    ) -> Entry<'a> {
        let start = self.skip(at).min(value.span.at);
        let (space, comment) = self.span(at..start).split_space();
        let head = self.span(start..value.span.at);
        let end = value.span.end();
        let next = if layout == Layout::Commas { self.skip(end) } else { end };
        let has_comma = layout == Layout::Commas && self.rest(next).starts_with(',');
        let comma = self.span(end..if has_comma { next + 1 } else { end });
        let remark = self.remark(comma.end());
        Entry { key, is_first, is_section: false, space, comment, head, value, comma, remark }
    }

    /// The comments and spaces from `at` to the end of the line, if nothing else is there.
    fn remark(self, at: usize) -> Span<'a> {
        let mut end = at;
        loop {
            end += self.rest(end).len() - self.rest(end).trim_start_matches([' ', '\t']).len();
            match self.comment_length(end) {
                Some(length) => end += length,
                None if self.rest(end).starts_with(['\r', '\n']) => return self.span(at..end),
                None if self.rest(end).is_empty() => return self.span(at..end),
                None => return self.span(at..at),
            }
        }
    }

    fn comment_length(self, at: usize) -> Option<usize> {
        let rest = self.rest(at);
        if rest.starts_with(if self.has_slashes { "//" } else { "#" }) {
            Some(rest.find(['\r', '\n']).unwrap_or(rest.len()))
        } else if self.has_slashes {
            rest.strip_prefix("/*")?.find("*/").map(|length| length + 4)
        } else {
            None
        }
    }
}
