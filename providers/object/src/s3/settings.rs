//! The settings of the `s3:` provider, and the checks they pass before they go into a request.

use std::net::IpAddr;

use object_store::aws::AwsCredential;
use reqwest::Url;
use stash_engine::provider::{Context, RemoteError, RemoteResult, Setting};

const KEY_ID: &str = "access_key_id";
const SECRET: &str = "secret_access_key";
const TOKEN: &str = "session_token";
const REGION: &str = "region";
const ENDPOINT: &str = "endpoint";
const ALLOW_HTTP: &str = "allow_http";
const INSTANCE_ROLE: &str = "instance_role";

pub(super) fn all() -> [Setting; 7] {
    [
        Setting::new(KEY_ID, "Access key ID")
            .asked()
            .credential()
            .fallbacks(&["AWS_ACCESS_KEY_ID"]),
        Setting::new(SECRET, "Secret access key")
            .asked()
            .secret()
            .credential()
            .fallbacks(&["AWS_SECRET_ACCESS_KEY"]),
        Setting::new(REGION, "Region (empty for us-east-1)")
            .asked()
            .fallbacks(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
        Setting::new(ENDPOINT, "URL of the server (empty for Amazon S3)").asked().fallbacks(&[
            "AWS_ENDPOINT_URL_S3",
            "AWS_ENDPOINT_URL",
            "AWS_ENDPOINT",
        ]),
        Setting::new(TOKEN, "Session token of temporary credentials")
            .secret()
            .credential()
            .fallbacks(&["AWS_SESSION_TOKEN"]),
        Setting::new(ALLOW_HTTP, "true to allow an http endpoint on another machine")
            .fallbacks(&["AWS_ALLOW_HTTP"]),
        Setting::new(INSTANCE_ROLE, "true to use the EC2 instance's role when no keys are set"),
    ]
}

pub(super) struct Settings {
    pub(super) endpoint: Url,
    pub(super) region: String,
    /// `None` only if the user has opted for the instance's role.
    pub(super) keys: Option<AwsCredential>,
}

impl Settings {
    pub(super) fn read(context: &Context) -> RemoteResult<Self> {
        let region = context.setting(REGION).unwrap_or("us-east-1");
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
            return Err(bad(REGION, "must be a name such as eu-west-1"));
        }
        let endpoint = endpoint(context, region)?;
        Ok(Self { endpoint, region: region.to_owned(), keys: keys(context)? })
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Values stay out of messages, since a secret may have been pasted in the wrong place.
fn bad(name: &str, fault: &str) -> RemoteError {
    RemoteError::rejected(format!("The setting s3.{name} {fault}"))
}

fn endpoint(context: &Context, region: &str) -> RemoteResult<Url> {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let amazon = format!("https://s3.{region}.{domain}");
    let usable = |url: &Url| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
        // This also keeps out a user name, a query and a fragment.
        matches!(url.scheme(), "http" | "https") && url.as_str().chars().all(plain)
    };
    let url = Url::parse(context.setting(ENDPOINT).unwrap_or(&amazon)).ok().filter(usable);
    let url = url.ok_or_else(|| bad(ENDPOINT, "must be a URL such as https://s3.example.com"))?;
    if url.scheme() == "http" && !is_loopback(&url) && !flag(context, ALLOW_HTTP)? {
        return Err(bad(ENDPOINT, "is not encrypted; use https, or set s3.allow_http to true"));
    }
    Ok(url)
}

fn keys(context: &Context) -> RemoteResult<Option<AwsCredential>> {
    let credential = |name| match context.setting(name) {
        Some(value) if !value.chars().all(|c| matches!(c, ' '..='~')) => {
            Err(bad(name, "has a character that no credential has; run `stash auth s3`"))
        }
        value => Ok(value.map(str::to_owned)),
    };
    match (credential(KEY_ID)?, credential(SECRET)?) {
        (Some(key_id), Some(secret_key)) => {
            Ok(Some(AwsCredential { key_id, secret_key, token: credential(TOKEN)? }))
        }
        (None, None) if flag(context, INSTANCE_ROLE)? => Ok(None),
        (Some(_), None) | (None, Some(_)) => Err(RemoteError::auth(
            "S3 has only one of the access key ID and the secret access key. Both must be in \
             Stash's settings, or both in AWS's variables. Run `stash auth s3` to save them",
        )),
        (None, None) => Err(RemoteError::auth(
            "S3 needs an access key ID and a secret access key. Run `stash auth s3`, or set \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; on EC2 you can set s3.instance_role to true",
        )),
    }
}

fn flag(context: &Context, name: &str) -> RemoteResult<bool> {
    match context.setting(name).map(str::to_ascii_lowercase).as_deref() {
        None | Some("false" | "0") => Ok(false),
        Some("true" | "1") => Ok(true),
        Some(_) => Err(bad(name, "must be true or false")),
    }
}
