//! What every database must do. Each case is given an empty one.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::json;
use stash_relay::{Message, Part, Role, Session, Status};

use crate::store::migrate::{SCRIPTS, migrate};
use crate::store::{Change, DeviceRecord, END, Records, Row, SessionRecord, Setting, sql};
use crate::{DeviceKind, Devices, Error, Hub, HubOptions};

const AWKWARD: &str = "'); DROP TABLE devices; -- $1 ? \\ \"é😀";

async fn open(options: &HubOptions) -> Records {
    Records::open(options).await.unwrap()
}

async fn device(records: &Records, kind: DeviceKind, credential: &str) -> DeviceRecord {
    let device = DeviceRecord::new(kind, AWKWARD.to_owned(), credential.to_owned()).unwrap();
    records.add_device(&device).await.unwrap();
    device
}

/// A database that has one machine, and that machine's session `s`.
async fn with_session(options: &HubOptions) -> (Records, SessionRecord) {
    let records = open(options).await;
    let machine = device(&records, DeviceKind::Machine, "key").await.id;
    let state = Session {
        id: "own".to_owned(),
        project: "/project".to_owned(),
        title: format!("{AWKWARD}\0"),
        status: Status::Busy,
        error: None,
        created: 1,
        updated: 1 << 52,
        ..Session::default()
    };
    let (id, preview) = ("s".to_owned(), AWKWARD.to_owned());
    let session = SessionRecord { id, machine, state, preview, preview_at: 3, known: 1 << 52 };
    records.save(vec![Change::Session(session.clone())]).await.unwrap();
    (records, session)
}

fn message(id: &str, created: u64, text: &str) -> Message {
    let parts = vec![Part::Text { id: "p".to_owned(), text: text.to_owned() }];
    Message { id: id.to_owned(), role: Role::User, created, parts, note: None }
}

fn put(message: Message) -> Change {
    Change::Message { session: "s".to_owned(), message: Arc::new(message) }
}

async fn subscribe(records: &Records, phone: &str, endpoint: &str) {
    let subscription = json!({ "endpoint": endpoint, "keys": { "p256dh": "a", "auth": "b" } });
    records.subscribe(phone, &serde_json::from_value(subscription).unwrap()).await.unwrap();
}

async fn endpoints(records: &Records) -> Vec<(String, String)> {
    let subscriptions = records.load(0).await.unwrap().subscriptions;
    subscriptions.into_iter().map(|(phone, it)| (phone, it.endpoint)).collect()
}

pub(super) async fn an_invite_is_taken_once_and_only_in_time(options: &HubOptions) {
    let (first, second) = (open(options).await, open(options).await);
    first.add_invite("code", 100, 0).await.unwrap();
    assert!(!first.take_invite("other", 50).await.unwrap());
    assert!(!first.take_invite("code", 100).await.unwrap());
    let (a, b) = tokio::join!(first.take_invite("code", 99), second.take_invite("code", 99));
    assert_ne!(a.unwrap(), b.unwrap());

    first.add_invite("stale", 100, 0).await.unwrap();
    first.add_invite("fresh", 300, 200).await.unwrap();
    let left = first.select(sql("SELECT code_hash FROM invites", []), Row::text).await.unwrap();
    assert_eq!(left, ["fresh"]);
}

pub(super) async fn a_share_is_redeemed_once_and_only_in_time(options: &HubOptions) {
    let records = open(options).await;
    records.add_share("fresh", "notes", true, u64::MAX).await.unwrap();
    records.add_share("stale", "notes", false, 1).await.unwrap();
    let tries = [("stale", "a"), ("fresh", "b"), ("fresh", "c"), ("fresh", "d")];
    let redeemed =
        join_all(tries.map(|(code, token)| records.redeem(code, "notes", token, AWKWARD)));
    redeemed.await.into_iter().for_each(Result::unwrap);
    let [only] = &records.replicas().await.unwrap()[..] else { panic!("not one replica") };
    assert!(only.read_only && only.name == AWKWARD && records.has_replica(&only.id).await.unwrap());
    assert!(records.replica("notes", "a").await.unwrap().is_none());
    records.note_replica_seen(&only.id).await.unwrap();
    for is_deleted in [false, true] {
        records.note_deletion(only).await.unwrap();
        if !is_deleted {
            records.note_creation("notes").await.unwrap();
        }
        records.remove_replicas_if_deleted("notes").await.unwrap();
        assert_eq!(records.has_replica(&only.id).await.unwrap(), !is_deleted);
    }
    records.redeem("fresh", "notes", "e", "again").await.unwrap();
    assert!(records.replica_ids().await.unwrap().is_empty());
}

