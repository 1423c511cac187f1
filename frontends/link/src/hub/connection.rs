//! Staying connected to the hub: frames both ways, heartbeats, and trying again.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use stash_relay::RefusalKind::{Failed, Invalid};
use stash_relay::{Down, HEARTBEAT, INCOMPATIBLE, MAX_FRAME, PROTOCOL, Project, REVOKED, Up};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{self, Message};

use super::Hub;
use crate::agent::Roster;
use crate::backoff::Backoff;
use crate::commands::Desk;
use crate::follow::Outlet;
use crate::status::Contact;
use crate::{Error, LinkState, Pairing};
use stash_http::root_cause;

/// How many frames may wait for a slow hub before their senders do.
const BACKLOG: usize = 64;

pub(crate) struct Connector<'a> {
    pub(crate) pairing: &'a Pairing,
    pub(crate) desk: Arc<Desk>,
    /// Take each new connection to the followers.
    pub(crate) outlets: Vec<mpsc::UnboundedSender<Outlet>>,
    pub(crate) roster: Roster,
    pub(crate) contact: watch::Sender<Contact>,
}

impl Connector<'_> {
    /// Never returns. Even a refusal is tried again, since a hub can be restored or upgraded.
    pub(crate) async fn run(self, second: Duration) {
        let mut backoff = Backoff::new(second);
        loop {
            let Err((state, problem)) = self.connect().await;
            if self.contact.borrow().1 != problem {
                tracing::warn!(problem, "no connection to the hub");
            }
            self.contact.send_replace((state, problem));
            sleep(backoff.next()).await;
        }
    }

    async fn connect(&self) -> Result<Infallible, Contact> {
        let hub = Hub::at(&self.pairing.0.hub).await.map_err(parting)?;
        self.converse(hub.dial(&self.pairing.0.key).await.map_err(parting)?).await
    }

    async fn converse(
        &self,
        socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    ) -> Result<Infallible, Contact> {
        let (sink, stream) = socket.split();
        let (sender, frames) = mpsc::channel(BACKLOG);
        tokio::select! {
            biased;
            ended = self.listen(stream, sender) => ended,
            ended = self.speak(sink, frames) => ended,
        }
    }

    async fn speak(
        &self,
        mut sink: impl Sink<Message, Error = tungstenite::Error> + Unpin,
        mut frames: mpsc::Receiver<Up>,
    ) -> Result<Infallible, Contact> {
        let mut changes = self.roster.changes();
        let projects = self.pairing.projects().iter().map(|path| project(path)).collect();
        let health = self.roster.health();
        let mut frame = Up::Hello { protocol: PROTOCOL, projects, health };
        let mut beat = Instant::now() + HEARTBEAT;
        loop {
            if let Some(text) = encode(frame) {
                sink.send(Message::text(text)).await.map_err(|error| lost(root_cause(&error)))?;
            }
            frame = tokio::select! {
                Some(frame) = frames.recv() => frame,
                Ok(()) = changes.changed() => Up::Health { health: self.roster.health() },
                () = sleep_until(beat) => {
                    beat = Instant::now() + HEARTBEAT;
                    Up::Heartbeat
                }
            };
        }
    }

    async fn listen(
        &self,
        mut stream: impl Stream<Item = tungstenite::Result<Message>> + Unpin,
        frames: mpsc::Sender<Up>,
    ) -> Result<Infallible, Contact> {
        loop {
            let next = timeout(HEARTBEAT * 2, stream.next()).await;
            let next = next.map_err(|_| lost("its heartbeat stopped"))?;
            match next.transpose().map_err(|error| lost(root_cause(&error)))? {
                Some(Message::Text(text)) => self.hear(&text, &frames)?,
                Some(Message::Close(Some(close))) => return Err(closed(close.code.into())),
                Some(Message::Close(None)) | None => return Err(closed(0)),
                Some(_) => {}
            }
        }
    }

    fn hear(&self, text: &str, frames: &mpsc::Sender<Up>) -> Result<(), Contact> {
        let frame: Value = text.parse().map_err(|_| lost("it sent a frame that is not JSON"))?;
        match (Down::deserialize(&frame), frame["id"].as_str()) {
            (Ok(Down::Welcome { known }), _) => {
                tracing::info!(hub = self.pairing.hub(), "connected");
                self.contact.send_replace((LinkState::Connected, None));
                let outlet = Outlet { known, frames: frames.clone() };
                self.outlets.iter().for_each(|follower| drop(follower.send(outlet.clone())));
            }
            (Ok(Down::Command { id, command }), _) => self.desk.take(id, command, frames.clone()),
            (Err(error), Some(id)) if frame["type"] == "command" => {
                let result = Err(Invalid.because(format!("Malformed command: {error}")));
                frames.try_send(Up::Reply { id: id.to_owned(), result }).ok();
            }
            // A later hub may say more than this machine needs to know.
            (Ok(Down::Heartbeat) | Err(_), _) => {}
        }
        Ok(())
    }
}

