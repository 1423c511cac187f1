//! Merges three texts by line, and hands on each passage that both sides changed.

use std::ops::Range;

use super::diff::{self, Hunk};
use super::merged::Merged;
use super::passage::Passages;
use super::regions::{Join, Region, regions};
use super::{markdown, moves, pairing};

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules<'a> {
    pub(super) is_prose: bool,
    /// The passages of the base that are in open conflicts.
    pub(super) open: &'a [&'a str],
}

impl Rules<'_> {
    pub(super) const CODE: Self = Self { is_prose: false, open: &[] };
}

/// A text split into lines, each with its ending.
#[derive(Clone)]
pub(super) struct Lines<'a> {
    text: &'a str,
    pub(super) lines: Vec<&'a str>,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let ends = lines.iter().scan(0, |at, line| {
            *at += line.len();
            Some(*at)
        });
        let starts = std::iter::once(0).chain(ends).collect();
        Self { text, lines, starts }
    }

    pub(super) fn bytes(&self, lines: &Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    pub(super) fn text(&self, lines: &Range<usize>) -> &'a str {
        &self.text[self.bytes(lines)]
    }

    pub(super) fn get(&self, lines: &Range<usize>) -> &[&'a str] {
        &self.lines[lines.clone()]
    }
}

/// The base and the two sides, compared by line.
#[derive(Clone)]
pub(super) struct Versions<'a> {
    pub(super) base: Lines<'a>,
    pub(super) sides: [Lines<'a>; 2],
    pub(super) hunks: [Vec<Hunk>; 2],
    regions: Vec<Region>,
}

impl<'a> Versions<'a> {
    pub(super) fn new(texts: [&'a str; 3]) -> Self {
        let [base, first, second] = texts.map(Lines::new);
        let hunks = [&first, &second].map(|side| diff::hunks(&base.lines, &side.lines));
        let regions = regions([&hunks[0], &hunks[1]], Join::Touching, &Region::default());
        Self { base, sides: [first, second], hunks, regions }
    }

    /// Without the matches of blank lines that throw a side out of step. Git's diff has them, and
    /// they would hide which line became which.
    fn in_step(mut self) -> Self {
        for (hunks, side) in self.hunks.iter_mut().zip(&self.sides) {
            let is_near = |last: &Hunk, next: &Hunk| {
                self.base.get(&(last.old.end..next.old.start)).iter().all(|it| is_blank(it))
            };
            let runs = hunks.chunk_by(is_near);
            *hunks =
                runs.flat_map(|run| pairing::in_step(run, &self.base.lines, &side.lines)).collect();
        }
        self.regions =
            regions([&self.hunks[0], &self.hunks[1]], Join::Touching, &Region::default());
        self
    }

    /// The merged text, if the sides' changes are equal or have an unchanged line between them.
    /// These are the merges that git makes.
    pub(super) fn merge_apart(&self) -> Option<String> {
        let is_apart = self.regions.iter().all(|region| self.undisputed(region).is_some());
        is_apart.then(|| self.assemble(|_, _| {}).text)
    }

    /// Whether both sides seem to have removed lines in one place.
    pub(super) fn share_a_removal(&self) -> bool {
        self.regions.iter().any(|it| it.only_side().is_none() && !it.base.is_empty())
    }

    /// Every line of the texts must have its ending.
    pub(super) fn merge(&self, rules: Rules<'_>) -> Merged {
        self.clone().in_step().merge_passages(rules)
    }

    fn merge_passages(&self, rules: Rules<'_>) -> Merged {
        let prose = if rules.is_prose { self.base.lines.as_slice() } else { &[] };
        let (fenced, tabled) = (markdown::fenced(prose), markdown::tabled(prose));
        let passages = Passages { versions: self, rules, fenced, tabled };
        let mut merged = self.assemble(|region, merged| passages.merge(region, merged));
        moves::list(self, &mut merged);
        merged
    }

    /// What each side has in a region.
    pub(super) fn texts(&self, region: &Region) -> [&'a str; 2] {
        [0, 1].map(|side| self.sides[side].text(&region.sides[side]))
    }

    pub(super) fn lines(&self, region: &Region) -> [&[&'a str]; 2] {
        [0, 1].map(|side| self.sides[side].get(&region.sides[side]))
    }

    pub(super) fn sources(&self, region: &Region) -> [Range<usize>; 2] {
        [0, 1].map(|side| self.sides[side].bytes(&region.sides[side]))
    }

    fn undisputed(&self, region: &Region) -> Option<&'a str> {
        let texts = self.texts(region);
        region.only_side().or_else(|| (texts[0] == texts[1]).then_some(0)).map(|side| texts[side])
    }

    fn assemble(&self, disputed: impl Fn(&Region, &mut Merged)) -> Merged {
        let mut merged = Merged::clean(String::with_capacity(self.sides[0].text.len()));
        let mut copied = 0;
        for region in &self.regions {
            merged.push(self.base.text(&(copied..region.base.start)));
            match self.undisputed(region) {
                Some(text) => merged.push(text),
                None => disputed(region, &mut merged),
            }
            copied = region.base.end;
        }
        merged.push(self.base.text(&(copied..self.base.lines.len())));
        merged
    }
}

pub(super) fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty()
}

pub(super) fn has_word(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The indents of the lines that are not blank.
pub(super) fn indents<'a>(lines: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    lines.iter().filter(|line| !is_blank(line)).map(|line| indent(line))
}

/// Whether all the lines are indented alike, so that none is inside a block that another opens.
pub(super) fn is_flat(parts: &[&[&str]]) -> bool {
    let mut all = parts.iter().flat_map(|lines| indents(lines));
    all.next().is_none_or(|first| all.all(|indent| indent == first))
}
