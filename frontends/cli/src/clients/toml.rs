//! Settings in TOML.

use std::fmt;

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Document;

pub(super) struct Toml {
    document: DocumentMut,
    /// The editor writes line feeds, whatever it read.
    crlf: bool,
}

impl Toml {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        // The error's own text quotes the line, which may hold a secret.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
            format!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        let crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        Ok(Self { document, crlf })
    }
}

impl Document for Toml {
    fn get(&self, path: &[&str]) -> Option<Value> {
        let item = path.iter().try_fold(self.document.as_item(), |item, key| item.get(key))?;
        Some(to_json(&item.clone().into_value().ok()?))
    }

    fn set(&mut self, parents: &[&str], key: &str, value: Option<&Value>) -> bool {
        let mut parent = self.document.as_item_mut();
        for name in parents {
            let Some(table) = parent.as_table_like_mut() else { return false };
            let mut headless = Table::new();
            headless.set_implicit(true);
            parent = table.entry(name).or_insert(headless.into());
        }
        // An entry gets a header of its own where it can, and what is inside it stays inline.
        let wants_header = parents.len() == 1 && parent.is_table();
        let Some(table) = parent.as_table_like_mut() else { return false };
        match value.and_then(from_json) {
            Some(toml_edit::Value::InlineTable(fields)) if wants_header => {
                put(table, key, fields.into_table().into());
            }
            Some(value) => put(table, key, value.into()),
            None => drop(table.remove(key)),
        }
        true
    }
}

impl fmt::Display for Toml {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.document.to_string();
        f.write_str(&if self.crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        })
    }
}

/// Sets a key, keeping the place and the comments of what it replaces.
fn put(table: &mut dyn TableLike, key: &str, mut new: Item) {
    match (table.get_mut(key), &mut new) {
        (Some(Item::Value(old)), Item::Value(new)) => {
            *new.decor_mut() = old.decor().clone();
            std::mem::swap(old, new);
        }
        (Some(Item::Table(old)), Item::Table(new)) => {
            old.clear();
            old.extend(std::mem::take(new));
        }
        _ => drop(table.insert(key, new)),
    }
}

fn to_json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => (*number.value()).into(),
        Toml::Boolean(value) => (*value.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(items) => items.iter().map(to_json).collect(),
        Toml::InlineTable(fields) => fields.iter().map(|(key, it)| (key, to_json(it))).collect(),
    }
}

fn from_json(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.to_string().parse().ok()?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().filter_map(from_json).collect(),
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, it)| Some((key, from_json(it)?))).collect()
        }
    })
}
