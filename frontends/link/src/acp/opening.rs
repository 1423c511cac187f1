//! Opening a session in an agent's process, in a mode in which it asks before it acts.

use std::sync::{Arc, Weak};

use serde_json::{Value, json};
use stash_relay::RefusalKind::{Failed, Invalid};
use stash_relay::Status;

use super::Acp;
use super::connection::Connection;
use super::log::Log;
use super::sessions::Conversation;
use super::settings::{MODE, MODEL};
use crate::agent::{Event, Mcp};
use crate::{Answer, now};

/// A mode that allows less than the one that asks, and so is kept.
const PLANNING: &str = "plan";

impl Acp {
    /// Gives the link's id for a new session.
    pub(super) async fn start(&self, project: &str) -> Answer<String> {
        let connection = self.connect().await?;
        let (native, answer) = self.new_session(&connection, project).await?;
        let id = self.sessions.add(project, &native, now());
        self.sessions.change(&id, |it| it.log = Some(Log::default()))?;
        self.prepare(&id, &connection, &answer, [None, None]).await?;
        self.sessions.save().await;
        Ok(id)
    }

    /// The process in which the session is ready for a prompt.
    pub(super) async fn open(self: Arc<Self>, id: String) -> Answer<Arc<Connection>> {
        let _one_at_a_time = self.opening.lock(&id).await;
        let connection = self.connect().await?;
        if self.sessions.look(&id, |it| it.connection.as_ptr() == Arc::as_ptr(&connection))? {
            // The process would not notice by itself that the session has gone on at the machine.
            self.list(&connection).await;
            let Some(native) =
                self.sessions.look(&id, |it| it.head.is_behind.then(|| it.head.native.clone()))?
            else {
                return Ok(connection);
            };
            self.sessions.alter(&id, |it| it.connection = Weak::new())?;
            if connection.can("close") {
                connection.call("session/close", json!({ "sessionId": native })).await.ok();
            }
        }
        self.read_log(&id).await?;
        let chosen =
            |it: &Conversation| [MODE, MODEL].map(|name| it.setting(name).map(str::to_owned));
        let (head, chosen) = self.sessions.look(&id, |it| (it.head.clone(), chosen(it)))?;
        let answer = if head.has_history {
            self.load(&id, &connection, &head.native, &head.session.project).await?
        } else {
            let (native, answer) = self.new_session(&connection, &head.session.project).await?;
            self.sessions.alter(&id, |it| it.head.native = native)?;
            answer
        };
        self.prepare(&id, &connection, &answer, chosen).await?;
        Ok(connection)
    }

    pub(super) async fn read_log(&self, id: &str) -> Answer<()> {
        if self.sessions.look(id, |it| it.log.is_none())? {
            let log = self.sessions.stored_log(id, &self.spec.name).await?;
            self.sessions.alter(id, |it| _ = it.log.get_or_insert(log))?;
        }
        Ok(())
    }

    pub(super) async fn set(
        &self,
        id: &str,
        connection: &Connection,
        setting: &str,
        value: &str,
    ) -> Answer<()> {
        let request = self.sessions.look(id, |it| {
            let offered = it.offered.iter().find(|it| it.setting.id == setting && it.has(value));
            offered.map(|offered| offered.request(&it.head.native, value))
        })?;
        let unoffered = || Invalid.because(format!("{} offers no such {setting}", self.spec.name));
        let (method, params) = request.ok_or_else(unoffered)?;
        let answer = connection.call(method, params).await.map_err(|it| self.refusal(it))?;
        self.sessions.change(id, |it| {
            it.set(setting, value);
            it.offer(&answer);
            it.head.seen = now();
        })
    }

    /// The mode that a session is opened in, given the one that it has or had.
    pub(super) fn first_mode(
        &self,
        conversation: &Conversation,
        was: Option<&str>,
    ) -> Option<String> {
        let mode = conversation.head.session.settings.iter().find(|it| it.id == MODE)?;
        let planning = [was, Some(&*mode.value)].contains(&Some(PLANNING)).then_some(PLANNING);
        let mut wanted =
            planning.into_iter().chain(self.spec.asking_modes.iter().map(String::as_str));
        wanted.find(|wanted| mode.options.iter().any(|it| it.value == *wanted)).map(str::to_owned)
    }

