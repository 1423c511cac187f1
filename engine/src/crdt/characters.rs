//! A text with the id of each character, which is all that an edit needs of a document's history.

use super::operation::{Id, Operation};
use super::pieces::Piece;

/// Characters that one actor inserted one after another: the id of the first, and how many.
pub(super) type Run = (Id, usize);

/// Adds a run to those before it.
pub(super) fn push_run(runs: &mut Vec<Run>, (first, count): Run) {
    match runs.last_mut() {
        Some((start, len)) if start.plus(*len) == first => *len += count,
        _ => runs.push((first, count)),
    }
}

/// A run with its characters.
#[derive(Clone, Copy)]
struct Span<'a> {
    first: Id,
    count: usize,
    text: &'a str,
}

impl Span<'_> {
    /// The first `count` characters, and the others.
    fn split(self, count: usize) -> (Self, Self) {
        let is_ascii = self.count == self.text.len();
        let start = || self.text.char_indices().nth(count).map_or(self.text.len(), |it| it.0);
        let (head, tail) = self.text.split_at(if is_ascii { count } else { start() });
        let rest = Self { first: self.first.plus(count), count: self.count - count, text: tail };
        (Self { count, text: head, ..self }, rest)
    }

    fn offset(&self, id: Id) -> Option<usize> {
        let offset = usize::try_from(id.counter.checked_sub(self.first.counter)?).ok()?;
        (offset < self.count && id.actor == self.first.actor).then_some(offset)
    }
}

/// The spans lie on either side of the last edit, so edits that come in order take one pass.
pub(super) struct Characters<'a> {
    pub(super) object: Id,
    before: Vec<Span<'a>>,
    /// The nearest last.
    after: Vec<Span<'a>>,
    /// How many characters `before` has.
    position: usize,
}

impl<'a> Characters<'a> {
    pub(super) fn empty(object: Id) -> Self {
        Self { object, before: Vec::new(), after: Vec::new(), position: 0 }
    }

    /// `None` unless the runs have as many characters as the text.
    pub(super) fn new(object: Id, runs: &[Run], text: &'a str) -> Option<Self> {
        let position = text.chars().count();
        let (mut rest, mut before) = (Span { first: object, count: position, text }, Vec::new());
        for &(first, count) in runs {
            let span;
            (span, rest) = (count <= rest.count).then(|| rest.split(count))?;
            before.push(Span { first, ..span });
        }
        (rest.count == 0).then_some(Self { object, before, after: Vec::new(), position })
    }

    /// Makes an edit, and adds its operations to a change whose next one has the id `next`.
    /// `None` if it reaches past the end.
    pub(super) fn edit(
        &mut self,
        piece: Piece<'a>,
        next: &mut Id,
        operations: &mut Vec<Operation<'a>>,
    ) -> Option<()> {
        let text = self.object;
        match piece {
            Piece::Insert(at, characters) => {
                self.seek(at)?;
                let after = self.before.last().map(|span| span.first.plus(span.count - 1));
                operations.push(Operation::Insert { text, after, characters });
                let count = characters.chars().count();
                self.before.push(Span { first: *next, count, text: characters });
                (self.position, *next) = (at + count, next.plus(count));
            }
            Piece::Delete(at, mut left) => {
                self.seek(at)?;
                *next = next.plus(left);
                while left > 0 {
                    let Span { first, count, .. } = self.take(left)?;
                    operations.push(Operation::Delete { text, first, count });
                    left -= count;
                }
            }
        }
        Some(())
    }

    /// Where a character is, unless it has been deleted, and how many of its span start with it.
    /// The search spreads from the last edit.
    pub(super) fn find(&self, id: Id) -> Option<(usize, usize)> {
        let (mut left, mut right) = (self.before.iter().rev(), self.after.iter().rev());
        let (mut start, mut end) = (self.position, self.position);
        while left.len() + right.len() > 0 {
            if let Some(span) = left.next() {
                start -= span.count;
                if let Some(offset) = span.offset(id) {
                    return Some((start + offset, span.count - offset));
                }
            }
            if let Some(span) = right.next() {
                if let Some(offset) = span.offset(id) {
                    return Some((end + offset, span.count - offset));
                }
                end += span.count;
            }
        }
        None
    }

    pub(super) fn finish(self) -> (String, Vec<Run>) {
        let (mut text, mut runs) = (String::new(), Vec::new());
        for span in self.before.into_iter().chain(self.after.into_iter().rev()) {
            text += span.text;
            push_run(&mut runs, (span.first, span.count));
        }
        (text, runs)
    }

    fn seek(&mut self, at: usize) -> Option<()> {
        while self.position > at {
            let span = self.before.pop()?;
            self.position -= span.count;
            self.after.push(span);
        }
        while self.position < at {
            let span = self.take(at - self.position)?;
            self.position += span.count;
            self.before.push(span);
        }
        Some(())
    }

    /// Takes out the next span, or its first `most` characters.
    fn take(&mut self, most: usize) -> Option<Span<'a>> {
        let span = self.after.pop()?;
        if span.count <= most {
            return Some(span);
        }
        let (head, tail) = span.split(most);
        self.after.push(tail);
        Some(head)
    }
}
