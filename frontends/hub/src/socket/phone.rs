//! A phone's connection: events go out, and word of whether the app is visible comes in.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::response::Response;
use serde::Deserialize;
use serde_json::json;

use super::{
    Ended, MALFORMED, Reader, TOO_SLOW, Writer, heartbeats, limited, split, while_welcome,
};
use crate::board::Caller;
use crate::push::Signal;
use crate::site::Site;

const MAX_FRAME: usize = 1024;

/// A browser answers each heartbeat's ping by itself. This is the time of three.
const SILENCE: Duration = Duration::from_secs(45);

#[derive(Deserialize)]
pub(crate) struct Resume {
    after: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Said {
    Visible { visible: bool, cursor: Option<String> },
}

pub(crate) async fn accept(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
    Query(Resume { after }): Query<Resume>,
    upgrade: WebSocketUpgrade,
) -> Response {
    limited(upgrade, MAX_FRAME).protocols(["stash"]).on_upgrade(move |socket| {
        site.sockets.track_future(serve(site.clone(), caller, after, socket))
    })
}

async fn serve(site: Arc<Site>, caller: Caller, after: Option<String>, socket: WebSocket) {
    let (mut reader, mut writer) = split(socket);
    let conversation = async {
        tokio::select! {
            ended = listen(&site, &caller.id, &mut reader) => ended,
            ended = tell(&site, after.as_deref(), &mut writer) => ended,
        }
    };
    let farewell = while_welcome(&site, &caller, conversation).await;
    tracing::debug!(id = caller.id, reason = farewell.1, "a phone disconnected");
    site.board().signal(Signal::Left(&caller.id));
    writer.close(reader, farewell).await;
}

async fn listen(site: &Site, phone: &str, reader: &mut Reader) -> Ended {
    loop {
        let frame = reader.text(SILENCE).await?;
        let Said::Visible { visible, cursor } =
            serde_json::from_str(&frame).map_err(|_| MALFORMED)?;
        let mut board = site.board();
        board.seen(phone);
        let had = cursor.map_or(board.feed.position(), |it| board.feed.resume(&it).unwrap_or(0));
        board.signal(Signal::Visible(phone, visible, had));
    }
}

async fn tell(site: &Site, after: Option<&str>, writer: &mut Writer) -> Ended {
    let (mut position, mut newest, hello) = {
        let feed = &site.board().feed;
        let resumed = after.and_then(|cursor| feed.resume(cursor));
        let position = resumed.unwrap_or(feed.position());
        let cursor = feed.cursor_at(position);
        let hello = json!({ "type": "hello", "cursor": cursor, "resumed": resumed.is_some() });
        (position, feed.watch(), hello)
    };
    writer.text(hello.to_string()).await?;
    let mut heartbeats = heartbeats();
    loop {
        let news = async { newest.wait_for(|&newest| newest > position).await.is_ok() };
        tokio::select! {
            _ = heartbeats.tick() => {
                let heartbeat = Message::text(json!({ "type": "heartbeat" }).to_string());
                writer.send([heartbeat, Message::Ping(Vec::new().into())]).await?;
            }
            true = news => {
                let events = site.board().feed.after(position).ok_or(TOO_SLOW)?;
                position += events.len() as u64;
                writer.send(events.into_iter().map(Message::Text)).await?;
            }
        }
    }
}