/// The hub hangs up on a frame past the limit, and would be sent it again on every return.
fn encode(frame: Up) -> Option<String> {
    let text = serde_json::to_string(&frame).ok().filter(|text| text.len() <= MAX_FRAME);
    text.or_else(|| {
        tracing::warn!("left out a frame that is too large for the hub");
        let Up::Reply { id, .. } = frame else { return None };
        let result = Err(Failed.because("The answer is too large to send"));
        Some(json!(Up::Reply { id, result }).to_string())
    })
}

fn project(path: &str) -> Project {
    let name = Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path);
    Project { path: path.to_owned(), name: name.to_owned() }
}

fn parting(error: Error) -> Contact {
    let is_refusal = matches!(error, Error::Revoked);
    (if is_refusal { LinkState::Refused } else { LinkState::Connecting }, Some(error.to_string()))
}

fn lost(reason: impl std::fmt::Display) -> Contact {
    (LinkState::Connecting, Some(format!("Lost the hub: {reason}")))
}

fn closed(code: u16) -> Contact {
    const OTHER_VERSION: &str = "The hub speaks another version of the protocol; upgrade the older";
    match code {
        REVOKED => parting(Error::Revoked),
        INCOMPATIBLE => (LinkState::Refused, Some(OTHER_VERSION.to_owned())),
        _ => lost("it closed the connection"),
    }
}

#[cfg(test)]
mod tests {
    use stash_engine::{Home, HomeOptions};
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;

    /// What a link sends to a hub that says `lines` and then nothing, and how the connection ends.
    async fn exchange(lines: &[&str]) -> (Vec<Value>, String) {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(&folder, HomeOptions::default()).unwrap();
        let pairing = json!({ "id": "1", "hub": "http://localhost", "key": "k", "projects": [] });
        let pairing = &Pairing(serde_json::from_value(pairing).unwrap());
        let (roster, records) = (Roster::default(), crate::commands::Records::open(&home).await);
        let (desk, _) = Desk::new(&home, [].into(), roster.clone(), records, Duration::ZERO);
        let contact = watch::Sender::default();
        let connector = Connector { pairing, desk, outlets: Vec::new(), roster, contact };

        let (near, far) = tokio::io::duplex(1 << 16);
        let near = WebSocketStream::from_raw_socket(near, Role::Client, None).await;
        let mut far = WebSocketStream::from_raw_socket(far, Role::Server, None).await;
        for line in lines {
            far.send(Message::text(*line)).await.unwrap();
        }
        let Err((_, problem)) = connector.converse(near).await;
        let mut sent = Vec::new();
        while let Some(Ok(Message::Text(text))) = far.next().await {
            sent.push(text.parse().unwrap());
        }
        (sent, problem.unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_hub_is_sent_a_heartbeat_and_then_given_up() {
        let start = Instant::now();
        let (sent, problem) = exchange(&[]).await;
        assert_eq!([&sent[0]["type"], &sent[1]["type"]], ["hello", "heartbeat"]);
        assert_eq!(problem, "Lost the hub: its heartbeat stopped");
        assert_eq!(start.elapsed(), HEARTBEAT * 2);
    }

    #[tokio::test(start_paused = true)]
    async fn unknown_and_malformed_commands_are_refused_and_unknown_frames_passed_over() {
        let (sent, _) = exchange(&[
            r#"{"type":"novelty"}"#,
            r#"{"type":"command","id":"a","command":{"type":"shell","command":"true"}}"#,
            r#"{"type":"command","id":"b","command":{"type":"prompt","session":7}}"#,
        ])
        .await;
        for id in ["a", "b"] {
            let reply = sent.iter().find(|frame| frame["id"] == id).unwrap();
            assert_eq!(reply["result"]["Err"]["kind"], "invalid");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_frame_that_is_not_json_ends_the_connection() {
        assert_eq!(exchange(&["<html>"]).await.1, "Lost the hub: it sent a frame that is not JSON");
    }

    #[test]
    fn an_answer_past_the_limit_becomes_a_refusal() {
        let result = Ok(stash_relay::Outcome::Stashes { stashes: vec!["x".repeat(MAX_FRAME)] });
        assert!(encode(Up::Reply { id: "a".into(), result }).unwrap().contains("too large"));
    }
}
