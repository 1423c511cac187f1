//! Merges three trees entry by entry, writing each part as one of the sides wrote it.

use std::ops::Range;

use super::ends::{line_ending, with_whole_lines};
use super::lines::{Rules, Versions, is_blank};
use super::matching::{Match, is_same_but_for_space, matches};
use super::merged::Merged;
use super::regions::{pick, prefer};
use super::spacing::{Comments, Spacing};
use super::tree::{Collection, Document, Entry, Layout, Node, Shape, Span};

/// A value that is nested deeper than this merges as a whole.
const MAX_DEPTH: usize = 64;

/// The merged text, and how many entries it is meant to hold. `None` if the sides are too unlike.
pub(super) fn merge(
    base: Option<&Document<'_>>,
    sides: [&Document<'_>; 2],
) -> Option<(Merged, usize)> {
    let ending = line_ending(sides.iter().flat_map(|side| [side.tail.text, side.root.span.text]));
    let mut writer = Writer { merged: Merged::default(), size: 0, depth: 0, ending };
    writer.collections(base.map(|base| &base.root), sides.map(|side| &side.root))?;
    writer.text(base.map(|base| base.tail), sides.map(|side| side.tail));
    let Writer { mut merged, size, .. } = writer;
    let ends_in_conflict = merged.conflicts.last().is_some_and(|last| {
        last.range.end == merged.text.len() && last.sides.iter().any(|it| !it.text.ends_with('\n'))
    });
    if ends_in_conflict || !(merged.text.is_empty() || merged.text.ends_with('\n')) {
        merged.push(ending);
    }
    Some((merged, size))
}

struct Writer {
    merged: Merged,
    /// How many entries have been written.
    size: usize,
    depth: usize,
    ending: &'static str,
}

impl Writer {
    fn value(&mut self, base: Option<&Node<'_>>, sides: [&Node<'_>; 2]) {
        let (old, spans) = (base.map(|base| base.span), sides.map(|side| side.span));
        if let Some(side) = pick(old.map(|old| old.text), spans.map(|span| span.text)) {
            self.merged.push(spans[side].text);
            self.size += sides[side].size;
            return;
        }
        if self.collections(base, sides).is_some() {
            return;
        }
        let [(space, first), (other_space, second)] = spans.map(Span::split_space);
        let old_value = old.map(|old| old.text.trim_ascii_start());
        // A new layout that cannot be merged gives way to a new value.
        let is_only_laid_out = |side: &&Node<'_>| {
            base.is_some_and(|base| {
                base.digest == side.digest && is_same_but_for_space(base.span.text, side.span.text)
            })
        };
        let other = sides.iter().position(is_only_laid_out).map(|side| 1 - side);
        if let Some(side) = pick(old_value, [first.text, second.text]).or(other) {
            self.merged.push(spans[side].text);
            self.size += sides[side].size;
            return;
        }
        self.size += sides[0].size;
        if sides.iter().all(|side| side.size == 0) && self.lines(old, spans).is_some() {
            return;
        }
        if space.text == other_space.text {
            self.merged.push(space.text);
            self.collide([first, second]);
        } else {
            self.collide(spans);
        }
    }

    /// Writes nothing, and returns `None`, unless both sides are collections of one sort.
    fn collections(&mut self, base: Option<&Node<'_>>, sides: [&Node<'_>; 2]) -> Option<()> {
        let sides = [sides[0].collection.as_deref()?, sides[1].collection.as_deref()?];
        let shape = sides[0].shape;
        let old = base.and_then(|base| base.collection.as_deref()).filter(|old| old.shape == shape);
        let hides_entries =
            old.is_none() && base.is_some_and(|base| base.size > 0) && self.depth > 0;
        if shape != sides[1].shape || hides_entries || self.depth == MAX_DEPTH {
            return None;
        }
        let entries = old.map_or(&[][..], |old| &old.entries);
        let matches = matches(shape, entries, sides.map(|side| side.entries.as_slice()));
        if sides[0].layout != sides[1].layout {
            return self.restyled_list(old, sides, &matches);
        }
        self.depth += 1;
        self.text(old.map(|old| old.open), sides.map(|side| side.open));
        self.entries(
            &matches,
            &Spacing::new(old, sides, self.ending),
            Comments::new(entries, sides),
            sides.map(|side| side.open.end()),
        );
        self.text(old.map(|old| old.close), sides.map(|side| side.close));
        self.depth -= 1;
        Some(())
    }

    /// A contested entry takes with it one comma and one space, so that the collection is well
    /// formed whichever of them stay. `places` follows the entries through the sides' texts.
    fn entries<'a>(
        &mut self,
        matches: &[Match<'a>],
        spacing: &Spacing<'_>,
        mut comments: Comments<'a>,
        mut places: [usize; 2],
    ) {
        let contested: Vec<_> = matches.iter().map(Match::is_contested).collect();
        let settled = contested.iter().rposition(|is| !is).map_or(0, |last| last + 1);
        let (mut follows_entry, mut is_spaced) = (false, false);

        for (index, it) in matches.iter().enumerate() {
            let space = spacing.before(matches, index);
            let comma = spacing.comma(it);
            if !contested[index] {
                self.merged.push(if is_spaced { "" } else { &space });
                self.entry(it, &mut comments);
                (follows_entry, is_spaced) = (true, false);
                if index + 1 < settled || spacing.ends_every_entry {
                    self.merged.push(comma);
                } else if settled < matches.len() {
                    places = after(it, places);
                    return self.last_entries(matches, settled, spacing, places);
                }
                self.part(it, |entry| entry.remark);
            } else if follows_entry && spacing.ends_every_entry {
                self.contest(it, places, |entry| {
                    [&space, &body(entry), comma, entry.remark.text].concat()
                });
            } else if index < settled {
                self.merged.push(if is_spaced { "" } else { &space });
                let next = spacing.before(matches, index + 1);
                self.contest(it, places, |entry| {
                    [&body(entry), comma, entry.remark.text, &next].concat()
                });
                is_spaced = true;
            } else {
                return self.last_entries(matches, 0, spacing, places);
            }
            places = after(it, places);
        }
    }

    fn entry<'a>(&mut self, it: &Match<'a>, comments: &mut Comments<'a>) {
        self.size += 1;
        let start = self.merged.text.len();
        let listed = self.merged.conflicts.len();
        self.part(it, |entry| entry.comment);
        if self.merged.conflicts.len() == listed && !comments.admit(&self.merged.text[start..]) {
            self.merged.text.truncate(start);
        }
        if let [Some(first), Some(second)] = it.sides {
            let heads = [first.head.text, second.head.text];
            self.merged.push(prefer(it.base.map(|base| base.head.text), heads));
            self.value(it.base.map(|base| &base.value), [&first.value, &second.value]);
        } else if let Some(entry) = it.entry() {
            self.merged.push(entry.head.text);
            self.merged.push(entry.value.span.text);
            self.size += entry.value.size;
        }
    }

    fn contest(
        &mut self,
        it: &Match<'_>,
        places: [usize; 2],
        write: impl Fn(&Entry<'_>) -> String,
    ) {
        let texts = it.sides.map(|entry| entry.map(&write).unwrap_or_default());
        let sources = [0, 1].map(|side| source(it.sides[side].as_slice(), places[side]));
        self.merged.collide([&texts[0], &texts[1]], sources, [true, false]);
        self.size += it.sides[0].map_or(0, |entry| entry.value.size + 1);
    }

    /// Contested entries at the end are one conflict, since each decides on the comma before it.
    fn last_entries(
        &mut self,
        matches: &[Match<'_>],
        from: usize,
        spacing: &Spacing<'_>,
        places: [usize; 2],
    ) {
        let previous = from.checked_sub(1).map(|index| &matches[index]);
        let texts = [0, 1].map(|side| {
            let mut text = String::new();
            let mut waiting = previous.map(|it| (spacing.comma(it), remark(it, side)));
            for (index, it) in matches.iter().enumerate().skip(from) {
                let Some(entry) = it.sides[side] else { continue };
                let (comma, remark) = waiting.unwrap_or_default();
                let space = spacing.before(matches, if waiting.is_some() { index } else { 0 });
                text.extend([comma, remark, &space, &body(entry)]);
                waiting = Some((spacing.comma(it), entry.remark.text));
            }
            let (comma, remark) = waiting.unwrap_or_default();
            text + if spacing.ends_every_entry { comma } else { "" } + remark
        });
        let kept: [Vec<_>; 2] =
            [0, 1].map(|side| matches[from..].iter().filter_map(|it| it.sides[side]).collect());
        let sources = [0, 1].map(|side| source(&kept[side], places[side]));
        self.merged.collide([&texts[0], &texts[1]], sources, [true, false]);
        self.size += kept[0].iter().map(|entry| entry.value.size + 1).sum::<usize>();
    }

    /// A list of plain values that one side wrote in another style, such as `[a, b]` with a dash
    /// for each, is written in that style.
    fn restyled_list(
        &mut self,
        old: Option<&Collection<'_>>,
        sides: [&Collection<'_>; 2],
        matches: &[Match<'_>],
    ) -> Option<()> {
        let is_plain = |entry: &Entry<'_>| {
            entry.value.collection.is_none()
                && !entry.value.span.text.contains(['\n', ',', '[', ']', '{', '}'])
                && is_blank(entry.comment.text)
                && is_blank(entry.remark.text)
        };
        let is_simple = |list: &&Collection<'_>| {
            let is_bare = [list.open, list.close].iter().all(|span| span.text.trim().len() <= 1);
            list.shape == Shape::List && is_bare && list.entries.iter().all(is_plain)
        };
        if !sides.iter().all(is_simple) || matches.iter().any(Match::is_contested) {
            return None;
        }
        let restyled = pick(old.map(|old| old.layout), sides.map(|side| side.layout)).unwrap_or(0);
        let style = sides[if sides[restyled].entries.is_empty() { 1 - restyled } else { restyled }];
        let spacing = Spacing::new(None, [style; 2], self.ending);
        let (dash, comma) = if style.layout == Layout::Commas { ("", ",") } else { ("- ", "") };
        let mut items = Vec::new();
        for it in matches {
            let [base, first, second] = [it.base, it.sides[0], it.sides[1]]
                .map(|entry| entry.map(|it| it.value.span.text.trim()));
            items.push(dash.to_owned() + [first, second][pick(Some(base), [first, second])?]?);
        }
        if items.is_empty() {
            self.merged.push(" []");
            return Some(());
        }
        let list = items.join(&(comma.to_owned() + &spacing.usual));
        self.merged.push(&[style.open.text, spacing.first, &list, style.close.text].concat());
        self.size += items.len();
        Some(())
    }

    fn part<'a>(&mut self, it: &Match<'a>, part: impl Fn(&Entry<'a>) -> Span<'a>) {
        match it.sides {
            [Some(first), Some(second)] => {
                self.text(it.base.map(&part), [part(first), part(second)]);
            }
            _ => self.merged.push(it.entry().map_or("", |entry| part(entry).text)),
        }
    }

    /// Merges what is not data: comments, brackets and white space, which gives way to the others.
    fn text(&mut self, base: Option<Span<'_>>, sides: [Span<'_>; 2]) {
        let (old, [first, second]) =
            (base.map_or("", |base| base.text), sides.map(|side| side.text));
        if let Some(side) = pick(Some(old), [first, second]) {
            self.merged.push(sides[side].text);
        } else if is_same_but_for_space(first, second) || is_same_but_for_space(old, second) {
            self.merged.push(first);
        } else if is_same_but_for_space(old, first) {
            self.merged.push(second);
        } else if self.lines(base, sides).is_none() {
            self.collide(sides);
        }
    }

    /// Writes nothing, and returns `None`, unless the sides changed different lines of a long text.
    fn lines(&mut self, base: Option<Span<'_>>, sides: [Span<'_>; 2]) -> Option<()> {
        let texts = [base?.text, sides[0].text, sides[1].text];
        if !texts.iter().all(|text| text.contains('\n')) {
            return None;
        }
        let merged = with_whole_lines(texts, |texts| Versions::new(texts).merge(Rules::CODE));
        merged.conflicts.is_empty().then(|| self.merged.push(&merged.text))
    }

    fn collide(&mut self, sides: [Span<'_>; 2]) {
        self.merged.collide(sides.map(|side| side.text), sides.map(Span::range), [true, false]);
    }
}

fn body(entry: &Entry<'_>) -> String {
    [entry.comment.text, entry.head.text, entry.value.span.text].concat()
}

/// The comment after an entry: the merged one, or this side's if both changed it.
fn remark<'a>(it: &Match<'a>, side: usize) -> &'a str {
    let [base, first, second] =
        [it.base, it.sides[0], it.sides[1]].map(|entry| entry.map_or("", |it| it.remark.text));
    [first, second][pick(Some(base), [first, second]).unwrap_or(side)]
}

/// Where the entry ends in each side that has it.
fn after(it: &Match<'_>, places: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|side| it.sides[side].map_or(places[side], |entry| entry.remark.end()))
}

/// The bytes that hold these entries, or the empty range at `place` if there are none.
fn source(entries: &[&Entry<'_>], place: usize) -> Range<usize> {
    let start = entries.iter().map(|entry| entry.comment.at).min();
    let end = entries.iter().map(|entry| entry.remark.end()).max();
    start.unwrap_or(place)..end.unwrap_or(place)
}
