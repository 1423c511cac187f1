//! A stash's key, the passphrase that wraps it, and sealing bytes with either.

use std::str::FromStr;

use argon2::{Algorithm, Argon2, Params, Version};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::model::{Error, Result};

pub(super) type Nonce = [u8; 24];

/// How many bytes sealing adds: the nonce and the tag.
pub(super) const OVERHEAD: u64 = 24 + 16;

const MAX_PASSPHRASE: usize = 1024;

/// The most KiB and passes that a remote can have Argon2 take.
const MAX_COST: (u32, u32) = (1 << 20, 16);

/// What the wrapped key is bound to.
const KEY_LABEL: &[u8] = b"key";

/// What opens an encrypted remote. `Debug` does not show it.
#[derive(Clone, derive_more::Debug)]
#[debug("Passphrase")]
pub struct Passphrase(String);

impl Passphrase {
    /// A random one of 125 bits, in five groups of characters that are hard to mistake.
    pub fn generate() -> Self {
        const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
        let group = |bytes: [u8; 5]| bytes.map(|it| char::from(ALPHABET[usize::from(it % 32)]));
        Self(rand::random::<[_; 5]>().map(|bytes| String::from_iter(group(bytes))).join("-"))
    }

    /// The text, to show to its owner.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Space around it does not count, nor how its accents are composed.
impl FromStr for Passphrase {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let fault = match text.len() {
            0 => "it is empty",
            _ if text.contains(['\n', '\r']) => "it has more than one line",
            1..=MAX_PASSPHRASE => return Ok(Self(text.nfc().collect())),
            _ => "it is longer than 1 KiB",
        };
        Err(Error::Encryption(format!("The passphrase cannot be used: {fault}")))
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Cipher([u8; 32]);

impl Cipher {
    /// The nonce, the ciphertext and the tag. A nonce must never serve for other bytes.
    pub(super) fn seal(&self, nonce: &Nonce, label: &[u8], bytes: &[u8]) -> Vec<u8> {
        let cipher = XChaCha20Poly1305::new((&self.0).into());
        let sealed = cipher.encrypt(nonce.into(), Payload { msg: bytes, aad: label });
        // It fails only past 256 GiB, and what it then gives does not open.
        [&nonce[..], &sealed.unwrap_or_default()].concat()
    }

    pub(super) fn open(&self, label: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, msg): (&Nonce, _) = sealed.split_first_chunk()?;
        let cipher = XChaCha20Poly1305::new((&self.0).into());
        cipher.decrypt(nonce.into(), Payload { msg, aad: label }).ok()
    }
}

impl TryFrom<String> for Cipher {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = hex::decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or("the key is not 64 hexadecimal digits")
    }
}

impl From<Cipher> for String {
    fn from(cipher: Cipher) -> Self {
        hex::encode(cipher.0)
    }
}

/// A key as the remote holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Wrapped {
    /// In KiB.
    pub(super) memory: u32,
    pub(super) passes: u32,
    pub(super) salt: String,
    /// In hexadecimal.
    pub(super) key: String,
}

impl Wrapped {
    /// What wraps the key. `None` if the costs or the salt are out of bounds.
    fn cipher(&self, passphrase: &Passphrase) -> Option<Cipher> {
        let params = Params::new(self.memory, self.passes, 1, None).ok();
        let params = params.filter(|_| self.memory <= MAX_COST.0 && self.passes <= MAX_COST.1)?;
        let (argon2, mut key) = (Argon2::new(Algorithm::Argon2id, Version::V0x13, params), [0; 32]);
        argon2.hash_password_into(passphrase.0.as_bytes(), self.salt.as_bytes(), &mut key).ok()?;
        Some(Cipher(key))
    }

    /// `None` if the passphrase is wrong.
    pub(super) fn unwrap_with(self, passphrase: &Passphrase) -> Option<Keys> {
        let key = self.cipher(passphrase)?.open(KEY_LABEL, &hex::decode(&self.key).ok()?)?;
        Some(Keys { key: Cipher(key.try_into().ok()?), wrapped: self })
    }
}

/// A stash's key, as it is and as the remote holds it. `Debug` does not show it.
#[derive(Clone, derive_more::Debug, PartialEq, Eq, Serialize, Deserialize)]
#[debug("Keys")]
pub struct Keys {
    pub(super) key: Cipher,
    pub(super) wrapped: Wrapped,
}

impl Keys {
    /// A new random key. It takes a moment, on purpose.
    pub fn generate(passphrase: &Passphrase) -> Result<Self> {
        Self::wrap(Cipher(rand::random()), passphrase)
    }

    /// The same key under another passphrase.
    pub(crate) fn with_passphrase(&self, passphrase: &Passphrase) -> Result<Self> {
        Self::wrap(self.key.clone(), passphrase)
    }

    fn wrap(key: Cipher, passphrase: &Passphrase) -> Result<Self> {
        let (memory, passes) = (Params::DEFAULT_M_COST, Params::DEFAULT_T_COST);
        let salt = hex::encode(rand::random::<[u8; 16]>());
        let mut wrapped = Wrapped { memory, passes, salt, key: String::new() };
        let outer = wrapped.cipher(passphrase);
        let outer = outer.ok_or_else(|| Error::Internal("Argon2 refused its input".to_owned()))?;
        wrapped.key = hex::encode(outer.seal(&rand::random(), KEY_LABEL, &key.0));
        Ok(Self { key, wrapped })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passphrase_opens_however_it_was_saved() {
        let keys = Keys::generate(&"caf\u{e9} au lait".parse().unwrap()).unwrap();
        let open = |text: &str| keys.wrapped.clone().unwrap_with(&text.parse().unwrap());
        assert_eq!(open("\u{feff}cafe\u{301} au lait\r\n"), Some(keys.clone()));
        assert_eq!(open("Caf\u{e9} au lait"), None);
        assert!(["", " \n", "two\nlines"].iter().all(|it| it.parse::<Passphrase>().is_err()));
    }

    #[test]
    fn a_remote_cannot_ask_for_endless_work() {
        let passphrase = Passphrase::generate();
        let wrapped = Wrapped { memory: u32::MAX, ..Keys::generate(&passphrase).unwrap().wrapped };
        assert_eq!(wrapped.unwrap_with(&passphrase), None);
    }
}
