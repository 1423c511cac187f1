//! Keeping an OpenCode at hand: starting or finding it, checking its health, and starting over.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stash_engine::Home;
use stash_http::Server;
use stash_relay::AgentState;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, late};
use super::dialect::Dialect;
use super::process::{self, Serving};
use super::rules::{self, Overlay};
use super::{ID, OpenCode};
use crate::Error;
use crate::agent::{Mcp, Seat};
use crate::backoff::Backoff;

/// How many checks in a row must fail for the agent to be down.
const STRIKES: usize = 3;

/// How long a new process gets to answer. An upgrade can have a database to migrate.
const START: Duration = Duration::from_secs(120);

/// How long a check may take.
const CHECK: Duration = Duration::from_secs(10);

/// OpenCode 1 never answers a request that arrives just as it begins to listen.
const FIRST_CHECK: Duration = Duration::from_secs(2);

/// Where the settings say that OpenCode comes from. It can hold a password, and so has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Source {
    /// `None` for the one on the path, if there is one.
    Program(Option<String>),
    Running {
        server: Server,
        password: Option<String>,
    },
    /// What is wrong with the settings.
    Unusable(String),
}

impl Source {
    /// It blocks.
    pub(crate) fn of(home: &Home) -> Self {
        let read = || {
            let Some(url) = home.setting("remote.opencode_url")? else {
                return Ok(Self::Program(home.setting("remote.opencode")?));
            };
            let password = home.setting("remote.opencode_password")?;
            Ok(Self::Running { server: url.parse()?, password })
        };
        read().unwrap_or_else(|error| match error {
            Error::Url(reason) => Self::Unusable(format!("Bad remote.opencode_url: {reason}")),
            other => Self::Unusable(other.to_string()),
        })
    }
}

pub(crate) struct Supervisor<'a> {
    pub(crate) projects: Arc<[String]>,
    pub(crate) seat: Seat,
    pub(crate) mcp: Mcp,
    /// Where programs are looked for.
    pub(crate) path: &'a OsStr,
    /// Notified by whoever has reason to want a check now.
    pub(crate) doubt: &'a Notify,
    pub(crate) second: Duration,
}

impl Supervisor<'_> {
    /// Never returns.
    pub(crate) async fn run(self, source: &Source) {
        let mut backoff = Backoff::new(self.second);
        loop {
            match source {
                Source::Program(named) => self.run_own(named.as_deref()).await,
                Source::Running { server, password } => {
                    self.down(self.attach(server, password).await);
                }
                Source::Unusable(problem) => self.down(problem.clone()),
            }
            sleep(backoff.next()).await;
        }
    }

    fn down(&self, problem: String) {
        self.seat.change(|it| {
            (it.agent, it.pid, it.health.version) = (None, None, None);
            (it.health.state, it.health.problem) = (AgentState::Down, Some(problem));
        });
    }

    /// Only OpenCode can say what rules the user's settings come to. So it is started once to be
    /// asked, and again with the rules that make it ask, which then reach every subagent and are
    /// stored nowhere.
    async fn run_own(&self, named: Option<&str>) {
        let name = named.unwrap_or(ID);
        let program = which::which_in(name, Some(self.path), ".");
        self.seat.change(|it| it.is_missing = program.is_err() && named.is_none());
        let Ok(program) = program else {
            return self.down(format!(
                "Cannot find {name}; install OpenCode, or set remote.opencode to its full path"
            ));
        };
        if let Some(overlay) = self.run_process(&program, None).await {
            self.run_process(&program, Some(overlay)).await;
        }
    }

    /// A project that cannot be read now gets its rules session by session.
    async fn overlay(&self, dialect: &dyn Dialect) -> Overlay {
        let mut profiles = Vec::new();
        for project in self.projects.iter() {
            profiles.extend(dialect.profiles(project).await.unwrap_or_default());
        }
        rules::overlay(&profiles, dialect.tools())
    }

    /// Without an overlay, the process runs only to give one. With one, it serves until it is down.
    async fn run_process(&self, program: &Path, overlay: Option<Overlay>) -> Option<Overlay> {
        let started = process::start(program, &self.projects, &overlay.clone().unwrap_or_default());
        let Serving { mut process, url, password } = started.map_err(|it| self.down(it)).ok()?;
        self.seat.change(|it| it.pid = process.id());
        self.seat.report(AgentState::Starting, None);
        let life = async {
            let server = url.parse().map_err(|error: stash_http::BadUrl| error.to_string())?;
            let api = Api::new(server, Some(password.clone())).await?;
            let deadline = Instant::now() + START;
            loop {
                match check(&api, FIRST_CHECK).await {
                    Ok(found) if overlay.is_some() => return Err(self.watch(&api, found).await),
                    Ok((_, dialect)) => return Ok(self.overlay(&*dialect).await),
                    Err(problem) if Instant::now() > deadline => return Err(problem),
                    Err(_) => sleep(self.second / 10).await,
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            exit = process.exit() => Err(format!("OpenCode {}", exit.replace(&password, "…"))),
            outcome = life => outcome,
        };
        let outcome = outcome.map_err(|problem| self.down(problem)).ok();
        process.stop().await;
        outcome
    }

    async fn attach(&self, server: &Server, password: &Option<String>) -> String {
        let life = async {
            let api = Api::new(server.clone(), password.clone()).await?;
            Ok(self.watch(&api, check(&api, CHECK).await?).await)
        };
        life.await.unwrap_or_else(|problem: String| problem)
    }

    /// Offers an agent that has answered to the rest of the link, until it is down.
    async fn watch(&self, api: &Api, (version, dialect): Found) -> String {
        tracing::info!(version, "OpenCode is up");
        let (projects, mcp) = (self.projects.clone(), self.mcp.clone());
        let agent = Arc::new(OpenCode { api: dialect, projects, mcp, allowed: Default::default() });
        let _offer = self.seat.offer(agent);
        self.seat.change(|it| it.health.version = Some(version.clone()));
        let (mut strikes, mut problem) = (0, None);
        loop {
            let state = if strikes == 0 { AgentState::Healthy } else { AgentState::Degraded };
            self.seat.report(state, problem);
            timeout(self.second * 30, self.doubt.notified()).await.ok();
            (strikes, problem) = match check(api, CHECK).await {
                Ok((now, _)) if now != version => return format!("OpenCode is now version {now}"),
                Ok(_) => (0, None),
                Err(problem) if strikes + 1 == STRIKES => return problem,
                Err(problem) => (strikes + 1, Some(problem)),
            };
        }
    }
}

type Found = (String, Box<dyn Dialect>);

async fn check(api: &Api, patience: Duration) -> Result<Found, String> {
    let found = timeout(patience, api.identify()).await.unwrap_or_else(|_| Err(late()));
    found.map_err(|refusal| refusal.message)
}
