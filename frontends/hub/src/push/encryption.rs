//! Encrypting a notification so that only the browser that subscribed can read it (RFC 8291).

use serde::{Deserialize, Serialize};
use web_push_native::p256::PublicKey;

use crate::secret::from_base64url;

/// The largest body that every push service takes.
const RECORD_SIZE: u32 = 4096;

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
        let theirs = PublicKey::from_sec1_bytes(&from_base64url(&self.p256dh)?).ok()?;
        let auth: [u8; 16] = from_base64url(&self.auth)?.try_into().ok()?;
        let mut body = web_push_native::encrypt(text.to_vec(), &theirs, &auth.into()).ok()?;
        // The crate puts the record's exact size in the header, and the RFC asks for a greater one.
        body.get_mut(16..20)?.copy_from_slice(&RECORD_SIZE.to_be_bytes());
        (body.len() <= RECORD_SIZE as usize).then_some(body)
    }
}

#[cfg(test)]
mod tests {
    use web_push_native::p256::SecretKey;

    use super::*;

    // The example in section 5 of RFC 8291.
    const TEXT: &[u8] = b"When I grow up, I want to be a watermelon";
    const AUTH: &str = "BTBZMqHH6r4Tts7J_aSIgg";
    const PRIVATE: &str = "q1dXpw3UpT5VOmu_cf_v6ih07Aems3njxI-JWgLcM94";
    const PUBLIC: &str =
        "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4";
    const BODY: &str = "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6\
        e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLV\
        WGNWQexSgSxsj_Qulcy4a-fN";

    #[test]
    fn a_body_has_the_header_of_the_rfcs_example_and_decrypts_as_that_does() {
        let keys = Keys { p256dh: PUBLIC.to_owned(), auth: AUTH.to_owned() };
        let (ours, example) = (keys.encrypt(TEXT).unwrap(), from_base64url(BODY).unwrap());
        assert_eq!((ours.len(), &ours[16..21]), (example.len(), &example[16..21]));

        let private = SecretKey::from_slice(&from_base64url(PRIVATE).unwrap()).unwrap();
        let auth: [u8; 16] = from_base64url(AUTH).unwrap().try_into().unwrap();
        for body in [ours, example] {
            assert_eq!(web_push_native::decrypt(body, &private, &auth.into()).unwrap(), TEXT);
        }
    }
}