pub(super) async fn a_first_setting_is_kept(options: &HubOptions) {
    let records = open(options).await;
    assert_eq!(records.setting(Setting::VapidKey).await.unwrap(), None);
    assert_eq!(records.setting_or(Setting::VapidKey, "first").await.unwrap(), "first");
    assert_eq!(records.setting_or(Setting::VapidKey, "second").await.unwrap(), "first");
    records.set(Setting::VapidKey, "third").await.unwrap();
    assert_eq!(records.setting(Setting::VapidKey).await.unwrap().unwrap(), "third");
}

pub(super) async fn devices_and_history_are_read_back_exactly(options: &HubOptions) {
    let (records, mut session) = with_session(options).await;
    let mut machine = records.devices().await.unwrap().remove(0);
    (machine.last_seen, machine.report.health.problem) = (7, Some("\0".to_owned()));
    session.known = 9;
    let said = message(AWKWARD, 5, &format!("\0{AWKWARD}"));
    let changes = [Change::Device(machine), Change::Session(session.clone()), put(said.clone())];
    records.save(changes.into()).await.unwrap();

    let stored = open(options).await.load(16).await.unwrap();
    let DeviceRecord { kind, name, credential, last_seen, report, .. } = &stored.devices[0];
    assert_eq!(
        (*kind, &**name, &**credential, *last_seen),
        (DeviceKind::Machine, AWKWARD, "key", 7)
    );
    assert_eq!(report.health.problem.as_deref(), Some("\0"));
    assert_eq!(stored.sessions, [session]);
    assert_eq!(stored.unfinished, [("s".to_owned(), vec![said])]);
}

pub(super) async fn messages_are_paged_by_time_then_bytes_of_id(options: &HubOptions) {
    let (records, _) = with_session(options).await;
    let places = [("a", 2), ("z", 1), ("B", 2), ("_", 2), ("A", 10)];
    records.save(places.map(|(id, at)| put(message(id, at, ""))).into()).await.unwrap();
    let ids = async |before, limit| {
        let messages = records.messages("s", before, limit).await.unwrap();
        messages.into_iter().map(|message| message.id).collect::<String>()
    };
    let place = records.place("s", "_").await.unwrap().unwrap();
    let end = END;
    assert_eq!(
        [ids(&end, 9).await, ids(&end, 2).await, ids(&place, 9).await],
        ["Aa_Bz", "Aa", "Bz"]
    );
    assert_eq!(records.place("other", "_").await.unwrap(), None);
}

pub(super) async fn removing_a_device_removes_what_is_its_and_late_changes_do_nothing(
    options: &HubOptions,
) {
    let (records, session) = with_session(options).await;
    let [gone, kept] = [
        device(&records, DeviceKind::Phone, "1").await.id,
        device(&records, DeviceKind::Phone, "2").await.id,
    ];
    subscribe(&records, &gone, "endpoint").await;
    records.save(vec![put(message("a", 1, ""))]).await.unwrap();
    records.remove_device(&gone).await.unwrap();
    records.remove_device(&session.machine).await.unwrap();

    records.save(vec![Change::Session(session), put(message("b", 1, ""))]).await.unwrap();
    subscribe(&records, &gone, "another").await;
    assert_eq!(records.device_ids().await.unwrap(), [kept].into());
    assert_eq!(records.sessions().await.unwrap(), []);
    assert_eq!(records.messages("s", &END, 9).await.unwrap(), []);
    assert_eq!(endpoints(&records).await, []);
}

