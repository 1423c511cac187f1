//! The `s3:` provider against a real MinIO, which each test starts on loopback.

use stash_engine::provider::RemoteErrorKind::{Auth, Network, NotFound};
use stash_engine::provider::{Context, Provider};
use stash_provider_object::S3Provider;
use stash_testkit::conformance::Fixture;
use stash_testkit::minio::Minio;
use tempfile::TempDir;

use crate::open;

const LOCATION: &str = "bucket/team/100% caf\u{e9} + more";

stash_testkit::conformance!(fixture, ignore = "needs minio");

pub(crate) fn fixture() -> Fixture {
    let (minio, bare) = (Minio::start().unwrap(), Fixture::new(S3Provider, LOCATION));
    let settings = settings(&minio).into_iter();
    settings.fold(bare, |fixture, (name, value)| fixture.setting(name, value)).keep(minio)
}

fn settings(minio: &Minio) -> [(&'static str, String); 3] {
    [
        ("endpoint", minio.url()),
        ("access_key_id", Minio::KEY_ID.to_owned()),
        ("secret_access_key", minio.secret.clone()),
    ]
}

fn context(minio: &Minio, cache: &TempDir) -> Context {
    let settings = settings(minio).into_iter();
    settings.fold(Context::new(cache.path()), |all, (name, value)| all.with_setting(name, value))
}

#[tokio::test]
#[ignore = "needs minio"]
async fn wrong_keys_a_missing_bucket_and_a_stopped_server_are_told_apart() {
    let (minio, cache) = (Minio::start().unwrap(), TempDir::new().unwrap());
    let right = context(&minio, &cache);
    let wrong = context(&minio, &cache).with_setting("secret_access_key", "no");
    S3Provider.identify(&right).await.unwrap();
    assert_eq!(S3Provider.identify(&wrong).await.unwrap_err().kind(), Auth);
    assert_eq!(open(S3Provider, LOCATION, &wrong).exists().await.unwrap_err().kind(), Auth);

    let error = open(S3Provider, "missing/notes", &right).create().await.unwrap_err();
    assert_eq!(error.kind(), NotFound);
    assert!(error.to_string().contains("bucket does not exist"), "{error}");

    drop(minio);
    assert_eq!(open(S3Provider, LOCATION, &right).exists().await.unwrap_err().kind(), Network);
}

#[tokio::test]
#[ignore = "needs minio"]
async fn remotes_in_one_bucket_are_deleted_apart() {
    let (minio, cache) = (Minio::start().unwrap(), TempDir::new().unwrap());
    let stores = ["bucket", "bucket/notes", "bucket/notes-2", "bucket/objects"]
        .map(|location| open(S3Provider, location, &context(&minio, &cache)));
    for store in &stores {
        store.create().await.unwrap();
        store.publish(None, &crate::batch(&**store, "shared")).await.unwrap();
    }
    for store in &stores {
        let head = store.head(None).await.unwrap().unwrap();
        assert_eq!(store.read(&head, &store.list(&head).await.unwrap()).await.unwrap().len(), 1);
        store.delete().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs minio"]
async fn twenty_clients_write_at_once_with_nothing_lost_and_none_starved() {
    let minio = Minio::start().unwrap();
    let variables = minio.variables().map(|(name, value)| (name.to_owned(), value));
    crate::crowd::writes_at_once(20, "s3:bucket/notes", variables.into()).await;
}
