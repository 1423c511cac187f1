//! Tells which of the files that vanished and appeared together were really moved.

use std::collections::{HashMap, HashSet};

/// The most pairs that are compared line by line.
const MAX_COMPARISONS: usize = 2500;

/// Pairs of indexes into `old` and `new`: first those with equal content, then those that share
/// most of their lines. A `None` takes no part.
pub(crate) fn pair_moves(old: &[Option<&[u8]>], new: &[Option<&[u8]>]) -> Vec<(usize, usize)> {
    let mut waiting = HashMap::<&[u8], Vec<usize>>::new();
    for (from, content) in present(old).rev() {
        waiting.entry(content).or_default().push(from);
    }
    let (mut pairs, mut unpaired) = (Vec::new(), Vec::new());
    for (to, content) in present(new) {
        match waiting.get_mut(content).and_then(Vec::pop) {
            Some(from) => pairs.push((from, to)),
            None => unpaired.push((to, content)),
        }
    }

    let paired: HashSet<usize> = pairs.iter().map(|(from, _)| *from).collect();
    let mut left: Vec<_> = present(old).filter(|(from, _)| !paired.contains(from)).collect();
    if left.len() * unpaired.len() <= MAX_COMPARISONS {
        for (to, content) in unpaired {
            if let Some(at) = left.iter().position(|(_, old)| resembles(old, content)) {
                pairs.push((left.remove(at).0, to));
            }
        }
    }
    pairs
}

fn present<'a>(files: &[Option<&'a [u8]>]) -> impl DoubleEndedIterator<Item = (usize, &'a [u8])> {
    files.iter().enumerate().filter_map(|(index, content)| Some((index, (*content)?)))
}

/// Whether both are text, and more than half of the longer is lines that the other has too.
fn resembles(one: &[u8], other: &[u8]) -> bool {
    let (Some(one), Some(other)) = (super::mergeable(one), super::mergeable(other)) else {
        return false;
    };
    let known: HashSet<&str> = one.split_inclusive('\n').collect();
    let shared = other.split_inclusive('\n').filter(|line| known.contains(line));
    2 * shared.map(str::len).sum::<usize>() > one.len().max(other.len())
}
