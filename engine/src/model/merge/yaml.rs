//! Reads YAML into a tree.

use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::data::Syntax;
use super::tree::{Bounds, Document, Layout, Node, Shape, Source};

/// An event, and its bytes.
type Located<'a> = (Event<'a>, Range<usize>);

pub(super) fn parse(text: &str) -> Option<Document<'_>> {
    let source = Source { text, has_slashes: false };
    let events = Parser::new_from_str(text).map_while(|event| {
        let (event, span) = event.ok()?;
        Some((event, span.byte_range().unwrap_or_default()))
    });
    let mut reader = Reader { source, events: &mut events.filter(|(event, _)| is_data(event)) };
    let mut documents: Vec<(String, Node<'_>)> = Vec::new();
    loop {
        match reader.events.next()? {
            (Event::StreamEnd { .. }, _) => break,
            (Event::DocumentStart { explicit, .. }, range) => {
                let after = documents.last().map(|(_, last)| last.span.end());
                let content = if explicit { range.end } else { after.unwrap_or(0) };
                let event = reader.events.next()?;
                let start = after.map_or(0, |after| source.skip(after));
                documents.push((String::new(), reader.node(event, start, content, true)?));
            }
            _ => {}
        }
    }
    let bounds = |inside| Bounds { start: 0, inside, end: None };
    let root = match documents.len() {
        0 => source.collection(Shape::Map, Layout::Lines(0), bounds(text.len()), documents)?,
        1 => documents.pop()?.1,
        _ => source.collection(Shape::Documents, Layout::Lines(0), bounds(0), documents)?,
    };
    Some(source.document(root, Syntax::Strict))
}

/// Another crate in the build may turn on the parser's events for comments.
fn is_data(event: &Event<'_>) -> bool {
    event.is_node()
        || matches!(
            event,
            Event::SequenceEnd { .. }
                | Event::MappingEnd { .. }
                | Event::DocumentStart { .. }
                | Event::StreamEnd { .. }
        )
}

struct Reader<'a, 'e> {
    source: Source<'a>,
    events: &'e mut dyn Iterator<Item = Located<'a>>,
}

impl<'a> Reader<'a, '_> {
    /// The node that an event opens. Its span begins at `start`, and its anchor, tag or content
    /// comes after `content`. The parser limits how deep this goes.
    fn node(
        &mut self,
        (event, range): Located<'a>,
        start: usize,
        content: usize,
        is_root: bool,
    ) -> Option<Node<'a>> {
        let source = self.source;
        let (shape, style, properties) = match event {
            Event::MappingStart { style, anchor_id, tag, .. } => {
                (Shape::Map, style, [anchor_id > 0, tag.is_some()])
            }
            Event::SequenceStart { style, anchor_id, tag, .. } => {
                (Shape::List, style, [anchor_id > 0, tag.is_some()])
            }
            Event::Scalar {
                style: ScalarStyle::Plain { implicit: true, .. },
                anchor_id,
                tag,
                ..
            } => {
                let end = self.after_properties(content, [anchor_id > 0, tag.is_some()]);
                return Some(source.scalar(start..end));
            }
            _ => {
                let end = source.span(0..range.end).text.trim_ascii_end().len();
                return Some(source.scalar(start..end.max(content)));
            }
        };
        let opening = self.after_properties(content, properties);
        let first = source.skip(opening);
        let is_flow = style == StructureStyle::Flow;
        let has_brackets =
            is_flow && source.rest(first).starts_with(['[', '{']) && first == range.start;
        let (layout, inside) = match is_flow {
            true => (Layout::Commas, first + usize::from(has_brackets)),
            false if is_root => (Layout::Lines(self.column(first)), source.after_preamble(opening)),
            false => (Layout::Lines(self.column(first)), opening),
        };
        let (values, closing) = self.entries(shape, is_flow, inside)?;
        let end = has_brackets.then_some(closing + 1);
        source.collection(shape, layout, Bounds { start, inside, end }, values)
    }

    /// A collection's entries, and where the first thing after them starts.
    fn entries(
        &mut self,
        shape: Shape,
        is_flow: bool,
        inside: usize,
    ) -> Option<(Vec<(String, Node<'a>)>, usize)> {
        let source = self.source;
        let (mut values, mut at) = (Vec::new(), inside);
        loop {
            let mut start = source.skip(at);
            if is_flow && source.rest(start).starts_with(',') {
                start = source.skip(start + 1);
            }
            let mut event = self.events.next()?;
            let mut key = String::new();
            if !event.0.is_node() {
                return Some((values, start));
            } else if shape == Shape::Map {
                let name = match &event.0 {
                    Event::Scalar { value, .. } => Some(value.to_string()),
                    _ => None,
                };
                let span = self.node(event, start, start, false)?.span;
                key = name.unwrap_or_else(|| span.text.to_owned());
                start = source.after_colon(span.end());
                event = self.events.next()?;
            } else if !is_flow {
                start += usize::from(source.rest(start).starts_with('-'));
            }
            let value = self.node(event, start, start, false)?;
            at = value.span.end();
            values.push((key, value));
        }
    }

    /// Skips an anchor and a tag, where the node has them.
    fn after_properties(&self, mut at: usize, present: [bool; 2]) -> usize {
        for _ in present.into_iter().filter(|is_present| *is_present) {
            at = self.source.skip(at);
            let rest = self.source.rest(at);
            at += rest.find([' ', '\t', '\r', '\n', ',', ']', '}']).unwrap_or(rest.len());
        }
        at
    }

    fn column(&self, at: usize) -> usize {
        self.source
            .span(0..at)
            .text
            .bytes()
            .rev()
            .take_while(|c| !matches!(c, b'\n' | b'\r'))
            .count()
    }
}
