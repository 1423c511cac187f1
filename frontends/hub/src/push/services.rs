//! Which endpoints the hub will post to, so that a phone cannot aim it at any other server.

use url::Url;

use crate::error::{Error, Result};
use crate::options::is_loopback;

/// The services of Chrome, Safari, Firefox and Edge. A leading dot stands for any subdomain.
const KNOWN: [&str; 5] = [
    "fcm.googleapis.com",
    // Chromium outside the stable channel.
    "jmt17.google.com",
    ".push.apple.com",
    ".push.services.mozilla.com",
    ".notify.windows.com",
];

const MAX_ENDPOINT: usize = 2048;

/// The hosts that a setting adds, with their ports.
pub(crate) struct Services(Vec<(String, Option<u16>)>);

impl Services {
    pub(crate) fn new(added: &[String]) -> Result<Self> {
        let parse = |entry: &String| {
            let url = Url::parse(&format!("https://{entry}")).ok();
            let url = url.filter(|_| !entry.contains(['/', '@', '?', '#', '*']));
            url.and_then(|url| Some((url.host_str()?.to_owned(), url.port()))).ok_or_else(|| {
                Error::invalid("push host", format_args!("{entry} is not HOST or HOST:PORT"))
            })
        };
        added.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// The endpoint, or why it is refused.
    pub(crate) fn check(&self, endpoint: &str) -> Result<Url, String> {
        let is_plain = endpoint.len() <= MAX_ENDPOINT && !endpoint.contains(char::is_control);
        let url = Url::parse(endpoint).ok();
        let url =
            url.filter(|url| is_plain && url.username().is_empty() && url.password().is_none());
        let url = url.ok_or("The endpoint is not the URL of a push service")?;
        let host = url.host_str().unwrap_or_default();
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(host)) {
            return Err("The endpoint must start with https://".to_owned());
        }
        let is = |known: &&str| host == *known || known.starts_with('.') && host.ends_with(known);
        let is_known = url.port().is_none() && KNOWN.iter().any(is);
        if is_known || self.0.iter().any(|(name, port)| name == host && *port == url.port()) {
            return Ok(url);
        }
        let service = url.authority();
        Err(format!("{service} is not a known push service; the hub.push_hosts setting can add it"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_and_added_services_pass() {
        let services =
            Services::new(&["Push.Example".to_owned(), "127.0.0.1:81".to_owned()]).unwrap();
        for good in [
            "https://fcm.googleapis.com/fcm/send/x",
            "https://jmt17.google.com/fcm/send/x",
            "https://web.push.apple.com/x",
            "https://updates.push.services.mozilla.com/x",
            "https://push.example/x",
            "http://127.0.0.1:81/x",
        ] {
            assert_eq!(services.check(good).unwrap().as_str(), good);
        }
        for bad in [
            "http://fcm.googleapis.com/x",
            "https://fcm.googleapis.com:8443/x",
            "https://fcm.googleapis.com.other.example/x",
            "https://fcm.googleapis.com@other.example/x",
            "https://other.example/.push.apple.com",
            "https://notpush.apple.com/x",
            "https://web.push.apple.com/\0",
            "http://push.example/x",
            "https://a.push.example/x",
            "http://127.0.0.1:82/x",
            "file:///x",
        ] {
            assert!(services.check(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_added_service_is_a_host() {
        for bad in ["https://push.example", "*.example", "push.example:port"] {
            assert!(Services::new(&[bad.to_owned()]).is_err(), "{bad}");
        }
    }
}
