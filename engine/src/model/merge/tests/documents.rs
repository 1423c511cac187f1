//! Generates documents of each kind, and edits to them. Every word that is written is a new one.

use super::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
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

#[derive(Clone, Debug)]
enum Value {
    Word(String),
    /// A list has empty keys.
    Entries {
        is_list: bool,
        entries: Vec<Entry>,
    },
}

#[derive(Clone, Debug)]
struct Entry {
    key: String,
    value: Value,
    remark: Option<String>,
}

pub(super) struct Author {
    pub(super) random: Random,
    words: usize,
}

impl Sort {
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
}

impl Author {
    pub(super) fn new(seed: u64) -> Self {
        Self { random: Random(seed), words: 0 }
    }

    /// A base and two edits of it, in which every line ends with a line feed.
    pub(super) fn versions(&mut self, sort: Sort) -> [String; 3] {
        if sort.is_data() {
            let base = self.entries(false, 3);
            let versions = [0, 2, 2].map(|edits| {
                let mut value = base.clone();
                (0..edits).for_each(|_| self.edit_value(&mut value));
                value
            });
            return versions.map(|value| write(sort, &value));
        }
        let base: Vec<_> = (0..1 + self.random.below(6)).map(|_| self.line(sort)).collect();
        [0, 1 + self.random.below(3), 1 + self.random.below(3)].map(|edits| {
            let mut lines = base.clone();
            (0..edits).for_each(|_| self.edit_lines(sort, &mut lines));
            lines.iter().map(|line| format!("{line}\n")).collect()
        })
    }

    fn word(&mut self) -> String {
        self.words += 1;
        format!("w{}x", self.words)
    }

    fn line(&mut self, sort: Sort) -> String {
        let [a, b, c, d] = [(); 4].map(|()| self.word());
        match sort {
            Sort::List => format!("{}{a} {b} {c}", self.random.of(&["- [ ] ", "- ", "  - "])),
            Sort::Table => format!("| {a} | {b} | {c} |"),
            Sort::Code => format!("{}{a} = {b} + {c}", self.random.of(&["", "", "    "])),
            _ if self.random.one_in(6) => String::new(),
            _ => format!("{a} {b} {c} {d}"),
        }
    }

    fn edit_lines(&mut self, sort: Sort, lines: &mut Vec<String>) {
        let at = self.random.below(lines.len() + 1);
        let choice = self.random.below(8);
        if at == lines.len() || choice == 0 {
            return lines.insert(at, self.line(sort));
        }
        let words: Vec<_> = words(&lines[at]).map(str::to_owned).collect();
        let word = words.get(self.random.below(words.len().max(1))).cloned().unwrap_or("?".into());
        lines[at] = match choice {
            1 => return drop(lines.remove(at)),
            2 => self.line(sort),
            3 => lines[at].replace(&word, &format!("{word} {}", self.word())),
            4 => lines[at].replace(&format!(" {word} "), " "),
            5 if sort == Sort::List => lines[at].replace("[ ]", "[x]"),
            5 if sort == Sort::Code => format!("    {}", lines[at]),
            _ => lines[at].replace(&word, &self.word()),
        };
    }

    fn entries(&mut self, is_list: bool, depth: usize) -> Value {
        let entries = (0..1 + self.random.below(3)).map(|_| self.entry(is_list, depth - 1));
        Value::Entries { is_list, entries: entries.collect() }
    }

    fn entry(&mut self, is_list: bool, depth: usize) -> Entry {
        let key = if is_list { String::new() } else { self.word() };
        let value = match self.random.below(4) {
            choice @ (0 | 1) if depth > 0 => self.entries(choice == 0, depth),
            _ => Value::Word(self.word()),
        };
        let has_remark = matches!(value, Value::Word(_)) && self.random.one_in(5);
        Entry { key, value, remark: has_remark.then(|| self.word()) }
    }

    fn edit_value(&mut self, value: &mut Value) {
        let Value::Entries { is_list, entries } = value else {
            return *value = Value::Word(self.word());
        };
        let (at, place) = (self.random.below(entries.len()), self.random.below(entries.len() + 1));
        match self.random.below(10) {
            0 | 1 => entries.insert(place, self.entry(*is_list, 1)),
            2 | 3 if entries.len() > 1 => drop(entries.remove(at)),
            4 if !*is_list && entries.iter().all(|entry| entry.key != "k") => {
                entries.insert(place, Entry { key: "k".into(), ..self.entry(false, 1) });
            }
            // An item with no `id` that is both moved and edited cannot be told from a new one.
            5 if !*is_list => entries.rotate_left(1),
            _ => self.edit_value(&mut entries[at].value),
        }
    }
}

/// The generated words in a text.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.starts_with('w'))
}

fn write(sort: Sort, value: &Value) -> String {
    match sort {
        Sort::Json => brackets(value, "\n", ": ", " //") + "\n",
        Sort::CompactJson => brackets(value, "", ":", "") + "\n",
        Sort::Toml => toml(value, ""),
        Sort::Yaml => yaml(value, "\n").trim_start().to_owned() + "\n",
        _ => format!("---{}\n---\nText\n", yaml(value, "\n")),
    }
}

/// JSON, or a TOML value. `newline` has the indent after it, and is empty for a single line.
fn brackets(value: &Value, newline: &str, colon: &str, comment: &str) -> String {
    let (is_list, entries) = match value {
        Value::Word(word) => return format!("\"{word}\""),
        Value::Entries { is_list, entries } => (*is_list, entries),
    };
    let inner = if newline.is_empty() { String::new() } else { format!("{newline}  ") };
    let mut text = String::from(if is_list { "[" } else { "{" });
    for (index, Entry { key, value, remark }) in entries.iter().enumerate() {
        let head = if is_list { String::new() } else { format!("\"{key}\"{colon}") };
        let comma = if index + 1 < entries.len() { "," } else { "" };
        text += &format!("{inner}{head}{}{comma}", brackets(value, &inner, colon, comment));
        text.extend(
            remark.iter().filter(|_| !newline.is_empty()).map(|it| format!("{comment} {it}")),
        );
    }
    text + newline + if is_list { "]" } else { "}" }
}

fn yaml(value: &Value, newline: &str) -> String {
    let (is_list, entries) = match value {
        Value::Word(word) => return format!(" {word}"),
        Value::Entries { is_list, entries } => (*is_list, entries),
    };
    let write = |Entry { key, value, remark }: &Entry| {
        let value = yaml(value, &format!("{newline}  "));
        let entry =
            if is_list { format!("- {}", value.trim_start()) } else { format!("{key}:{value}") };
        format!(
            "{newline}{entry}{}",
            remark.as_ref().map_or(String::new(), |it| format!(" # {it}"))
        )
    };
    entries.iter().map(write).collect()
}

fn toml(value: &Value, path: &str) -> String {
    let Value::Entries { entries, .. } = value else { return String::new() };
    let (mut keys, mut tables) = (String::new(), String::new());
    for Entry { key, value, remark } in entries {
        keys.extend(remark.iter().map(|remark| format!("# {remark}\n")));
        match value {
            Value::Entries { is_list: false, .. } if path.is_empty() => {
                tables += &format!("\n[{key}]\n{}", toml(value, key));
            }
            _ => keys += &format!("{key} = {}\n", brackets(value, "", " = ", "")),
        }
    }
    keys + &tables
}
