//! Turning a phone's notifications on and off.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::json;

use super::{Answer, Problem, done};
use crate::board::Caller;
use crate::push::{NO_CONTACT, Subscription};
use crate::site::Site;

pub(super) async fn key(State(site): State<Arc<Site>>) -> Answer {
    Ok(Json(json!({ "key": public_key(&site)? })))
}

pub(super) async fn register(
    State(site): State<Arc<Site>>,
    Extension(phone): Extension<Caller>,
    Json(subscription): Json<Subscription>,
) -> Answer {
    public_key(&site)?;
    site.push_services.check(&subscription.endpoint).map_err(Problem::invalid)?;
    if subscription.keys.encrypt(b"").is_none() {
        return Err(Problem::invalid("The keys must be a P-256 point and 16 bytes, in base64url"));
    }
    site.records.subscribe(&phone.id, &subscription).await?;
    site.board().subscribe(&phone.id, subscription);
    done()
}

pub(super) async fn unregister(
    State(site): State<Arc<Site>>,
    Extension(phone): Extension<Caller>,
) -> Answer {
    let Some(Subscription { endpoint, .. }) = site.board().subscription(&phone.id) else {
        return done();
    };
    site.records.unsubscribe(&endpoint).await?;
    site.board().unsubscribe(&endpoint);
    done()
}

fn public_key(site: &Site) -> Result<&str, Problem> {
    site.push_key.as_deref().ok_or_else(|| Problem::new(StatusCode::CONFLICT, NO_CONTACT))
}
