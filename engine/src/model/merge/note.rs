//! Merges a note's front matter as data, and the rest as prose.

use super::data;
use super::kind::Format;
use super::lines::{Rules, Versions};
use super::merged::Merged;
use super::regions::{pick, prefer};

#[derive(Clone, Copy, Debug)]
pub(super) struct FrontMatter<'a> {
    pub(super) format: Format,
    opening: &'a str,
    pub(super) data: &'a str,
    closing: &'a str,
}

impl FrontMatter<'_> {
    pub(super) fn length(self) -> usize {
        self.opening.len() + self.data.len() + self.closing.len()
    }
}

pub(super) fn front_matter(text: &str) -> Option<FrontMatter<'_>> {
    let mut lines = text.split_inclusive('\n');
    let opening = lines.next()?;
    let (format, closings) = match opening.trim_end() {
        "---" => (Format::Yaml, ["---", "..."]),
        "+++" => (Format::Toml, ["+++"; 2]),
        _ => return None,
    };
    let mut end = opening.len();
    for line in lines {
        if closings.contains(&line.trim_end()) {
            return Some(FrontMatter {
                format,
                opening,
                data: &text[opening.len()..end],
                closing: line,
            });
        }
        end += line.len();
    }
    None
}

pub(super) fn merge(texts: [&str; 3], rules: Rules<'_>) -> Merged {
    let blocks = texts.map(front_matter);

    let [base, first, second] =
        [0, 1, 2].map(|at| texts[at].split_at(blocks[at].map_or(0, FrontMatter::length)));
    let heads = [first.0, second.0];

    let mut merged = Merged::default();
    if let Some(side) = pick(Some(base.0), heads) {
        merged.push(heads[side]);
    } else if let [old, Some(first), Some(second)] = blocks
        && first.format == second.format
    {
        let opening = prefer(old.map(|old| old.opening), [first.opening, second.opening]);
        merged.push(opening);
        let data =
            data::merge(first.format, [old.map_or("", |old| old.data), first.data, second.data]);
        merged.append(data, [first.opening.len(), second.opening.len()]);
        merged.push(prefer(old.map(|old| old.closing), [first.closing, second.closing]));
    } else {
        merged.collide(heads, heads.map(|head| 0..head.len()), [true, false]);
    }
    merged.append(Versions::new([base.1, first.1, second.1]).merge(rules), heads.map(str::len));
    merged
}
