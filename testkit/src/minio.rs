//! A real MinIO on loopback. It needs `minio` on the `PATH`.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use crate::conformance::unique_name;

const START: Duration = Duration::from_secs(120);

/// A server with one bucket, named `bucket`. It stops when dropped.
#[derive(Debug)]
pub struct Minio {
    process: Child,
    address: String,
    pub secret: String,
    _scratch: TempDir,
}

impl Minio {
    pub const KEY_ID: &str = "tester";

    pub fn start() -> io::Result<Self> {
        let (scratch, secret) = (TempDir::new()?, unique_name());
        fs::create_dir_all(scratch.path().join("data/bucket"))?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let process = Command::new("minio")
            .args(["server", "data", "--quiet", "--certs-dir", "certs", "--address", &address])
            .current_dir(&scratch)
            .env("HOME", scratch.path())
            .envs([("MINIO_ROOT_USER", Self::KEY_ID), ("MINIO_ROOT_PASSWORD", &secret)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            // Without this it refuses a folder on the system's own disk.
            .env("MINIO_CI_CD", "on")
            .stdout(Stdio::null())
            .spawn()?;
        let mut minio = Self { process, address, secret, _scratch: scratch };
        let deadline = Instant::now() + START;
        while !minio.is_ready().unwrap_or(false) {
            if minio.process.try_wait()?.is_some() || Instant::now() > deadline {
                return Err(io::Error::other("minio did not start"));
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(minio)
    }

    fn is_ready(&self) -> io::Result<bool> {
        let (mut stream, mut status) = (TcpStream::connect(&self.address)?, [0; 12]);
        stream.set_read_timeout(Some(START))?;
        write!(stream, "GET /minio/health/cluster HTTP/1.0\r\nHost: {}\r\n\r\n", self.address)?;
        stream.read_exact(&mut status)?;
        Ok(status.ends_with(b"200"))
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The variables by which a client finds it.
    pub fn variables(&self) -> [(&'static str, String); 3] {
        [
            ("AWS_ENDPOINT_URL", self.url()),
            ("AWS_ACCESS_KEY_ID", Self::KEY_ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", self.secret.clone()),
        ]
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
