//! Encrypting a notification so that only the browser that subscribed can read it (RFC 8291).

use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral};
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};

use crate::secret::{from_base64url, random};

/// The largest body that every push service takes.
const RECORD_SIZE: u32 = 4096;

/// Follows the text of the last record, which here is the only one.
const LAST_RECORD: u8 = 2;

/// A subscription's keys, in base64url.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Keys {
    /// The browser's public key.
    p256dh: String,
    /// A secret of 16 bytes.
    auth: String,
}

impl Keys {
    /// The body of a post, in the `aes128gcm` coding. `None` if the keys are not valid, or the
    /// text is too long.
    pub(crate) fn encrypt(&self, text: &[u8]) -> Option<Vec<u8>> {
        let theirs = from_base64url(&self.p256dh)?;
        let auth = from_base64url(&self.auth).filter(|auth| auth.len() == 16)?;
        let private = EphemeralPrivateKey::generate(&ECDH_P256, &SystemRandom::new()).ok()?;
        let ours = private.compute_public_key().ok()?;
        let (ours, salt) = (ours.as_ref(), random::<16>().ok()?);

        let peer = UnparsedPublicKey::new(&ECDH_P256, &theirs);
        let mix = |shared: &[u8]| derive(&auth, shared, &[b"WebPush: info\0", &theirs, ours]);
        let secret = agree_ephemeral(private, &peer, mix).ok()??;
        let key = derive(&salt, &secret, &[b"Content-Encoding: aes128gcm\0"])?;
        let nonce = derive(&salt, &secret, &[b"Content-Encoding: nonce\0"])?;

        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16]).ok()?);
        let nonce = Nonce::try_assume_unique_for_key(&nonce[..12]).ok()?;
        let mut record = [text, &[LAST_RECORD]].concat();
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut record).ok()?;
        let body =
            [&salt[..], &RECORD_SIZE.to_be_bytes(), &[ours.len() as u8], ours, &record].concat();
        (body.len() <= RECORD_SIZE as usize).then_some(body)
    }
}

/// One block of HKDF. Any shorter output is a prefix of it.
fn derive(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> Option<[u8; 32]> {
    let mut block = [0; 32];
    let key = Salt::new(HKDF_SHA256, salt).extract(secret);
    key.expand(info, HKDF_SHA256).ok()?.fill(&mut block).ok()?;
    Some(block)
}