    async fn new_session(&self, connection: &Connection, project: &str) -> Answer<(String, Value)> {
        let params = json!({ "cwd": project, "mcpServers": self.servers(connection).as_slice() });
        let answer = connection.call("session/new", params).await.map_err(|it| self.refusal(it))?;
        let unnamed = || Failed.because(format!("{} gave the session no id", self.spec.name));
        Ok((answer["sessionId"].as_str().ok_or_else(unnamed)?.to_owned(), answer))
    }

    async fn load(
        &self,
        id: &str,
        connection: &Connection,
        native: &str,
        project: &str,
    ) -> Answer<Value> {
        let method = match connection.capabilities["loadSession"] == true {
            true => "session/load",
            false if connection.can("resume") => "session/resume",
            false => {
                let name = &self.spec.name;
                return Err(Invalid
                    .because(format!("{name} cannot take up a session again; start a new one")));
            }
        };
        let servers = self.servers(connection);
        let params =
            json!({ "sessionId": native, "cwd": project, "mcpServers": servers.as_slice() });
        self.sessions.alter(id, |it| it.replay = Some(Log::default()))?;
        let answer = connection.call(method, params).await;
        self.sessions.alter(id, |it| {
            let (Some(replay), Some(log), Ok(_)) = (it.replay.take(), &mut it.log, &answer) else {
                return;
            };
            it.head.is_behind = false;
            if log.catch_up(replay, it.turn.is_some()) {
                log.ending = it.turn.is_none().then_some((Status::Idle, None));
                it.head.session.updated += 1;
            }
        })?;
        self.sessions.tell(Event::Filled(id.to_owned()));
        answer.map_err(|it| self.refusal(it))
    }

    /// The mode is set even if the agent says that it has it already.
    async fn prepare(
        &self,
        id: &str,
        connection: &Arc<Connection>,
        answer: &Value,
        [mode, model]: [Option<String>; 2],
    ) -> Answer<()> {
        let mode = self.sessions.change(id, |it| {
            (it.offered, it.head.session.settings) = Default::default();
            it.offer(answer);
            self.first_mode(it, mode.as_deref())
        })?;
        if let Some(model) = model
            && self.sessions.look(id, |it| it.setting(MODEL) != Some(&model))?
            && let Err(refusal) = self.set(id, connection, MODEL, &model).await
        {
            tracing::warn!(problem = refusal.message, "a session has lost its model");
        }
        let problem = match mode {
            Some(mode) => match self.set(id, connection, MODE, &mode).await {
                Ok(()) if self.sessions.look(id, |it| it.setting(MODE) == Some(&mode))? => None,
                Ok(()) => Some("it stayed in another".to_owned()),
                Err(refusal) => Some(refusal.message),
            },
            None if self.spec.asking_modes.is_empty() => None,
            None => Some(format!("remote.agents.{}.mode can name it", self.spec.id)),
        };
        if let Some(problem) = problem {
            let name = &self.spec.name;
            return Err(Invalid.because(format!(
                "{name} could not be put in a mode in which it asks before it acts, so it gets no prompt: {problem}"
            )));
        }
        self.sessions
            .change(id, |it| (it.connection, it.head.seen) = (Arc::downgrade(connection), now()))
    }

    /// A token is not handed over, since an agent may put its servers on a command line.
    fn servers(&self, connection: &Connection) -> Option<Value> {
        let Mcp { url, token, program, home, .. } = &self.mcp;
        let pair = |(name, value)| json!({ "name": name, "value": value });
        if let Some(url) = url
            && token.is_none()
            && connection.capabilities["mcpCapabilities"]["http"] == true
        {
            let headers = Vec::from_iter(self.mcp.headers(&self.spec.id).into_iter().map(pair));
            return Some(
                json!({ "type": "http", "name": Mcp::NAME, "url": url, "headers": headers }),
            );
        }
        let args = ["mcp".to_owned(), format!("--author={}", self.mcp.author(&self.spec.id))];
        let env = [pair(("STASH_HOME", home.to_str()?.to_owned()))];
        Some(
            json!({ "name": Mcp::NAME, "command": program.as_ref()?.to_str()?, "args": args, "env": env }),
        )
    }
}
