//! Enrolling and pairing, with codes that are right, wrong, used and expired.

use futures_util::future::join_all;
use serde_json::json;
use stash_hub::{Error, Hub};
use stash_relay::REVOKED;

use crate::rig::{Rig, Scene, leap, text};

#[tokio::test]
async fn an_invite_enrols_one_phone_however_many_race_for_it() {
    let rig = Rig::start().await;
    let invite = rig.devices.invite().await.unwrap();
    assert_eq!(invite.link, format!("{}/#/enrol/{}", rig.stranger.url, invite.code));
    assert!(!format!("{invite:?}").contains(&invite.code));
    let typed = invite.code.to_lowercase().replace('-', " ");
    let mut answers = join_all((0..5).map(|_| rig.enrol(&typed))).await;
    answers.sort_by_key(|(status, _)| *status);
    assert_eq!(answers.iter().map(|it| it.0).collect::<Vec<_>>(), [200, 403, 403, 403, 403]);
    rig.holder(&text(&answers[0].1["token"])).get("/sessions").await;
}

#[tokio::test]
async fn an_invite_lasts_five_minutes() {
    let rig = Rig::start().await;
    for (seconds, status) in [(240, 200), (300, 403)] {
        let code = rig.devices.invite().await.unwrap().code;
        rig.database()
            .execute("UPDATE invites SET expires = expires - ?", [seconds * 1000])
            .unwrap();
        assert_eq!(rig.enrol(&code).await.0, status);
    }
}

#[tokio::test]
async fn guesses_at_an_invite_are_capped_even_when_made_at_once() {
    let rig = Rig::start().await;
    let code = rig.devices.invite().await.unwrap().code;
    let answers = join_all((0..30).map(|_| rig.enrol("AAAA-AAAA-AAAA"))).await;
    assert_eq!(answers.iter().filter(|(status, _)| *status == 403).count(), 20);
    assert_eq!(rig.enrol(&code).await.0, 429);
    leap(60).await;
    assert_eq!(rig.enrol(&code).await.0, 200);
}

#[tokio::test]
async fn a_bad_enrolment_is_explained_and_does_not_use_up_the_code() {
    let rig = Rig::start().await;
    let code = rig.devices.invite().await.unwrap().code;
    for (name, status, why) in [
        (json!(" "), 400, "1 to 100"),
        (json!("a\u{1b}[2J"), 400, "one line"),
        (json!("a".repeat(101)), 400, "1 to 100"),
        (json!(7), 400, "name"),
        (json!("a".repeat(5000)), 413, "too large"),
    ] {
        let answer = rig.stranger.call("POST /enrol", json!({ "code": code, "name": name })).await;
        assert!(answer.0 == status && text(&answer.1["error"]).contains(why), "{answer:?}");
    }
    assert_eq!(rig.enrol(&code).await.0, 200);
}

#[tokio::test]
async fn a_key_opens_nothing_until_a_phone_gives_its_code() {
    let rig = Rig::start_with(|it| it.public_url = Some("https://hub.example/".to_owned())).await;
    let phone = rig.phone().await;
    let (_, offer) = rig.start_pairing().await;
    let (machine, code) = (rig.holder(&text(&offer["key"])), text(&offer["code"]));
    assert!(code.len() == 6 && code.bytes().all(|it| it.is_ascii_digit()));
    assert_eq!(offer["link"], format!("https://hub.example/#/pair/{code}"));
    assert_eq!(machine.get("/pair/status").await, json!({ "paired": false }));
    assert_eq!(machine.call("POST /pair/verify", json!({ "code": code })).await.0, 401);

    let (_, paired) = phone.call("POST /pair/verify", json!({ "code": code })).await;
    assert_eq!(
        (&paired["machine"]["name"], &paired["machine"]["online"]),
        (&json!("desk"), &json!(false))
    );
    assert_eq!(machine.get("/pair/status").await, json!({ "paired": true }));
    assert_eq!(phone.call("POST /pair/verify", json!({ "code": code })).await.0, 403);
    let _link = machine.connect().await;
    assert_eq!(phone.get("/machines").await["machines"][0]["online"], true);
}

#[tokio::test]
async fn pending_pairings_are_capped_and_lapse() {
    let rig = Rig::start().await;
    let phone = rig.phone().await;
    let offers = join_all((0..20).map(|_| rig.start_pairing())).await;
    assert_eq!(rig.start_pairing().await.0, 429);
    assert_eq!(rig.holder(&text(&offers[0].1["key"])).status("DELETE /pair").await, 200);
    assert_eq!(rig.start_pairing().await.0, 200);

    leap(300).await;
    let offer = &offers[1].1;
    assert_eq!(phone.call("POST /pair/verify", json!({ "code": offer["code"] })).await.0, 403);
    assert_eq!(rig.holder(&text(&offer["key"])).status("GET /pair/status").await, 401);
    assert_eq!(rig.start_pairing().await.0, 200);
}

#[tokio::test]
async fn guesses_at_a_pairing_code_are_capped_for_as_long_as_it_lasts() {
    let rig = Rig::start().await;
    let phone = rig.phone().await;
    let verify = async |code| phone.call("POST /pair/verify", json!({ "code": code })).await.0;
    let (_, offer) = rig.start_pairing().await;
    assert_eq!(join_all((0..10).map(|_| verify(json!("wrong")))).await, [403; 10]);
    leap(200).await;
    assert_eq!(verify(offer["code"].clone()).await, 429);
    leap(100).await;
    assert_eq!(verify(rig.start_pairing().await.1["code"].take()).await, 200);
}

#[tokio::test]
async fn a_machine_of_another_protocol_is_told_so_before_it_pairs() {
    let rig = Rig::start().await;
    let (status, body) =
        rig.stranger.call("POST /pair/start", json!({ "protocol": 99, "name": "a" })).await;
    assert!(status == 400 && text(&body["error"]).contains("upgrade"));
}

#[tokio::test]
async fn a_device_can_leave_and_a_phone_can_unpair_a_machine_but_no_phone() {
    let Scene { rig, phone, events, machine, link, .. } = Scene::new().await;
    let (other_phone, other_machine) = (rig.phone().await, rig.machine(&phone).await);
    assert_eq!(phone.status(&format!("DELETE /machines/{}", other_phone.id)).await, 404);
    assert_eq!(phone.status(&format!("DELETE /machines/{}", other_machine.id)).await, 200);
    assert_eq!(machine.status("DELETE /pair").await, 200);
    assert_eq!(phone.status("DELETE /enrol").await, 200);
    assert_eq!([link.closed().await, events.closed().await], [REVOKED; 2]);
    let left = rig.devices.list().await.unwrap();
    assert_eq!(left.into_iter().map(|device| device.id).collect::<Vec<_>>(), [other_phone.id]);
}

#[tokio::test]
async fn a_folder_has_one_hub() {
    let rig = Rig::start().await;
    assert!(matches!(Hub::bind(rig.options.clone()).await, Err(Error::AlreadyRunning(_))));
}
