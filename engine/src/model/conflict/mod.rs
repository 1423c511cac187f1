//! The conflicts within one text: how they arise, follow later edits, and are settled.

mod join;
mod shift;
#[cfg(test)]
mod tests;
mod undo;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use self::join::{Additions, Blame, Joining, State, kept_passages};
use self::shift::Shift;
pub(crate) use self::undo::Undoing;
use super::text::Splice;

/// A passage of which several versions were written apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Overlap {
    pub(crate) id: String,
    pub(crate) sides: Vec<Candidate>,
}

/// One version of such a passage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Candidate {
    /// `None` for what stands in the place of the sides and is nobody's, as after a merge by
    /// characters. It is not listed.
    pub(crate) author: Option<String>,
    pub(crate) text: String,
    /// The byte at which the file has it, if it does.
    pub(crate) at: Option<usize>,
}

impl Candidate {
    fn range(&self) -> Option<Range<usize>> {
        self.at.map(|at| at..at + self.text.len())
    }
}

impl Overlap {
    /// The sides that people choose among.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &Candidate> {
        self.sides.iter().filter(|side| side.author.is_some())
    }

    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.sides.iter().filter_map(Candidate::range)
    }

    /// From the first to the last byte that the file has of it.
    pub(crate) fn span(&self) -> Range<usize> {
        let both = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        self.ranges().reduce(both).unwrap_or_default()
    }

    /// Whether a side can be kept without running into a word, which may not be so once the text
    /// around the conflict has been edited.
    pub(crate) fn has_room(&self, text: &str, side: &Candidate) -> bool {
        let in_word = |c: char| !c.is_whitespace() && !",:=#/[]{}".contains(c);
        let (span, is_alone) = (self.span(), self.ranges().count() == 1);
        let (before, after) = (&text[..span.start], &text[span.end..]);
        let fusions = |passage: &str| {
            let [first, last] = if passage.is_empty() { [after, before] } else { [passage; 2] };
            let fuse =
                |left: &str, right: &str| left.ends_with(in_word) && right.starts_with(in_word);
            [fuse(before, first), fuse(last, after)]
        };
        let (new, old) = (fusions(&side.text), fusions(&text[span]));
        !is_alone || new.into_iter().zip(old).all(|(new, old)| old || !new)
    }

    /// The splices that leave `text` with one side alone.
    pub(crate) fn keep(&self, text: &str, kept: &Candidate) -> Vec<Splice> {
        let is_lines = self.ranges().count() > 1;
        let others = self.ranges().filter(|range| Some(range) != kept.range().as_ref());
        let mut splices: Vec<_> =
            others.map(|range| Splice { range, text: String::new() }).collect();
        splices.sort_by_key(|splice| splice.range.start);
        if let (None, Some(first)) = (kept.at, splices.first_mut()) {
            first.text.clone_from(&kept.text);
        }
        // A version that was the file's last line has no line end of its own, and takes one along.
        let mut end = text.len();
        for Splice { range, .. } in splices.iter_mut().filter(|it| is_lines && it.text.is_empty()) {
            if !text[range.clone()].ends_with('\n') {
                let mut endings = ["\r\n", "\n"].into_iter();
                range.end +=
                    endings.find(|it| text[range.end..].starts_with(it)).map_or(0, str::len);
            }
        }
        let mut at_end = splices.iter_mut().rev().take_while(|it| {
            it.text.is_empty() && std::mem::replace(&mut end, it.range.start) == it.range.end
        });
        if let Some(first) = at_end.by_ref().last().filter(|_| is_lines && !text.ends_with('\n')) {
            first.range.start = without_ending(&text[..first.range.start]).len();
        }
        splices
    }

    /// The same conflict in the text that `shift` leads to. Each side that is in the file becomes
    /// whatever stands in its place there.
    fn follow(&self, shift: &Shift<'_>) -> Self {
        let mut followed = self.clone();
        let is_alone = self.ranges().count() == 1;
        for (index, range) in self.sides.iter().map(Candidate::range).enumerate() {
            let Some(range) = range else { continue };
            let (was, now) = shift.follow(&range);
            if is_alone {
                followed = followed.widened(shift.old, &was);
                for side in &mut followed.sides {
                    side.text = shift.fitted(&side.text, &was, &now);
                }
            }
            let side = &mut followed.sides[index];
            (side.at, side.text) = (Some(now.start), shift.new[now].to_owned());
        }
        followed
    }

    /// With each side restated as a version of all of `range`, which holds its span in `text`.
    fn widened(&self, text: &str, range: &Range<usize>) -> Self {
        let (span, mut widened) = (self.span(), self.clone());
        let (before, after) = (&text[range.start..span.start], &text[span.end..range.end]);
        for side in &mut widened.sides {
            (side.at, side.text) =
                (side.at.and(Some(range.start)), [before, &side.text, after].concat());
        }
        widened
    }

    /// Leaves each byte of the file to one side, so that removing a side takes nothing from another.
    /// A side that lies in a longer one counts as absent, and of two in one place the later stays.
    fn separate(&mut self) {
        let all = Vec::from_iter(self.sides.iter().map(Candidate::range).enumerate());
        let mut own = all.iter();
        self.sides.retain_mut(|side| {
            let Some((index, Some(range))) = own.next() else { return true };
            let mut rivals = all.iter().filter_map(|(index, it)| Some((index, it.as_ref()?)));
            let outranks = |(later, other): &(&usize, &Range<usize>)| {
                range.start.max(other.start) < range.end.min(other.end)
                    && (range.len(), index) < (other.len(), later)
            };
            let rival = rivals.find(outranks).map(|(_, other)| other);
            side.at = side.at.filter(|_| rival.is_none());
            rival != Some(range)
        });
    }

    /// Without sides that are gone or said twice. `None` if nothing is left to decide.
    fn tidied(mut self) -> Option<Self> {
        self.separate();
        if self.ranges().count() > 1 {
            self.sides.retain(|side| side.at.is_none() || !side.text.is_empty());
        }
        let mut sides: Vec<Candidate> = Vec::new();
        for side in self.sides {
            let is_repeat = |it: &&mut Candidate| {
                without_ending(&it.text) == without_ending(&side.text)
                    && it.at.and(side.at).is_none()
            };
            match sides.iter_mut().find(is_repeat) {
                Some(same) if side.at.is_some() => (same.at, same.text) = (side.at, side.text),
                Some(_) => {}
                None => sides.push(side),
            }
        }
        Some(Self { sides, ..self }).filter(|it| it.listed().count() > 1 && it.ranges().count() > 0)
    }
}

