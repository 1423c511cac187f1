//! Talking to a daemon from another process.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use stash_engine::{Demand, Home, MirrorDelegate, StashName};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::presence::Record;
use crate::{Error, Running, running};

/// How long a daemon gets to answer a request.
const PATIENCE: Duration = Duration::from_secs(2);

/// How often a daemon that is mirroring for a call must show that it has not been stopped.
const PULSE: Duration = Duration::from_millis(250);

/// How long it gets to stop: more than finishing its calls and flushing may take.
const LEAVING: Duration = Duration::from_secs(60);

/// Whether the daemon answers `GET /health`.
pub async fn is_healthy(daemon: &Running) -> bool {
    answers_within(PATIENCE, &daemon.record).await
}

/// Asks the daemon of `home` to stop, and waits until it has answered its calls, pushed what was
/// pending and let go of the home. Returns `false` if there was none.
///
/// No signal is sent: the request carries a secret that only that daemon accepts.
pub async fn stop(home: &Home) -> Result<bool, Error> {
    let Some(Running { pid, record, .. }) = running(home)? else { return Ok(false) };
    let gone = async {
        let mut is_told = false;
        while running(home)?.is_some_and(|now| now.record == record) {
            is_told = is_told || timeout(PATIENCE, post(&record, "/stop", "")).await == Ok(true);
            sleep(Duration::from_millis(20)).await;
        }
        Ok(true)
    };
    timeout(LEAVING, gone).await.unwrap_or(Err(Error::StillRunning(pid)))
}

/// Leaves a session's mirroring to the daemon of its home, whenever one runs and answers.
#[derive(Clone, Debug)]
pub struct Delegate(pub Home);

#[async_trait]
impl MirrorDelegate for Delegate {
    async fn mirror(&self, stash: &StashName, demand: &Demand) -> bool {
        let home = self.0.clone();
        let daemon = timeout(PULSE, tokio::task::spawn_blocking(move || running(&home))).await;
        let Ok(Ok(Ok(Some(Running { record, .. })))) = daemon else { return false };
        let silence = async {
            sleep(PULSE).await;
            while answers_within(PULSE, &record).await {
                sleep(PULSE).await;
            }
        };
        let body = json!([stash, demand]).to_string();
        tokio::select! {
            is_done = post(&record, "/mirror", &body) => is_done,
            () = silence => false,
        }
    }
}

async fn answers_within(patience: Duration, daemon: &Record) -> bool {
    timeout(patience, succeeds(daemon, "GET /health", "", "")).await == Ok(true)
}

/// Makes a request that bears the daemon's secret.
async fn post(daemon: &Record, route: &str, body: &str) -> bool {
    let (secret, length) = (&daemon.secret, body.len());
    let headers = format!("Authorization: Bearer {secret}\r\nContent-Length: {length}\r\n");
    succeeds(daemon, &format!("POST {route}"), &headers, body).await
}

/// Makes a request. An HTTP client would bring TLS and proxy settings, and a request to this machine
/// must use neither.
async fn succeeds(Record { address, .. }: &Record, line: &str, headers: &str, body: &str) -> bool {
    let request = format!("{line} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n{body}");
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(request.as_bytes()).await?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await?;
        io::Result::Ok(status == *b"HTTP/1.1 200")
    };
    exchange.await.unwrap_or(false)
}
