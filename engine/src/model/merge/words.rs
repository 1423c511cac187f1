//! Merges two edits to the same lines of prose, token by token.
//!
//! Tokens and the gaps between them merge apart, so a paragraph that one side wrapped anew takes
//! the other side's words.

use super::diff::{self, Hunk};
use super::markdown;
use super::regions::{Join, Region, pick, prefer, regions};
use super::tokens::{Role, Tokens, can_abut};

/// The merged text, unless the edits collide. `is_row` says that the base is one row of a table.
pub(super) fn merge(texts: [&str; 3], is_row: bool) -> Option<String> {
    if is_row && texts.iter().all(|text| text.lines().count() == 1) {
        let [base, first, second] = texts.map(markdown::cells);
        if base.len() == first.len() && base.len() == second.len() {
            let cells = (0..base.len()).map(|at| merge_cell([base[at], first[at], second[at]]));
            return Some(cells.collect::<Option<Vec<_>>>()?.join("|"));
        }
    }
    Words::new(texts, is_row).merge()
}

/// Padding gives way to content.
fn merge_cell(cells: [&str; 3]) -> Option<String> {
    let [base, first, second] = cells;
    let side = pick(Some(base), [first, second])
        .or_else(|| pick(Some(base.trim()), [first.trim(), second.trim()]));
    match side {
        Some(side) => Some([first, second][side].to_owned()),
        None => Words::new(cells, true).merge(),
    }
}

struct Words<'a> {
    base: Tokens<'a>,
    sides: [Tokens<'a>; 2],
    hunks: [Vec<Hunk>; 2],
    is_row: bool,
    /// The side whose line breaks hold, if either moved some.
    wrapper: Option<usize>,
}

/// The index of a token, or of the gap before it, in the base and in each side.
#[derive(Clone, Copy)]
struct Place {
    base: usize,
    sides: [usize; 2],
}

impl Place {
    fn start(region: &Region) -> Self {
        Self { base: region.base.start, sides: region.sides.each_ref().map(|side| side.start) }
    }

    fn end(region: &Region) -> Self {
        Self { base: region.base.end, sides: region.sides.each_ref().map(|side| side.end) }
    }

    fn plus(self, count: usize) -> Self {
        Self { base: self.base + count, sides: self.sides.map(|side| side + count) }
    }
}

impl<'a> Words<'a> {
    fn new(texts: [&'a str; 3], is_row: bool) -> Self {
        let [base, first, second] = texts.map(|text| Tokens::new(text, is_row));
        let sides = [first, second];
        let hunks = sides.each_ref().map(|side| diff::hunks(&base.texts, &side.texts));
        let rewraps = |side: usize| {
            diff::kept(&hunks[side], base.texts.len()).windows(2).any(|pair| {
                let (old, new) = pair[1];
                pair[0] == (old - 1, new - 1)
                    && base.gaps[old].contains('\n') != sides[side].gaps[new].contains('\n')
            })
        };
        let wrapper = match [rewraps(0), rewraps(1)] {
            [true, true] => Some(usize::from(hunks[0].is_empty() && !hunks[1].is_empty())),
            sides => sides.iter().position(|rewraps| *rewraps),
        };
        Self { base, sides, hunks, is_row, wrapper }
    }

    fn merge(&self) -> Option<String> {
        if let Some(emptied) = self.sides.iter().position(|side| side.texts.is_empty()) {
            // A deletion wins only over a change of white space.
            return self.hunks[1 - emptied].is_empty().then(|| self.sides[emptied].gaps.concat());
        }
        let hunks = [self.hunks[0].as_slice(), &self.hunks[1]];
        let regions = regions(hunks, Join::Overlapping, &Region::default());
        if self.edits_touch(&regions) || (!self.is_row && self.rewrites_edited_line(&regions)) {
            return None;
        }

        // Gaps and tokens in turn, from a gap to a gap.
        let mut parts = Vec::new();
        let mut at = Place { base: 0, sides: [0, 0] };
        let mut gap = None;
        for region in regions.iter().map(Some).chain([None]) {
            let until = region.map_or(self.base.texts.len(), |region| region.base.start);
            while at.base < until {
                parts.extend([gap.take().or_else(|| self.gap(at))?, self.base.texts[at.base]]);
                at = at.plus(1);
            }
            let Some(region) = region else { break };
            let side = region.only_side().unwrap_or(0);
            let (before, after) = self.gaps_around(region)?;
            let tokens = &self.sides[side];
            for index in region.sides[side].clone() {
                let is_first = index == region.sides[side].start;
                parts.extend([
                    if is_first { before } else { tokens.gaps[index] },
                    tokens.texts[index],
                ]);
            }
            (at, gap) = (Place::end(region), Some(after));
        }
        parts.push(gap.or_else(|| self.gap(at))?);
        let fuses = |three: &[&str]| three[1].is_empty() && !can_abut(three[0], three[2]);
        (!parts[1..].windows(3).step_by(2).any(fuses)).then(|| parts.concat())
    }

    fn tokens(&self, region: &Region, side: usize) -> &[&'a str] {
        &self.sides[side].texts[region.sides[side].clone()]
    }

    /// Whether two different edits change one token, or have no untouched word between them.
    fn edits_touch(&self, regions: &[Region]) -> bool {
        let differs =
            |it: &Region| it.only_side().is_none() && self.tokens(it, 0) != self.tokens(it, 1);
        regions.iter().any(differs)
            || regions.windows(2).any(|pair| {
                let mut between = pair[0].base.end..pair[1].base.start;
                let is_near = match (pair[0].only_side(), pair[1].only_side()) {
                    (Some(one), Some(other)) if one == other => false,
                    (Some(_), Some(_)) => true,
                    _ => between.is_empty(),
                };
                is_near && !between.any(|at| self.base.is_word(at)) && !self.ticks_and_extends(pair)
            })
    }

    /// Whether one edit ticks a task, and the next only adds to its last word, as with a comma.
    fn ticks_and_extends(&self, pair: &[Region]) -> bool {
        let [tick, next] = pair else { return false };
        let (Some(side), [word]) = (next.only_side(), &self.base.texts[next.base.clone()]) else {
            return false;
        };
        let added = self.tokens(next, side).first().and_then(|token| token.strip_prefix(word));
        self.base.roles[tick.base.clone()] == [Role::Checkbox]
            && added.is_some_and(|added| added.starts_with([',', ';', ':', '.']))
    }

    /// Whether one side leaves so little of a line that the other's edit to it has lost its sense.
    fn rewrites_edited_line(&self, regions: &[Region]) -> bool {
        let count = self.base.texts.len();
        let mut line_of = Vec::with_capacity(count);
        // For each line: its words, how many each side alone replaced, and which sides edited it.
        let mut lines = vec![(0, [0, 0], [false, false])];
        for at in 0..count {
            if at > 0 && self.base.gaps[at].contains('\n') {
                lines.push((0, [0, 0], [false, false]));
            }
            let line = lines.len() - 1;
            line_of.push(line);
            lines[line].0 += usize::from(self.base.is_word(at));
        }
        for region in regions {
            let Some(side) = region.only_side() else { continue };
            for at in region.base.clone() {
                lines[line_of[at]].1[side] += usize::from(self.base.is_word(at));
                lines[line_of[at]].2[side] = true;
            }
            if region.base.is_empty() {
                let starts_line = self.sides[side].gaps[region.sides[side].start].contains('\n');
                let at = region.base.start.saturating_sub(usize::from(!starts_line));
                lines[line_of.get(at).copied().unwrap_or(0)].2[side] |= at < count;
            }
        }
        lines.iter().any(|(words, replaced, edited)| {
            (0..2).any(|side| {
                edited[1 - side] && replaced[side] > 1 && 5 * replaced[side] > 3 * words
            })
        })
    }

    /// The merged gap at a place, unless both sides changed it in ways that matter.
    fn gap(&self, at: Place) -> Option<&'a str> {
        let gaps = [0, 1].map(|side| self.sides[side].gaps[at.sides[side]]);
        let base = Some(self.base.gaps[at.base]);
        if (0..2).all(|side| self.sides[side].is_soft(at.sides[side])) && self.base.is_soft(at.base)
        {
            let wrapper = self.wrapper.filter(|_| gaps.iter().any(|gap| gap.contains('\n')));
            return Some(wrapper.map_or_else(|| prefer(base, gaps), |side| gaps[side]));
        }
        pick(base, gaps).map(|side| gaps[side])
    }

