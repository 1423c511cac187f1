//! Merges a run of lines in which the two sides' changes overlap or touch.

use std::collections::HashSet;
use std::ops::Range;

use super::diff::{Hunk, common_ends};
use super::ends::split_ending;
use super::lines::{Rules, Versions, has_word, indent, indents, is_blank, is_flat};
use super::merged::Merged;
use super::regions::{Join, Region, pick, prefer, regions, tiled};
use super::{insertions, markdown, order, overlap, pairing, words};

pub(super) struct Passages<'a> {
    pub(super) versions: &'a Versions<'a>,
    pub(super) rules: Rules<'a>,
    /// In prose, whether the place before each line of the base is inside fenced code.
    pub(super) fenced: Vec<bool>,
    /// In prose, whether each line of the base is in a table.
    pub(super) tabled: Vec<bool>,
}

/// A part of a passage, and its merged text unless the sides collide there.
struct Part {
    region: Region,
    text: Option<String>,
}

impl Passages<'_> {
    pub(super) fn merge(&self, passage: &Region, merged: &mut Merged) {
        if self.is_settled_differently(passage) {
            return self.collide(passage, merged);
        }
        let pieces = [0, 1].map(|side| self.pieces(passage, side));
        let regions = tiled(regions([&pieces[0], &pieces[1]], Join::Overlapping, passage), passage);
        let repeated = overlap::repeated_insertions(self.versions, &regions, |it| self.is_code(it));
        let resolve = |(index, region): (usize, &Region)| {
            if repeated[index] {
                return Part { region: region.clone(), text: Some(String::new()) };
            }
            let around = [index.checked_sub(1), Some(index + 1)].map(|at| regions.get(at?));
            Part { region: region.clone(), text: self.resolve_among(region, around) }
        };
        let parts = self.widen_collisions(regions.iter().enumerate().map(resolve));
        let is_entangled = self.is_code(passage) && self.is_entangled(passage, &parts);
        if (is_entangled || parts.iter().any(|part| part.text.is_none()))
            && let Some(text) = self.text_with_both_changes(passage)
        {
            return merged.push(text);
        }
        if is_entangled {
            return self.collide(passage, merged);
        }

        let (start, listed) = (merged.text.len(), merged.conflicts.len());
        for part in &parts {
            match &part.text {
                Some(text) => merged.push(text),
                None => self.collide(&part.region, merged),
            }
        }
        if self.touches_table(passage)
            && markdown::is_ragged(&merged.text[start..])
            && !self.versions.texts(passage).into_iter().any(markdown::is_ragged)
        {
            // A new column has met a new row. Both stay, and either side alone is a table again.
            merged.conflicts.truncate(listed);
            let mut both = Merged::default();
            both.collide(self.versions.texts(passage), self.versions.sources(passage), [true; 2]);
            merged.conflicts.extend(both.conflicts.into_iter().map(|mut conflict| {
                conflict.range = start..merged.text.len();
                conflict
            }));
        }
    }

    /// One side's hunks, split as finely as its lines can be told apart.
    fn pieces(&self, passage: &Region, side: usize) -> Vec<Hunk> {
        let (old, new) = (&self.versions.base.lines, &self.versions.sides[side].lines);
        let mut all = Vec::new();
        let hunks = &self.versions.hunks[side][passage.hunks[side].clone()];
        for (index, hunk) in hunks.iter().enumerate() {
            // A paragraph can go with the blank line before it or the one after. Pairing the one
            // after too makes both sides choose alike.
            let limit = hunks.get(index + 1).map_or(passage.base.end, |next| next.old.start);
            let blanks = old[hunk.old.end..limit].iter().take_while(|it| is_blank(it)).count();
            let hunk = &Hunk {
                old: hunk.old.start..hunk.old.end + blanks,
                new: hunk.new.start..hunk.new.end + blanks,
            };
            let mut pieces = Vec::new();
            for Hunk { old: was, new: now } in pairing::pieces(hunk, old, new) {
                let is_prose =
                    self.rules.is_prose && !self.fenced[was.start..=was.end].contains(&true);
                let is_loose = is_prose || is_flat(&[&old[was.clone()], &new[now.clone()]]);
                if was.len() == now.len() && is_loose {
                    pieces.extend(was.zip(now).map(|(i, j)| Hunk { old: i..i + 1, new: j..j + 1 }));
                } else if now.is_empty() && is_loose {
                    pieces.extend(was.map(|i| Hunk { old: i..i + 1, new: now.clone() }));
                } else {
                    pieces.push(Hunk { old: was, new: now });
                }
            }
            if self.rules.is_prose && !self.fenced[hunk.old.start] {
                pieces = pairing::join_rewrapped(pieces, hunk, old, new);
            }
            all.extend(pieces.into_iter().filter(|it| old[it.old.clone()] != new[it.new.clone()]));
        }
        all
    }

    /// Like `resolve`, but the order of added lines depends on the regions before and after.
    fn resolve_among(&self, region: &Region, around: [Option<&Region>; 2]) -> Option<String> {
        if !region.base.is_empty() || region.only_side().is_some() {
            return self.resolve(region);
        }
        if self.is_code(region) && insertions::are_one_block(self.versions.lines(region)) {
            return None;
        }
        // Lines stay next to the lines that their own side changed.
        let is_written = |it: &&Region| it.sides.iter().all(|side| !side.is_empty());
        let [before, after] = around.map(|it| it.filter(is_written).and_then(Region::only_side));
        let leader = before.or(after.map(|side| 1 - side));
        let (above, below) = self.versions.base.lines.split_at(region.base.start);
        let sides = self.versions.lines(region);
        let leader = leader.or_else(|| order::leader(sides, above, below)).unwrap_or(0);
        Some(insertions::combine(sides, leader, !self.is_code(region)))
    }

    /// The merged text of a region, unless the sides collide.
    fn resolve(&self, region: &Region) -> Option<String> {
        let (base, texts) = (self.versions.base.text(&region.base), self.versions.texts(region));
        let (old, lines) = (self.versions.base.get(&region.base), self.versions.lines(region));
        if let Some(side) = pick(Some(base), texts) {
            return Some(texts[side].to_owned());
        }
        if let ([old], [[first], [second]]) = (old, lines) {
            let [old, first, second] = [old, first, second].map(|line| split_ending(line));
            if let Some(side) = pick(Some(old.0), [first.0, second.0]) {
                let ending = prefer(Some(old.1), [first.1, second.1]);
                return Some([first.0, second.0][side].to_owned() + ending);
            }
        }
        if is_blank(base) && !texts.iter().all(|text| is_blank(text)) {
            return Some(insertions::combine(lines, 0, !self.is_code(region)));
        }
        if self.is_code(region) {
            return self.text_with_both_changes(region).map(str::to_owned);
        }
        let is_row = old.len() == 1 && self.touches_table(region);
        let by_line = overlap::by_line(old, lines).map(|side| texts[side].to_owned());
        by_line.or_else(|| words::merge([base, texts[0], texts[1]], is_row))
    }

    fn text_with_both_changes(&self, region: &Region) -> Option<&str> {
        let (old, lines) = (self.versions.base.get(&region.base), self.versions.lines(region));
        overlap::side_with_both_changes(old, lines, self.is_code(region))
            .map(|side| self.versions.texts(region)[side])
    }

    /// Joins each collision with the collisions next to it, and with further versions of its line
    /// that an earlier merge left there.
    fn widen_collisions(&self, parts: impl Iterator<Item = Part>) -> Vec<Part> {
        let mut widened: Vec<Part> = Vec::new();
        for mut part in parts {
            while let Some(last) = widened.last() {
                let region = last.region.through(&part.region);
                let text = match (&last.text, &part.text) {
                    (None, None) if self.continues(&part.region) => None,
                    (None, Some(_)) if self.has_more_versions(&last.region, &part.region) => {
                        self.text_with_both_changes(&region).map(str::to_owned)
                    }
                    (Some(_), None) if self.has_more_versions(&part.region, &last.region) => {
                        self.text_with_both_changes(&region).map(str::to_owned)
                    }
                    _ => break,
                };
                part = Part { region, text };
                widened.pop();
            }
            widened.push(part);
        }
        widened
    }

    /// Whether a region reads on from the line above it.
    fn continues(&self, region: &Region) -> bool {
        let opening = self.versions.base.get(&region.base).first();
        self.is_code(region) || !opening.is_some_and(|line| markdown::is_item(line))
    }

    /// Whether `added` holds other versions of the one line that collides.
    fn has_more_versions(&self, collision: &Region, added: &Region) -> bool {
        let [line] = self.versions.base.get(&collision.base) else { return false };
        let (ours, new) = (self.versions.lines(collision), self.versions.lines(added));
        let is_version = |new: &&str| pairing::is_alike(line, new);
        let is_shared = |side: usize| {
            let theirs: HashSet<_> = ours[1 - side].iter().collect();
            new[side].iter().any(|line| has_word(line) && theirs.contains(line))
        };
        let is_prose = !self.is_code(collision);
        added.base.is_empty()
            && (is_shared(0) || is_shared(1) || (is_prose && new.concat().iter().all(is_version)))
    }

    /// Whether each side kept another of a conflict's versions, so that together they keep none.
    fn is_settled_differently(&self, passage: &Region) -> bool {
        let only_deletes = |side: usize| {
            let hunks = &self.versions.hunks[side][passage.hunks[side].clone()];
            hunks.iter().all(|hunk| hunk.new.is_empty())
        };
        let kept = self.versions.texts(passage);
        if self.is_code(passage) || !(0..2).all(|side| only_deletes(side) && !is_blank(kept[side]))
        {
            return false;
        }
        let [first, second] = kept.map(str::trim);
        self.rules.open.iter().any(|text| text.contains(first) && text.contains(second))
    }

    /// Whether the parts of a passage of code depend on each other too much to be decided apart.
    fn is_entangled(&self, passage: &Region, parts: &[Part]) -> bool {
        let (old, lines) = (self.versions.base.get(&passage.base), self.versions.lines(passage));
        let is_in_step =
            |part: &Part| part.region.sides.iter().all(|it| it.len() == part.region.base.len());
        let collides = parts.iter().any(|part| part.text.is_none());
        (collides && !parts.iter().all(is_in_step) && !is_flat(&[old, lines[0], lines[1]]))
            || (0..2).any(|side| self.adds_to_changed_block(parts, side))
    }

    /// Whether `side` adds a line inside a block that the other side removes or indents anew.
    fn adds_to_changed_block(&self, parts: &[Part], side: usize) -> bool {
        let old = |region: &Region| self.versions.base.get(&region.base);
        // The least indent of the lines in the base, if only the other side moved or removed them.
        let displaced = |region: &Region| {
            let [ours, theirs] = [side, 1 - side].map(|it| self.versions.lines(region)[it]);
            let [was, ours, theirs] = [old(region), ours, theirs].map(|it| indents(it).next());
            indents(old(region)).min().filter(|_| theirs != was && ours == was)
        };
        let has_code = |region: &&Region| indents(old(region)).next().is_some();
        let mut block: Option<usize> = None;
        let mut is_added = false;
        for region in parts.iter().map(|part| &part.region) {
            let lines = self.versions.lines(region);
            if has_code(&region) {
                let least = displaced(region);
                if is_added && least.is_some() {
                    return true;
                }
                block = least.map(|least| block.map_or(least, |outer| outer.min(least)));
                is_added = false;
            } else if let Some(block) = block
                && let Some(line) = lines[side].iter().find(|line| !is_blank(line))
                && lines[0] != lines[1]
            {
                if indent(line) > block {
                    return true;
                }
                is_added = true;
            }
        }
        false
    }

    /// Writes a conflict: both versions in prose, and the first side's in code.
    fn collide(&self, region: &Region, merged: &mut Merged) {
        let lines = self.versions.lines(region);
        let (head, tail) = common_ends(lines[0], lines[1]);
        let sides = region.sides.clone().map(|side| side.start + head..side.end - tail);
        let inner = Region { sides, ..region.clone() };
        let (texts, sources) = (self.versions.texts(&inner), self.versions.sources(&inner));
        let [first, second] = self.versions.lines(&inner);
        // Two versions that each open or close a fence would turn the rest of the note inside out.
        let is_odd =
            |lines: &[&str]| lines.iter().filter(|it| markdown::is_fence(it)).count() % 2 == 1;
        let is_code =
            self.is_code(region) || [&lines[0][..head], first, second].into_iter().any(is_odd);

        merged.push(&lines[0][..head].concat());
        if is_code {
            merged.collide(texts, sources, [true, false]);
        } else if region.base.len() == 1 {
            // Each side may hold several versions of the line, and some may be the same.
            let known: HashSet<_> = first.iter().filter(|line| has_word(line)).collect();
            let new: String = second.iter().filter(|line| !known.contains(line)).copied().collect();
            let texts = [texts[0], if new.is_empty() { texts[1] } else { &new }];
            merged.collide(texts, sources, texts.map(|text| !text.is_empty()));
        } else {
            merged.collide(texts, sources, texts.map(|text| !text.is_empty()));
        }
        merged.push(&lines[0][lines[0].len() - tail..].concat());
    }

    fn is_code(&self, region: &Region) -> bool {
        let Range { start, end } = region.base;
        // A line is code if the place before it or after it is fenced.
        !self.rules.is_prose
            || (start == end && self.fenced[start])
            || (start < end && (start..end).all(|line| self.fenced[line] || self.fenced[line + 1]))
    }

    fn touches_table(&self, region: &Region) -> bool {
        !self.is_code(region) && self.tabled[region.base.clone()].contains(&true)
    }
}
