//! Enrolling phones, pairing machines, and ending either.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::json;
use stash_relay::{PROTOCOL, PairOffer, PairRequest, PairStatus};
use tokio::time::Instant;

use super::{Answer, Problem, done, guard};
use crate::admission::{Applicant, CODE_LIFE, Unopened};
use crate::board::Caller;
use crate::options::is_loopback;
use crate::site::Site;
use crate::store::{self, DeviceRecord};
use crate::{DeviceKind, secret};

const MAX_NAME: usize = 100;

#[derive(Deserialize)]
pub(super) struct Enrolment {
    code: String,
    name: String,
    /// A phone that brings its own can ask again if the answer is lost.
    token: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Renaming {
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Confirmation {
    code: String,
}

pub(super) async fn enrol(State(site): State<Arc<Site>>, Json(body): Json<Enrolment>) -> Answer {
    let name = device_name(&body.name)?;
    let token = body.token.map_or_else(secret::credential, Ok)?;
    if token.len() != 64 || hex::decode(&token).is_err() {
        return Err(Problem::invalid("A token is 256 random bits, in hexadecimal"));
    }
    if let Some(phone) = site.identify(DeviceKind::Phone, &secret::hash(&[&token])).await {
        return Ok(Json(json!({ "token": token, "id": phone.id })));
    }
    site.admission().enrolment_guesses.spend(Instant::now()).map_err(Problem::too_many_guesses)?;
    if !site.records.take_invite(&secret::code_hash(&body.code), store::now()).await? {
        return Err(wrong_code("stash hub invite"));
    }
    site.admission().enrolment_guesses.refund();
    let phone = DeviceRecord::new(DeviceKind::Phone, name, secret::hash(&[&token]))?;
    let answer = json!({ "token": token, "id": phone.id });
    site.admit(phone).await?;
    Ok(Json(answer))
}

pub(super) async fn sign_out(
    State(site): State<Arc<Site>>,
    Extension(phone): Extension<Caller>,
) -> Answer {
    site.revoke(&phone.id).await?;
    done()
}

pub(super) async fn start_pairing(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Json(PairRequest { protocol, name }): Json<PairRequest>,
) -> Result<Json<PairOffer>, Problem> {
    if protocol != PROTOCOL {
        return Err(Problem::invalid(format_args!(
            "The hub speaks protocol {PROTOCOL} and this machine {protocol}; upgrade the older"
        )));
    }
    let origin = site.public_origin.clone().or_else(|| origin_used(&headers));
    let origin = origin.ok_or_else(|| Problem::invalid("The request has no valid Host"))?;
    let key = secret::credential()?;
    let applicant = Applicant { name: device_name(&name)?, credential: secret::hash(&[&key]) };
    let code = loop {
        let code = secret::pairing_code()?;
        let hash = secret::code_hash(&code);
        match site.admission().pairings.open(applicant.clone(), hash, Instant::now()) {
            Ok(()) => break code,
            Err(Unopened::CodeInUse) => {}
            Err(Unopened::Full) => {
                let message = "Too many machines are waiting to pair; try again in 5 minutes";
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
            }
        }
    };
    let link = format!("{origin}/#/pair/{code}");
    Ok(Json(PairOffer { code, link, key, expires_in_secs: CODE_LIFE.as_secs() }))
}

pub(super) async fn confirm_pairing(
    State(site): State<Arc<Site>>,
    Json(Confirmation { code }): Json<Confirmation>,
) -> Answer {
    let Applicant { name, credential } = {
        let (mut admission, now) = (site.admission(), Instant::now());
        admission.pairing_guesses.spend(now).map_err(Problem::too_many_guesses)?;
        let applicant = admission.pairings.claim(&secret::code_hash(&code), now);
        let applicant = applicant.ok_or_else(|| wrong_code("stash remote pair"))?;
        admission.pairing_guesses.refund();
        applicant
    };
    let machine = DeviceRecord::new(DeviceKind::Machine, name, credential.clone())?;
    let id = machine.id.clone();
    let admitted = site.admit(machine).await;
    site.admission().pairings.close(&credential);
    admitted?;
    Ok(Json(json!({ "machine": site.board().machine(&id) })))
}

pub(super) async fn pairing_status(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
) -> Result<Json<PairStatus>, Problem> {
    let machine = paired(&site, &guard::credential(&headers)?).await?;
    Ok(Json(PairStatus { paired: machine.is_some() }))
}

pub(super) async fn give_up_key(State(site): State<Arc<Site>>, headers: HeaderMap) -> Answer {
    let credential = guard::credential(&headers)?;
    match paired(&site, &credential).await? {
        Some(machine) => site.revoke(&machine.id).await?,
        None => site.admission().pairings.close(&credential),
    }
    done()
}

pub(super) async fn machines(State(site): State<Arc<Site>>) -> Answer {
    let board = site.board();
    Ok(Json(json!({ "cursor": board.feed.cursor(), "machines": board.machines() })))
}

pub(super) async fn rename(
    State(site): State<Arc<Site>>,
    Path(id): Path<String>,
    Json(Renaming { name }): Json<Renaming>,
) -> Answer {
    let name = device_name(&name)?;
    let mut board = site.board();
    let (old, _) = board.line(&id).ok_or_else(|| Problem::missing("machine"))?;
    if old != name && board.has_machine_named(&name) {
        return Err(Problem::new(StatusCode::CONFLICT, "Another machine has that name"));
    }
    board.rename(&id, name);
    done()
}

pub(super) async fn unpair(State(site): State<Arc<Site>>, Path(id): Path<String>) -> Answer {
    site.board().machine(&id).ok_or_else(|| Problem::missing("machine"))?;
    site.revoke(&id).await?;
    done()
}

/// The machine that has this key, or `None` while it is pending.
async fn paired(site: &Site, credential: &str) -> Result<Option<Caller>, Problem> {
    if site.admission().pairings.is_pending(credential, Instant::now()) {
        return Ok(None);
    }
    guard::identify(site, DeviceKind::Machine, credential).await.map(Some)
}

/// Not 401, which tells a phone that it has been revoked.
fn wrong_code(command: &str) -> Problem {
    let message = format!("That code is wrong, used or expired; `{command}` gives a new one");
    Problem::new(StatusCode::FORBIDDEN, message)
}

pub(super) fn device_name(given: &str) -> Result<String, Problem> {
    let name = given.trim();
    if name.is_empty() || name.chars().count() > MAX_NAME || name.contains(char::is_control) {
        return Err(Problem::invalid(format_args!(
            "A name is one line of 1 to {MAX_NAME} characters"
        )));
    }
    Ok(name.to_owned())
}

/// Where the caller reached the hub. It goes back only to that caller, so a false one harms nobody.
fn origin_used(headers: &HeaderMap) -> Option<String> {
    let host = Authority::try_from(headers.get(HOST)?.as_bytes()).ok()?;
    Some(format!("{}://{host}", if is_loopback(host.host()) { "http" } else { "https" }))
}