    /// The gaps before and after a region's new tokens. With no new token, they are one gap.
    fn gaps_around(&self, region: &Region) -> Option<(&'a str, &'a str)> {
        let (start, end) = (Place::start(region), Place::end(region));
        let side = region.only_side().unwrap_or(0);
        let (ours, theirs) = (&self.sides[side], &self.sides[1 - side]);
        let own = (ours.gaps[start.sides[side]], ours.gaps[end.sides[side]]);
        if region.only_side().is_none() {
            let side = self.wrapper.unwrap_or(0);
            let own = [start, end].map(|at| self.sides[side].gaps[at.sides[side]]);
            let is_swap = !region.base.is_empty() && !region.sides[0].is_empty();
            return if is_swap { self.gap(start).zip(self.gap(end)) } else { Some(own.into()) };
        }

        // The other side has the base's tokens here, but may have changed the gaps.
        let changed: Vec<_> = (0..=region.base.len())
            .map(|count| start.plus(count))
            .filter(|at| self.base.gaps[at.base] != theirs.gaps[at.sides[1 - side]])
            .collect();
        let is_soft = |at: &Place| self.base.is_soft(at.base) && theirs.is_soft(at.sides[1 - side]);
        let is_edge = |at: &Place| at.base == start.base || at.base == end.base;
        if changed.is_empty() {
            Some(own)
        } else if !changed.iter().all(|at| is_soft(at) || is_edge(at)) {
            None
        } else if region.sides[side].is_empty() {
            let mut gaps = changed.iter().map(|at| theirs.gaps[at.sides[1 - side]]);
            let is_soft = changed.iter().all(is_soft);
            let gap = match changed[..] {
                _ if is_soft
                    && (self.wrapper == Some(side) || !ours.is_soft(start.sides[side])) =>
                {
                    own.0
                }
                _ if is_soft => gaps.clone().find(|gap| gap.contains('\n')).or(gaps.next())?,
                [at] if self.base.gaps[at.base] == own.0 => gaps.next()?,
                _ => return None,
            };
            Some((gap, gap))
        } else if !region.base.is_empty() {
            self.gap(start).zip(self.gap(end))
        } else if own.0.contains('\n') && own.1.contains('\n') {
            // Whole lines were added, and they stay lines.
            is_soft(&start).then_some(own)
        } else if start.base > 0 && own.1 == self.base.gaps[start.base] {
            Some((own.0, self.gap(end)?))
        } else {
            Some((self.gap(start)?, own.1))
        }
    }
}
