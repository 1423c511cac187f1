//! Which parts of a folder get a look.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

/// Some files and whole directories, as a tree of their paths. The default has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    is_whole: bool,
    /// What is wanted in this directory, by its name in Unicode NFC.
    parts: BTreeMap<String, Self>,
    /// Whether the directory could spell one of those names in another Unicode form.
    has_other_forms: bool,
}

impl Scope {
    pub(crate) const fn whole() -> Self {
        Self { is_whole: true, parts: BTreeMap::new(), has_other_forms: false }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Adds whatever has this name, and all that is under it.
    pub(crate) fn add(&mut self, name: &str) {
        *self.pass_through(name) = Self::whole();
        let (directory, last) = name.rsplit_once('/').unwrap_or(("", name));
        if let Some(absent) = stands_for(last) {
            self.add(&format!("{directory}/{absent}"));
        }
    }

    /// Has a walk enter a directory and read its rules, whether or not anything in it is wanted.
    pub(crate) fn pass_through(&mut self, name: &str) -> &mut Self {
        name.split('/').filter(|part| !part.is_empty()).fold(self, |scope, part| {
            if scope.is_whole {
                return scope;
            }
            scope.has_other_forms |= !part.is_ascii();
            scope.parts.entry(part.nfc().collect()).or_default()
        })
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        name.split('/').try_fold(self, Self::part).is_some_and(Self::is_whole)
    }

    /// The paths that it covers, without those under another. The whole folder's is empty.
    pub(crate) fn paths(&self) -> Vec<String> {
        if self.is_whole {
            return vec![String::new()];
        }
        let inside = self.parts.iter().flat_map(|(part, scope)| {
            let join = move |rest: String| match rest.is_empty() {
                true => part.clone(),
                false => format!("{part}/{rest}"),
            };
            scope.paths().into_iter().map(join)
        });
        inside.collect()
    }

    /// What is wanted of the entry that has this name.
    pub(super) fn part(&self, name: &str) -> Option<&Self> {
        match (self.is_whole, name.is_ascii()) {
            (true, _) => Some(self),
            (_, true) => self.parts.get(name),
            (_, false) => self.parts.get(&name.nfc().collect::<String>()),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.keys().map(String::as_str)
    }

    pub(super) fn has_other_forms(&self) -> bool {
        self.has_other_forms
    }
}

/// The name of the file that iCloud has taken off the disk, if this is its placeholder's.
pub(super) fn stands_for(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".icloud").filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_covers_what_is_under_it_in_any_unicode_form() {
        let mut scope = Scope::default();
        for name in ["d/x/a.md", "d/x", "d/x/b.md", "e\u{301}.md", "d/.c.md.icloud"] {
            scope.add(name);
        }
        scope.pass_through("f/g");
        assert_eq!(scope.paths(), ["d/.c.md.icloud", "d/c.md", "d/x", "\u{e9}.md"]);
        assert!(["d/x", "d/x/y/z", "e\u{301}.md", "\u{e9}.md"].iter().all(|it| scope.covers(it)));
        assert!(!["d", "d/xy", "f/g", "f/g/a.md"].iter().any(|it| scope.covers(it)));
    }
}
