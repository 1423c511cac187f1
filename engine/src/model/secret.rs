//! Recognising a text that has been forgotten, without keeping it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::version::digest;

/// The fewest and the most bytes. A shorter text would be found all over.
const LENGTHS: (usize, usize) = (4, 64 << 10);

const MULTIPLIER: u32 = 0x9e37_79b1;

/// What a text is known by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Secret {
    length: usize,
    /// The top of a rolling hash, which spares nearly every place the SHA-256.
    rolling: u16,
    salt: String,
    pub(crate) sha256: String,
}

impl Secret {
    fn new(text: &str, salt: &str) -> Self {
        let rolling = (text.bytes().fold(0, roll) >> 16) as u16;
        let sha256 = digest(&[salt.as_bytes(), text.as_bytes()].concat());
        Self { length: text.len(), rolling, salt: salt.to_owned(), sha256 }
    }

    pub(crate) fn parse(json: &str) -> Option<Self> {
        let is_valid = |it: &Self| (LENGTHS.0..=2 * LENGTHS.1).contains(&it.length);
        serde_json::from_str(json).ok().filter(is_valid)
    }

    /// Where it is in `bytes`, in order. Places may overlap.
    fn places<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let (weight, mut hash) = (MULTIPLIER.wrapping_pow(self.length as u32 + 1), 0);
        (0..bytes.len()).filter_map(move |last| {
            let leaving = last.checked_sub(self.length).map_or(0, |at| u32::from(bytes[at]));
            hash = roll(hash, bytes[last]).wrapping_sub(leaving.wrapping_mul(weight));
            let place = (last + 1).checked_sub(self.length)?..last + 1;
            let is_it = (hash >> 16) as u16 == self.rolling
                && digest(&[self.salt.as_bytes(), &bytes[place.clone()]].concat()) == self.sha256;
            is_it.then_some(place)
        })
    }
}

fn roll(hash: u32, byte: u8) -> u32 {
    hash.wrapping_add(byte.into()).wrapping_mul(MULTIPLIER)
}

/// Texts that are looked for together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Secrets(pub(crate) Vec<Secret>);

impl Secrets {
    /// A text without the space around it, with each kind of line end and as JSON would quote it.
    pub(crate) fn spellings(text: &str, random: u128) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        if !(LENGTHS.0..=LENGTHS.1).contains(&text.len()) {
            let size = text.len();
            return Err(Error::Edit(format!(
                "A text to forget must have from 4 bytes to 64 KiB, and this one has {size} bytes"
            )));
        }
        let quoted = serde_json::Value::from(text.as_str()).to_string();
        let quoted = quoted[1..quoted.len() - 1].to_owned();
        let mut texts = vec![text.replace('\n', "\r\n"), text, quoted];
        texts.dedup();
        let salt = format!("{random:032x}");
        Ok(Self(texts.iter().map(|text| Secret::new(text, &salt)).collect()))
    }

    /// The most bytes that one has.
    pub(crate) fn longest(&self) -> usize {
        self.0.iter().map(|secret| secret.length).max().unwrap_or(0)
    }

    pub(crate) fn occur_in(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.0.iter().any(|secret| secret.places(bytes.as_ref()).next().is_some())
    }

    /// `text` less all of them, and less any that their removal brings together.
    pub(crate) fn removed_from(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        while self.occur_in(&bytes) {
            // No UTF-8 has this byte.
            self.fill(&mut bytes, 0xff);
            bytes.retain(|byte| *byte != 0xff);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// The same for any content. In a binary they become asterisks, so that its offsets hold.
    pub(crate) fn removed_from_content(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        match str::from_utf8(&bytes) {
            Ok(text) => return self.removed_from(text).into_bytes(),
            Err(_) => self.fill(&mut bytes, b'*'),
        }
        bytes
    }

    fn fill(&self, bytes: &mut [u8], filler: u8) {
        let places: Vec<_> = self.0.iter().flat_map(|secret| secret.places(bytes)).collect();
        places.into_iter().for_each(|place| bytes[place].fill(filler));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_secret_is_found_however_its_lines_end() {
        let secrets = Secrets::spellings("\u{feff}top\r\nsecret\r\n", 1).unwrap();
        let text = r#"a top{LF}secret, a top{CRLF}secret, a "top\nsecret", a top secret"#;
        let text = text.replace("{LF}", "\n").replace("{CRLF}", "\r\n");
        assert_eq!(secrets.removed_from(&text), r#"a , a , a "", a top secret"#);
        assert_eq!(secrets.removed_from_content(b"\xfftop\nsecret".into()), b"\xff**********");
        assert!(Secrets::spellings(" abc\n", 1).is_err());
    }

    proptest! {
        #![proptest_config(crate::model::properties::seeded(500))]

        #[test]
        fn a_secret_is_found_just_where_it_is(secret in "[aé]{4,6}", text in "[aéb]{0,60}") {
            let secrets = Secrets::spellings(&secret, 7).unwrap();
            prop_assert_eq!(secrets.occur_in(&text), text.contains(&secret));
            let left = secrets.removed_from(&text);
            prop_assert!(!left.contains(&secret));
            prop_assert_eq!(left.matches('b').count(), text.matches('b').count());
        }
    }
}
