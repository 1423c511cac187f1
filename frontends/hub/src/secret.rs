//! Random credentials, codes and ids, and the hashes that stand for them.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{Context, SHA256};
use ring::rand::{SecureRandom, SystemRandom};

use crate::error::{Error, Result};

/// Crockford's base 32, which has no two characters that look alike.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::Randomness)?;
    Ok(bytes)
}

/// A bearer token of 256 bits.
pub(crate) fn credential() -> Result<String> {
    Ok(hex::encode(random::<32>()?))
}

/// A name that is no secret, and is short enough to type.
pub(crate) fn id() -> Result<String> {
    Ok(hex::encode(random::<6>()?))
}

/// 60 bits, as in `K7QM-2XWD-9FHT`.
pub(crate) fn enrolment_code() -> Result<String> {
    let letter = |byte: &u8| char::from(ALPHABET[usize::from(byte % 32)]);
    let group = |bytes: &[u8]| bytes.iter().map(letter).collect::<String>();
    Ok(random::<12>()?.chunks(4).map(group).collect::<Vec<_>>().join("-"))
}

/// 128 bits, so that guessing needs no limit.
pub(crate) fn share_code() -> Result<String> {
    Ok(hex::encode(random::<16>()?))
}

pub(crate) fn pairing_code() -> Result<String> {
    Ok(format!("{:06}", u64::from_le_bytes(random()?) % 1_000_000))
}

/// The hash of a code, however a person has typed it.
pub(crate) fn code_hash(typed: &str) -> String {
    let read = |c: char| match c.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        c => c,
    };
    hash(&[&typed
        .chars()
        .filter(|&c| c != '-' && !c.is_whitespace())
        .map(read)
        .collect::<String>()])
}

/// SHA-256 of a list of texts. It needs no salt or stretching, since people choose no credential.
pub(crate) fn hash(texts: &[&str]) -> String {
    let mut context = Context::new(&SHA256);
    for text in texts {
        context.update(&(text.len() as u64).to_be_bytes());
        context.update(text.as_bytes());
    }
    hex::encode(context.finish())
}

pub(crate) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

pub(crate) fn from_base64url(text: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_survives_being_typed() {
        assert_eq!(code_hash("K7Q0-2XW1-9FHT"), code_hash(" k7qo 2xwl9fht\n"));
        assert_ne!(code_hash("K7Q0-2XW1-9FHT"), code_hash("K7Q0-2XW1-9FHV"));
    }

    #[test]
    fn text_cannot_be_moved_from_one_part_of_a_hash_to_the_next() {
        assert_ne!(hash(&["ab", "c"]), hash(&["a", "bc"]));
    }
}
