//! Lays two sides' changes to one sequence side by side.

use std::ops::Range;

use super::diff::Hunk;

/// Items of the base that one side or both changed, and what each side has in their place.
#[derive(Clone, Debug, Default)]
pub(super) struct Region {
    pub(super) base: Range<usize>,
    pub(super) sides: [Range<usize>; 2],
    /// The indexes of each side's hunks that lie here.
    pub(super) hunks: [Range<usize>; 2],
}

/// Which hunks belong to one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Join {
    /// Those with no unchanged item between them.
    Touching,
    /// Those that share an item, insert at one place, or insert inside the other.
    Overlapping,
}

impl Region {
    /// The side that changed this region, if just one did.
    pub(super) fn only_side(&self) -> Option<usize> {
        (0..2).find(|side| !self.hunks[*side].is_empty() && self.hunks[1 - side].is_empty())
    }

    /// This region with a later one, and everything between them.
    pub(super) fn through(&self, later: &Self) -> Self {
        Self {
            base: self.base.start..later.base.end,
            sides: [0, 1].map(|side| self.sides[side].start..later.sides[side].end),
            hunks: [0, 1].map(|side| self.hunks[side].start..later.hunks[side].end),
        }
    }
}

/// The regions, in order, of hunks that all lie `within` a larger region or after its start.
pub(super) fn regions(hunks: [&[Hunk]; 2], join: Join, within: &Region) -> Vec<Region> {
    let mut regions = Vec::new();
    let mut next = [0, 0];
    // The latest place in the base, and in each side, at which the two are in step.
    let mut in_step = [0, 1].map(|side| (within.base.start, within.sides[side].start));
    let earliest = |next: [usize; 2]| {
        let heads = (0..2).filter_map(|side| Some((side, hunks[side].get(next[side])?)));
        heads.min_by_key(|(_, hunk)| (hunk.old.start, hunk.old.end))
    };
    while let Some((_, opening)) = earliest(next) {
        let mut base = opening.old.clone();
        let (from, starts) = (next, in_step.map(|(old, new)| new + (base.start - old)));
        while let Some((side, hunk)) = earliest(next)
            && (hunk.old.start < base.end
                || hunk.old == base
                || (join == Join::Touching && hunk.old.start == base.end))
        {
            base.end = base.end.max(hunk.old.end);
            in_step[side] = (hunk.old.end, hunk.new.end);
            next[side] += 1;
        }
        let ends = in_step.map(|(old, new)| new + (base.end - old));
        regions.push(Region {
            base,
            sides: [0, 1].map(|side| starts[side]..ends[side]),
            hunks: [0, 1].map(|side| from[side]..next[side]),
        });
    }
    regions
}

/// The regions, with one more for each run of items `within` that neither side changed.
pub(super) fn tiled(regions: Vec<Region>, within: &Region) -> Vec<Region> {
    let mut tiles = Vec::with_capacity(regions.len());
    let mut from = (within.base.start, within.sides.each_ref().map(|side| side.start));
    for region in regions.into_iter().map(Some).chain([None]) {
        let length = region.as_ref().map_or(within.base.end, |it| it.base.start) - from.0;
        if length > 0 {
            let sides = from.1.map(|start| start..start + length);
            tiles.push(Region { base: from.0..from.0 + length, sides, ..Region::default() });
        }
        if let Some(region) = region {
            from = (region.base.end, region.sides.each_ref().map(|side| side.end));
            tiles.push(region);
        }
    }
    tiles
}

/// The side that has every change to a value, unless the two changed it differently.
pub(super) fn pick<T: PartialEq>(base: Option<T>, [first, second]: [T; 2]) -> Option<usize> {
    if first == second || base.as_ref() == Some(&second) {
        Some(0)
    } else {
        (base == Some(first)).then_some(1)
    }
}

/// The value of the side that changed it, or of the first side if both did.
pub(super) fn prefer<T: Copy + PartialEq>(base: Option<T>, sides: [T; 2]) -> T {
    sides[pick(base, sides).unwrap_or(0)]
}
