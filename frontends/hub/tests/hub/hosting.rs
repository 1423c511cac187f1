//! Stashes that a hub hosts, through the real provider: its rules, and who may reach what.

use std::fs;
use std::path::PathBuf;

use futures_util::StreamExt;
use stash_engine::provider::RemoteErrorKind::Auth;
use stash_engine::provider::{
    About, Batch, Context, Object, Provider, Remote, RemoteResult, Store, async_trait,
};
use stash_hub::DeviceKind;
use stash_provider_hub::HubProvider;
use stash_testkit::conformance::Fixture;
use stash_testkit::simulation::{Stage, run};
use std::sync::Arc;
use tempfile::TempDir;

use crate::rig::Rig;
use crate::socket::in_time;

/// A machine's credentials, and `hub:` with them whatever home it is used in.
#[derive(Clone)]
struct Invited(Arc<TempDir>);

impl Invited {
    fn new() -> Self {
        Self(Arc::new(TempDir::new().unwrap()))
    }

    async fn take_up(&self, invitation: &str) -> RemoteResult<String> {
        self.locate(invitation.strip_prefix("hub:").unwrap(), &Context::new("unused")).await
    }

    async fn to(rig: &Rig, name: &str, read_only: bool) -> (Self, String) {
        let (machine, share) = (Self::new(), rig.devices.share(name, read_only).await.unwrap());
        let location = machine.take_up(&share.invitation).await.unwrap();
        (machine, location)
    }

    fn store(&self, location: &str) -> Arc<dyn Store> {
        let Ok(Remote::Store(store)) = self.open(location, &Context::new("unused")) else {
            panic!()
        };
        store
    }

    fn token_file(&self) -> PathBuf {
        let files = fs::read_dir(&*self.0).unwrap().map(|it| it.unwrap().path());
        files.into_iter().find(|path| !path.ends_with("seed")).unwrap()
    }
}

#[async_trait]
impl Provider for Invited {
    fn about(&self) -> About {
        HubProvider.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        HubProvider.open(location, &context.clone().with_credentials(self.0.path()))
    }

    async fn locate(&self, answer: &str, context: &Context) -> RemoteResult<String> {
        HubProvider.locate(answer, &context.clone().with_credentials(self.0.path())).await
    }
}

async fn fixture() -> Fixture {
    let rig = Rig::start().await;
    let (machine, location) = Invited::to(&rig, "notes", false).await;
    machine.store(&location).delete().await.unwrap();
    Fixture::new(machine, location).keep(rig)
}

stash_testkit::conformance!(fixture);

#[test]
fn no_script_loses_a_write() {
    run(25, async |_| Stage::new(fixture().await));
}

async fn publish(store: &dyn Store) -> RemoteResult<String> {
    let mut batch = Batch::default();
    batch.put.push(Object::new(store, "format", b"1\n".to_vec()));
    store.publish(store.head(None).await?.as_ref(), &batch).await
}

#[tokio::test]
async fn an_invitation_lets_one_machine_in_to_the_stash_that_it_names() {
    let rig = Rig::start().await;
    let invitation = rig.devices.share("Notes", false).await.unwrap().invitation;
    rig.devices.share("other", false).await.unwrap();
    let (first, second) = (Invited::new(), Invited::new());
    let misdirected = first.take_up(&invitation.replace("/notes#", "/other#")).await;
    assert_eq!(misdirected.unwrap_err().kind(), Auth);

    let location = first.take_up(&invitation).await.unwrap();
    assert_eq!(location, format!("{}/notes", rig.stranger.url));
    assert_eq!(first.take_up(&invitation).await.unwrap(), location);
    assert!(second.take_up(&invitation).await.unwrap_err().to_string().contains("used"));
    assert_eq!(second.store(&location).exists().await.unwrap_err().kind(), Auth);
    // A failed invitation costs a machine none of what it had.
    first.take_up(&format!("{invitation}0")).await.unwrap_err();
    assert!(first.store(&location).exists().await.unwrap());
    let devices = rig.devices.list().await.unwrap();
    let listed = Vec::from_iter(devices.iter().map(|it| (it.kind, it.stash.as_deref())));
    assert_eq!(listed, [(DeviceKind::Replica, Some("notes"))]);
}

#[tokio::test]
async fn a_token_reaches_nothing_else_and_no_other_credential_reaches_a_stash() {
    let rig = Rig::start().await;
    let ((machine, _), _) =
        (Invited::to(&rig, "notes", false).await, Invited::to(&rig, "other", false).await);
    let holder = rig.holder(&fs::read_to_string(machine.token_file()).unwrap());
    assert!(holder.socket("/hosted/notes").await.is_ok());
    for path in ["/hosted/other", "/ws", "/daemon"] {
        assert_eq!(holder.socket(path).await.err(), Some(401), "{path}");
    }
    for route in ["GET /sessions", "GET /machines", "GET /pair/status", "DELETE /pair"] {
        assert_eq!(holder.status(route).await, 401, "{route}");
    }
    let phone = rig.phone().await;
    for other in [rig.machine(&phone).await, phone] {
        assert_eq!(other.socket("/hosted/notes").await.err(), Some(401));
    }
}

#[tokio::test]
async fn a_reader_follows_and_cannot_write_and_a_revoked_machine_is_cut_off_at_once() {
    let rig = Rig::start().await;
    let (ada, location) = Invited::to(&rig, "notes", false).await;
    let (bob, _) = Invited::to(&rig, "notes", true).await;
    let (writer, reader) = (ada.store(&location), bob.store(&location));
    let revision = publish(&*writer).await.unwrap();
    assert_eq!(reader.head(None).await.unwrap(), Some(revision));
    assert_eq!(publish(&*reader).await.unwrap_err().kind(), Auth);
    assert_eq!(reader.delete().await.unwrap_err().kind(), Auth);

    let mut changes = reader.changes().unwrap();
    changes.next().await.unwrap();
    for device in rig.devices.list().await.unwrap() {
        rig.devices.revoke(&device.id).await.unwrap();
    }
    writer.head(None).await.unwrap_err();
    assert!(writer.head(None).await.unwrap_err().to_string().contains("revoked"));
    in_time(changes.count()).await;
}

#[tokio::test]
async fn a_stash_that_is_shared_anew_after_its_deletion_is_closed_to_those_who_had_the_old_one() {
    let rig = Rig::start().await;
    let (old, location) = Invited::to(&rig, "notes", false).await;
    let unused = rig.devices.share("notes", false).await.unwrap();
    // A store that is merely missing, as on a disk that is not mounted, costs nobody their token.
    fs::remove_dir_all(rig.options.folder.join("stashes")).unwrap();
    rig.devices.share("notes", false).await.unwrap();
    let (reader, _) = Invited::to(&rig, "notes", true).await;
    old.store(&location).delete().await.unwrap();
    assert_eq!(reader.store(&location).exists().await.unwrap_err().kind(), Auth);
    rig.devices.share("notes", false).await.unwrap();
    assert_eq!(old.store(&location).exists().await.unwrap_err().kind(), Auth);
    assert_eq!(Invited::new().take_up(&unused.invitation).await.unwrap_err().kind(), Auth);
}
