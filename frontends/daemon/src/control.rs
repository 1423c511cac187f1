//! Talking to a daemon from another process.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use stash_engine::Home;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::{Error, Running, running};

/// How long a daemon gets to answer a request.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long it gets to stop: more than finishing its calls and flushing may take.
const LEAVING: Duration = Duration::from_secs(60);

/// Whether the daemon answers `GET /health`.
pub async fn is_healthy(daemon: &Running) -> bool {
    succeeds(daemon.record.address, "GET /health", "").await
}

/// Asks the daemon of `home` to stop, and waits until it has answered its calls, pushed what was
/// pending and let go of the home. Returns `false` if there was none.
///
/// No signal is sent: the request carries a secret that only that daemon accepts.
pub async fn stop(home: &Home) -> Result<bool, Error> {
    let Some(Running { pid, record, .. }) = running(home)? else { return Ok(false) };
    let authorization = format!("Authorization: Bearer {}\r\n", record.secret);
    let gone = async {
        let mut is_told = false;
        while running(home)?.is_some_and(|now| now.record == record) {
            is_told = is_told || succeeds(record.address, "POST /stop", &authorization).await;
            sleep(Duration::from_millis(20)).await;
        }
        Ok(true)
    };
    timeout(LEAVING, gone).await.unwrap_or(Err(Error::StillRunning(pid)))
}

/// Makes a request without a body. An HTTP client would bring TLS and proxy settings, and a
/// request to this machine must use neither.
async fn succeeds(address: SocketAddr, line: &str, headers: &str) -> bool {
    let request = format!("{line} HTTP/1.1\r\nHost: {address}\r\n{headers}\r\n");
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(request.as_bytes()).await?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await?;
        io::Result::Ok(status == *b"HTTP/1.1 200")
    };
    matches!(timeout(PATIENCE, exchange).await, Ok(Ok(true)))
}
