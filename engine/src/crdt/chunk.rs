//! Finds the boundaries of the chunks in a saved document.
//!
//! Automerge either refuses a file with a torn tail or drops more than the tail, so the whole part
//! is found here first. A chunk is four magic bytes, four of checksum, a type, a length in LEB128
//! and that many bytes; the checksum starts the SHA-256 of all that follows it.

use automerge::{Change, ChangeHash};
use sha2::{Digest, Sha256};

use super::columns::{Header, Reader, put_bytes};
use super::doc::Heads;
use super::note::Note;

const MAGIC: [u8; 4] = [0x85, 0x6f, 0x4a, 0x83];
pub(super) const DOCUMENT: u8 = 0;
pub(super) const CHANGE: u8 = 1;
const COMPRESSED_CHANGE: u8 = 2;

/// The type of the first chunk.
pub(super) fn kind(bytes: &[u8]) -> Option<u8> {
    bytes.get(8).copied()
}

/// The body of the first chunk, if the bytes hold all of it. Its checksum is not verified.
pub(super) fn body(bytes: &[u8]) -> Option<&[u8]> {
    Reader(bytes.strip_prefix(&MAGIC)?.get(5..)?).bytes()
}

/// The length of that chunk.
pub(crate) fn first_chunk_len(bytes: &[u8]) -> Option<usize> {
    let mut reader = Reader(bytes.strip_prefix(&MAGIC)?.get(5..)?);
    reader.bytes().map(|_| bytes.len() - reader.0.len())
}

/// Adds a chunk to `bytes`, and returns its hash.
pub(super) fn write(kind: u8, body: &[u8], bytes: &mut Vec<u8>) -> ChangeHash {
    let start = bytes.len();
    bytes.extend(MAGIC.into_iter().chain([0, 0, 0, 0, kind]));
    put_bytes(bytes, body);
    let hash = hash(&bytes[start..]);
    bytes[start + 4..start + 8].copy_from_slice(&hash.0[..4]);
    hash
}

/// That of a whole chunk which is not compressed.
pub(super) fn hash(chunk: &[u8]) -> ChangeHash {
    ChangeHash(Sha256::digest(&chunk[8..]).into())
}

/// Splits bytes into chunks, up to the first that is cut short or fails its checksum.
pub(crate) fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (chunk, rest) = bytes.split_at(first_chunk_len(bytes)?);
        let intact = match chunk[8] {
            // Its checksum is of the change as it was before compression.
            COMPRESSED_CHANGE => {
                Change::try_from(chunk).is_ok_and(|c| c.hash().0[..4] == chunk[4..8])
            }
            _ => hash(chunk).0[..4] == chunk[4..8],
        };
        bytes = rest;
        intact.then_some(chunk)
    })
}

/// How many bytes at the start are whole chunks.
pub(crate) fn whole_prefix(bytes: &[u8]) -> usize {
    chunks(bytes).map(<[u8]>::len).sum()
}

/// As [`whole_prefix`], less the start of a write whose later changes are among the bad bytes.
pub(crate) fn whole_writes(bytes: &[u8]) -> usize {
    let mut whole: Vec<&[u8]> = chunks(bytes).collect();
    let len = |chunks: &[&[u8]]| chunks.iter().map(|chunk| chunk.len()).sum();
    let goes_on = |chunk: &mut &[u8]| {
        let change = body(chunk).filter(|_| kind(chunk) == Some(CHANGE)).and_then(Header::read);
        change.is_some_and(|(header, _)| Note::parse(Some(header.message)).more)
    };
    if len(&whole) < bytes.len() {
        while whole.pop_if(goes_on).is_some() {}
    }
    len(&whole)
}

/// Splits a document that is at `now` into what it was at `then` and the changes since, if those
/// are at its end and each follows the one before.
pub(crate) fn split_at_heads<'a>(
    bytes: &'a [u8],
    then: &Heads,
    now: &Heads,
) -> Option<(&'a [u8], &'a [u8])> {
    let mut whole: Vec<&[u8]> = chunks(bytes).collect();
    let mut end: usize = whole.iter().map(|chunk| chunk.len()).sum();
    let mut heads = Some(now.0.clone()).filter(|_| end == bytes.len())?;
    while heads != then.0 {
        let last = whole.pop().filter(|it| kind(it) == Some(CHANGE))?;
        (heads == [ChangeHash(Sha256::digest(&last[8..]).into())]).then_some(())?;
        (heads, end) = (Header::read(body(last)?)?.0.parents, end - last.len());
    }
    Some(bytes.split_at(end))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::whole_prefix;
    use crate::crdt::{Doc, Extension, Note, Signer};

    proptest! {
        #![proptest_config(crate::model::properties::seeded(1000))]

        #[test]
        fn the_whole_prefix_ends_before_the_first_bad_byte(at in any::<prop::sample::Index>(), flip in 1..=255u8, tail in vec(any::<u8>(), 0..30)) {
            let signer = Signer { author: String::new(), replica: String::new(), millis: 0, random: 1.into() };
            let first = Extension::new_file(b"text", &signer, Note::default()).unwrap().bytes;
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
