//! The `s3:` provider against a real MinIO, which each test starts on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use stash_engine::provider::RemoteErrorKind::{Auth, Network, NotFound};
use stash_engine::provider::{Context, Provider};
use stash_provider_object::S3Provider;
use stash_testkit::conformance::Fixture;
use tempfile::TempDir;

use crate::open;

const LOCATION: &str = "bucket/team/100% caf\u{e9} + more";

stash_testkit::conformance!(fixture, ignore = "needs minio");

pub(crate) async fn fixture() -> Fixture {
    let minio = Minio::start().await;
    let mut fixture = Fixture::new(S3Provider, LOCATION);
    for (name, value) in &minio.settings {
        fixture = fixture.setting(*name, value);
    }
    fixture.keep(minio)
}

/// A server with one bucket, named `bucket`.
struct Minio {
    process: Child,
    scratch: TempDir,
    settings: [(&'static str, String); 3],
}

impl Minio {
    async fn start() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(scratch.path().join("data/bucket")).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let (user, password) = ("tester", stash_testkit::conformance::unique_name());
        let process = Command::new("minio")
            .args(["server", "data", "--quiet", "--certs-dir", "certs", "--address", &address])
            .current_dir(&scratch)
            .env("HOME", scratch.path())
            .envs([("MINIO_ROOT_USER", user), ("MINIO_ROOT_PASSWORD", &password)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            // Without this it refuses a folder on the system's own disk.
            .env("MINIO_CI_CD", "on")
            .stdout(Stdio::null())
            .spawn()
            .expect("minio is on the PATH");
        let settings = [
            ("endpoint", format!("http://{address}")),
            ("access_key_id", user.to_owned()),
            ("secret_access_key", password),
        ];
        let mut minio = Self { process, scratch, settings };
        let store = open(S3Provider, LOCATION, &minio.context());
        let ready = async {
            while store.exists().await.is_err() {
                assert_eq!(minio.process.try_wait().unwrap(), None, "minio has exited");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), ready).await.expect("minio starts");
        minio
    }

    fn context(&self) -> Context {
        let bare = Context::new(self.scratch.path().join("cache"));
        self.settings.iter().fold(bare, |context, (name, value)| context.with_setting(*name, value))
    }

    fn stop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.stop();
    }
}

#[tokio::test]
#[ignore = "needs minio"]
async fn wrong_keys_a_missing_bucket_and_a_stopped_server_are_told_apart() {
    let mut minio = Minio::start().await;
    let (right, wrong) = (minio.context(), minio.context().with_setting("secret_access_key", "no"));
    S3Provider.identify(&right).await.unwrap();
    assert_eq!(S3Provider.identify(&wrong).await.unwrap_err().kind(), Auth);
    assert_eq!(open(S3Provider, LOCATION, &wrong).exists().await.unwrap_err().kind(), Auth);

    let error = open(S3Provider, "missing/notes", &right).create().await.unwrap_err();
    assert_eq!(error.kind(), NotFound);
    assert!(error.to_string().contains("bucket does not exist"), "{error}");

    minio.stop();
    assert_eq!(open(S3Provider, LOCATION, &right).exists().await.unwrap_err().kind(), Network);
}

#[tokio::test]
#[ignore = "needs minio"]
async fn remotes_in_one_bucket_are_deleted_apart() {
    let minio = Minio::start().await;
    let stores = ["bucket", "bucket/notes", "bucket/notes-2", "bucket/objects"]
        .map(|location| open(S3Provider, location, &minio.context()));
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
    let minio = Minio::start().await;
    let [endpoint, key_id, secret] = minio.settings.clone().map(|(_, value)| value);
    let variables = [
        ("AWS_ENDPOINT_URL".to_owned(), endpoint),
        ("AWS_ACCESS_KEY_ID".to_owned(), key_id),
        ("AWS_SECRET_ACCESS_KEY".to_owned(), secret),
    ];
    crate::crowd::writes_at_once(20, "s3:bucket/notes", variables.into()).await;
}
