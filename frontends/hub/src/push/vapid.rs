//! The key by which push services know this hub (RFC 8292).

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;
use url::Url;

use crate::error::{Error, Result};
use crate::secret::{base64url, from_base64url};

/// Half of the most that is allowed, in case the clocks differ.
const TOKEN_LIFE_SECS: u64 = 12 * 3600;

/// How long a token is used for. Apple asks for no more than one an hour.
const TOKEN_REUSE_SECS: u64 = 2 * 3600;

pub(crate) struct Vapid {
    key: EcdsaKeyPair,
    contact: Option<String>,
    /// For each push service, when its header was signed, and the header.
    headers: Mutex<HashMap<String, (u64, String)>>,
}

impl Vapid {
    /// A new private key, as text to store.
    pub(crate) fn generate() -> Result<String> {
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new());
        key.map(base64url).map_err(|_| Error::Randomness)
    }

    /// Checks a contact.
    pub(crate) fn contact(given: &str) -> Result<String> {
        match Url::parse(given) {
            Ok(url) if matches!(url.scheme(), "mailto" | "https") => Ok(given.to_owned()),
            _ => Err(Error::invalid("push contact", "it must start with mailto: or https://")),
        }
    }

    pub(crate) fn new(stored: &str, contact: Option<String>) -> Result<Self> {
        let key = from_base64url(stored)
            .and_then(|key| EcdsaKeyPair::from_pkcs8(&ES256, &key, &SystemRandom::new()).ok())
            .ok_or_else(|| Error::Database("the setting vapid_key is damaged".to_owned()))?;
        Ok(Self { key, contact, headers: Mutex::default() })
    }

    /// `None` without a contact, since some services refuse every push that lacks one.
    pub(crate) fn public_key(&self) -> Option<String> {
        self.contact.as_ref().map(|_| base64url(self.key.public_key()))
    }

    /// The `Authorization` header for a post to `endpoint`.
    pub(super) fn authorization(&self, endpoint: &Url, now_secs: u64) -> Option<String> {
        let audience = endpoint.origin().ascii_serialization();
        let mut headers = self.headers.lock().unwrap_or_else(PoisonError::into_inner);
        headers.retain(|_, (signed, _)| (*signed..*signed + TOKEN_REUSE_SECS).contains(&now_secs));
        if let Some((_, header)) = headers.get(&audience) {
            return Some(header.clone());
        }
        let header = self.sign(&audience, now_secs)?;
        headers.insert(audience, (now_secs, header.clone()));
        Some(header)
    }

    fn sign(&self, audience: &str, now_secs: u64) -> Option<String> {
        let header = json!({ "typ": "JWT", "alg": "ES256" });
        let claims =
            json!({ "aud": audience, "exp": now_secs + TOKEN_LIFE_SECS, "sub": self.contact });
        let signed = [header, claims].map(|part| base64url(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
        Some(format!("vapid t={signed}.{}, k={}", base64url(signature), self.public_key()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_gets_one_token_for_over_an_hour_and_a_new_one_before_it_expires() {
        let contact = Some("mailto:ada@example.invalid".to_owned());
        let vapid = Vapid::new(&Vapid::generate().unwrap(), contact).unwrap();
        let header = |url: &str, now| vapid.authorization(&url.parse().unwrap(), now).unwrap();
        let first = header("https://a.invalid/1", 0);
        assert_ne!(header("https://b.invalid/1", 0), first);
        assert_eq!(header("https://a.invalid/2", 3601), first);
        assert_ne!(header("https://a.invalid/1", TOKEN_LIFE_SECS / 2), first);
    }
}
