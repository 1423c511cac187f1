//! Finds the setting that an unknown key or variable was meant to be.
//!
//! Other programs share the file and the prefix of the variables, and a binary may lack a provider.
//! So an unknown name is a mistake only if it is close to a setting, or in one of Stash's sections.

use serde_json::{Map, Value};
use strsim::osa_distance;

use crate::provider::Registry;

const OWN: [&str; 6] =
    ["author", "daemon.bind", "daemon.port", "daemon.token", "sync.interval_secs", "sync.on_call"];

const PREFIX: &str = "STASH_";

/// No slip makes a setting's name longer than this.
const LONGEST: usize = 100;

/// The names of all the settings that a program has.
pub(super) struct Names(Vec<Name>);

struct Name {
    /// Empty for a setting at the top of the file.
    section: &'static str,
    key: &'static str,
    /// Another program may have keys in a provider's section, and another provider a prefix like it.
    is_providers: bool,
}

impl Names {
    pub(super) fn new(registry: &Registry, frontends: &[&'static str]) -> Self {
        let own = OWN.iter().chain(frontends).map(|name| {
            let (section, key) = name.split_once('.').unwrap_or(("", name));
            Name { section, key, is_providers: false }
        });
        let providers = registry.iter().map(|provider| provider.about()).flat_map(|about| {
            let section = about.prefix;
            let name = move |key| Name { section, key, is_providers: true };
            about.settings.into_iter().map(|it| it.name).map(name)
        });
        Self(own.chain(providers).collect())
    }

    /// What is wrong with the first misspelt key in the file, if it has one.
    pub(super) fn fault_in_file(&self, file: &Map<String, Value>) -> Option<String> {
        file.iter().find_map(|(top, value)| {
            let mut keys = value.as_object().into_iter().flat_map(Map::keys);
            let inside = keys.find_map(|key| {
                let meant = self.meant(top, key).filter(|it| !it.is(top, key))?.dotted();
                Some(format!("{top}.{key} is not a setting; the nearest is {meant}"))
            });
            inside.or_else(|| self.fault_at_top(top))
        })
    }

    fn fault_at_top(&self, top: &str) -> Option<String> {
        let bare = letters(top);
        if let Some(Name { section, .. }) =
            self.0.iter().find(|it| !bare.is_empty() && letters(it.section) == bare)
        {
            return (top != *section)
                .then(|| format!("{top} is not a section; the nearest is {section}"));
        }
        let meant = match self.meant("", top).filter(|it| !it.is("", top))? {
            Name { section: "", key, .. } => (*key).to_owned(),
            Name { section, key, .. } => format!(r#""{section}": {{"{key}": ...}}"#),
        };
        Some(format!(r#""{top}" is not a setting; the nearest is {meant}"#))
    }

    /// What is wrong with a variable's name, if it is a setting's misspelt.
    pub(super) fn fault_in_variable(&self, variable: &str) -> Option<String> {
        let name = variable.to_lowercase();
        let name = name.strip_prefix(&PREFIX.to_lowercase())?;
        let (section, key) = name.split_once("__").unwrap_or(("", name));
        let meant = variable_of(&self.meant(section, key)?.dotted());
        (meant != variable).then(|| format!("there is no such setting; the nearest is {meant}"))
    }

    /// The setting that a name is or stands for. `None` if the name is someone else's.
    fn meant(&self, section: &str, key: &str) -> Option<&Name> {
        let typed = letters(section) + &letters(key);
        // A key such as `//` is how people write a comment in JSON.
        let is_in_section = !section.is_empty() && key.starts_with(char::is_alphanumeric);
        let candidates = self.0.iter().filter(|it| {
            (is_in_section && it.section == section && !it.is_providers) || it.resembles(&typed)
        });
        candidates
            .min_by_key(|it| (!it.is(section, key), osa_distance(&typed, &letters(&it.dotted()))))
    }
}

impl Name {
    fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.key == key
    }

    fn dotted(&self) -> String {
        format!("{}.{}", self.section, self.key).trim_start_matches('.').to_owned()
    }

    /// Whether `typed` is something close to the section followed by something close to the key.
    fn resembles(&self, typed: &str) -> bool {
        let (section, key) = (letters(self.section), letters(self.key));
        let slips = |word: &str| (word.len() / 4).min(2);
        let in_section = slips(&section) + usize::from(!self.is_providers && !section.is_empty());
        typed.len() <= LONGEST
            && typed.char_indices().map(|(at, _)| typed.split_at(at)).any(|(head, tail)| {
                osa_distance(head, &section) <= in_section
                    && osa_distance(tail, &key) <= slips(&key)
            })
    }
}

/// The variable that gives a setting.
pub(super) fn variable_of(setting: &str) -> String {
    format!("{PREFIX}{}", setting.to_uppercase().replace('.', "__"))
}

/// A name without its capitals and separators.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
