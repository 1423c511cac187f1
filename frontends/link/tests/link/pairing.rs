//! Getting a key, keeping it, and losing it.

use std::fs;

use serde_json::{Value, json};
use stash_link::{Error, LinkState, Offer, Pairing};

use crate::opencode::Version;
use crate::phone::until;
use crate::rig::{HURRIED, Rig};

#[tokio::test]
async fn a_running_link_notices_pairing_new_projects_and_unpairing() {
    let mut rig = Rig::new(Version::One).await;
    rig.attach().await;
    rig.second = HURRIED;
    rig.start_link();
    let pairing = rig.pair().await;
    rig.sees_agent("healthy").await;
    assert_eq!(
        rig.phone.machine().await["projects"],
        json!([{ "path": rig.project, "name": "project" }])
    );

    rig.busy_session().await;
    let other = rig.folder.path().join("other");
    fs::create_dir(&other).unwrap();
    let pairing = pairing.with_projects(&rig.home, &[other.clone(), other]).await.unwrap();
    assert_eq!(pairing.projects().len(), 1);
    until(async || rig.phone.machine().await["projects"][0]["name"].clone(), "other").await;
    until(async || rig.phone.sessions().await.len(), 0).await;

    pairing.forget(&rig.home).unwrap();
    until(async || rig.phone.machine().await["online"].take(), false).await;
    pairing.clone().surrender().await.unwrap();
    assert_eq!(rig.phone.machine().await, Value::Null);
    assert!(!pairing.is_accepted().await.unwrap());
}

#[tokio::test]
async fn a_revoked_machine_says_so_until_it_is_paired_again() {
    let rig = Rig::attached(Version::One).await;
    let id = rig.phone.machine().await["id"].take();
    rig.phone.succeed(&format!("DELETE /machines/{}", id.as_str().unwrap()), Value::Null).await;
    until(async || rig.status().link, LinkState::Refused).await;
    assert!(rig.status().problem.unwrap().contains("stash remote pair"));
    rig.pair().await;
    until(async || rig.status().link, LinkState::Connected).await;
}

#[tokio::test]
async fn the_key_is_kept_private_and_never_shown() {
    let rig = Rig::new(Version::One).await;
    let pairing = rig.pair().await;
    let file = rig.home.path().join(".remote/pairing.json");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&file).unwrap()) & 0o777, 0o600);
    let mut stored: Value = fs::read_to_string(&file).unwrap().parse().unwrap();
    let key = stored["key"].as_str().unwrap().to_owned();
    assert!(!format!("{pairing:?}").contains(&key));

    stored["projects"] = json!(key);
    fs::write(&file, stored.to_string()).unwrap();
    let error = Pairing::of(&rig.home).unwrap_err().to_string();
    assert!(error.contains("damaged") && !error.contains(&key), "{error}");
    stored["format"] = json!(2);
    fs::write(&file, stored.to_string()).unwrap();
    assert!(matches!(Pairing::of(&rig.home), Err(Error::NewerFormat { found: 2, .. })));
}

#[tokio::test]
async fn pairing_says_what_stands_in_its_way() {
    let mut rig = Rig::new(Version::One).await;
    let hub = rig.phone.url.clone();
    let error = async |url: &str, project: &str| {
        Offer::request(url, &[project.into()]).await.unwrap_err().to_string()
    };
    let missing = format!("{}/missing", rig.project);
    assert!(error(&hub, &missing).await.contains("missing as a project"));
    let other_server = rig.agent.listen(0, "sesame").await;
    assert!(error(&other_server, &rig.project).await.contains("did not answer as a Stash hub"));

    let offer = Offer::request(&hub, &[]).await.unwrap();
    rig.phone.stop_hub().await;
    assert!(error(&hub, &rig.project).await.starts_with("Cannot reach the hub"));
    rig.phone.start_hub().await;
    assert!(matches!(offer.confirmed(&rig.home).await, Err(Error::Lapsed)));
    assert!(Pairing::of(&rig.home).unwrap().is_none());
}
