//! Reads and writes data files without the engine's help. Reading fails if a key is there twice.

use granit_parser::{Event, Parser};
use serde_json::{Map, Value};

pub(super) fn read_json(text: &str) -> Option<Value> {
    // JSON is also YAML, and that reader finds repeated keys.
    read_yaml(text).and(serde_json::from_str(text).ok())
}

pub(super) fn read_yaml(text: &str) -> Option<Value> {
    let events = Parser::new_from_str(text).map(|event| event.ok().map(|(event, _)| event));
    let is_data = |event: &Event<'_>| {
        event.is_node() || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. })
    };
    let mut events = events.collect::<Option<Vec<_>>>()?.into_iter().filter(is_data);
    // Two who each remove the other's last key leave no document, which is valid.
    let Some(first) = events.next() else { return Some(Map::new().into()) };
    yaml_node(first, &mut events).filter(|_| events.next().is_none())
}

fn yaml_node<'a>(first: Event<'a>, events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
    if let Event::Scalar { value, .. } = first {
        return Some(Value::from(value.to_string()));
    }
    let mut items = Vec::new();
    while let Some(event) = events.next().filter(Event::is_node) {
        items.push(yaml_node(event, events)?);
    }
    if matches!(first, Event::SequenceStart { .. }) {
        return Some(Value::Array(items));
    }
    let entry = |pair: &[Value]| Some((pair[0].as_str()?.to_owned(), pair.get(1)?.clone()));
    let entries: Map<_, _> = items.chunks(2).map(entry).collect::<Option<_>>()?;
    (2 * entries.len() == items.len()).then_some(Value::Object(entries))
}

pub(super) fn read_toml(text: &str) -> Option<Value> {
    toml_node(&text.parse::<toml_edit::DocumentMut>().ok()?.into_item().into_value().ok()?)
}

fn toml_node(value: &toml_edit::Value) -> Option<Value> {
    match value {
        toml_edit::Value::Array(items) => items.iter().map(toml_node).collect(),
        toml_edit::Value::InlineTable(entries) => {
            entries.iter().map(|(key, value)| Some((key, toml_node(value)?))).collect()
        }
        _ => value.as_str().map(Value::from),
    }
}

pub(super) fn write_yaml(value: &Value) -> String {
    yaml_after(value, "\n").trim_start().to_owned() + "\n"
}

/// What follows a key or a dash. `newline` has the indent after it.
fn yaml_after(value: &Value, newline: &str) -> String {
    let inner = |value| yaml_after(value, &format!("{newline}  "));
    let pieces = match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(|item| format!("{newline}- {}", inner(item).trim_start())).collect()
        }
        Value::Object(entries) if !entries.is_empty() => {
            entries.iter().map(|(key, value)| format!("{newline}{key}:{}", inner(value))).collect()
        }
        Value::String(word) => vec![format!(" {word}")],
        _ => vec![format!(" {value}")],
    };
    pieces.concat()
}

/// Objects at the top are tables, and those below are inline.
pub(super) fn write_toml(value: &Value) -> String {
    let line = |(key, value): (&String, &Value)| {
        format!("{key} = {}\n", value.to_string().replace(':', " = ").replace(',', ", "))
    };
    let (mut keys, mut tables) = (String::new(), String::new());
    for (key, value) in value.as_object().into_iter().flatten() {
        match value.as_object() {
            Some(table) => {
                tables += &format!("\n[{key}]\n{}", String::from_iter(table.iter().map(line)));
            }
            None => keys += &line((key, value)),
        }
    }
    keys + &tables
}
