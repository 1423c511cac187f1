//! Tells whether a data file parses, by asking the parsers and not the engine.

use std::collections::HashSet;

use granit_parser::{Event, Parser};
use jsonc_parser::ast::Value;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

/// Whether a text passes one test of its syntax.
pub(super) type Check = fn(&str) -> bool;

/// The tests for a file of this name, from lenient to strict. There are none unless it is data.
pub(super) fn checks(path: &str) -> &'static [Check] {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    match (name.as_str(), name.rsplit_once('.').map_or("", |(_, extension)| extension)) {
        ("cargo.lock", _) | (_, "toml") => &[is_toml],
        (_, "json" | "jsonc" | "canvas" | "ipynb") => &[is_jsonc, is_json, has_unique_json_keys],
        (_, "yaml" | "yml") => &[is_yaml, has_unique_yaml_keys],
        _ => &[],
    }
}

fn is_toml(text: &str) -> bool {
    text.parse::<toml_edit::DocumentMut>().is_ok()
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde_json::Value>(text).is_ok()
}

fn is_jsonc(text: &str) -> bool {
    jsonc(text).is_some()
}

/// JSON that may have comments and trailing commas.
fn jsonc(text: &str) -> Option<Value<'_>> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    parse_to_ast(text, &CollectOptions::default(), &options).ok()?.value
}

fn has_unique_json_keys(text: &str) -> bool {
    fn is_unique(value: &Value<'_>) -> bool {
        match value {
            Value::Object(object) => {
                let (mut keys, mut all) = (HashSet::new(), object.properties.iter());
                all.all(|it| keys.insert(it.name.as_str()) && is_unique(&it.value))
            }
            Value::Array(array) => array.elements.iter().all(is_unique),
            _ => true,
        }
    }
    jsonc(text).is_some_and(|value| is_unique(&value))
}

fn is_yaml(text: &str) -> bool {
    Parser::new_from_str(text).all(|event| event.is_ok())
}

fn has_unique_yaml_keys(text: &str) -> bool {
    // For each open collection: if it is a mapping, its keys and whether a key comes next.
    let mut open: Vec<Option<(HashSet<String>, bool)>> = Vec::new();
    for event in Parser::new_from_str(text) {
        let Ok((event, _)) = event else { return false };
        if event.is_node()
            && let Some(Some((keys, is_key))) = open.last_mut()
        {
            if let (true, Event::Scalar { value, .. }) = (*is_key, &event)
                && !keys.insert(value.to_string())
            {
                return false;
            }
            *is_key = !*is_key;
        }
        match event {
            Event::MappingStart { .. } => open.push(Some((HashSet::new(), true))),
            Event::SequenceStart { .. } => open.push(None),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            _ => {}
        }
    }
    true
}
