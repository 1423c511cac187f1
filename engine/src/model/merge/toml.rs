//! Reads TOML into a tree that follows the text: each header holds the keys written under it.

use std::collections::HashMap;
use std::iter::Peekable;
use std::ops::Range;

use toml_edit::{Item, Key, Table, Value};

use super::data::Syntax;
use super::diff::common_ends;
use super::tree::{Bounds, Document, Layout, Node, Shape, Source};

/// A header, and the keys under it.
struct Section<'t> {
    path: Vec<&'t str>,
    header: Range<usize>,
    /// Whether the header has double brackets.
    is_item: bool,
    table: &'t Table,
}

type Sections<'t> = Peekable<std::vec::IntoIter<Section<'t>>>;

pub(super) fn parse(text: &str) -> Option<Document<'_>> {
    let parsed = toml_edit::Document::parse(text).ok()?;
    let source = Source { text, has_slashes: false };
    let mut sections = find_sections(parsed.as_table());
    sections.sort_by_key(|section| section.header.start);
    let top = Section { path: Vec::new(), header: 0..0, is_item: true, table: parsed.as_table() };
    let root = table(source, &top, &mut sections.into_iter().peekable());
    Some(source.document(root.unwrap_or_else(|| source.scalar(0..text.len())), Syntax::Strict))
}

/// Whether a change has put a header above a key that follows it, or taken one away.
pub(super) fn moves_a_key(old: &str, new: &str) -> bool {
    let (_, rest) = common_ends(old.as_bytes(), new.as_bytes());
    let table_of_next = |text: &str| {
        let parsed = toml_edit::Document::parse(text).ok()?;
        let sections = find_sections(parsed.as_table());
        let tables = sections.iter().map(|it| (it.path.join("."), it.table));
        let keys = tables.chain([(String::new(), parsed.as_table())]).flat_map(|(name, table)| {
            let starts = table.get_values().into_iter().filter_map(|(key, _)| key.last()?.span());
            starts.map(move |span| (span.start, name.clone()))
        });
        let (start, name) = keys.filter(|(start, _)| start + rest >= text.len()).min()?;
        Some((text.len() - start, name))
    };
    table_of_next(old).zip(table_of_next(new)).is_some_and(|(old, new)| old != new)
}

fn find_sections(root: &Table) -> Vec<Section<'_>> {
    let (mut sections, mut pending) = (Vec::new(), vec![(Vec::new(), root)]);
    while let Some((outer, table)) = pending.pop() {
        for (key, item) in table {
            let tables: Vec<_> = match item {
                Item::Table(table) => vec![table],
                Item::ArrayOfTables(tables) => tables.iter().collect(),
                _ => continue,
            };
            for table in tables {
                let path = [outer.as_slice(), &[key]].concat();
                if let Some(header) =
                    table.span().filter(|_| !table.is_implicit() && !table.is_dotted())
                {
                    let is_item = item.is_array_of_tables();
                    sections.push(Section { path: path.clone(), header, is_item, table });
                }
                pending.push((path, table));
            }
        }
    }
    sections
}

/// A section's keys. The top of the file, and an item of an array, also hold the sections that
/// follow and are inside them.
fn table<'a>(
    source: Source<'a>,
    section: &Section<'_>,
    rest: &mut Sections<'_>,
) -> Option<Node<'a>> {
    let mut values = pairs(source, section.table.get_values())?;
    let plain = values.len();
    let is_inside = |next: &Section<'_>| {
        section.is_item
            && next.path.len() > section.path.len()
            && next.path.starts_with(&section.path)
    };
    // The items of one array may be written in several runs.
    let mut runs = HashMap::<String, usize>::new();
    while let Some(next) = rest.next_if(is_inside) {
        let name = format!("[{:?}]", next.path);
        let run = runs.entry(name.clone()).and_modify(|run| *run += 1).or_default();
        let key = format!("{name}{run}");
        let mut value = table(source, &next, rest)?;
        if next.is_item {
            let mut items = vec![(String::new(), value)];
            while let Some(item) = rest.next_if(|item| item.path == next.path) {
                items.push((String::new(), table(source, &item, rest)?));
            }
            let bounds = Bounds { start: next.header.start, inside: next.header.start, end: None };
            value = source.collection(Shape::List, Layout::Lines(0), bounds, items)?;
        }
        values.push((key, value));
    }
    let start = section.header.end;
    let inside = if section.path.is_empty() { source.after_preamble(0) } else { start };
    let bounds = Bounds { start, inside, end: None };
    let mut node = source.collection(Shape::Map, Layout::Lines(0), bounds, values)?;
    for entry in node.collection.iter_mut().flat_map(|it| &mut it.entries).skip(plain) {
        entry.is_section = true;
    }
    Some(node)
}

fn pairs<'a>(
    source: Source<'a>,
    pairs: Vec<(Vec<&Key>, &Value)>,
) -> Option<Vec<(String, Node<'a>)>> {
    let mut values = Vec::new();
    for (path, value) in pairs {
        let start = source.span(0..value.span()?.start).text.trim_ascii_end().len();
        let path: Vec<_> = path.iter().map(|key| key.get()).collect();
        let key = match path[..] {
            [key] if !key.contains(['[', '"']) => key.to_owned(),
            _ => format!("{path:?}"),
        };
        values.push((key, node(source, value, start)?));
    }
    values.sort_by_key(|(_, value)| value.span.at);
    Some(values)
}

/// The parser limits how deep this goes.
fn node<'a>(source: Source<'a>, value: &Value, start: usize) -> Option<Node<'a>> {
    let span = value.span()?;
    let (shape, values) = match value {
        Value::InlineTable(table) => (Shape::Map, pairs(source, table.get_values())?),
        Value::Array(array) => {
            let item =
                |item: &Value| Some((String::new(), node(source, item, item.span()?.start)?));
            (Shape::List, array.iter().map(item).collect::<Option<_>>()?)
        }
        _ => return Some(source.scalar(start..span.end)),
    };
    let bounds = Bounds { start, inside: span.start + 1, end: Some(span.end) };
    source.collection(shape, Layout::Commas, bounds, values)
}
