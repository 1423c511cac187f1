//! What a hub is told, and the checks on its addresses.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;

use url::Url;

use crate::error::{Error, Result};
use crate::hosting::Stores;

/// Where a hub listens and keeps its data.
#[derive(Clone)]
#[non_exhaustive]
pub struct HubOptions {
    /// The folder for the SQLite database. It is made if it is missing, closed to other users.
    pub folder: PathBuf,
    /// A `postgres://` URL, to keep the database there.
    pub database_url: Option<String>,
    /// The address to listen on. Loopback by default.
    pub bind: IpAddr,
    /// The port: 3000 by default, and 0 takes any that is free.
    pub port: u16,
    /// Where phones reach the hub, if that is through a proxy.
    pub public_url: Option<String>,
    /// Push services to accept besides the browsers' own, each as `HOST` or `HOST:PORT`.
    pub push_hosts: Vec<String>,
    /// A `mailto:` or `https:` URL at which a push service can reach the hub's owner. An `https:`
    /// public URL stands in for it. With neither, phones cannot turn notifications on.
    pub push_contact: Option<String>,
    /// Where hosted stashes are kept. By default that is in `stashes` in the folder.
    pub stores: Option<Stores>,
}

impl HubOptions {
    /// The defaults, with the data in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            database_url: None,
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 3000,
            public_url: None,
            push_hosts: Vec::new(),
            push_contact: None,
            stores: None,
        }
    }
}

impl fmt::Debug for HubOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubOptions")
            .field("folder", &self.folder)
            .field("bind", &self.bind)
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}

/// A public URL as `SCHEME://HOST[:PORT]`.
pub(crate) fn origin(public_url: &str) -> Result<String> {
    let invalid = |reason: &str| Error::invalid("public URL", reason);
    let url = Url::parse(public_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("it must look like https://hub.example.com"))?;
    if url.scheme() == "http" && !url.host_str().is_some_and(is_loopback) {
        return Err(invalid("it must start with https://, unless it is on loopback"));
    }
    let origin = url.origin().ascii_serialization();
    if url.as_str() != format!("{origin}/") {
        return Err(invalid("it must be a host alone, without a user, path or query"));
    }
    Ok(origin)
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_is_a_secure_origin() {
        assert_eq!(origin("https://Hub.example:443/").unwrap(), "https://hub.example");
        assert_eq!(origin("http://[::1]:8080").unwrap(), "http://[::1]:8080");
        for bad in ["hub.example", "http://hub.example", "https://a.example/hub", "https://u@a.b"] {
            assert!(origin(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn the_database_url_is_not_shown() {
        let mut options = HubOptions::new("data");
        options.database_url = Some("postgres://ada:sesame@localhost".to_owned());
        assert!(!format!("{options:?}").contains("sesame"));
    }
}
