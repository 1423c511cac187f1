//! A machine's connection: the greeting, then commands out and reports in.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{WebSocket, close_code};
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;
use stash_relay::{Down, HEARTBEAT, Health, INCOMPATIBLE, MAX_FRAME, PROTOCOL, Project, Up};
use tokio::sync::mpsc;

use super::reports::{REPLACED, Reports};
use super::{
    Ended, Farewell, MALFORMED, Reader, Writer, heartbeats, limited, split, while_welcome,
};
use crate::board::Caller;
use crate::line::Line;
use crate::site::Site;

const SILENCE: Duration = HEARTBEAT.saturating_mul(2);

/// A hello is held in memory, and sent to phones with every change of health.
const MAX_HELLO: usize = 256 << 10;

pub(crate) async fn accept(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    upgrade: WebSocketUpgrade,
) -> Response {
    limited(upgrade, MAX_FRAME)
        .on_upgrade(move |socket| site.sockets.track_future(serve(site.clone(), caller, socket)))
}

async fn serve(site: Arc<Site>, caller: Caller, socket: WebSocket) {
    let (mut reader, mut writer) = split(socket);
    let (line, mut commands) = Line::new();
    let (line, id) = (Arc::new(line), caller.id.as_str());
    let mut reports = Reports::new(&site, id, &line);
    let mut was_connected = false;
    let conversation = async {
        let (projects, health) = hello(&reader.text(SILENCE).await?)?;
        let known = site.board().connect(id, line.clone(), projects, health);
        was_connected = true;
        tracing::info!(id, "a machine connected");
        writer.text(json!(Down::Welcome { known }).to_string()).await?;
        tokio::select! {
            () = line.ended.cancelled() => Err(REPLACED),
            ended = listen(&mut reports, &mut reader) => ended,
            ended = command(&mut commands, &mut writer) => ended,
        }
    };
    let farewell = while_welcome(&site, &caller, conversation).await;
    tracing::info!(id, reason = farewell.1, "a machine disconnected");
    if was_connected {
        reports.publish_text().await;
        site.board().disconnect(id, &line);
    }
    writer.close(reader, farewell).await;
}

fn hello(frame: &str) -> Result<(Vec<Project>, Health), Farewell> {
    /// The one field that every version's hello has.
    #[derive(Deserialize)]
    struct Version {
        protocol: u32,
    }

    if frame.len() > MAX_HELLO {
        return Err(Farewell(close_code::SIZE, "oversized hello"));
    }
    match (serde_json::from_str(frame), serde_json::from_str(frame)) {
        (Ok(Version { protocol }), _) if protocol != PROTOCOL => {
            Err(Farewell(INCOMPATIBLE, "another version of the protocol"))
        }
        (_, Ok(Up::Hello { projects, health, .. })) => Ok((projects, health)),
        _ => Err(MALFORMED),
    }
}

async fn listen(reports: &mut Reports<'_>, reader: &mut Reader) -> Ended {
    loop {
        tokio::select! {
            biased;
            () = reports.text_is_due() => reports.publish_text().await,
            frame = reader.text(SILENCE) => reports.take(frame?).await?,
        }
    }
}

async fn command(commands: &mut mpsc::Receiver<String>, writer: &mut Writer) -> Ended {
    let mut heartbeats = heartbeats();
    loop {
        let frame = tokio::select! {
            _ = heartbeats.tick() => json!(Down::Heartbeat).to_string(),
            Some(command) = commands.recv() => command,
        };
        writer.text(frame).await?;
    }
}