/// Those of the conflicts in `old` that an edit to `new` leaves open, as they stand in `new`.
///
/// An edit decides a conflict by removing or rewriting a side that is in the file, unless two
/// versions of a line are still left, or by putting back one that was removed.
pub(crate) fn undecided(overlaps: &[Overlap], old: &str, new: &str) -> Vec<Overlap> {
    let shift = Shift::new(old, new);
    let after = |overlap: &Overlap| {
        let followed = overlap.follow(&shift);
        let pairs = overlap.sides.iter().zip(&followed.sides).filter(|(was, _)| was.at.is_some());
        let changed: Vec<_> =
            pairs.filter(|(was, now)| !was.text.lines().eq(now.text.lines())).collect();
        let left = followed.ranges().filter(|range| !range.is_empty()).count();
        let is_thinned = left > 1 && changed.iter().all(|(_, now)| now.text.is_empty());
        let span = overlap.span();
        let is_back =
            |side: &Candidate| !side.text.is_empty() && shift.adds(span.start, side.text.trim());
        let is_put_back = span.is_empty() && overlap.sides.iter().any(is_back);
        ((changed.is_empty() || is_thinned) && !is_put_back).then(|| followed.tidied())?
    };
    overlaps.iter().filter_map(after).collect()
}

fn is_feed(c: char) -> bool {
    c == '\n' || c == '\r'
}

/// Whether a character belongs to the place of an entry in a data file, and not to the entry.
fn is_frame(c: char) -> bool {
    c.is_whitespace() || c == ','
}

/// A text without its last line end.
pub(crate) fn without_ending(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}
