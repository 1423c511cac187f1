//! `remote pair`, `status` and `unpair`, and the link that runs beside the daemon.

use std::path::PathBuf;
use std::pin::pin;
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use serde_json::json;
use stash_daemon::{Daemon, running};
use stash_engine::Home;
use stash_link::{Error, LinkOptions, LinkState, NamedAgent, Offer, Pairing, Status};

use super::{Format, daemon};
use crate::failure::{Failure, Result};
use crate::process::{block_on, executable};
use crate::terminal::Terminal;

/// How long `pair` waits for the link to connect and the agents to start.
const PATIENCE: Duration = Duration::from_secs(60);

const NOT_PAIRED: &str = "This machine is not paired with a hub";

#[derive(Subcommand)]
pub(super) enum Remote {
    /// Pair this machine with a hub and start its link, or change its projects
    Pair(Pair),
    /// Show the hub, the projects, and the state of the link and of each agent
    Status(Format),
    /// End the link, and have the hub forget this machine
    Unpair,
}

#[derive(Args)]
pub(super) struct Pair {
    /// The hub, such as https://hub.example.com
    #[allow(rustdoc::bare_urls, reason = "this is help for a terminal")]
    hub_url: String,
    /// A folder for the agent to work in; may be repeated [default: those it has, or this one]
    #[arg(long = "project", value_name = "DIR")]
    projects: Vec<PathBuf>,
}

impl Remote {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        match self {
            Self::Pair(pair) => block_on(pair.run(home, out)),
            Self::Status(format) => show(home, &format, out),
            Self::Unpair => unpair(home, out),
        }
    }
}

impl Pair {
    async fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let old = Pairing::of(home)?;
        let projects = match (self.projects, &old) {
            (given, _) if !given.is_empty() => given,
            (_, Some(old)) => old.projects().iter().map(PathBuf::from).collect(),
            (_, None) => vec![".".into()],
        };
        let pairing = match old {
            Some(old) if !old.is_with(&self.hub_url)? => {
                return Err(Failure::new(format_args!(
                    "This machine is paired with {}",
                    old.hub()
                ))
                .hint("`stash remote unpair` frees it for another hub"));
            }
            Some(old) if old.is_accepted().await? => {
                let pairing = old.with_projects(home, &projects).await?;
                out.line(format_args!("Already paired with {}", pairing.hub()));
                list(pairing.projects(), out);
                pairing
            }
            _ => {
                let offer = Offer::request(&self.hub_url, &projects).await?;
                out.line(format_args!("Code: {}", offer.code()));
                out.line(format_args!("Link: {}", offer.link()));
                out.qr(offer.link());
                list(offer.projects(), out);
                out.note("On an enrolled phone, open the link or type the code into the app");
                let mut interrupted = pin!(stash_mcp::termination().map_err(Failure::new)?);
                let pairing = offer.confirmed_unless(home, &mut interrupted).await?;
                out.line(format_args!("Paired with {}", pairing.hub()));
                return tokio::select! {
                    connected = connect(home, &pairing, out) => connected,
                    () = interrupted => Ok(()),
                };
            }
        };
        connect(home, &pairing, out).await
    }
}

/// Starts the daemon, and fails unless its link connects.
/// An agent that is down is only a warning, since the link keeps
/// trying and the stashes can be reached without it.
async fn connect(home: &Home, pairing: &Pairing, out: &mut Terminal) -> Result {
    out.flush();
    daemon::Start::default().launch(home, out).await?;
    out.flush();
    let deadline = Instant::now() + PATIENCE;
    let status = loop {
        let status = status(home, pairing)?;
        let has_started = status.agents.iter().all(|agent| agent.status.state != "starting");
        let is_settled = match status.link {
            LinkState::Connected => has_started,
            other => other == LinkState::Refused,
        };
        if is_settled || Instant::now() > deadline {
            break status;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    if status.link != LinkState::Connected {
        return Err(Failure::new(format_args!("The link is {}", describe_link(&status)))
            .hint("`stash stop` and `stash start` restart it"));
    }
    out.line("Connected");
    let has_one = status.agents.iter().any(|agent| agent.status.state == "healthy");
    for agent in &status.agents {
        match &*agent.status.state {
            "healthy" => out.line(describe_agent(agent)),
            "missing" if has_one => {}
            _ => out.warn(describe_agent(agent)),
        }
    }
    Ok(())
}

fn show(home: &Home, format: &Format, out: &mut Terminal) -> Result {
    let pairing = Pairing::of(home)?;
    let status = pairing.as_ref().map(|it| status(home, it)).transpose()?.unwrap_or_default();
    if format.json {
        out.json(&json!({
            "paired": pairing.is_some(),
            "hub": pairing.as_ref().map(Pairing::hub),
            "projects": pairing.as_ref().map(Pairing::projects).unwrap_or_default(),
            "link": { "state": status.link, "problem": status.problem },
            "agent": status.agent,
            "agents": status.agents,
        }));
    } else if let Some(pairing) = pairing {
        out.line(format_args!("Hub: {}", pairing.hub()));
        out.line(format_args!("Link: {}", describe_link(&status)));
        status
            .agents
            .iter()
            .for_each(|agent| out.line(format_args!("Agent: {}", describe_agent(agent))));
        list(pairing.projects(), out);
        if status.link == LinkState::Stopped {
            out.hint("the link runs in the daemon; `stash start` starts that");
        }
    } else {
        out.line(NOT_PAIRED);
        out.hint("`stash remote pair HUB_URL` pairs it");
    }
    Ok(())
}

fn unpair(home: &Home, out: &mut Terminal) -> Result {
    let Some(pairing) = Pairing::of(home)? else {
        out.line(NOT_PAIRED);
        return Ok(());
    };
    pairing.forget(home)?;
    out.line(format_args!("Unpaired from {}", pairing.hub()));
    if let Err(error) = block_on(async { Ok(pairing.surrender().await) })? {
        out.warn(error);
        out.hint("the hub still lists this machine; remove it in the app's settings");
    }
    Ok(())
}

/// Runs the daemon, and for as long as it runs, the link of its home whenever that is paired.
pub(super) async fn run_linked(daemon: Daemon, home: Home) -> Result {
    let mut options = LinkOptions::default();
    (options.mcp_url, options.program) = (Some(daemon.url()), executable().ok());
    tokio::select! {
        ended = daemon.run() => Ok(ended?),
        () = stash_link::run(home, options) => Ok(()),
    }
}

fn status(home: &Home, pairing: &Pairing) -> Result<Status> {
    let status = running(home)?.map(|daemon| Status::of(home, pairing, daemon.pid));
    Ok(status.transpose()?.unwrap_or_default())
}

fn list(projects: &[String], out: &mut Terminal) {
    projects.iter().for_each(|project| out.line(format_args!("Project: {project}")));
}

fn describe_link(status: &Status) -> String {
    let state = match status.link {
        LinkState::Connected => "connected",
        LinkState::Connecting => "connecting",
        LinkState::Refused => "refused",
        _ => "stopped",
    };
    with_problem(state.to_owned(), status.problem.as_deref())
}

fn describe_agent(NamedAgent { name, status, .. }: &NamedAgent) -> String {
    let version = status.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    with_problem(format!("{name}{version} is {}", status.state), status.problem.as_deref())
}

fn with_problem(state: String, problem: Option<&str>) -> String {
    problem.map(|problem| format!("{state}. {problem}")).unwrap_or(state)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Url(_) | Error::Project { .. } => Self::usage(error),
            Error::Lapsed => Self::new(error).hint("run this again for a new one"),
            _ => Self::new(error),
        }
    }
}
