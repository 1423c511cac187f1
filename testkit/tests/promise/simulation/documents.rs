//! Generates documents, and edits whatever a merge has made of them. Every word written is new.

use serde_json::{Map, Value};
use stash_engine::Entropy;
use stash_testkit::simulation::SeededEntropy;

use super::data::{read_json, read_toml, read_yaml, write_toml, write_yaml};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Prose,
    List,
    Table,
    Code,
    Json,
    CompactJson,
    Yaml,
    Toml,
    FrontMatter,
}

/// A kind of document, and how its lines end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    pub(super) kind: Kind,
    pub(super) has_crlf: bool,
    pub(super) has_final_newline: bool,
}

impl Kind {
    pub(super) const ALL: [Self; 9] = [
        Self::Prose,
        Self::List,
        Self::Table,
        Self::Code,
        Self::Json,
        Self::CompactJson,
        Self::Yaml,
        Self::Toml,
        Self::FrontMatter,
    ];

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Prose | Self::List | Self::Table | Self::FrontMatter => "a.md",
            Self::Code => "a.py",
            Self::Json | Self::CompactJson => "a.json",
            Self::Yaml => "a.yml",
            Self::Toml => "a.toml",
        }
    }

    pub(super) fn is_data(self) -> bool {
        !matches!(self, Self::Prose | Self::List | Self::Table | Self::Code)
    }

    /// The data in a text of this kind, if it has any and that parses.
    pub(super) fn read(self, text: &str) -> Option<Value> {
        match self {
            Self::Json | Self::CompactJson => read_json(text),
            Self::Yaml => read_yaml(text),
            Self::Toml => read_toml(text),
            Self::FrontMatter => {
                let text = text.replace('\r', "");
                read_yaml(text.strip_prefix("---\n")?.split_once("---\n")?.0)
            }
            _ => None,
        }
    }

    fn write(self, value: &Value) -> String {
        match self {
            Self::Json => format!("{value:#}\n"),
            Self::CompactJson => format!("{value}\n"),
            Self::Yaml => write_yaml(value),
            Self::Toml => write_toml(value),
            _ => format!("---\n{}---\nText\n", write_yaml(value)),
        }
    }
}

/// Makes one document or one edit.
pub(super) struct Author<'a> {
    pub(super) style: Style,
    pub(super) random: SeededEntropy,
    /// How many words all authors have written.
    pub(super) words: &'a mut usize,
}

impl Author<'_> {
    pub(super) fn document(&mut self) -> String {
        let kind = self.style.kind;
        let text = if kind.is_data() {
            kind.write(&self.object(2))
        } else {
            let head = if kind == Kind::Table { "| A | B | C |\n|---|---|---|\n" } else { "" };
            (0..2 + self.below(7)).fold(head.to_owned(), |text, _| text + &self.line() + "\n")
        };
        self.styled(&text)
    }

    /// The text with a change in one place.
    pub(super) fn edit(&mut self, text: &str) -> String {
        let kind = self.style.kind;
        if kind.is_data() {
            let mut value = kind.read(text).filter(Value::is_object).unwrap_or(Map::new().into());
            self.edit_value(&mut value);
            return self.styled(&kind.write(&value));
        }
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        self.edit_lines(&mut lines);
        self.styled(&(lines.join("\n") + "\n"))
    }

    fn styled(&self, text: &str) -> String {
        let text = if self.style.has_final_newline { text } else { text.trim_end_matches('\n') };
        text.replace('\n', if self.style.has_crlf { "\r\n" } else { "\n" })
    }

    fn below(&self, limit: usize) -> usize {
        (self.random.next() % limit.max(1) as u128) as usize
    }

    /// Its number is there twice, so that no blend of two words is a third.
    fn word(&mut self) -> String {
        *self.words += 1;
        format!("w{0}x{0}", self.words)
    }

    fn line(&mut self) -> String {
        let [a, b, c] = [(); 3].map(|()| self.word());
        match self.style.kind {
            Kind::List => format!("{}{a} {b} {c}", ["- [ ] ", "- ", "  - "][self.below(3)]),
            Kind::Table => format!("| {a} | {b} | {c} |"),
            Kind::Code => format!("{}{a} = {b} + {c}", ["", "", "    "][self.below(3)]),
            _ if self.below(6) == 0 => String::new(),
            _ => format!("{a} {b} é𝒳 {c} {}", self.word()),
        }
    }

    fn edit_lines(&mut self, lines: &mut Vec<String>) {
        let kind = self.style.kind;
        let head = if kind == Kind::Table { lines.len().min(2) } else { 0 };
        let (at, choice) = (head + self.below(lines.len() - head + 1), self.below(9));
        let old: Vec<_> = lines.get(at).into_iter().flat_map(|line| words(line)).collect();
        let Some(word) = old.get(self.below(old.len())).filter(|_| choice > 0) else {
            return lines.insert(at, self.line());
        };
        let line = &lines[at];
        lines[at] = match choice {
            1 => return drop(lines.remove(at)),
            2 => self.line(),
            3 => line.replace(word, &format!("{word} {}", self.word())),
            4 => line.replace(&format!(" {word} "), " "),
            5 if kind == Kind::List => line.replace("[ ]", "[x]"),
            5 if kind == Kind::Code => format!("    {line}"),
            _ => line.replace(word, &self.word()),
        };
    }

    fn object(&mut self, depth: usize) -> Value {
        (0..2 + self.below(2)).map(|_| (self.word(), self.value(depth))).collect()
    }

    fn value(&mut self, depth: usize) -> Value {
        match self.below(4) {
            0 if depth > 0 => self.object(depth - 1),
            1 if depth > 0 => (0..1 + self.below(3)).map(|_| self.value(depth - 1)).collect(),
            _ => self.word().into(),
        }
    }

    fn edit_value(&mut self, value: &mut Value) {
        let choice = self.below(10);
        match value {
            Value::Array(items) => match (choice, self.below(items.len())) {
                (2 | 3, at) if items.len() > 1 => drop(items.remove(at)),
                (2.., at) if at < items.len() => self.edit_value(&mut items[at]),
                _ => items.insert(self.below(items.len() + 1), self.value(0)),
            },
            Value::Object(entries) => {
                let place = self.below(entries.len() + 1);
                match (choice, entries.keys().nth(self.below(entries.len())).cloned()) {
                    (2, Some(key)) if entries.len() > 1 => drop(entries.shift_remove(&key)),
                    // Several writers may add this one key.
                    (3, _) if !entries.contains_key("k") => {
                        entries.shift_insert(place, "k".to_owned(), self.value(0));
                    }
                    (2.., Some(key)) => self.edit_value(&mut entries[&key]),
                    _ => drop(entries.shift_insert(place, self.word(), self.value(1))),
                }
            }
            _ => *value = self.word().into(),
        }
    }
}

/// The generated words in a text.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with('w'))
}
