//! Taking up an invitation to a hosted stash, and connecting to it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Json;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Path, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use stash_engine::StashName;
use stash_engine::provider::{RemoteError, RemoteResult};
use stash_provider_hub::{Guest, Host, MAX_MESSAGE, Redemption, Wire, hosted_name};
use tokio::time::{sleep, timeout};

use super::access::device_name;
use super::{Answer, Problem, done, guard};
use crate::secret;
use crate::site::{CHECK_PATIENCE, Site};
use crate::socket::limited;
use crate::store::ReplicaRecord;

/// How often the database hears that a replica is still connected.
const SEEN_EVERY: Duration = Duration::from_secs(60);

/// A repeat by the same machine succeeds too, since the first answer may have been lost.
pub(super) async fn redeem(
    State(site): State<Arc<Site>>,
    Path(stash): Path<String>,
    headers: HeaderMap,
    Json(Redemption { code, name }): Json<Redemption>,
) -> Answer {
    let (credential, stash) = (guard::credential(&headers)?, stash_name(&stash)?);
    let (code, name) = (secret::code_hash(&code), device_name(&name)?);
    site.records.redeem(&code, stash.as_str(), &credential, &name).await?;
    let Some(replica) = site.records.replica(stash.as_str(), &credential).await? else {
        let message = format!(
            "That invitation is wrong, used or expired; `stash hub share {stash}` gives a new one"
        );
        return Err(Problem::new(StatusCode::FORBIDDEN, message));
    };
    tracing::info!(id = replica.id, name, %stash, "a replica was let in");
    done()
}

pub(super) async fn connect(
    State(site): State<Arc<Site>>,
    Path(stash): Path<String>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Problem> {
    let (credential, stash) = (guard::credential(&headers)?, stash_name(&stash)?);
    let Some(replica) = site.records.replica(stash.as_str(), &credential).await? else {
        let message = format!(
            "The hub does not know this machine's token for {stash}; it may have been revoked. \
             `stash hub share {stash}` gives a new invitation, for `stash connect`"
        );
        return Err(Problem::new(StatusCode::UNAUTHORIZED, message));
    };
    let upgrade = limited(upgrade.map_err(Problem::invalid)?, MAX_MESSAGE);
    let host = site.hosting.host(&stash).await?;
    let guest = Replica { site: site.clone(), replica };
    Ok(upgrade.on_upgrade(move |socket| site.sockets.track_future(guest.serve(host, socket))))
}

fn stash_name(given: &str) -> Result<StashName, Problem> {
    hosted_name(given).map_err(Problem::invalid)
}

struct Replica {
    site: Arc<Site>,
    replica: ReplicaRecord,
}

impl Replica {
    async fn serve(self, host: Arc<Host>, socket: WebSocket) {
        let bytes = |message| if let Message::Binary(bytes) = message { Some(bytes) } else { None };
        let (wire, id) = (Wire::of_messages(socket, Message::Binary, bytes), &self.replica.id);
        let revoked = self.site.hosting.revocation(id);
        let note_seen = async {
            loop {
                // It is only for the list of devices.
                let _ = self.site.records.note_replica_seen(id).await;
                sleep(SEEN_EVERY).await;
            }
        };
        tokio::select! {
            biased;
            () = revoked.cancelled() => {}
            () = self.site.stopping.cancelled() => {}
            reason = host.serve(wire, &self) => tracing::debug!(id, %reason, "a replica disconnected"),
            () = note_seen => {}
        }
    }
}

#[async_trait]
impl Guest for Replica {
    fn is_read_only(&self) -> bool {
        self.replica.read_only
    }

    async fn note_deletion(&self, is_deleted: bool) -> RemoteResult<()> {
        let noted = match is_deleted {
            true => self.site.records.note_deletion(&self.replica).await,
            false => self.site.records.note_creation(&self.replica.stash).await,
        };
        noted.map_err(|error| {
            tracing::warn!(%error, "cannot note that a hosted stash comes or goes");
            RemoteError::network("The hub cannot use its database; its log says why")
        })
    }

    /// If the database is away, nobody can be revoking.
    async fn is_welcome(&self) -> bool {
        let is_known = timeout(CHECK_PATIENCE, self.site.records.has_replica(&self.replica.id));
        !matches!(is_known.await, Ok(Ok(false)))
    }
}
