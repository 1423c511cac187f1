//! One agent's sessions: in memory, and in the home's files.

use std::collections::HashMap;
use std::sync::Weak;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stash_engine::Home;
use stash_relay::RefusalKind::{Failed, NotFound};
use stash_relay::{Session, Status};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::log::Log;
use super::permission::Permission;
use super::settings::Offered;
use crate::agent::present::one_line;
use crate::agent::{Event, Events, MAX_SESSIONS};
use crate::{Answer, blocking, digest, folder, now};

/// All but the messages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) session: Session,
    /// The agent's own id for it.
    pub(super) native: String,
    /// Whether the agent has a record of it. Until it has, the session cannot be loaded.
    pub(super) has_history: bool,
    /// Whether it has gone on at the machine since the link last saw its messages.
    pub(super) is_behind: bool,
    /// When the link last knew all of it.
    pub(super) seen: u64,
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) head: Head,
    /// In memory from its first use until the agent's process ends.
    pub(super) log: Option<Log>,
    /// The history as the agent is telling it again, while the session loads.
    pub(super) replay: Option<Log>,
    /// The process in which it is open and has been put in a mode that asks.
    pub(super) connection: Weak<Connection>,
    pub(super) offered: Vec<Offered>,
    pub(super) turn: Option<Turn>,
    pub(super) permissions: Vec<Permission>,
    is_unsaved: bool,
}

#[derive(Default)]
pub(super) struct Turn {
    pub(super) stop: CancellationToken,
    /// Whether the agent has been given the prompt.
    pub(super) is_sent: bool,
    /// What the agent is to be told once it has stopped.
    pub(super) next: Option<String>,
}

pub(super) struct Sessions {
    home: Home,
    agent: String,
    all: Mutex<HashMap<String, Conversation>>,
    saving: tokio::sync::Mutex<()>,
    listener: Mutex<Option<mpsc::UnboundedSender<Event>>>,
}

impl Conversation {
    pub(super) fn setting(&self, id: &str) -> Option<&str> {
        self.head.session.settings.iter().find(|it| it.id == id).map(|it| &*it.value)
    }

    pub(super) fn set(&mut self, id: &str, value: &str) {
        let settings = self.head.session.settings.iter_mut();
        settings.filter(|it| it.id == id).for_each(|it| it.value = one_line(value));
    }

    /// Takes the settings that `source` describes, and keeps the others.
    pub(super) fn offer(&mut self, source: &Value) {
        for new in Offered::all(source) {
            let settings = &mut self.head.session.settings;
            settings.retain(|it| it.id != new.setting.id);
            settings.push(new.setting.clone());
            settings.sort_by(|one, other| one.id.cmp(&other.id));
            self.offered.retain(|it| it.setting.id != new.setting.id);
            self.offered.push(new);
        }
    }

    pub(super) fn touch(&mut self) {
        self.head.session.updated = now().max(self.head.session.updated + 1);
    }
}

impl Sessions {
    pub(super) async fn open(home: &Home, agent: &str) -> Self {
        let (own_home, place) = (home.clone(), format!("agents/{agent}"));
        let read = move || {
            let read = |name: String| {
                let head = folder::read::<Head>(&own_home, &name);
                head.inspect_err(|error| tracing::warn!(%error, "cannot read a session")).ok()?
            };
            Ok(Vec::from_iter(folder::list(&own_home, &place).into_iter().filter_map(read)))
        };
        let heads = blocking(read).await.unwrap_or_default().into_iter();
        let all = heads.map(|head| {
            (head.session.id.clone(), Conversation { head, ..Conversation::default() })
        });
        let (saving, listener) = Default::default();
        Self {
            home: home.clone(),
            agent: agent.to_owned(),
            all: Mutex::new(all.collect()),
            saving,
            listener,
        }
    }

    pub(super) fn events(&self) -> Events {
        let (sender, events) = mpsc::unbounded_channel();
        *self.listener.lock() = Some(sender);
        events
    }

    pub(super) fn tell(&self, event: Event) {
        self.listener.lock().as_ref().map(|listener| listener.send(event));
    }

    /// Adds a session, and gives the link's id for it.
    pub(super) fn add(&self, project: &str, native: &str, created: u64) -> String {
        let id = self.first_id(native);
        let (project, agent) = (project.to_owned(), self.agent.clone());
        let session = Session {
            id: id.clone(),
            project,
            agent,
            created,
            updated: created,
            ..Session::default()
        };
        let head = Head { session, native: native.to_owned(), ..Head::default() };
        self.all.lock().entry(id.clone()).or_insert(Conversation {
            head,
            is_unsaved: true,
            ..Conversation::default()
        });
        id
    }

    /// The link's id for the session that began with this one of the agent's.
    pub(super) fn first_id(&self, native: &str) -> String {
        format!("{}:{}", self.agent, &digest(native)[..24])
    }

