//! Requests to an agent's process, and the lines that carry them.

use std::io;
use std::time::Duration;

use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::CancelNotification;
use agent_client_protocol::{Agent, ErrorCode, JsonRpcRequest, Lines, UntypedMessage};
use futures_util::{Sink, SinkExt, Stream, StreamExt, future};
use serde_json::Value;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite, LinesCodec};

use crate::agent::present::shorten;

const MAX_LINE: usize = 32 << 20;
/// The most that an agent may print in a `WINDOW`, each line counting for at least `LEAST`.
const MAX_OUTPUT: usize = 128 << 20;
const WINDOW: Duration = Duration::from_secs(60);
const LEAST: usize = 1 << 10;

/// Why a process is to end or has ended, as in `did not answer`. The first reason stands.
#[derive(Clone, Default)]
pub(super) struct Fate(watch::Sender<Option<String>>);

/// While anyone holds one, the process is not idle.
pub(super) struct Connection {
    pub(super) rpc: ConnectionTo<Agent>,
    pub(super) capabilities: Value,
    pub(super) fate: Fate,
    pub(super) patience: Duration,
}

pub(super) enum Failure {
    SignedOut,
    /// What the agent said.
    Declined(String),
    /// How its process ended.
    Gone(String),
}

impl Fate {
    pub(super) fn seal(&self, reason: impl ToString) {
        self.0.send_if_modified(|it| it.is_none() && it.replace(reason.to_string()).is_none());
    }

    pub(super) async fn sealed(&self) -> String {
        let reason = self.0.subscribe().wait_for(Option::is_some).await.map(|it| it.clone());
        reason.ok().flatten().unwrap_or_default()
    }
}

impl Connection {
    /// Whether it can do this with a session.
    pub(super) fn can(&self, verb: &str) -> bool {
        self.capabilities["sessionCapabilities"][verb].is_object()
    }

    /// Waits for as long as the process lives.
    pub(super) async fn request<R: JsonRpcRequest>(
        &self,
        request: R,
    ) -> Result<R::Response, Failure> {
        let error = match self.rpc.send_request(request).block_task().await {
            Ok(response) => return Ok(response),
            Err(error) => error,
        };
        if self.rpc.is_incoming_closed()
            || agent_client_protocol::is_incoming_transport_closed(&error)
            || agent_client_protocol::is_connection_terminated(&error)
        {
            let reason = timeout(Duration::from_secs(5), self.fate.sealed()).await;
            return Err(Failure::Gone(reason.unwrap_or_else(|_| "went away".to_owned())));
        }
        if error.code == ErrorCode::AUTH_REQUIRED || i32::from(error.code) == 401 {
            return Err(Failure::SignedOut);
        }
        let data = error.data.unwrap_or_default();
        let detail =
            [&data["details"], &data["message"], &data].into_iter().find_map(Value::as_str);
        let said =
            [Some(&*error.message), detail].into_iter().flatten().collect::<Vec<_>>().join(": ");
        Err(Failure::Declined(shorten(&said, 1000)))
    }

    /// Ends a process that takes too long.
    pub(super) async fn ask<R: JsonRpcRequest>(&self, request: R) -> Result<R::Response, Failure> {
        timeout(self.patience, self.request(request)).await.unwrap_or_else(|_| Err(self.give_up()))
    }

    /// For a method whose answer has fields that are no part of the protocol.
    pub(super) async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        self.ask(UntypedMessage { method: method.to_owned(), params }).await
    }

    pub(super) fn cancel(&self, session: &str) {
        self.rpc.send_notification(CancelNotification::new(session.to_owned())).ok();
    }

    pub(super) fn give_up(&self) -> Failure {
        const HUNG: &str = "stopped answering, and was ended";
        self.fate.seal(HUNG);
        Failure::Gone(HUNG.to_owned())
    }
}

/// Lines that cannot be messages are passed over, since agents print banners and prompts to sign in.
pub(super) fn transport(
    (stdin, stdout): (ChildStdin, ChildStdout),
    fate: Fate,
) -> Lines<impl Sink<String, Error = io::Error>, impl Stream<Item = io::Result<String>>> {
    let outgoing = SinkExt::<String>::sink_map_err(
        FramedWrite::new(stdin, LinesCodec::new()),
        io::Error::other,
    );
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE);
    let (mut since, mut printed) = (Instant::now(), 0);
    let within_limits = FramedRead::new(stdout, codec).scan((), move |(), line| {
        if since.elapsed() > WINDOW {
            (since, printed) = (Instant::now(), 0);
        }
        printed += line.as_ref().map_or(MAX_OUTPUT + 1, |line| line.len().max(LEAST));
        if printed > MAX_OUTPUT {
            fate.seal("printed more than can be read, and was ended");
        }
        future::ready(line.ok().filter(|_| printed <= MAX_OUTPUT))
    });
    let incoming = within_limits.filter_map(|line| async move {
        // The link's other work shares this task.
        tokio::task::consume_budget().await;
        let is_message =
            serde_json::from_slice::<Value>(&line).is_ok_and(|it| it["jsonrpc"] == "2.0");
        is_message.then(|| Ok(String::from_utf8_lossy(&line).into_owned()))
    });
    Lines::new(outgoing, incoming)
}
