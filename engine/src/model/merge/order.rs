//! Orders the lines that both sides add at one place, where the lines around them have an order.

use super::lines::has_word;

/// How many lines on each side of the place must be sorted for the list to count as sorted.
const CONTEXT: usize = 2;

/// The side whose lines go first, if the lines `above` and `below` the place say so.
pub(super) fn leader(sides: [&[&str]; 2], above: &[&str], below: &[&str]) -> Option<usize> {
    by_series(sides, below).or_else(|| by_alphabet(sides, above, below))
}

/// In a log of versions or dates, the section that continues the series below stays next to it.
fn by_series(sides: [&[&str]; 2], below: &[&str]) -> Option<usize> {
    let next = heading(below)?;
    let [first, second] = [heading(sides[0])?, heading(sides[1])?].map(|heading| {
        let shared = heading.bytes().zip(next.bytes()).take_while(|(own, next)| own == next);
        shared.filter(|(byte, _)| byte.is_ascii_digit()).count()
    });
    (first != second).then_some(usize::from(first > second))
}

fn by_alphabet(sides: [&[&str]; 2], above: &[&str], below: &[&str]) -> Option<usize> {
    let (above, below) = (above.last_chunk::<CONTEXT>()?, below.first_chunk::<CONTEXT>()?);
    (0..2).find(|leader| {
        let lines = [above, sides[*leader], sides[1 - leader], below].concat();
        lines.iter().all(|line| has_word(line))
            && lines.iter().is_sorted_by_key(|line| line.to_lowercase())
    })
}

/// The first line, if it is a Markdown heading.
fn heading<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let is_underlined = lines.get(1).is_some_and(|it| it.starts_with("==") || it.starts_with("--"));
    lines.first().copied().filter(|line| is_underlined || line.starts_with('#'))
}
