//! A hub on loopback, behind a relay that counts what passes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, Result};
use serde_json::Value;
use stash_provider_hub as _;

use crate::Run;
use crate::machine::{Machine, Process};

pub(crate) struct Hub {
    process: Option<Process>,
    port: u16,
    machine: Machine,
}

/// The bytes that have passed either way, and how many times the clients have spoken.
#[derive(Default)]
pub(crate) struct Traffic {
    bytes: AtomicU64,
    requests: AtomicU64,
}

impl Traffic {
    pub(crate) fn take(&self) -> (u64, u64) {
        (self.bytes.swap(0, Relaxed), self.requests.swap(0, Relaxed))
    }
}

impl Hub {
    pub(crate) fn start(run: &Run) -> Result<Self> {
        let mut hub = Self { process: None, port: 0, machine: Machine::bare(run)? };
        hub.restart().map(|()| hub)
    }

    /// Kills it, if it runs, and starts it on the same port.
    pub(crate) fn restart(&mut self) -> Result<()> {
        self.process = None;
        let mut command = self.machine.command(["hub", "serve", "--port", &self.port.to_string()]);
        let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (process, mut line) = (self.process.insert(Process(process)), String::new());
        BufReader::new(process.0.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let port = line.trim().rsplit(':').next().and_then(|port| port.parse().ok());
        self.port = port.with_context(|| format!("the hub said {line:?}"))?;
        Ok(())
    }

    pub(crate) fn process(&self) -> Option<&Process> {
        self.process.as_ref()
    }

    pub(crate) fn invite(&self) -> Result<String> {
        let share: Value = self.machine.run(["hub", "share", "notes", "--json"])?.parse()?;
        Ok(share["invitation"].as_str().context("no invitation")?.to_owned())
    }

    /// An invitation that leads through a relay of its own.
    pub(crate) fn invite_counted(&self) -> Result<(String, Arc<Traffic>)> {
        let (listener, port) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, self.port);
        let invitation = self.invite()?.replacen(
            &format!(":{port}/"),
            &format!(":{}/", listener.local_addr()?.port()),
            1,
        );
        let traffic = Arc::<Traffic>::default();
        let counts = traffic.clone();
        thread::spawn(move || -> Result<()> {
            for client in listener.incoming() {
                let (client, hub) = (client?, TcpStream::connect((Ipv4Addr::LOCALHOST, port))?);
                relay(client.try_clone()?, hub.try_clone()?, counts.clone(), 1);
                relay(hub, client, counts.clone(), 0);
            }
            Ok(())
        });
        Ok((invitation, traffic))
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, traffic: Arc<Traffic>, requests: u64) {
    thread::spawn(move || -> Result<()> {
        let mut buffer = vec![0; 64 << 10];
        to.set_nodelay(true)?;
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            traffic.bytes.fetch_add(count as u64, Relaxed);
            traffic.requests.fetch_add(requests, Relaxed);
            to.write_all(&buffer[..count])?;
        }
        Ok(to.shutdown(Shutdown::Write)?)
    });
}
