//! OpenCode's stream of server-sent events, cut down to what the link acts on.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::Response;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use crate::agent::{Event, Events};

/// Both versions send a heartbeat several times as often.
const SILENCE: Duration = Duration::from_secs(60);
const MAX_EVENT: usize = 64 << 20;

/// Reads in a task of its own, because OpenCode drops the events of a reader that lags.
pub(super) fn read(response: Response, translate: fn(&Value) -> Option<Event>) -> Events {
    let (sender, events) = unbounded_channel();
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = forward(response, translate, &sender) => {}
        }
    });
    events
}

async fn forward(
    response: Response,
    translate: fn(&Value) -> Option<Event>,
    sender: &UnboundedSender<Event>,
) {
    // The parser has no limit of its own, and does not report a heartbeat that is a comment.
    let unparsed = &AtomicUsize::new(0);
    let chunks = stream::unfold(response, |mut response| async move {
        let chunk = timeout(SILENCE, response.chunk()).await.ok()?.ok()??;
        let fits = unparsed.fetch_add(chunk.len(), Relaxed) <= MAX_EVENT;
        fits.then_some((Ok::<_, Infallible>(chunk), response))
    });
    let mut events = pin!(SseStream::from_bytes_stream(chunks));
    while let Some(Ok(event)) = events.next().await {
        unparsed.store(0, Relaxed);
        let data = event.data.and_then(|data| serde_json::from_str(&data).ok());
        if let Some(event) = data.as_ref().and_then(translate) {
            sender.send(event).ok();
        }
    }
}

/// A field that must be a string.
pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
