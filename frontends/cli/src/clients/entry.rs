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
        (Some(old), Some(_)) if is_confined(old) => {
            return Err(
                "its entry limits what the agent may do, and one for HTTP cannot".to_owned()
            );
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
                *words = [wanted.clone(), kept_arguments(after_mcp, wanted)].concat();
            }
            _ => drop(new.insert(key.clone(), value.clone())),
        }
    }
    new
}

/// The old arguments that stay beside `wanted`. What was hidden stays so, and what is said to be
/// writable takes the place of what was.
fn kept_arguments<'a>(mut old: impl Iterator<Item = &'a Value>, wanted: &[Value]) -> Vec<Value> {
    let is_flag = |word: &Value, flag: &str| {
        word.as_str().is_some_and(|it| it.split('=').next() == Some(flag))
    };
    let (sets_writable, mut kept) = (wanted.iter().any(|it| is_flag(it, "--writable")), Vec::new());
    while let Some(word) = old.next() {
        let value = (word == "--writable" || word == "--hide").then(|| old.next()).flatten();
        let option: Vec<Value> = [word].into_iter().chain(value).cloned().collect();
        let is_repeat =
            is_flag(word, "--hide") && wanted.windows(option.len()).any(|it| it == option);
        let is_replaced = sets_writable && is_flag(word, "--writable");
        if !is_repeat && !is_replaced {
            kept.extend(option);
        }
    }
    kept
}

fn is_confined(entry: &Value) -> bool {
    let words = ["args", "command"].into_iter().filter_map(|key| entry[key].as_array()).flatten();
    let mut flags = words.filter_map(|word| word.as_str()?.split('=').next());
    flags.any(|flag| ["--hide", "--read-only", "--stash", "--writable"].contains(&flag))
}
