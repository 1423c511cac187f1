//! A tool's arguments: their schema, and reading them from a request.

use std::str::FromStr;

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
use stash_engine::{Address, Error, StashName};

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

pub(crate) fn arguments<T: DeserializeOwned>(arguments: JsonObject) -> Outcome<T> {
    serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
        let mut reason = error.to_string();
        if reason.len() > 2 * MAX_QUOTED {
            let cut = |at| reason.floor_char_boundary(at);
            reason.replace_range(cut(MAX_QUOTED)..cut(reason.len() - MAX_QUOTED), "…");
        }
        let reason = reason.replace("expected usize", "expected a whole number, 0 or more");
        Failure::new(format!("Invalid arguments: {reason}"))
    })
}

/// Models often fill in an optional argument with an empty string.
pub(crate) fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(crate) fn optional<T: FromStr<Err = Error>>(text: Option<String>) -> Outcome<Option<T>> {
    Ok(given(text).map(|text| text.parse()).transpose()?)
}

/// An address where a stash's root will do, so that its bare name can mean nothing else.
pub(crate) fn place(text: &str) -> Outcome<Address> {
    let is_name = text.parse::<StashName>().is_ok();
    Ok(if is_name { format!("{text}:").parse()? } else { text.parse()? })
}

/// The name of a stash, which may be written as the address of its root.
pub(crate) fn stash_name(text: &str) -> Outcome<StashName> {
    Ok(text.strip_suffix(':').unwrap_or(text).parse()?)
}
