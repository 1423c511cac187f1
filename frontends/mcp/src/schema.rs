//! A tool's arguments: their schema, and reading them from a request.

use std::str::FromStr;

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::{Address, Error, Session, StashName};

use crate::answer::{Failure, Outcome};

/// The most bytes kept at each end of a complaint about arguments, which may quote a whole file.
const MAX_QUOTED: usize = 150;

/// The schema of `T`, in the plain subset that every client accepts.
pub(crate) fn schema<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(flatten)).into_generator();
    std::mem::take(generator.into_root_schema_for::<T>().ensure_object())
}

/// Some clients drop a tool over a list of types, and others warn of keywords they do not know.
fn flatten(schema: &mut Schema) {
    for keyword in ["title", "format", "additionalProperties"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(only) = types.iter().find(|name| *name != "null").cloned()
    {
        schema.insert("type".to_owned(), only);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

pub(crate) fn arguments<T: DeserializeOwned + JsonSchema>(arguments: JsonObject) -> Outcome<T> {
    let mut arguments = Value::Object(arguments);
    if let Ok(exact) = T::deserialize(&arguments) {
        return Ok(exact);
    }
    tighten(&mut arguments, &Value::Object(schema::<T>()));
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let mut reason = error.to_string();
        if reason.len() > 2 * MAX_QUOTED {
            let cut = |at| reason.floor_char_boundary(at);
            reason.replace_range(cut(MAX_QUOTED)..cut(reason.len() - MAX_QUOTED), "…");
        }
        let reason = reason.replace("expected usize", "expected a whole number, 0 or more");
        Failure::new(format!("Invalid arguments: {reason}"))
    })
}

/// Gives each value the type that its schema wants, where it can only mean one value of that type.
fn tighten(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or("string");
    if let Some(text) = value.as_str().map(str::trim).filter(|_| wanted != "string") {
        let json = if wanted == "boolean" { &text.to_lowercase() } else { text };
        if let Ok(parsed) = serde_json::from_str(if json.is_empty() { "null" } else { json }) {
            *value = parsed;
        }
    }
    match (wanted, &mut *value) {
        ("array", Value::Object(_)) => *value = Value::Array(vec![value.take()]),
        ("integer", Value::Number(number)) => {
            let whole = number.to_string().strip_suffix(".0").and_then(|it| it.parse().ok());
            *number = whole.unwrap_or_else(|| number.clone());
        }
        _ => {}
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tighten(item, &schema["items"])),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, it)| tighten(it, &schema["properties"][name]));
        }
        _ => {}
    }
}

/// Models often fill in an optional argument with an empty string.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(crate) fn optional<T: FromStr<Err = Error>>(text: Option<String>) -> Outcome<Option<T>> {
    Ok(given(text).map(|text| text.parse()).transpose()?)
}

/// An address as the stash spells it.
pub(crate) async fn address(session: &Session, text: &str) -> Outcome<Address> {
    Ok(session.spelling(text.parse()?).await?)
}

/// The same where a stash's root will do, so that its bare name can mean nothing else.
pub(crate) async fn place(session: &Session, text: &str) -> Outcome<Address> {
    let is_name = text.parse::<StashName>().is_ok();
    address(session, &format!("{text}{}", if is_name { ":" } else { "" })).await
}

/// The name of a stash, which may be written as the address of its root.
pub(crate) fn stash_name(text: &str) -> Outcome<StashName> {
    Ok(text.strip_suffix(':').unwrap_or(text).parse()?)
}
