//! A push service on loopback, and the browser behind it that decrypts.

use axum::Router;
use axum::body::Bytes;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral};
use ring::hmac;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::socket::in_time;

const AUTH: [u8; 16] = [9; 16];

pub(crate) struct PushService {
    /// With its port.
    pub(crate) host: String,
    posts: mpsc::UnboundedReceiver<Push>,
}

pub(crate) struct Push {
    pub(crate) subscriber: String,
    pub(crate) headers: HeaderMap,
    pub(crate) notice: Value,
}

impl PushService {
    pub(crate) async fn start() -> Self {
        let (sender, posts) = mpsc::unbounded_channel();
        let take =
            async move |Path((subscriber, status)): Path<(String, u16)>, headers, body: Bytes| {
                let _ = sender.send(Push { subscriber, headers, notice: decrypt(&body) });
                (StatusCode::from_u16(status).unwrap(), [("location", "/redirected/201")])
            };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let router = Router::new().route("/{subscriber}/{status}", post(take));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { host, posts }
    }

    /// One whose posts are answered with `status`.
    pub(crate) fn subscription(&self, subscriber: &str, status: u16) -> Value {
        let public = private_key().compute_public_key().unwrap();
        json!({
            "endpoint": format!("http://{}/{subscriber}/{status}", self.host),
            "expirationTime": null,
            "keys": { "p256dh": BASE64.encode(public), "auth": BASE64.encode(AUTH) },
        })
    }

    pub(crate) async fn next(&mut self) -> Push {
        in_time(self.posts.recv()).await.unwrap()
    }
}

#[expect(deprecated, reason = "ring has no other way to make the same key twice")]
fn private_key() -> EphemeralPrivateKey {
    EphemeralPrivateKey::generate(&ECDH_P256, &ring::test::rand::FixedByteRandom { byte: 7 })
        .unwrap()
}

/// The receiver's steps of RFC 8291, with HKDF spelled out as HMACs.
fn decrypt(body: &[u8]) -> Value {
    let mac = |key: &[u8], parts: &[&[u8]]| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &parts.concat()).as_ref().to_vec()
    };
    assert!(body.len() <= 4096);
    assert_eq!(body[16..21], [0, 0, 16, 0, 65]);
    let (salt, sender, mut record) = (&body[..16], &body[21..86], body[86..].to_vec());
    let own = private_key().compute_public_key().unwrap();
    let peer = UnparsedPublicKey::new(&ECDH_P256, sender);
    let shared = agree_ephemeral(private_key(), &peer, <[u8]>::to_vec).unwrap();
    let input = mac(&mac(&AUTH, &[&shared]), &[b"WebPush: info\0", own.as_ref(), sender, &[1]]);
    let master = mac(salt, &[&input]);
    let key = mac(&master, &[b"Content-Encoding: aes128gcm\0\x01"]);
    let nonce = mac(&master, &[b"Content-Encoding: nonce\0\x01"]);

    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key[..16]).unwrap());
    let nonce = Nonce::try_assume_unique_for_key(&nonce[..12]).unwrap();
    let padded = key.open_in_place(nonce, Aad::empty(), &mut record).unwrap();
    serde_json::from_slice(padded.strip_suffix(&[2]).unwrap()).unwrap()
}
