//! A PostgreSQL server of the test's own, and what only its driver has to do.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::store::{Records, Row, Setting, sql};
use crate::{HubOptions, secret};

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub(super) struct Server {
    folder: TempDir,
    programs: PathBuf,
    is_root: bool,
    port: u16,
}

impl Server {
    /// Starts one on loopback, with a password and a certificate for `localhost`.
    pub(super) fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut server = Self { folder, programs: programs(), is_root, port: 0 };
        fs::write(server.folder.path().join("password"), "sesame").unwrap();
        server
            .run("initdb -D data -U ada -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N");
        server.run(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN=localhost -addext subjectAltName=DNS:localhost \
             -addext basicConstraints=CA:FALSE -keyout data/server.key -out data/server.crt",
        );
        // Another program can take the port between its being found free and the server's start.
        for _ in 0..5 {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let settings = format!(
                "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
                 ssl = on\nfsync = off\n",
                server.port
            );
            fs::write(server.folder.path().join("data/postgresql.conf"), settings).unwrap();
            if server.command("pg_ctl start -D data -l log").output().unwrap().status.success() {
                return server;
            }
        }
        panic!("{}", fs::read_to_string(server.folder.path().join("log")).unwrap());
    }

    /// It sorts text as English does, like most hosted databases.
    pub(super) async fn new_database(&self) -> HubOptions {
        let url = self.options("127.0.0.1", "postgres").database_url.unwrap();
        let (client, driver) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(driver);
        let name = format!("hub{}", secret::id().unwrap());
        let create = format!(
            "CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
        );
        client.batch_execute(&create).await.unwrap();
        self.options("127.0.0.1", &name)
    }

    fn options(&self, host: &str, database: &str) -> HubOptions {
        let database_url = Some(format!("postgres://ada:sesame@{host}:{}/{database}", self.port));
        HubOptions { database_url, ..HubOptions::new(self.folder.path().join("unused")) }
    }

    fn run(&self, line: &str) {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        let path = format!("{}:/usr/bin:/bin", self.programs.display());
        command.args(words).current_dir(&self.folder).env_clear().env("PATH", path);
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.command("pg_ctl stop -D data -m immediate").output();
    }
}

/// Debian keeps the server's programs off the `PATH`.
fn programs() -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = debian.map(|it| it.path().join("bin")).chain(std::env::split_paths(&path));
    folders.find(|folder| folder.join("initdb").exists()).expect("PostgreSQL is not installed")
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn tls_is_used_when_asked_for_and_the_certificate_is_checked() {
    let server = Server::start();
    let certificate = server.folder.path().join("data/server.crt");
    let trusting = format!("postgres?sslmode=verify-full&sslrootcert={}", certificate.display());
    let records = Records::open(&server.options("localhost", &trusting)).await.unwrap();
    let query = sql("SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()", []);
    assert_eq!(records.select(query, Row::text).await.unwrap(), ["true"]);

    for (host, database, why) in [
        ("localhost", "postgres?sslmode=require", "certificate"),
        ("127.0.0.1", &trusting, "not valid for name"),
        ("localhost", "postgres?password=sesame2", "password authentication failed"),
    ] {
        let error = Records::open(&server.options(host, database)).await.err().unwrap().to_string();
        assert!(error.contains(why) && !error.contains("sesame"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and openssl"]
async fn the_connection_is_made_again_after_the_server_restarts() {
    let server = Server::start();
    let records = Records::open(&server.new_database().await).await.unwrap();
    server.run("pg_ctl restart -D data -l log -m fast");
    records.set(Setting::Origin, "kept").await.unwrap();
    server.run("pg_ctl stop -D data -m fast");
    records.setting(Setting::Origin).await.unwrap_err();
    server.run("pg_ctl start -D data -l log");
    assert_eq!(records.setting(Setting::Origin).await.unwrap().unwrap(), "kept");

    let public = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(records.select(sql(public, []), Row::number).await.unwrap(), [0]);
}
