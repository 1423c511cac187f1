//! The `s3:BUCKET/PREFIX` provider: a remote in Amazon S3 or a store that speaks its protocol.

mod settings;
mod transport;

use std::sync::Arc;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer};
use object_store::client::{HttpRequest, HttpRequestBody};
use object_store::path::Path;
use stash_engine::provider::{
    About, Context, Provider, Remote, RemoteError, RemoteResult, async_trait,
};

use self::settings::Settings;
use self::transport::Transport;
use crate::bucket::{Bucket, classify};
use crate::store::{ManifestStore, Site};

/// The provider of `s3:BUCKET/PREFIX`.
#[derive(Clone, Copy, Debug, Default)]
pub struct S3Provider;

#[async_trait]
impl Provider for S3Provider {
    fn about(&self) -> About {
        let about = About::new("s3", "Amazon S3 or a compatible store", "s3:BUCKET/PREFIX");
        settings::all().into_iter().fold(about.question("Bucket and prefix"), About::setting)
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let (bucket, prefix) = split(location)?;
        let settings = Settings::read(context)?;
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_region(&settings.region)
            .with_endpoint(settings.endpoint.as_str())
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
            .with_http_connector(Transport::new(&settings.endpoint)?);
        // Given no credentials, the builder asks the metadata address of an EC2 instance.
        if let Some(keys) = settings.keys {
            let keys = object_store::StaticCredentialProvider::new(keys);
            builder = builder.with_credentials(Arc::new(keys));
        }
        let name = format!("s3:{location}");
        let storage = builder.build().map_err(|error| classify(&name, &error))?;
        let bucket = Bucket::new(Arc::new(storage), prefix, name);
        Ok(Remote::store(ManifestStore::new(bucket, Prefix, context)))
    }

    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        let answer = answer.strip_prefix("s3://").unwrap_or(answer);
        let parts: Vec<_> = answer.split('/').filter(|part| !part.is_empty()).collect();
        let location = parts.join("/");
        split(&location)?;
        Ok(location)
    }

    /// Lists the buckets, which is the only request that needs none to be named.
    async fn identify(&self, context: &Context) -> RemoteResult<Option<String>> {
        let Settings { endpoint, region, keys } = Settings::read(context)?;
        let Some(keys) = keys else { return Ok(None) };
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = endpoint.as_str().parse().map_err(|error| classify("s3", &error))?;
        let signed = AwsAuthorizer::new(&keys, "s3", &region).try_authorize(&mut request, None);
        signed.map_err(|error| classify("s3", &error))?;
        Transport::new(&endpoint)?.authenticate(request).await.map(|()| None)
    }
}

fn split(location: &str) -> RemoteResult<(&str, Path)> {
    let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
    // The text is left out, since an address typed here by mistake may hold a password.
    let invalid =
        |reason| RemoteError::rejected(format!("An s3 key is s3:BUCKET/PREFIX, {reason}"));
    let legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
        || bucket.len() > 255
        || !bucket.chars().all(legal)
    {
        return Err(invalid(
            "where the bucket's name has only letters, digits, '.', '-' and '_'. The address of a \
             server goes in the setting s3.endpoint",
        ));
    }
    // S3 allows keys of 1,024 bytes, and ours add up to a hundred to the prefix.
    let prefix = Path::parse(prefix).ok().filter(|_| prefix.len() <= 900).ok_or_else(|| {
        invalid("where the prefix is at most 900 bytes, with no empty, '.' or '..' component")
    })?;
    Ok((bucket, prefix))
}

/// A prefix comes and goes with its keys, and the bucket is its owner's to make and to delete.
struct Prefix;

impl Site for Prefix {
    fn hint(&self) -> &'static str {
        "check the prefix and the setting s3.endpoint"
    }
}
