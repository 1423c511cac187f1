//! Finding the parts of a text that best answer a question.

use std::ops::Range;

use super::outline::{Heading, aliases, headings};
use super::terms::Stems;
use crate::model::merge::is_note;

/// About the most bytes in a passage.
const LENGTH: usize = 600;

/// What each further passage of a file keeps of its score, so that one file does not crowd out others.
const DAMPING: f64 = 0.5;

/// The terms of a question in order, each with how much it tells.
#[derive(Debug)]
pub(crate) struct Weights(Vec<(String, f64)>);

#[derive(Debug)]
pub(crate) struct Scored {
    pub(crate) score: f64,
    pub(crate) line: usize,
    pub(crate) heading: Option<String>,
    pub(crate) range: Range<usize>,
}

/// A line, or part of a long one.
struct Piece<'a> {
    line: usize,
    range: Range<usize>,
    heading: Option<&'a Heading>,
    /// The place of each term that it has among the weights, as often as it has it.
    hits: Vec<usize>,
}

impl Weights {
    /// Of terms that so many of `total` files have. The rarer one is, the more it tells.
    pub(crate) fn new(counts: Vec<(String, u32)>, total: u32) -> Self {
        let rarity =
            |count| (f64::from(total.saturating_sub(count)) + 0.5) / (f64::from(count) + 0.5);
        Self(counts.into_iter().map(|(term, count)| (term, rarity(count).ln_1p())).collect())
    }

    fn hits(&self, text: &str, stems: &mut Stems) -> Vec<usize> {
        let mut hits = Vec::new();
        stems.each(text, |term| hits.extend(self.0.binary_search_by(|it| it.0.as_str().cmp(term))));
        hits
    }

    /// Of the terms at these places. A term's repeats add less and less.
    pub(crate) fn score<'a>(&self, hits: impl IntoIterator<Item = &'a usize>) -> f64 {
        let mut counts = vec![0.0; self.0.len()];
        hits.into_iter().for_each(|hit| counts[*hit] += 1.0);
        self.0
            .iter()
            .zip(counts)
            .map(|((_, weight), count)| weight * count * 1.5 / (count + 0.5))
            .sum()
    }
}

/// Up to `most` passages that do not overlap, the best first. A file that has the terms only in its
/// name gives its start.
pub(crate) fn passages(
    (path, text): (&str, &str),
    weights: &Weights,
    most: usize,
    stems: &mut Stems,
) -> Vec<Scored> {
    let outline = if is_note(path) { headings(text) } else { Vec::new() };
    let named = weights.score(&weights.hits(&format!("{path} {}", aliases(text)), stems));
    let pieces = pieces(text, &outline, |part| weights.hits(part, stems));
    let mut windows = Vec::new();
    for section in pieces.chunk_by(|one, next| one.heading == next.heading) {
        let above = section[0].heading.map(|it| weights.hits(&it.text, stems)).unwrap_or_default();
        for (at, first) in section.iter().enumerate().filter(|(_, it)| !it.hits.is_empty()) {
            let count =
                section[at..].partition_point(|it| it.range.end - first.range.start <= LENGTH);
            let window = &section[at..at + count];
            let score = named + weights.score(window.iter().flat_map(|it| &it.hits).chain(&above));
            let range = first.range.start..window[count - 1].range.end;
            windows.push((score, first.line, first.heading, range));
        }
    }
    if windows.is_empty() {
        let heading = outline.first().filter(|it| it.line == 1);
        windows.push((named, 1, heading, 0..text.floor_char_boundary(LENGTH)));
    }
    windows.sort_by(|one, other| other.0.total_cmp(&one.0));

    let mut best: Vec<Scored> = Vec::new();
    for (score, line, heading, range) in windows {
        let is_apart = |it: &Scored| it.range.end <= range.start || range.end <= it.range.start;
        if best.len() < most && best.iter().all(is_apart) {
            let (score, heading) =
                (score * DAMPING.powi(best.len() as i32), heading.map(|it| it.text.clone()));
            best.push(Scored { score, line, heading, range });
        }
    }
    best
}

fn pieces<'a>(
    text: &str,
    outline: &'a [Heading],
    mut hits: impl FnMut(&str) -> Vec<usize>,
) -> Vec<Piece<'a>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (line, mut rest) in (1..).zip(text.split_inclusive('\n')) {
        let heading = outline[..outline.partition_point(|it| it.line <= line)].last();
        while !rest.is_empty() {
            let most = rest.floor_char_boundary(LENGTH);
            let space = rest[..most].rfind(' ').filter(|_| most < rest.len());
            let (part, after) = rest.split_at(space.map_or(most, |at| at + 1));
            pieces.push(Piece {
                line,
                range: start..start + part.len(),
                heading,
                hits: hits(part),
            });
            (start, rest) = (start + part.len(), after);
        }
    }
    pieces
}
