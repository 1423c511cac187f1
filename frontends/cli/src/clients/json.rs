//! Settings in JSON, with or without comments.

use std::fmt;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::Document;

/// What editors accept as JSON with comments. The parser's default lets more through.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) struct Json {
    root: CstRootNode,
    object: CstObject,
}

impl Json {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let root = CstRootNode::parse(text, &JSONC).map_err(|error| {
            format!(
                "line {}, column {}: {}",
                error.line_display(),
                error.column_display(),
                error.kind()
            )
        })?;
        let object = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
        Ok(Self { root, object })
    }
}

impl Document for Json {
    fn get(&self, path: &[&str]) -> Option<Value> {
        let (key, parents) = path.split_last()?;
        let step = |object: CstObject, name: &&str| property(&object, name)?.object_value();
        property(&parents.iter().try_fold(self.object.clone(), step)?, key)?
            .value()?
            .to_serde_value()
    }

    fn set(&mut self, parents: &[&str], key: &str, value: Option<&Value>) -> bool {
        let step = |object: CstObject, name: &&str| match property(&object, name) {
            Some(found) if found.value()?.as_null_keyword().is_none() => found.object_value(),
            Some(null) => Some(null.object_value_or_set()),
            None => Some(object.object_value_or_set(name)),
        };
        let Some(object) = parents.iter().try_fold(self.object.clone(), step) else { return false };
        match (property(&object, key), value) {
            (Some(found), Some(value)) => found.set_value(input(value)),
            (None, Some(value)) => drop(object.append(key, input(value))),
            (_, None) => {
                std::iter::from_fn(|| property(&object, key)).for_each(CstObjectProp::remove);
            }
        }
        true
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}

/// Of two with one name, clients read the last.
fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(name))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