    pub(super) fn id_of(&self, native: &str) -> Option<String> {
        self.all.lock().iter().find(|(_, it)| it.head.native == native).map(|(id, _)| id.clone())
    }

    pub(super) fn look<T>(&self, id: &str, look: impl FnOnce(&Conversation) -> T) -> Answer<T> {
        self.all
            .lock()
            .get(id)
            .map(look)
            .ok_or_else(|| NotFound.because("This machine has no such session"))
    }

    /// A project's, the latest first.
    pub(super) fn gather<T>(&self, project: &str, look: impl Fn(&Conversation) -> T) -> Vec<T> {
        let all = self.all.lock();
        let mut own = Vec::from_iter(all.values().filter(|it| it.head.session.project == project));
        own.sort_by_key(|it| std::cmp::Reverse(it.head.session.updated));
        own.into_iter().map(look).collect()
    }

    /// Changes a session, and has it saved. The caller tells the listener.
    pub(super) fn alter<T>(
        &self,
        id: &str,
        change: impl FnOnce(&mut Conversation) -> T,
    ) -> Answer<T> {
        let mut all = self.all.lock();
        let conversation =
            all.get_mut(id).ok_or_else(|| NotFound.because("This machine has no such session"))?;
        conversation.is_unsaved = true;
        Ok(change(conversation))
    }

    pub(super) fn change<T>(
        &self,
        id: &str,
        change: impl FnOnce(&mut Conversation) -> T,
    ) -> Answer<T> {
        let changed = self.alter(id, change);
        self.tell(Event::Changed(id.to_owned()));
        self.tell(Event::Asked);
        changed
    }

    /// The messages as they were last saved. A turn that was under way then is over.
    pub(super) async fn stored_log(&self, id: &str, name: &str) -> Answer<Log> {
        let (home, [_, file]) = (self.home.clone(), self.files(id));
        let log = blocking(move || folder::read::<Log>(&home, &file)).await;
        let mut log = log.map_err(|error| Failed.because(error))?.unwrap_or_default();
        if log.ending.is_none() && !log.is_empty() {
            log.end((Status::Stopped, Some(format!("{name} went away during this turn"))), None);
        }
        Ok(log)
    }

    /// Writes what has changed. What cannot be written stays unsaved.
    pub(super) async fn save(&self) {
        let _one_at_a_time = self.saving.lock().await;
        let take = |(id, it): (&String, &mut Conversation)| {
            std::mem::take(&mut it.is_unsaved)
                .then(|| (id.clone(), it.head.clone(), it.log.as_ref().map(|it| json!(it))))
        };
        let unsaved = Vec::from_iter(self.all.lock().iter_mut().filter_map(take));
        for (id, head, log) in unsaved {
            let (home, [head_file, log_file]) = (self.home.clone(), self.files(&id));
            let write = move || {
                log.iter().try_for_each(|log| folder::write(&home, &log_file, log))?;
                folder::write(&home, &head_file, &head)
            };
            if let Err(error) = blocking(write).await {
                tracing::warn!(%error, "cannot save a session");
                self.alter(&id, |_| ()).ok();
            }
        }
    }

    /// Once the process has ended: frees what is saved, and drops the oldest sessions of a project.
    pub(super) async fn release(&self, projects: &[String], reset: impl Fn(&mut Conversation)) {
        let open = Vec::from_iter(
            self.all.lock().iter().filter(|(_, it)| it.log.is_some()).map(|it| it.0.clone()),
        );
        open.iter().for_each(|id| drop(self.change(id, &reset)));
        self.save().await;
        let is_spare = |it: &&mut Conversation| it.turn.is_none() && !it.is_unsaved;
        self.all.lock().values_mut().filter(is_spare).for_each(|it| it.log = None);
        for project in projects {
            for id in
                self.gather(project, |it| it.head.session.id.clone()).into_iter().skip(MAX_SESSIONS)
            {
                self.all.lock().remove(&id);
                let (home, files) = (self.home.clone(), self.files(&id));
                blocking(move || files.iter().try_for_each(|file| folder::remove(&home, file)))
                    .await
                    .ok();
            }
        }
    }

    fn files(&self, id: &str) -> [String; 2] {
        let (agent, name) = (&self.agent, id.rsplit(':').next().unwrap_or_default());
        [format!("agents/{agent}/{name}.json"), format!("agents/{agent}/messages/{name}.json")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::releases;

    #[tokio::test]
    async fn a_session_that_a_release_saved_opens_whole() {
        let (_folder, home) = releases::home("0.2.0");
        let sessions = Sessions::open(&home, "claude").await;
        let [head, log] = sessions.files(&sessions.id_of("s").unwrap());
        releases::assert_rewritten_alike::<Head>(&home, &head);
        releases::assert_rewritten_alike::<Log>(&home, &log);
    }
}
