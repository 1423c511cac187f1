//! The provider's settings, declared for the registry and parsed for the client.

use std::time::Duration;

use reqwest::{NoProxy, Proxy};
use stash_engine::provider::{Context, RemoteError, RemoteResult, Setting};
use url::{Host, Url};

const DEFAULT_API: &str = "https://api.github.com";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn declared() -> [Setting; 5] {
    [
        Setting::new("token", "Personal access token, from https://github.com/settings/tokens")
            .asked()
            .secret()
            .fallbacks(&["GH_TOKEN", "GITHUB_TOKEN"])
            .command(&["gh", "auth", "token"]),
        Setting::new("api_url", "For Enterprise Server: https://HOST/api/v3"),
        Setting::new("proxy", "HTTP proxy to reach GitHub through")
            .secret()
            .fallbacks(&["HTTPS_PROXY", "https_proxy"]),
        Setting::new("no_proxy", "Hosts to reach without the proxy, separated by commas")
            .fallbacks(&["NO_PROXY", "no_proxy"]),
        Setting::new("timeout_secs", "Seconds of silence after which a request fails (30)"),
    ]
}

/// Holds secrets, and so has no `Debug`.
pub(crate) struct Settings {
    pub(crate) token: Option<String>,
    pub(crate) api: Url,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) timeout: Duration,
}

impl Settings {
    pub(crate) fn read(context: &Context) -> RemoteResult<Self> {
        let api = api_url(context)?;
        let proxy = context.setting("proxy").map(|url| proxy(url, context.setting("no_proxy")));
        let timeout = context.setting("timeout_secs").map_or(Ok(DEFAULT_TIMEOUT), timeout)?;
        let token = context.setting("token").map(str::to_owned);
        Ok(Self { token, api, proxy: proxy.transpose()?, timeout })
    }
}

fn invalid(name: &str, rule: &str) -> RemoteError {
    RemoteError::rejected(format!("The setting github.{name} must be {rule}"))
}

pub(crate) fn api_url(context: &Context) -> RemoteResult<Url> {
    let text = context.setting("api_url").unwrap_or(DEFAULT_API);
    let is_loopback = |url: &Url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    // Plain HTTP to another machine would show the token to the network.
    let private = |url: &Url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(url);
    let bare = |url: &Url| !url.authority().contains('@') && url.query().is_none();
    let url = Url::parse(text).ok().filter(|url| private(url) && bare(url));
    url.ok_or_else(|| invalid("api_url", "an https address, such as https://HOST/api/v3"))
}

fn proxy(url: &str, exceptions: Option<&str>) -> RemoteResult<Proxy> {
    let scheme = url.split_once("://").map_or("http", |(scheme, _)| scheme);
    let proxy = Proxy::https(url).ok().filter(|_| matches!(scheme, "http" | "https"));
    let proxy = proxy.ok_or_else(|| {
        invalid("proxy", "an HTTP proxy, such as http://HOST:3128 (it defaults to HTTPS_PROXY)")
    })?;
    Ok(proxy.no_proxy(exceptions.and_then(NoProxy::from_string)))
}

fn timeout(text: &str) -> RemoteResult<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=3600.0).contains(seconds));
    let timeout = seconds.map(Duration::from_secs_f64);
    timeout.ok_or_else(|| invalid("timeout_secs", "a number of seconds, above 0 and up to 3600"))
}
