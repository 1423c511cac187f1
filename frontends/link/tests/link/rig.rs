//! A paired machine with one project, whose link runs in this process.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use stash_engine::{Home, HomeOptions};
use stash_link::{LinkOptions, Offer, Pairing, Status};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use crate::opencode::{OpenCode, Version};
use crate::phone::{Phone, until};

/// A unit of time for tests that wait for the link's retries and periodic checks.
pub(crate) const HURRIED: Duration = Duration::from_millis(20);

pub(crate) const MCP_URL: &str = "http://localhost:1/mcp";

/// Makes an `async fn(Rig)` into a test for each version of OpenCode.
macro_rules! for_both_versions {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::opencode::Version;
            use crate::rig::Rig;

            #[tokio::test]
            async fn v1() {
                super::$name(Rig::attached(Version::One).await).await;
            }

            #[tokio::test]
            async fn v2() {
                super::$name(Rig::attached(Version::Two).await).await;
            }
        }
    )+};
}
pub(crate) use for_both_versions;

pub(crate) struct Rig {
    pub(crate) phone: Phone,
    pub(crate) agent: OpenCode,
    pub(crate) home: Home,
    pub(crate) project: String,
    /// The link's unit of time. At first it is so long that no periodic check can make up for an
    /// event that the link ignored.
    pub(crate) second: Duration,
    link: Option<JoinHandle<()>>,
    pub(crate) folder: TempDir,
}

impl Rig {
    /// A machine that is not yet paired, and runs no link.
    pub(crate) async fn new(version: Version) -> Self {
        let folder = TempDir::new().unwrap();
        let home = Home::open(folder.path().join("home"), HomeOptions::default()).unwrap();
        let phone = Phone::new(folder.path().join("hub")).await;
        let project = folder.path().join("project");
        fs::create_dir(&project).unwrap();
        let project = project.canonicalize().unwrap().display().to_string();
        let project = project.trim_start_matches(r"\\?\").to_owned();
        let (agent, second) = (OpenCode::new(version), Duration::from_secs(3));
        Self { phone, agent, home, project, second, link: None, folder }
    }

    /// A machine that is online, and attached to the fake.
    pub(crate) async fn attached(version: Version) -> Self {
        let mut rig = Self::new(version).await;
        rig.attach().await;
        rig.pair().await;
        rig.start_link();
        rig.sees_agent("healthy").await;
        rig
    }

    pub(crate) async fn attach(&self) {
        let url = self.agent.listen(0, "sesame").await;
        self.configure(json!({ "opencode_url": url, "opencode_password": "sesame" }));
    }

    pub(crate) fn configure(&self, remote: Value) {
        let daemon = json!({ "token": "open" });
        let config = json!({ "author": "Ada", "daemon": daemon, "remote": remote });
        self.home.prepare().unwrap();
        let new = self.home.path().join("new.json");
        fs::write(&new, config.to_string()).unwrap();
        fs::rename(new, self.home.path().join("config.json")).unwrap();
    }

    pub(crate) async fn pair(&self) -> Pairing {
        let offer = Offer::request(&self.phone.url, &[self.project.clone().into()]).await.unwrap();
        self.phone.post("/pair/verify", json!({ "code": offer.code() })).await;
        offer.confirmed(&self.home).await.unwrap()
    }

    pub(crate) fn start_link(&mut self) {
        let mut options = LinkOptions::default();
        (options.mcp_url, options.second) = (Some(MCP_URL.to_owned()), self.second);
        options.program = Some("/bin/stash".into());
        // No agent of the developer's own is ever found.
        options.path = self.folder.path().join("bin").into();
        self.link = Some(tokio::spawn(stash_link::run(self.home.clone(), options)));
    }

    pub(crate) async fn stop_link(&mut self) {
        let link = self.link.take().unwrap();
        link.abort();
        assert!(link.await.unwrap_err().is_cancelled());
        until(async || self.phone.machine().await["online"].take(), false).await;
    }

    pub(crate) async fn hurry(&mut self) {
        self.stop_link().await;
        self.second = HURRIED;
        self.start_link();
        self.sees_agent("healthy").await;
    }

    pub(crate) fn status(&self) -> Status {
        let pairing = Pairing::of(&self.home).unwrap().unwrap();
        Status::of(&self.home, &pairing, std::process::id()).unwrap()
    }

    /// Waits until the machine is online, with its agent in this state.
    pub(crate) async fn sees_agent(&self, state: &str) {
        let look = async || {
            let machine = self.phone.machine().await;
            json!([machine["online"], machine["health"]["state"]])
        };
        until(look, json!([true, state])).await;
    }

    /// Starts a session from the phone, and returns its path on the hub and its id in OpenCode.
    pub(crate) async fn session(&self) -> (String, String) {
        let body = json!({ "machine": self.phone.machine().await["id"], "project": self.project });
        let created = self.phone.post("/sessions", body).await;
        let id = self.agent.lock().sessions.last().unwrap().id.clone();
        (path_of(&created["session"]), id)
    }

    /// As [`session`](Self::session), with a turn begun by the prompt `go`.
    pub(crate) async fn busy_session(&self) -> (String, String) {
        let (path, id) = self.session().await;
        self.phone.post(&format!("{path}/prompt"), json!({ "text": "go" })).await;
        self.phone.sees(&path, "go (busy)").await;
        (path, id)
    }
}

pub(crate) fn path_of(session: &Value) -> String {
    format!("/sessions/{}", session["id"].as_str().unwrap())
}