pub(super) async fn an_endpoint_belongs_to_one_phone(options: &HubOptions) {
    let records = open(options).await;
    let old = device(&records, DeviceKind::Phone, "1").await.id;
    let new = device(&records, DeviceKind::Phone, "2").await.id;
    subscribe(&records, &old, "shared").await;
    subscribe(&records, &new, "earlier").await;
    subscribe(&records, &new, "shared").await;
    assert_eq!(endpoints(&records).await, [(new, "shared".to_owned())]);
    records.unsubscribe("shared").await.unwrap();
    assert_eq!(endpoints(&records).await, []);
}

pub(super) async fn a_long_batch_runs_in_order(options: &HubOptions) {
    let (records, session) = with_session(options).await;
    let mut changes = vec![put(message("early", 1, "")), Change::SessionGone("s".to_owned())];
    changes.push(Change::Session(session));
    changes.extend((0..=1000).map(|version| put(message("m", 1, &version.to_string()))));
    records.save(changes).await.unwrap();
    assert_eq!(records.messages("s", &END, 9).await.unwrap(), [message("m", 1, "1000")]);
}

pub(super) async fn a_failed_batch_changes_nothing(options: &HubOptions) {
    let records = open(options).await;
    let insert = || sql("INSERT INTO invites VALUES ($1, 9)", ["sesame".into()]);
    let error = records.execute([insert(), insert()]).await.unwrap_err().to_string();
    assert!(error.to_lowercase().contains("unique") && !error.contains("sesame"), "{error}");
    assert!(!records.take_invite("sesame", 0).await.unwrap());
}

pub(super) async fn an_abandoned_transaction_leaves_the_store_usable(options: &HubOptions) {
    let (records, other) = (open(options).await, open(options).await);
    for polls in 1..200 {
        let mut abandoned = records.set(Setting::Origin, "abandoned").boxed();
        for _ in 0..polls {
            if (&mut abandoned).now_or_never().is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
        drop(abandoned);
        let value = polls.to_string();
        records.set(Setting::Origin, &value).await.unwrap();
        assert_eq!(other.setting(Setting::Origin).await.unwrap(), Some(value));
    }
}

pub(super) async fn migrations_run_once_each_and_a_newer_schema_is_refused(options: &HubOptions) {
    let (records, session) = with_session(options).await;
    let added = "CREATE TABLE later (n BIGINT); INSERT INTO later VALUES (1);";
    let broken = [SCRIPTS, &["CREATE TABLE later (n BIGINT); NONSENSE"]].concat();
    migrate(&*records.0, &broken).await.unwrap_err();
    for _ in 0..2 {
        migrate(&*records.0, &[SCRIPTS, &[added]].concat()).await.unwrap();
    }
    assert_eq!(records.select(sql("SELECT n FROM later", []), Row::number).await.unwrap(), [1]);
    assert_eq!(records.sessions().await.unwrap(), [session]);

    let refusal = Records::open(options).await.err().unwrap();
    assert!(matches!(refusal, Error::NewerSchema { found, known } if found == known + 1));
}

pub(super) async fn processes_that_start_together_all_open_it(options: &HubOptions) {
    for records in join_all((0..4).map(|_| open(options))).await {
        assert_eq!(records.devices().await.unwrap().len(), 0);
    }
}

pub(super) async fn a_hub_starts_on_it_and_is_managed_from_outside(options: &HubOptions) {
    assert!(matches!(Devices::open(options).await, Err(Error::NeverServed)));
    let public_url = Some("https://hub.example".to_owned());
    let hub = Hub::bind(HubOptions { port: 0, public_url, ..options.clone() }).await.unwrap();
    let id = device(&hub.devices().records, DeviceKind::Phone, "1").await.id;
    hub.run(async {}).await;

    let devices = Devices::open(options).await.unwrap();
    assert!(devices.invite().await.unwrap().link.starts_with("https://hub.example/#/enrol/"));
    assert_eq!(devices.revoke(&id).await.unwrap().name, AWKWARD);
    assert!(matches!(devices.revoke(&id).await, Err(Error::UnknownDevice(_))));
}
