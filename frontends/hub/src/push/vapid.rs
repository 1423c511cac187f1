//! The key by which push services know this hub (RFC 8292).

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::json;
use url::Url;

use crate::error::{Error, Result};
use crate::secret::{base64url, from_base64url};

/// Half of the most that is allowed, in case the clocks differ.
const TOKEN_LIFE_SECS: u64 = 12 * 3600;

pub(crate) struct Vapid {
    key: EcdsaKeyPair,
    contact: Option<String>,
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
        Ok(Self { key, contact })
    }

    /// `None` without a contact, since some services refuse every push that lacks one.
    pub(crate) fn public_key(&self) -> Option<String> {
        self.contact.as_ref().map(|_| base64url(self.key.public_key()))
    }

    /// The `Authorization` header for a post to `endpoint`.
    pub(super) fn authorization(&self, endpoint: &Url, now_secs: u64) -> Option<String> {
        let header = json!({ "typ": "JWT", "alg": "ES256" });
        let audience = endpoint.origin().ascii_serialization();
        let claims =
            json!({ "aud": audience, "exp": now_secs + TOKEN_LIFE_SECS, "sub": self.contact });
        let signed = [header, claims].map(|part| base64url(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes()).ok()?;
        Some(format!("vapid t={signed}.{}, k={}", base64url(signature), self.public_key()?))
    }
}
