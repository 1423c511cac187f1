//! Decides what Stash's entry becomes, given what a person has made of it since it was installed.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::catalog::FORWARDED;
use super::{Document, NAME, Outcome};
use crate::process::HOME_VARIABLE;

/// The variable and the header that are Stash's own, and follow the settings that they came from.
const OWN: [&str; 2] = [HOME_VARIABLE, "Authorization"];

/// Makes the entry in `section` match `wanted`, or removes it, with as small an edit as will do.
pub(super) fn edit(
    document: &mut dyn Document,
    section: &str,
    wanted: Option<&Value>,
) -> Result<Outcome, String> {
    let old = document.get(&[section, NAME]);
    let (fits, outcome) = match (&old, wanted) {
        (None, None) => (true, Outcome::Absent),
        (Some(_), None) => (document.set(&[section], NAME, None), Outcome::Removed),
        (None, Some(_)) => (document.set(&[section], NAME, wanted), Outcome::Added),
        (Some(Value::Object(old)), Some(Value::Object(wanted)))
            if old.contains_key("url") == wanted.contains_key("url") =>
        {
            let new = merged(old, wanted);
            let mut seen = BTreeSet::new();
            let keys = new.keys().chain(old.keys()).filter(|key| seen.insert(*key));
            let fits = keys
                .filter(|key| old.get(*key) != new.get(*key))
                .all(|key| document.set(&[section, NAME], key, new.get(key)));
            (fits, if new == *old { Outcome::Present } else { Outcome::Updated })
        }
        // Some clients reject an entry that has the keys of both transports.
        (Some(_), Some(_)) => (document.set(&[section], NAME, wanted), Outcome::Updated),
    };
    if fits { Ok(outcome) } else { Err(format!("its {section} is not a table of servers")) }
}

/// `wanted`, with the other keys, variables, headers and arguments of `old`. Dropping an argument
/// such as `--read-only` would quietly widen what an agent may do.
fn merged(old: &Map<String, Value>, wanted: &Map<String, Value>) -> Map<String, Value> {
    let mut new = old.clone();
    for (key, fields) in new.iter_mut().filter_map(|(key, it)| Some((key, it.as_object_mut()?))) {
        let is_wanted = |name: &str| wanted.get(key).is_some_and(|it| it.get(name).is_some());
        fields.retain(|name, _| !OWN.contains(&&**name) || is_wanted(name));
    }
    for (key, value) in wanted {
        match (new.get_mut(key), value) {
            (Some(Value::Object(fields)), Value::Object(wanted)) => {
                let mut wanted = wanted.clone();
                wanted.retain(|name, _| OWN.contains(&&**name) || !fields.contains_key(name));
                fields.extend(wanted);
            }
            (Some(Value::Array(names)), Value::Array(wanted)) if key == FORWARDED => {
                let missing: Vec<_> =
                    wanted.iter().filter(|it| !names.contains(it)).cloned().collect();
                names.extend(missing);
            }
            (Some(Value::Array(words)), Value::Array(wanted)) => {
                let after_mcp = words.iter().skip_while(|word| *word != "mcp").skip(1);
                *words = wanted.iter().chain(after_mcp).cloned().collect();
            }
            _ => drop(new.insert(key.clone(), value.clone())),
        }
    }
    new
}
