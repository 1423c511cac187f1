//! Finds the boundaries of the chunks in a saved document.
//!
//! Automerge either refuses a file with a torn tail or drops more than the tail, so the whole part
//! is found here first. A chunk is four magic bytes, four of checksum, a type, a length in LEB128
//! and that many bytes; the checksum starts the SHA-256 of all that follows it.

use automerge::Change;
use sha2::{Digest, Sha256};

const MAGIC: [u8; 4] = [0x85, 0x6f, 0x4a, 0x83];
const COMPRESSED_CHANGE: u8 = 2;

/// The length of the first chunk, if the bytes hold that many. Its checksum is not verified.
pub(crate) fn first_chunk_len(bytes: &[u8]) -> Option<usize> {
    let length = bytes.strip_prefix(&MAGIC)?.get(5..)?;
    let digits = 1 + length.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let body = length[..digits].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    usize::try_from(body).ok()?.checked_add(9 + digits).filter(|total| *total <= bytes.len())
}

/// Splits bytes into chunks, up to the first that is cut short or fails its checksum.
pub(super) fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (chunk, rest) = bytes.split_at(first_chunk_len(bytes)?);
        let intact = match chunk[8] {
            // Its checksum is of the change as it was before compression.
            COMPRESSED_CHANGE => {
                Change::try_from(chunk).is_ok_and(|c| c.hash().0[..4] == chunk[4..8])
            }
            _ => Sha256::digest(&chunk[8..])[..4] == chunk[4..8],
        };
        bytes = rest;
        intact.then_some(chunk)
    })
}

/// How many bytes at the start are whole chunks.
pub(crate) fn whole_prefix(bytes: &[u8]) -> usize {
    chunks(bytes).map(<[u8]>::len).sum()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::whole_prefix;
    use crate::crdt::{Doc, Note, Signer};

    proptest! {
        #![proptest_config(crate::model::properties::seeded(1000))]

        #[test]
        fn the_whole_prefix_ends_before_the_first_bad_byte(at in any::<prop::sample::Index>(), flip in 1..=255u8, tail in vec(any::<u8>(), 0..30)) {
            let signer = Signer { author: String::new(), replica: String::new(), millis: 0, random: 1.into() };
            let first = Doc::new_file(b"text", &signer, Note::default()).unwrap().save();
            let mut bytes = [&first[..], &first].concat();
            prop_assert_eq!(whole_prefix(&[&bytes[..], &first[..4], &tail].concat()), bytes.len());

            let at = at.index(bytes.len());
            let boundary = at / first.len() * first.len();
            prop_assert_eq!(whole_prefix(&bytes[..at]), boundary);
            bytes[at] ^= flip;
            prop_assert_eq!(whole_prefix(&bytes), boundary);
            prop_assert!(Doc::load(&bytes).is_err() && Doc::load(&tail).is_err());
        }
    }
}
