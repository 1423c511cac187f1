//! A daemon on a scratch home, and HTTP written out by hand so that any header can be sent.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use serde_json::{Value, json};
use stash_daemon::{Daemon, DaemonOptions, Error};
use stash_engine::provider::Registry;
use stash_engine::{Home, HomeOptions};
use stash_provider_memory::MemoryProvider;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

pub(crate) type Pairs<'a> = &'a [(&'a str, &'a str)];

pub(crate) fn home(variables: Pairs<'_>) -> (Home, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut options = HomeOptions::default();
    options.registry = Registry::default().with(Arc::new(MemoryProvider)).unwrap();
    let variables = [&[("STASH_AUTHOR", "ada")], variables].concat();
    options.variables = variables.into_iter().map(|(k, v)| (k.to_owned(), v.to_owned())).collect();
    (Home::open(folder.path().join("home"), options).unwrap(), folder)
}

pub(crate) async fn bind(home: &Home, port: u16) -> Result<Daemon, Error> {
    let mut options = DaemonOptions::default();
    options.port = Some(port);
    Daemon::bind(home.clone(), options).await
}

/// A running daemon whose home has the local stash `notes`.
pub(crate) struct Rig {
    pub(crate) home: Home,
    pub(crate) address: SocketAddr,
    pub(crate) task: JoinHandle<Result<(), Error>>,
    _folder: TempDir,
}

impl Rig {
    pub(crate) async fn start(variables: Pairs<'_>) -> Self {
        let (home, folder) = home(variables);
        home.create(&"notes".parse().unwrap()).unwrap();
        let task = tokio::spawn(bind(&home, 0).await.unwrap().run());
        let port = stash_daemon::running(&home).unwrap().unwrap().port;
        Self { home, address: (Ipv4Addr::LOCALHOST, port).into(), task, _folder: folder }
    }

    /// The head of a request as curl would send it, with `headers` added or in place of its own.
    pub(crate) fn head(&self, line: &str, headers: Pairs<'_>, length: usize) -> String {
        let (host, length) = (format!("localhost:{}", self.address.port()), length.to_string());
        let usual = [
            ("Host", host.as_str()),
            ("User-Agent", "curl/8.5.0"),
            ("Accept", "*/*"),
            ("Content-Type", "application/json"),
            ("Content-Length", &length),
            ("Connection", "close"),
        ];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|it| it.0 != *name));
        let head: String = usual.chain(headers).map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        format!("{line} HTTP/1.1\r\n{head}\r\n")
    }

    /// Sends the head of a request, and none of its body.
    pub(crate) async fn begin(&self, line: &str, headers: Pairs<'_>, length: usize) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(self.head(line, headers, length).as_bytes()).await.unwrap();
        stream
    }

    pub(crate) async fn request(&self, line: &str, headers: Pairs<'_>, body: &str) -> (u16, Value) {
        // In one piece: a body that follows a refusal causes a reset, and Windows drops the reply.
        let request = self.head(line, headers, body.len()) + body;
        finish(TcpStream::connect(self.address).await.unwrap(), &request).await
    }

    pub(crate) async fn ping(&self, headers: Pairs<'_>) -> u16 {
        self.request("POST /mcp", headers, &message("ping", json!({}))).await.0
    }

    /// The object in a tool's text block.
    pub(crate) async fn call(&self, headers: Pairs<'_>, tool: &str, arguments: Value) -> Value {
        let body = message("tools/call", json!({ "name": tool, "arguments": arguments }));
        let (status, reply) = self.request("POST /mcp", headers, &body).await;
        assert_eq!(status, 200, "{reply}");
        serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
    }
}

pub(crate) fn message(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string()
}

/// Sends the body, and returns the reply's status and JSON.
pub(crate) async fn finish(mut stream: TcpStream, body: &str) -> (u16, Value) {
    // A server that refuses a request may close without reading it, which resets the connection.
    let mut reply = Vec::new();
    let _ = stream.write_all(body.as_bytes()).await;
    let _ = stream.read_to_end(&mut reply).await;
    let (head, body) = str::from_utf8(&reply).unwrap().split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
}
