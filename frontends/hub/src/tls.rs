//! The cryptography behind the hub's own connections, to push services and to PostgreSQL.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The process's provider, which is ring unless the program has chosen another. An HTTP client can
/// be made only after this is called.
pub(crate) fn cryptography() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "the alternative, aws-lc, is much harder to build")]
    let ring = rustls::crypto::ring::default_provider();
    ring.clone().install_default().ok();
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring))
}
