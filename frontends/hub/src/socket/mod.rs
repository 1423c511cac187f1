//! What the phones' and the machines' WebSockets share: limits, deadlines and a proper close.

pub(crate) mod machine;
pub(crate) mod phone;
mod reports;

use std::time::Duration;

use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use stash_relay::{HEARTBEAT, REVOKED};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};
use tokio_tungstenite::tungstenite::error::{Error as Fault, ProtocolError};

use crate::board::Caller;
use crate::site::Site;

/// How long a peer may take to read what it is sent.
const SEND_PATIENCE: Duration = Duration::from_secs(30);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

/// The default is cleared before every read, which for a small frame is most of the work.
const READ_BUFFER: usize = 8 << 10;

/// Why a connection ends: a close code, and words that quote nothing of the peer's.
#[derive(Clone, Copy)]
struct Farewell(u16, &'static str);

const CLOSED: Farewell = Farewell(close_code::NORMAL, "closed");
const MALFORMED: Farewell = Farewell(close_code::INVALID, "malformed frame");
const TOO_SLOW: Farewell = Farewell(close_code::AGAIN, "not reading fast enough");

struct Reader(SplitStream<WebSocket>);
struct Writer(SplitSink<WebSocket, Message>);

pub(crate) fn limited(upgrade: WebSocketUpgrade, max_frame: usize) -> WebSocketUpgrade {
    upgrade.max_frame_size(max_frame).max_message_size(max_frame).read_buffer_size(READ_BUFFER)
}

fn split(socket: WebSocket) -> (Reader, Writer) {
    let (sink, stream) = socket.split();
    (Reader(stream), Writer(sink))
}

impl Reader {
    /// The next text frame. Any frame at all, such as a pong, renews the peer's time.
    async fn text(&mut self, patience: Duration) -> Result<Utf8Bytes, Farewell> {
        loop {
            let silent = |_| Farewell(close_code::AWAY, "no heartbeat");
            return match timeout(patience, self.0.next()).await.map_err(silent)? {
                Some(Ok(Message::Text(text))) => Ok(text),
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                Some(Ok(Message::Binary(_))) => Err(MALFORMED),
                Some(Ok(Message::Close(_))) | None => Err(CLOSED),
                Some(Err(error)) => Err(broken(error)),
            };
        }
    }
}

fn broken(error: axum::Error) -> Farewell {
    match error.into_inner().downcast_ref() {
        Some(Fault::Capacity(_)) => Farewell(close_code::SIZE, "oversized frame"),
        Some(Fault::Protocol(ProtocolError::ResetWithoutClosingHandshake)) => CLOSED,
        Some(Fault::Protocol(_) | Fault::Utf8(_)) => MALFORMED,
        _ => CLOSED,
    }
}

impl Writer {
    async fn text(&mut self, text: impl Into<Utf8Bytes>) -> Result<(), Farewell> {
        self.send([Message::Text(text.into())]).await
    }

    async fn send(&mut self, frames: impl IntoIterator<Item = Message>) -> Result<(), Farewell> {
        let in_time = |sent: Result<Result<(), axum::Error>, _>| match sent {
            Ok(sent) => sent.map_err(|_| CLOSED),
            Err(_) => Err(TOO_SLOW),
        };
        for frame in frames {
            in_time(timeout(SEND_PATIENCE, self.0.feed(frame)).await)?;
        }
        in_time(timeout(SEND_PATIENCE, self.0.flush()).await)
    }

    async fn close(mut self, mut reader: Reader, Farewell(code, reason): Farewell) {
        let close = async {
            let _ =
                self.0.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            // To hang up with data unread resets the connection, which can lose the close code.
            while let Some(Ok(_)) = reader.0.next().await {}
        };
        let _ = timeout(CLOSE_PATIENCE, close).await;
    }
}

fn heartbeats() -> Interval {
    let mut interval = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
    interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
    interval
}

/// Runs a conversation until it ends, the device is revoked or the hub stops.
async fn while_welcome(
    site: &Site,
    caller: &Caller,
    conversation: impl Future<Output = Ended>,
) -> Farewell {
    tokio::select! {
        biased;
        () = caller.revoked.cancelled() => Farewell(REVOKED, "revoked"),
        () = site.stopping.cancelled() => Farewell(close_code::RESTART, "the hub is stopping"),
        Err(farewell) = conversation => farewell,
    }
}

/// What a loop gives that only a farewell can end.
type Ended = Result<std::convert::Infallible, Farewell>;
