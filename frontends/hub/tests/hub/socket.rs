//! A WebSocket to the hub, as a phone's or a machine's end of it.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

pub(crate) struct Socket(pub(crate) WebSocketStream<TcpStream>);

/// Fails the test if what it waits for never comes.
pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("waited in vain")
}

/// The read buffer is as small as the hub's.
pub(crate) fn config() -> Option<WebSocketConfig> {
    Some(WebSocketConfig::default().read_buffer_size(8 << 10))
}

impl Socket {
    /// The error is the status that the upgrade was refused with.
    pub(crate) async fn open(url: &str, header: (&'static str, &str)) -> Result<Self, u16> {
        let mut request = url.replacen("http", "ws", 1).into_client_request().unwrap();
        request.headers_mut().insert(header.0, header.1.parse().unwrap());
        let stream = TcpStream::connect(request.uri().authority().unwrap().as_str()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        match client_async_with_config(request, stream, config()).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) async fn send(&mut self, frame: Value) {
        self.0.send(Message::text(frame.to_string())).await.unwrap();
    }

    /// The next text frame, or else the close code, which is 0 if the connection just ended.
    pub(crate) async fn frame(&mut self) -> Result<Value, u16> {
        loop {
            match in_time(self.0.next()).await {
                Some(Ok(Message::Text(text))) => return Ok(text.parse().unwrap()),
                Some(Ok(Message::Close(Some(close)))) => return Err(close.code.into()),
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return Err(0),
            }
        }
    }

    /// The next frame but for heartbeats.
    pub(crate) async fn next(&mut self) -> Value {
        loop {
            match self.frame().await.expect("closed") {
                frame if frame["type"] == "heartbeat" => {}
                frame => return frame,
            }
        }
    }

    /// Skips to the next frame of this type.
    pub(crate) async fn until(&mut self, kind: &str) -> Value {
        loop {
            match self.next().await {
                frame if frame["type"] == kind => return frame,
                _ => {}
            }
        }
    }

    /// Reads to the end, and gives the close code.
    pub(crate) async fn closed(mut self) -> u16 {
        loop {
            if let Err(code) = self.frame().await {
                return code;
            }
        }
    }

    /// Returns once the hub has dealt with every frame sent so far, as it reads them in turn.
    pub(crate) async fn settle(&mut self) {
        self.0.send(Message::Ping("settle".into())).await.unwrap();
        while !in_time(self.0.next()).await.unwrap().unwrap().is_pong() {}
    }

    pub(crate) async fn update(&mut self, update: Value) {
        self.send(json!({ "type": "update", "update": update })).await;
    }

    pub(crate) async fn session(&mut self, id: &str, status: &str) {
        self.update(json!({ "type": "session", "session": session(id, status) })).await;
    }

    /// Reports the assistant's message `mN`, created at `N`, which has the text part `p`.
    pub(crate) async fn message(&mut self, session: &str, number: u64, text: &str) {
        let parts = [json!({ "type": "text", "id": "p", "text": text })];
        let id = format!("m{number}");
        let message = json!({ "id": id, "role": "assistant", "created": number, "parts": parts });
        self.update(json!({ "type": "message", "session": session, "message": message })).await;
    }

    /// Adds to the message `m1`.
    pub(crate) async fn text(&mut self, session: &str, at: usize, text: &str) {
        let update = json!({
            "type": "text", "session": session, "message": "m1", "part": "p", "at": at, "text": text,
        });
        self.update(update).await;
    }

    /// Reports these as all the open requests, each to run a command.
    pub(crate) async fn requests(&mut self, session: &str, ids: &[&str]) {
        let request = |id| {
            json!({
                "id": id, "session": session, "type": "permission",
                "action": "shell", "detail": "cargo\ntest", "diff": null, "always": [],
            })
        };
        let open: Vec<_> = ids.iter().map(request).collect();
        self.update(json!({ "type": "requests", "open": open })).await;
    }

    /// Answers the next command with `result`, and gives the command's frame.
    pub(crate) async fn reply(&mut self, result: Value) -> Value {
        let frame = self.until("command").await;
        self.send(json!({ "type": "reply", "id": frame["id"], "result": result })).await;
        frame
    }
}

pub(crate) fn session(id: &str, status: &str) -> Value {
    json!({
        "id": id, "project": "/app", "title": "Fix it", "status": status, "error": null,
        "created": 1, "updated": 7,
    })
}

pub(crate) fn hello() -> Value {
    json!({
        "type": "hello",
        "protocol": stash_relay::PROTOCOL,
        "projects": [{ "path": "/app", "name": "app" }],
        "health": { "state": "healthy", "version": "1", "problem": null },
    })
}
