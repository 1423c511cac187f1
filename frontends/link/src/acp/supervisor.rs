//! Starting an agent's process when it is needed, and ending it when it is not.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{InitializeRequest, RequestPermissionRequest};
use agent_client_protocol::{
    Agent, Client, UntypedMessage, on_receive_notification, on_receive_request,
};
use serde_json::json;
use stash_relay::AgentState;
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use super::Acp;
use super::connection::{Connection, Failure, Fate, transport};
use super::permission::Asker;
use super::settings::MODE;
use crate::agent::Process;
use crate::agent::present::one_line;

/// In units of the link's second: how long a process stays with nothing to do, and how long it may
/// take to start or to answer anything but a prompt.
const IDLE: u32 = 300;
const PATIENCE: u32 = 120;

/// Someone who needs the process, or the reason that there is none.
pub(super) type Caller = oneshot::Sender<Result<Arc<Connection>, String>>;

pub(super) struct Supervisor<'a> {
    pub(super) agent: Arc<Acp>,
    pub(super) callers: mpsc::UnboundedReceiver<Caller>,
    pub(super) path: &'a OsStr,
}

impl Supervisor<'_> {
    /// Never returns. A process is also started when the program is first found, to see how it is.
    pub(super) async fn run(mut self) {
        let (agent, mut was_found) = (self.agent.clone(), false);
        let mut waiting: Vec<Caller> = Vec::new();
        loop {
            let program = self.program();
            let is_missing = program.is_err() && !agent.spec.is_wanted;
            agent.seat.change(|it| it.is_missing = is_missing);
            let is_new = !std::mem::replace(&mut was_found, program.is_ok());
            let outcome = match program {
                Ok(program) if is_new || !waiting.is_empty() => {
                    self.run_process(program, &mut waiting).await
                }
                other => other.map(drop),
            };
            if let Err(problem) = outcome {
                waiting.drain(..).for_each(|caller| drop(caller.send(Err(problem.clone()))));
                agent.seat.report(AgentState::Down, Some(problem));
            }
            tokio::select! {
                Some(caller) = self.callers.recv() => waiting.push(caller),
                () = sleep(agent.second * 5) => {}
            }
        }
    }

    fn program(&self) -> Result<(PathBuf, Vec<String>), String> {
        let spec = &self.agent.spec;
        let mut args = spec.command.clone()?;
        let name = args.remove(0);
        let program =
            which::which_in(&name, Some(self.path), ".").map_err(|_| match spec.known {
                Some(known) => format!(
                    "Cannot find {name}; `npm install --global {}` installs it",
                    known.package
                ),
                None => {
                    format!("Cannot find {name}; give its full path in remote.agents.{}", spec.id)
                }
            })?;
        Ok((program, args))
    }

    /// Returns when the process has gone. The error is why, unless it was idle.
    async fn run_process(
        &mut self,
        (program, args): (PathBuf, Vec<String>),
        waiting: &mut Vec<Caller>,
    ) -> Result<(), String> {
        let (agent, fate) = (self.agent.clone(), Fate::default());
        let mut command = Command::new(&program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped());
        let cannot = |error| format!("Cannot start {}: {error}", program.display());
        let mut process = Process::start(command, &agent.projects, 1).map_err(cannot)?;
        let pipes = process.pipes().ok_or_else(|| cannot(std::io::ErrorKind::BrokenPipe.into()))?;
        agent.seat.change(|it| it.pid = process.id());

        let (listener, asked) = (agent.clone(), agent.clone());
        let client = Client
            .v1()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    listener.hear(&message);
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let options = request.options.clone();
                    asked.be_asked(&request, Asker { options, responder: Some(responder) });
                    Ok(())
                },
                on_receive_request!(),
            );
        let talk = client.connect_with(transport(pipes, fate.clone()), async |rpc| {
            Ok(self.serve(rpc, &fate, waiting).await)
        });
        let is_idle = tokio::select! {
            biased;
            _ = fate.sealed() => false,
            talked = talk => talked.unwrap_or(false),
        };
        if !is_idle {
            // Its output closes a moment before it can be seen to have exited.
            tokio::select! {
                biased;
                _ = fate.sealed() => {}
                exit = process.exit() => fate.seal(exit),
                () = sleep(Duration::from_secs(1)) => fate.seal("stopped answering, and was ended"),
            }
        }
        process.stop().await;
        agent.seat.change(|it| it.pid = None);
        let reset = |it: &mut super::Conversation| {
            it.permissions.clear();
            if let Some(mode) = agent.first_mode(it, None) {
                it.set(MODE, &mode);
            }
        };
        agent.sessions.release(&agent.projects, reset).await;
        if is_idle { Ok(()) } else { Err(format!("{} {}", agent.spec.name, fate.sealed().await)) }
    }

    /// Hands the process to whoever needs it, and says whether it ended by being idle.
    async fn serve(
        &mut self,
        rpc: ConnectionTo<Agent>,
        fate: &Fate,
        waiting: &mut Vec<Caller>,
    ) -> bool {
        let agent = self.agent.clone();
        let (capabilities, patience) = (json!({}), agent.second * PATIENCE);
        let mut connection = Connection { rpc, capabilities, fate: fate.clone(), patience };
        agent.seat.report(AgentState::Starting, None);
        let greeting = tokio::select! {
            biased;
            () = connection.rpc.incoming_closed() => return false,
            greeting = connection.ask(InitializeRequest::new(ProtocolVersion::V1)) => greeting,
        };
        let greeting = match greeting {
            Ok(greeting) => greeting,
            Err(Failure::Gone(_)) => return false,
            Err(failure) => {
                fate.seal(format!("could not start: {}", agent.refusal(failure).message));
                return false;
            }
        };
        connection.capabilities = json!(greeting.agent_capabilities);
        agent.seat.change(|it| {
            it.health.version = greeting.agent_info.map(|info| one_line(&info.version));
            if it.health.state == AgentState::Starting {
                it.health.state = AgentState::Healthy;
            }
        });

        let connection = Arc::new(connection);
        // One that nobody has asked for was started only to be looked at.
        let idle = agent.second * if waiting.is_empty() { 10 } else { IDLE };
        waiting.drain(..).for_each(|caller| drop(caller.send(Ok(connection.clone()))));
        let hand_out = async {
            let mut deadline = Instant::now() + idle;
            loop {
                tokio::select! {
                    Some(caller) = self.callers.recv() => {
                        caller.send(Ok(connection.clone())).ok();
                        deadline = Instant::now() + agent.second * IDLE;
                    }
                    () = sleep(agent.second / 2) => match Arc::strong_count(&connection) {
                        // One that is signed out may not notice when that changes.
                        1 if Instant::now() > deadline || agent.is_signed_out() => return true,
                        1 => {}
                        _ => deadline = Instant::now() + agent.second * IDLE,
                    },
                }
            }
        };
        let keep_listing = async {
            loop {
                agent.list(&connection).await;
                sleep(agent.second * 30).await;
            }
        };
        tokio::select! {
            biased;
            () = connection.rpc.incoming_closed() => false,
            () = keep_listing => false,
            is_idle = hand_out => is_idle,
        }
    }
}
