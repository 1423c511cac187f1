//! Joins two lines of edits to a text, each with the conflicts that it had open.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::shift::Shift;
use super::{Candidate, Overlap, is_feed, is_frame, undecided};
use crate::model::merge::{Collision, Merged, is_in_data, merge, parses};
use crate::model::secret::Secrets;
use crate::model::text::{Splice, apply, changed_lines, fine_diff};
use crate::model::version::digest;

/// A text and its open conflicts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct State {
    pub(crate) text: String,
    pub(crate) overlaps: Vec<Overlap>,
}

impl State {
    /// Edits the text, which closes the conflicts that the edit decides.
    pub(crate) fn restate(&mut self, text: String) {
        *self = Self { overlaps: undecided(&self.overlaps, &self.text, &text), text };
    }

    /// The same text and conflicts, less the secrets.
    pub(crate) fn without(&self, secrets: &Secrets) -> Self {
        let text = secrets.removed_from(&self.text);
        let shift = Shift::new(&self.text, &text);
        let carried = self.overlaps.iter().filter_map(|overlap| {
            let mut overlap = overlap.follow(&shift);
            let absent = overlap.sides.iter_mut().filter(|side| side.at.is_none());
            absent.for_each(|side| side.text = secrets.removed_from(&side.text));
            overlap.tidied()
        });
        Self { overlaps: carried.collect(), text }
    }
}

/// How many of a side's edits asked to add text, as an append does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Additions {
    None,
    Some,
    All,
}

/// The edits of one side.
pub(crate) trait Blame {
    fn additions(&self) -> Additions;

    /// Who made the latest edit after which the text has a passage more often, if it is marked as
    /// added, or else less often. The first clue that fits counts.
    fn author(&self, clues: &[(&str, bool)]) -> String;
}

/// Two sides that were made from one text. The first is the one that others may have read.
pub(crate) struct Joining<'a> {
    pub(crate) path: &'a str,
    pub(crate) base: State,
    pub(crate) sides: [State; 2],
    pub(crate) edits: [&'a dyn Blame; 2],
    /// Makes the ids of new conflicts differ from those of any other join.
    pub(crate) salt: String,
}

