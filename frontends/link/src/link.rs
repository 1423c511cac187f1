//! The link's life: one run of all its parts for each pairing that the home has.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use stash_engine::Home;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::agent::{Mcp, Roster};
use crate::commands::{Desk, Records};
use crate::follow::{Follower, Shared};

use crate::hub::Connector;
use crate::opencode::{self, Source};
use crate::{Error, LinkState, Pairing, acp, blocking, status};

/// What a link is given by the program that runs it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkOptions {
    /// The daemon's MCP endpoint, through which the agents reach the stashes.
    pub mcp_url: Option<String>,
    /// The `stash` program, for an agent that is not given that endpoint.
    pub program: Option<PathBuf>,
    /// Where agents are looked for. The default is the process's `PATH`.
    pub path: OsString,
    /// The unit of the waits between retries and checks, which tests shorten.
    #[doc(hidden)]
    pub second: Duration,
}

impl Default for LinkOptions {
    fn default() -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        Self { mcp_url: None, program: None, path, second: Duration::from_secs(1) }
    }
}

/// What a run depends on. When it changes, the link starts over.
#[derive(Clone, PartialEq)]
struct Plan {
    pairing: Pairing,
    source: Source,
    agents: Vec<acp::Spec>,
}

/// Runs the link whenever `home` is paired, and follows changes to the pairing and the `remote`
/// settings. It never returns; dropping the future ends the link, and the agents that it started.
///
/// A home must have only one at a time, which running it beside the home's daemon ensures.
pub async fn run(home: Home, options: LinkOptions) {
    let mcp = Mcp::new(&home, options.mcp_url.clone(), options.program.clone());
    let (records, mut plan) = (Records::open(&home).await, None);
    loop {
        let current = plan.clone();
        let serving = async {
            match &current {
                Some(plan) => serve(&home, plan, &mcp, &records, &options).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            next = next_plan(&home, current.as_ref(), options.second / 2) => plan = next,
            () = serving => {}
        }
    }
}

/// Waits for a plan other than `current`. One that cannot be read leaves that in force.
async fn next_plan(home: &Home, current: Option<&Plan>, interval: Duration) -> Option<Plan> {
    let mut logged = None;
    loop {
        let home = home.clone();
        let read = move || {
            let plan = |pairing| Plan {
                pairing,
                source: Source::of(&home),
                agents: acp::Spec::all(&home),
            };
            Ok::<_, Error>(Pairing::of(&home)?.map(plan))
        };
        match blocking(read).await.map_err(|error| error.to_string()) {
            Ok(plan) if plan.as_ref() != current => return plan,
            Ok(_) => logged = None,
            Err(error) if logged.as_ref() == Some(&error) => {}
            Err(error) => tracing::warn!(error = %logged.insert(error), "cannot read the pairing"),
        }
        sleep(interval).await;
    }
}

async fn serve(
    home: &Home,
    plan: &Plan,
    mcp: &Mcp,
    records: &Arc<Records>,
    LinkOptions { path, second, .. }: &LinkOptions,
) {
    let (Plan { pairing, source, agents }, second) = (plan, *second);
    let projects: Arc<[String]> = pairing.projects().into();
    let (roster, held) = (Roster::default(), records.held.clone());
    let (desk, queues) = Desk::new(home, projects.clone(), roster.clone(), records.clone(), second);
    let (requests, doubt) = Default::default();
    let shared = Shared { projects: projects.clone(), held, requests, doubt, second };

    let first = roster.add(opencode::ID, opencode::NAME);
    let seats = Vec::from_iter(agents.iter().map(|spec| roster.add(&spec.id, &spec.name)));
    let follow = |seat: &_| Follower::new(Clone::clone(seat), &shared);
    let (followers, outlets): (Vec<_>, _) = [&first].into_iter().chain(&seats).map(follow).unzip();
    let host = acp::Host { home, projects: &projects, mcp, path, second };
    let others = agents.iter().zip(seats).map(|(spec, seat)| acp::run(spec, seat, host));
    let (projects, mcp, doubt) = (projects.clone(), mcp.clone(), &shared.doubt);
    let opencode = opencode::Supervisor { projects, seat: first, mcp, path, doubt, second };

    let (contact, contacts) = watch::channel((LinkState::Connecting, None));
    let connector = Connector { pairing, desk, outlets, roster: roster.clone(), contact };
    tokio::join!(
        opencode.run(source),
        join_all(others),
        join_all(followers.into_iter().map(Follower::run)),
        queues,
        connector.run(second),
        status::publish(home, pairing, contacts, &roster),
    );
}
