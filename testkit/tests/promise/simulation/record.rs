//! What was written to one generated document, and what every version of it must therefore be like.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use stash_engine::{Conflict, File};
use stash_testkit::require;
use stash_testkit::simulation::Verdict;

use super::documents::{Kind, Style, words};

pub(super) struct Record {
    style: Style,
    /// Every token that anyone has written.
    written: HashSet<String>,
    /// Someone wrote a text with no line end, from which a merge cannot tell the style of those.
    was_one_line: bool,
    added: BTreeSet<String>,
    /// Words that someone took out of the file, or gave up by settling a conflict.
    removed: BTreeSet<String>,
    /// Words that have been in a conflict, and so may outlive a removal or be there twice.
    disputed: BTreeSet<String>,
    /// The line, or the item of a list, that each word was last removed from.
    origins: HashMap<String, String>,
}

impl Record {
    pub(super) fn new(style: Style) -> Self {
        let (written, was_one_line, added, removed, disputed, origins) = Default::default();
        Self { style, written, was_one_line, added, removed, disputed, origins }
    }

    pub(super) fn wrote(&mut self, old: &str, new: &str) {
        self.written.extend(tokens(self.style.kind, new).map(str::to_owned));
        self.was_one_line |= !new.contains('\n');
        self.added.extend(words(new).map(str::to_owned));
        let is_removed = |word: &&str| count(new, word) < count(old, word);
        for word in words(old).filter(is_removed) {
            self.removed.insert(word.to_owned());
            self.origins.extend(self.unit(old, word).map(|unit| (word.to_owned(), unit)));
        }
    }

    /// Notes that someone gave up every side of a conflict but for what is in `kept`.
    pub(super) fn settled(&mut self, conflict: &Conflict, kept: &str) {
        let all = conflict.sides.iter().flat_map(|side| words(&side.text));
        self.removed.extend(all.filter(|word| count(kept, word) == 0).map(str::to_owned));
    }

    /// Checks what holds for any version on any replica.
    pub(super) fn check(&mut self, file: &File) -> Verdict {
        let (Style { kind, has_crlf, .. }, text) = (self.style, text(file));
        let sides = || file.conflicts.iter().flat_map(|conflict| &conflict.sides);
        self.disputed.extend(sides().flat_map(|side| words(&side.text)).map(str::to_owned));
        for word in sides().flat_map(|side| words(&side.text)) {
            require!(self.added.contains(word), "nobody wrote {word:?}");
        }
        for token in tokens(kind, text) {
            require!(self.written.contains(token), "nobody wrote {token:?}");
        }
        let [returns, feeds, pairs] = ["\r", "\n", "\r\n"].map(|it| text.matches(it).count());
        require!(
            returns == pairs
                && if has_crlf { feeds == pairs || self.was_one_line } else { pairs == 0 },
            "nobody wrote such a line ending"
        );
        require!(!kind.is_data() || kind.read(text).is_some(), "the data no longer parses");
        require!(!text.lines().any(|line| is_joined(kind, line)), "two lines were joined");
        let mut seen = HashSet::new();
        for word in words(text) {
            require!(seen.insert(word) || self.disputed.contains(word), "{word} is doubled");
        }
        Ok(())
    }

    /// Checks that every edit is in the last version, or in one of its conflicts.
    pub(super) fn audit(&self, file: &File) -> Verdict {
        let sides = file.conflicts.iter().flat_map(|conflict| &conflict.sides);
        let held: HashSet<_> =
            words(text(file)).chain(sides.flat_map(|it| words(&it.text))).collect();
        for word in self.added.difference(&self.removed) {
            require!(held.contains(word.as_str()), "{word} is in neither the file nor a conflict");
        }
        for word in self.removed.difference(&self.disputed) {
            require!(
                !held.contains(word.as_str()) || self.is_rewritten(word, text(file)),
                "{word} was removed, and is back unlisted"
            );
        }
        Ok(())
    }

    /// Whether someone kept a removed word while they replaced most of its line or item. A merge
    /// takes that for a new one, on which the removal has no bearing.
    fn is_rewritten(&self, word: &str, text: &str) -> bool {
        let Some((was, now)) = self.origins.get(word).zip(self.unit(text, word)) else {
            return false;
        };
        let kept = words(was).filter(|word| count(&now, word) > 0).count();
        2 * kept < words(was).count().min(words(&now).count())
    }

    /// The line that has a word or, in data, the innermost collection in a list that has it.
    fn unit(&self, text: &str, word: &str) -> Option<String> {
        let has_word = |text: &str| count(text, word) > 0;
        let Some(data) = self.style.kind.read(text) else {
            return text.lines().find(|line| has_word(line)).map(str::to_owned);
        };
        let path = std::iter::successors(Some(&data), |value| match value {
            Value::Array(items) => items.iter().find(|it| has_word(&it.to_string())),
            Value::Object(entries) => entries.values().find(|it| has_word(&it.to_string())),
            _ => None,
        });
        let path = Vec::from_iter(path);
        let item = path.windows(2).rfind(|pair| pair[0].is_array() && !pair[1].is_string());
        item.map(|pair| pair[1].to_string())
    }
}

pub(super) fn text(file: &File) -> &str {
    file.text().unwrap()
}

pub(super) fn count(text: &str, word: &str) -> usize {
    words(text).filter(|it| *it == word).count()
}

/// Whether an edit from `old` to `new` changes a line of a conflict, or one beside it.
pub(super) fn touches(conflict: &Conflict, old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let rest = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = old.len() - rest.take_while(|(old, new)| old == new).count();

    let current = || conflict.sides.iter().filter(|side| side.current);
    let first = conflict.line.unwrap_or(1) - 1;
    let last = first + current().map(|side| side.text.split('\n').count()).sum::<usize>();
    let is_in_side = |word| current().any(|side| count(&side.text, word) > 0);
    (start <= last + 1 && first <= end + 1)
        || old[start..end].iter().flat_map(|line| words(line)).any(is_in_side)
}

/// In data, brackets and commas belong to a value's place and not to the value.
fn tokens(kind: Kind, text: &str) -> impl Iterator<Item = &str> {
    let divides = move |c: char| c.is_whitespace() || (kind.is_data() && ",:[]{}".contains(c));
    text.split(divides).filter(|token| !token.is_empty())
}

/// Whether a line has the mark twice that every generated line has once.
fn is_joined(kind: Kind, line: &str) -> bool {
    match kind {
        Kind::Prose => line.matches('é').count() > 1,
        Kind::List => line.matches('-').count() > 1,
        Kind::Table => line.matches('|').count() > 4,
        Kind::Code => line.matches('=').count() > 1,
        _ => false,
    }
}