impl Joining<'_> {
    /// `raw` is the text that the characters of both sides make by themselves. A conflict that is
    /// not `still_open` has been settled on one side.
    pub(crate) fn join(mut self, raw: &str, still_open: &dyn Fn(&str) -> bool) -> State {
        self.adopt_line_ends();
        self.keep_equal_additions();
        let (base, [first, second]) = (&self.base.text, &self.sides);
        let open: Vec<_> = self.base.overlaps.iter().map(Overlap::span).collect();
        let mut merged = merge(self.path, [base, &first.text, &second.text], &open);
        let only_add = self.edits.iter().all(|edits| edits.additions() == Additions::All);
        if only_add && merged.conflicts.is_empty() && merged.text != raw {
            // Appends may stand in either order, and this one needs no repair.
            let other = merge(self.path, [base, &second.text, &first.text], &open);
            merged = if other.conflicts.is_empty() && other.text == raw { other } else { merged };
        }

        let text = &merged.text;
        let from_base = [first, second].map(|side| Shift::new(base, &side.text));
        let to_merged = [0, 1].map(|index| into_merged(&self.sides[index].text, index, &merged));
        let mut earlier = [first, second].map(|side| Vec::from_iter(&side.overlaps));
        earlier.iter_mut().for_each(|overlaps| overlaps.retain(|it| still_open(&it.id)));
        let (mut done, mut arisen) = (HashSet::new(), Vec::new());
        for collision in &merged.conflicts {
            let (mut sides, places) = (Vec::new(), [0, 1].map(|index| place(collision, index)));
            // In a table whose new column met a new row, the file has both sides woven together.
            let is_there =
                |it: &Candidate| it.range().is_none_or(|at| text.get(at) == Some(&it.text));
            let is_woven = !places.iter().all(is_there);
            for (index, side) in places.into_iter().enumerate() {
                let source = &collision.sides[index].source;
                let side = Candidate { at: side.at.filter(|_| !is_woven), ..side };
                let absorb = |old: &&Overlap| {
                    absorb(old, &side, source, &to_merged[index]).zip(Some(old.id.clone()))
                };
                match earlier[index].iter().filter(|it| meet(&it.span(), source)).find_map(absorb) {
                    Some((mut more, id)) => {
                        if side.text.is_empty() {
                            let rival = &collision.sides[1 - index].text;
                            let is_data = is_in_data(self.path, text, collision.range.start);
                            let frame = if is_data { is_frame } else { is_feed };
                            more.iter_mut()
                                .for_each(|it| it.text = framed_as(rival, &it.text, frame));
                        }
                        sides.extend(more);
                        done.insert(id);
                    }
                    None => {
                        let author = Some(blame(self.edits[index], &from_base[index], source));
                        sides.push(Candidate { author, ..side });
                    }
                }
            }
            let (text, at) =
                (text[collision.range.clone()].to_owned(), Some(collision.range.start));
            sides.extend(is_woven.then_some(Candidate { author: None, text, at }));
            arisen.push(sides);
        }

        let mut overlaps = Vec::new();
        for (earlier, shift) in earlier.iter().zip(&to_merged) {
            let left = earlier.iter().filter(|overlap| done.insert(overlap.id.clone()));
            overlaps.extend(left.filter_map(|overlap| carry(overlap, shift)));
        }
        overlaps.extend(name(arisen, &self.salt));
        let mut overlaps = unite(overlaps, &self.salt);

        let is_open =
            |id: &String| first.overlaps.iter().chain(&second.overlaps).any(|it| it.id == *id);
        let (to_end, mut again) = (Shift::new(base, text), Vec::new());
        for settled in self.base.overlaps.iter().filter(|overlap| !is_open(&overlap.id)) {
            let span = common_span(settled.span(), [&from_base[0], &from_base[1], &to_end]);
            let now = to_end.follow(&span).1;
            if !overlaps.iter().any(|overlap| meet(&overlap.span(), &now)) {
                again.push(self.settlements(&span, &from_base, &to_end, now));
            }
        }
        overlaps.extend(name(again, &self.salt));
        overlaps.sort_by_key(|overlap| overlap.span().start);
        State { text: merged.text.clone(), overlaps }
    }

    /// What each side made of a conflict that both settled, which is at `now` in the merged text.
    fn settlements(
        &self,
        span: &Range<usize>,
        shifts: &[Shift<'_>; 2],
        to_end: &Shift<'_>,
        now: Range<usize>,
    ) -> Vec<Candidate> {
        let sides = shifts.iter().zip(self.edits).map(|(shift, edits)| {
            let range = shift.follow(span).1;
            let text = to_end.fitted(&shift.new[range.clone()], span, &now);
            let at = (text == to_end.new[now.clone()]).then_some(now.start);
            Candidate { author: Some(blame(edits, shift, &range)), text, at }
        });
        let mut sides: Vec<_> = sides.collect();
        sides.dedup_by(|one, other| one.text == other.text);
        sides
    }

    /// If one side has given every line another ending, as some editors do, the base and the other
    /// side get that too. It is then no edit to any line, and the result has one kind throughout.
    fn adopt_line_ends(&mut self) {
        let ending = |state: &State| match (
            state.text.matches("\r\n").count(),
            state.text.matches('\n').count(),
        ) {
            (0, 1..) => Some("\n"),
            (pairs @ 1.., feeds) if pairs == feeds => Some("\r\n"),
            _ => None,
        };
        let (Some(old), [Some(first), Some(second)]) =
            (ending(&self.base), self.sides.each_ref().map(ending))
        else {
            return;
        };
        if first != second {
            let (new, unchanged) = if first == old { (second, 0) } else { (first, 1) };
            for state in [&mut self.base, &mut self.sides[unchanged]] {
                state.restate(state.text.replace(old, new));
            }
        }
    }

    /// A merge counts the same change once, but two who each ask to add a line want two. So the
    /// second side's addition is put in the base, and behind the first side's.
    fn keep_equal_additions(&mut self) {
        let additions = self.edits[0].additions().min(self.edits[1].additions());
        if additions == Additions::None {
            return;
        }
        let base = &self.base.text;
        let [mut first, second] = [0, 1].map(|side| fine_diff(base, &self.sides[side].text));
        let mut moved = Vec::new();
        for own in first.iter_mut().filter(|it| it.range.is_empty()) {
            if (additions == Additions::All || own.range.end == base.len())
                && let Some(other) = second.iter().find(|other| other.range == own.range)
                && (own.text.ends_with(char::is_whitespace)
                    || other.text.starts_with(char::is_whitespace))
                && share_a_line(own, other)
            {
                own.text += &other.text;
                moved.push(other.clone());
            }
        }
        let (both, base) = (apply(base, &first), apply(base, &moved));
        if !moved.is_empty() && parses(self.path, &both) >= parses(self.path, &self.sides[0].text) {
            self.base.restate(base);
            self.sides[0].restate(both);
        }
    }
}

