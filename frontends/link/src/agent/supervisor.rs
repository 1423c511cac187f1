//! Keeping an OpenCode at hand: starting or finding it, checking its health, and starting over.

use std::sync::Arc;
use std::time::Duration;

use stash_engine::Home;
use stash_relay::{AgentState, Health};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::api::{Api, late};
use super::process::Process;
use super::{Agent, Dialect};
use crate::Error;
use crate::backoff::Backoff;
use stash_http::Server;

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
    Program(String),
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
                let program = home.setting("remote.opencode")?;
                return Ok(Self::Program(program.unwrap_or_else(|| "opencode".to_owned())));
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

/// How the agent is doing, and the way to it while it is not starting or down.
#[derive(Clone)]
pub(crate) struct Presence {
    pub(crate) health: Health,
    pub(crate) agent: Option<Arc<Agent>>,
    pub(crate) pid: Option<u32>,
}

impl Default for Presence {
    fn default() -> Self {
        let health = Health { state: AgentState::Starting, version: None, problem: None };
        Self { health, agent: None, pid: None }
    }
}

pub(crate) struct Supervisor<'a> {
    pub(crate) projects: Arc<[String]>,
    pub(crate) presence: watch::Sender<Presence>,
    /// Notified by whoever has reason to want a check now.
    pub(crate) doubt: &'a Notify,
    pub(crate) second: Duration,
}

impl Supervisor<'_> {
    /// Never returns.
    pub(crate) async fn run(self, source: &Source) {
        let mut backoff = Backoff::new(self.second);
        loop {
            let (problem, process) = match source {
                Source::Program(program) => match Process::start(program, &self.projects) {
                    Ok(mut process) => (self.keep(&mut process).await, Some(process)),
                    Err(problem) => (problem, None),
                },
                Source::Running { server, password } => (self.attach(server, password).await, None),
                Source::Unusable(problem) => (problem.clone(), None),
            };
            let health = Health { state: AgentState::Down, version: None, problem: Some(problem) };
            if self.presence.borrow().health != health {
                tracing::warn!(problem = health.problem, "the agent is down");
                self.presence.send_replace(Presence { health, agent: None, pid: None });
            }
            if let Some(process) = process {
                process.stop().await;
            }
            sleep(backoff.next()).await;
        }
    }

    /// Looks after a process until it ends or is down, and says which.
    async fn keep(&self, process: &mut Process) -> String {
        self.presence.send_replace(Presence { pid: process.id(), ..Presence::default() });
        let (url, password) =
            (format!("http://127.0.0.1:{}", process.port), process.password.clone());
        let life = async {
            let server = url.parse().map_err(|error: stash_http::BadUrl| error.to_string())?;
            let api = Api::new(server, Some(password)).await?;
            let deadline = Instant::now() + START;
            loop {
                match check(&api, FIRST_CHECK).await {
                    Ok(found) => return Ok(self.watch(&api, found, false).await),
                    Err(problem) if Instant::now() > deadline => return Err(problem),
                    Err(_) => sleep(self.second / 10).await,
                }
            }
        };
        tokio::select! {
            biased;
            problem = process.exit() => problem,
            ended = life => ended.unwrap_or_else(|problem: String| problem),
        }
    }

    async fn attach(&self, server: &Server, password: &Option<String>) -> String {
        let life = async {
            let api = Api::new(server.clone(), password.clone()).await?;
            Ok(self.watch(&api, check(&api, CHECK).await?, true).await)
        };
        life.await.unwrap_or_else(|problem: String| problem)
    }

    /// Offers an agent that has answered to the rest of the link, until it is down.
    async fn watch(&self, api: &Api, (version, dialect): Found, is_attached: bool) -> String {
        tracing::info!(version, "the agent is up");
        let agent = Agent { api: dialect, projects: self.projects.clone(), is_attached };
        let healthy =
            Health { state: AgentState::Healthy, version: Some(version.clone()), problem: None };
        self.presence
            .send_modify(|it| (it.agent, it.health) = (Some(agent.into()), healthy.clone()));
        let mut strikes = 0;
        loop {
            timeout(self.second * 30, self.doubt.notified()).await.ok();
            let health = match check(api, CHECK).await {
                Ok((now, _)) if now != version => return format!("OpenCode is now version {now}"),
                Ok(_) => {
                    strikes = 0;
                    healthy.clone()
                }
                Err(problem) if strikes + 1 == STRIKES => return problem,
                Err(problem) => {
                    strikes += 1;
                    Health {
                        state: AgentState::Degraded,
                        problem: Some(problem),
                        ..healthy.clone()
                    }
                }
            };
            if self.presence.borrow().health != health {
                self.presence.send_modify(|presence| presence.health = health);
            }
        }
    }
}

type Found = (String, Box<dyn Dialect>);

async fn check(api: &Api, patience: Duration) -> Result<Found, String> {
    let found = timeout(patience, api.identify()).await.unwrap_or_else(|_| Err(late()));
    found.map_err(|refusal| refusal.message)
}
