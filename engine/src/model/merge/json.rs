//! Reads JSON, with or without comments, into a tree.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::data::Syntax;
use super::tree::{Bounds, Document, Layout, Node, Shape, Source};

pub(super) fn parse(text: &str) -> Option<Document<'_>> {
    let read = |allow_trailing_commas| {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        parse_to_ast(text, &CollectOptions::default(), &options).ok()?.value
    };
    let (value, syntax) = match read(false) {
        Some(value) => (value, Syntax::Strict),
        None => (read(true)?, Syntax::Lenient),
    };
    let source = Source { text, has_slashes: true };
    Some(source.document(node(source, &value, 0)?, syntax))
}

/// The parser limits how deep this goes.
fn node<'a>(source: Source<'a>, value: &Value<'_>, start: usize) -> Option<Node<'a>> {
    let mut values = Vec::new();
    let shape = match value {
        Value::Object(object) => {
            for property in &object.properties {
                let start = source.after_colon(property.name.end());
                values.push((
                    property.name.as_str().to_owned(),
                    node(source, &property.value, start)?,
                ));
            }
            Shape::Map
        }
        Value::Array(array) => {
            for item in &array.elements {
                values.push((String::new(), node(source, item, item.start())?));
            }
            Shape::List
        }
        _ => return Some(source.scalar(start..value.end())),
    };
    let bounds = Bounds { start, inside: value.start() + 1, end: Some(value.end()) };
    source.collection(shape, Layout::Commas, bounds, values)
}