/// The passages that `now` has kept though `author` wrote a text without them, and may have meant
/// that. Those that are in a conflict already are left out.
pub(crate) fn kept_passages(
    written: &str,
    author: &str,
    now: &State,
    edits: &dyn Blame,
    salt: &str,
) -> Vec<Overlap> {
    let shift = Shift::new(written, &now.text);
    let mut hunks = changed_lines(written, &now.text);
    hunks.retain(|(_, kept)| !now.overlaps.iter().any(|overlap| meet(&overlap.span(), kept)));
    let sides = hunks.into_iter().map(|(own, kept)| {
        let (keeper, at) = (Some(blame(edits, &shift, &kept)), Some(kept.start));
        vec![
            Candidate { author: keeper, text: now.text[kept].to_owned(), at },
            Candidate { author: Some(author.to_owned()), text: written[own].to_owned(), at: None },
        ]
    });
    name(sides.collect(), salt)
}

/// A range widened until no edit reaches out of it, so that what each shift makes of it is a version
/// of the same passage.
fn common_span(span: Range<usize>, shifts: [&Shift<'_>; 3]) -> Range<usize> {
    let wider = shifts.iter().fold(span.clone(), |span, shift| shift.follow(&span).0);
    if wider == span { span } else { common_span(wider, shifts) }
}

/// One side of a collision, with its place in the merged text.
fn place(Collision { range, sides }: &Collision, index: usize) -> Candidate {
    let side = &sides[index];
    let at = if index == 0 { range.start } else { range.end.saturating_sub(side.text.len()) };
    Candidate { author: None, text: side.text.clone(), at: side.current.then_some(at) }
}

/// The way from a side's own text to the merged one. Where that has both sides of a collision, the
/// other's lines are never taken for this one's, however alike they are.
fn into_merged<'a>(own: &'a str, index: usize, merged: &'a Merged) -> Shift<'a> {
    let pins = |collision: &Collision| {
        let (source, whole) = (&collision.sides[index].source, &collision.range);
        let placed = place(collision, index).range()?;
        let is_verbatim = own.get(source.clone())? == merged.text.get(placed.clone())?;
        (is_verbatim && collision.sides[1 - index].current).then_some([
            (source.start, whole.start),
            (source.start, placed.start),
            (source.end, placed.end),
            (source.end, whole.end),
        ])
    };
    Shift::pinned(own, &merged.text, merged.conflicts.iter().filter_map(pins).flatten())
}

/// If a side of a new collision, at `source` in its own text, is an older conflict: the sides of
/// that one, which take its place.
fn absorb(
    old: &Overlap,
    side: &Candidate,
    source: &Range<usize>,
    shift: &Shift<'_>,
) -> Option<Vec<Candidate>> {
    let (span, source) = (old.span(), &with_frame(shift.old, source, &side.text));
    let is_within = source.start <= span.start && span.end <= source.end;
    if is_within && (side.at.is_none() || old.ranges().count() == 1) {
        let restate = |it: Candidate| match it.at {
            Some(_) if old.ranges().count() == 1 => {
                Some(Candidate { author: it.author, ..side.clone() })
            }
            _ => {
                let text = reframed(&it.text, &shift.old[source.clone()], &side.text)?;
                Some(Candidate { at: None, text, ..it })
            }
        };
        let fits = old.sides.iter().all(|it| old.has_room(shift.old, it));
        let sides = old.widened(shift.old, source).sides.into_iter();
        return sides.map(restate).collect::<Option<_>>().filter(|_| fits);
    }
    // Several versions of a line are in the file, and the new side is some or all of them.
    let (followed, range) = (old.follow(shift), side.range()?);
    let inside = followed.ranges().filter(|it| range.start <= it.start && it.start < range.end);
    let words = |text: &str| text.split_whitespace().count();
    let covered: usize = inside.map(|it| words(&shift.new[it])).sum();
    (covered == words(&side.text) && old.ranges().count() > 1).then_some(followed.sides)
}

/// `source` with the commas and line ends that `placed` has around it, if `text` has them too.
fn with_frame(text: &str, source: &Range<usize>, placed: &str) -> Range<usize> {
    let start = placed.find(&text[source.clone()]).and_then(|at| source.start.checked_sub(at));
    let range = start.map(|start| start..start + placed.len());
    range.filter(|range| text.get(range.clone()) == Some(placed)).unwrap_or(source.clone())
}

/// A merge gives an entry of a data file the commas and line ends that its new place needs, and so
/// makes `placed` of `source`. This does the same to another version of `source`, if it can.
fn reframed(version: &str, source: &str, placed: &str) -> Option<String> {
    let entry = source.trim_matches(is_frame);
    let frames = source.split_once(entry).zip(placed.split_once(entry));
    match frames.filter(|_| !entry.is_empty() && !version.is_empty()) {
        Some((old, new)) if old != new => {
            Some([new.0, version.strip_prefix(old.0)?.strip_suffix(old.1)?, new.1].concat())
        }
        _ => Some(version.to_owned()),
    }
}

/// A passage with the commas and line ends that a merge has put around another version of it. This
/// serves where the passage's own side removed it, and so has none to go by.
fn framed_as(placed: &str, version: &str, is_frame: fn(char) -> bool) -> String {
    let [entry, own] = [placed, version].map(|text| text.trim_matches(is_frame));
    let is_alike = placed.ends_with('\n') && version.ends_with('\n');
    match placed.split_once(entry).filter(|_| !own.is_empty() && !is_alike) {
        Some((before, after)) => [before, own, after].concat(),
        None => version.to_owned(),
    }
}

/// A conflict of one side, in the merged text.
fn carry(overlap: &Overlap, shift: &Shift<'_>) -> Option<Overlap> {
    let mut followed = overlap.follow(shift);
    // If the other side has put one of the absent versions in the file, the two change roles.
    if let Some(now) = followed.sides.iter().position(|side| side.at.is_some())
        && let Candidate { text, at, .. } = followed.sides[now].clone()
        && let Some(same) = followed.sides.iter_mut().find(|it| it.at.is_none() && it.text == text)
    {
        same.at = at;
        // The absent sides have been widened over the other side's edit, and this one must be too.
        let (range, place) = shift.follow(&overlap.span());
        let text = match overlap.ranges().count() {
            1 => shift.fitted(&overlap.widened(shift.old, &range).sides[now].text, &range, &place),
            _ => overlap.sides[now].text.clone(),
        };
        (followed.sides[now].at, followed.sides[now].text) = (None, text);
    }
    followed.tidied()
}

/// Who wrote this range of a side's text.
fn blame(edits: &dyn Blame, shift: &Shift<'_>, range: &Range<usize>) -> String {
    /// A value alone, such as `1`, would be found in many places.
    fn with_context(text: &str, range: Range<usize>) -> &str {
        let line = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
        &text[line.max(text.floor_char_boundary(range.start.saturating_sub(16)))..range.end]
    }
    let added = (!range.is_empty()).then(|| (with_context(shift.new, range.clone()), true));
    let removed = shift.removed_at(range).map(|it| (with_context(shift.old, it), false));
    edits.author(&Vec::from_iter(added.into_iter().chain(removed)))
}

/// Makes one conflict of those that have a side in common, as when an edit met each of two rivals in
/// a merge of its own.
fn unite(overlaps: Vec<Overlap>, salt: &str) -> Vec<Overlap> {
    let (mut groups, mut by_range) = (Vec::<Vec<Overlap>>::new(), HashMap::new());
    for overlap in overlaps {
        let ranges: Vec<_> = overlap.ranges().filter(|range| !range.is_empty()).collect();
        let known = ranges.iter().find_map(|range| by_range.get(range).copied());
        let index = known.unwrap_or(groups.len());
        groups.extend(known.is_none().then(Vec::new));
        groups[index].push(overlap);
        by_range.extend(ranges.into_iter().map(|range| (range, index)));
    }
    let (alone, several): (Vec<_>, Vec<_>) = groups.into_iter().partition(|it| it.len() == 1);
    let united = several.into_iter().map(|group| {
        let mut seen = HashSet::new();
        let sides = group.into_iter().flat_map(|overlap| overlap.sides);
        sides.filter(|side| side.range().is_none_or(|range| seen.insert(range))).collect()
    });
    alone.into_iter().flatten().chain(name(united.collect(), salt)).collect()
}

/// Gives new conflicts ids that do not depend on the order of their sides.
fn name(arisen: Vec<Vec<Candidate>>, salt: &str) -> Vec<Overlap> {
    let mut counts = HashMap::<String, usize>::new();
    let named = arisen.into_iter().filter_map(|sides| {
        let mut texts: Vec<&str> = sides.iter().map(|side| side.text.as_str()).collect();
        texts.sort_unstable();
        let texts = texts.join("\0");
        let count = counts.entry(texts.clone()).and_modify(|count| *count += 1).or_default();
        let id = digest(format!("{salt} {count} {texts}").as_bytes())[..16].to_owned();
        Overlap { id, sides }.tidied()
    });
    named.collect()
}

/// Whether two ranges share a byte, or one is an empty one that touches the other.
fn meet(one: &Range<usize>, other: &Range<usize>) -> bool {
    let (start, end) = (one.start.max(other.start), one.end.min(other.end));
    start < end || (start == end && (one.is_empty() || other.is_empty()))
}

fn share_a_line(one: &Splice, other: &Splice) -> bool {
    let lines: HashSet<&str> = one.text.lines().filter(|line| !line.is_empty()).collect();
    one.text == other.text || other.text.lines().any(|line| lines.contains(line))
}
