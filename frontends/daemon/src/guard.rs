//! Deciding which requests to let in.
//!
//! Any web page can make a browser send requests to this machine. `Origin` gives away one from
//! another site, and `Host` one whose name has been pointed at this machine (DNS rebinding).
//! Other accounts on the machine reach loopback too, and are told apart by who owns their socket.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Uri};
use subtle::ConstantTimeEq;

use crate::account::Account;

/// The rules of one daemon. They are fixed when it starts, so that no edit of the settings can
/// leave it on the network without a token.
pub(crate) struct Guard {
    pub(crate) token: Option<String>,
    /// Whether it listens beyond loopback.
    pub(crate) is_exposed: bool,
}

/// Why a caller may not use the tools.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Refusal<'a> {
    WrongToken,
    OtherAccount,
    /// With the reason that it is not known.
    UnknownAccount(&'a str),
}

impl Guard {
    pub(crate) fn allows_host(&self, headers: &HeaderMap) -> bool {
        let allows = |value: &HeaderValue| {
            let Ok(authority) = Authority::try_from(value.as_bytes()) else { return false };
            // A daemon on the network cannot know its names, but rebinding needs a name and
            // cannot supply the token.
            is_loopback(authority.host())
                || self.is_exposed && (ip(authority.host()).is_some() || self.has_token(headers))
        };
        headers.contains_key(HOST) && headers.get_all(HOST).iter().all(allows)
    }

    /// Whether the caller's account decides, which it does only where no token is set.
    pub(crate) fn needs_account(&self) -> bool {
        self.token.is_none()
    }

    /// Why the caller is refused, if it is. Without an `account`, only the token lets it in.
    pub(crate) fn refusal<'a>(
        &self,
        headers: &HeaderMap,
        account: Option<&'a Account>,
    ) -> Option<Refusal<'a>> {
        match account.filter(|_| self.needs_account()) {
            None => (!self.has_token(headers)).then_some(Refusal::WrongToken),
            Some(Account::Own) => None,
            Some(Account::Other) => Some(Refusal::OtherAccount),
            Some(Account::Unknown(cause)) => Some(Refusal::UnknownAccount(cause)),
        }
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        self.token.as_deref().is_some_and(|token| bears(headers, token))
    }
}

pub(crate) fn allows_origin(headers: &HeaderMap) -> bool {
    headers.get_all(ORIGIN).iter().all(|origin| {
        Uri::try_from(origin.as_bytes()).is_ok_and(|origin| {
            matches!(origin.scheme_str(), Some("http" | "https"))
                && origin.host().is_some_and(is_loopback)
        })
    })
}

/// Whether the request's bearer token is `token`. The time taken tells at most its length.
pub(crate) fn bears(headers: &HeaderMap, token: &str) -> bool {
    const SCHEME: &[u8] = b"Bearer ";
    let given = headers.get(AUTHORIZATION).map(HeaderValue::as_bytes).unwrap_or_default();
    given.split_at_checked(SCHEME.len()).is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case(SCHEME) && given.trim_ascii().ct_eq(token.as_bytes()).into()
    })
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ip(host).is_some_and(|ip| ip.is_loopback())
}

fn ip(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_decides_for_everyone_and_without_one_only_the_own_account_is_let_in() {
        let guard = |token: Option<&str>| Guard { token: token.map(Into::into), is_exposed: false };
        let bearer = [(AUTHORIZATION, HeaderValue::from_static("Bearer sesame"))];
        let (bare, bearer) = (HeaderMap::new(), HeaderMap::from_iter(bearer));
        for (account, without_a_token) in [
            (Some(&Account::Own), None),
            (Some(&Account::Other), Some(Refusal::OtherAccount)),
            (Some(&Account::Unknown("closed".into())), Some(Refusal::UnknownAccount("closed"))),
            (None, Some(Refusal::WrongToken)),
        ] {
            assert_eq!(guard(None).refusal(&bare, account), without_a_token);
            assert_eq!(guard(None).refusal(&bearer, account), without_a_token);
            assert_eq!(guard(Some("sesame")).refusal(&bearer, account), None);
            assert_eq!(guard(Some("sesame")).refusal(&bare, account), Some(Refusal::WrongToken));
            assert_eq!(guard(Some("other")).refusal(&bearer, account), Some(Refusal::WrongToken));
        }
    }

    #[test]
    fn on_the_network_a_name_needs_the_token_and_an_address_does_not() {
        let allows = |is_exposed, host, token| {
            let headers = [(HOST, host), (AUTHORIZATION, token)];
            let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
            let guard = Guard { token: Some("sesame".to_owned()), is_exposed };
            guard.allows_host(&headers.into_iter().collect())
        };
        assert!(allows(true, "192.0.2.1:80", ""));
        assert!(allows(true, "desk.example", "Bearer sesame"));
        assert!(!allows(true, "desk.example", "Bearer other"));
        assert!(!allows(false, "desk.example", "Bearer sesame"));
        assert!(!allows(false, "192.0.2.1:80", ""));
    }
}
