//! The link's life: one run of all its parts for each pairing that the home has.

use std::sync::Arc;
use std::time::Duration;

use stash_engine::Home;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::sleep;

use crate::agent::{Mcp, Presence, Source, Supervisor};
use crate::commands::Desk;
use crate::follow::Follower;
use crate::hub::Connector;
use crate::{Error, LinkState, Pairing, blocking, status};

/// What a link is given by the program that runs it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkOptions {
    /// The daemon's MCP endpoint, through which the agent reaches the stashes.
    pub mcp_url: Option<String>,
    /// The unit of the waits between retries and checks, which tests shorten.
    #[doc(hidden)]
    pub second: Duration,
}

impl Default for LinkOptions {
    fn default() -> Self {
        Self { mcp_url: None, second: Duration::from_secs(1) }
    }
}

/// What a run depends on. When it changes, the link starts over.
#[derive(Clone, PartialEq)]
struct Plan {
    pairing: Pairing,
    source: Source,
}

/// Runs the link whenever `home` is paired, and follows changes to the pairing and the `remote`
/// settings. It never returns; dropping the future ends the link, and an OpenCode that it started.
///
/// A home must have only one at a time, which running it beside the home's daemon ensures.
pub async fn run(home: Home, options: LinkOptions) {
    let settings = home.settings();
    let mcp = options.mcp_url.map(|url| Mcp::new(url, &settings));
    let mut plan = None;
    loop {
        let current = plan.clone();
        let serving = async {
            match &current {
                Some(plan) => serve(&home, plan, mcp.clone(), options.second).await,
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
            let plan = |pairing| Plan { pairing, source: Source::of(&home) };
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

async fn serve(home: &Home, Plan { pairing, source }: &Plan, mcp: Option<Mcp>, second: Duration) {
    let projects: Arc<[String]> = pairing.projects().into();
    let (presence, watched) = watch::channel(Presence::default());
    let (contact, contacts) = watch::channel((LinkState::Connecting, None));
    let (outlet, outlets) = mpsc::unbounded_channel();
    let doubt = Notify::new();

    let desk = Desk::open(home, projects.clone(), watched.clone(), mcp).await;
    let supervisor = Supervisor { projects: projects.clone(), presence, doubt: &doubt, second };
    let follower = Follower::new(outlets, &doubt, second);
    let connector = Connector { pairing, desk, outlet, presence: watched.clone(), contact };
    tokio::join!(
        supervisor.run(source),
        follower.run(watched.clone()),
        connector.run(second),
        status::publish(home, pairing, contacts, watched),
    );
}
