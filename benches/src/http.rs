//! The daemon, and a client that keeps one connection to it. HTTP is written out so that a client
//! costs almost nothing on the cores that it shares with the daemon.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::machine::{Machine, Process};
use crate::stdio::Client;

pub(crate) struct Daemon {
    pub(crate) process: Process,
    port: u16,
}

impl Daemon {
    pub(crate) fn start(machine: &Machine) -> Result<Self> {
        Self::start_with(machine, &[])
    }

    pub(crate) fn start_with(machine: &Machine, variables: &[(&str, &str)]) -> Result<Self> {
        let mut command = machine.command(["start", "--foreground", "--port", "0"]);
        command.envs(variables.iter().copied());
        let mut process = Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let mut line = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let port = line.rsplit([':', '/']).nth(1).and_then(|port| port.parse().ok());
        Ok(Self { process, port: port.with_context(|| format!("the daemon said {line:?}"))? })
    }

    pub(crate) fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_nodelay(true)?;
        Ok(Connection(BufReader::new(stream)))
    }
}

pub(crate) struct Connection(BufReader<TcpStream>);

impl Client for Connection {
    fn exchange(&mut self, message: String) -> Result<Value> {
        let request = format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n{message}",
            message.len()
        );
        // A server that refuses a request may answer and close without reading it.
        let _ = self.0.get_mut().write_all(request.as_bytes());
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.0.read_line(&mut head)? > 0, "the daemon closed the connection");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.context("the reply has no length")?.parse()?];
        self.0.read_exact(&mut body)?;
        let status = head.lines().next().unwrap_or_default();
        ensure!(status.ends_with("200 OK"), "{status}: {}", String::from_utf8_lossy(&body));
        Ok(serde_json::from_slice(&body)?)
    }
}
