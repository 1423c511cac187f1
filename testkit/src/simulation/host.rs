//! The remote that a script runs against, and what can be done to it behind the clients' backs.

use std::path::Path;
use std::sync::Arc;

use stash_engine::provider::{Batch, Object, Objects, Remote, Revision, Store};
use stash_engine::{Encrypted, Key, Passphrase};

use super::Verdict;
use crate::conformance::Fixture;
use crate::github::{FakeGitHub, Repository};

/// A provider and a fresh location, for one script.
#[derive(Debug)]
pub struct Stage {
    pub(super) fixture: Fixture,
    pub(super) github: Option<FakeGitHub>,
    pub(super) passphrase: Option<Passphrase>,
}

impl Stage {
    /// A stage for any provider of stores.
    pub fn new(fixture: Fixture) -> Self {
        Self { fixture, github: None, passphrase: None }
    }

    /// Has the stash encrypted.
    #[must_use]
    pub fn encrypted(self) -> Self {
        Self { passphrase: Some(Passphrase::generate()), ..self }
    }

    /// Says that the fixture's location is on this fake, which adds faults in single requests,
    /// edits made on the website, and the check of the rendered files.
    #[doc(hidden)]
    #[must_use]
    pub fn on_github(mut self, github: FakeGitHub) -> Self {
        for (name, value) in github.settings() {
            self.fixture = self.fixture.setting(name, value);
        }
        Self { github: Some(github), ..self }
    }
}

pub(super) struct Host {
    pub(super) stage: Stage,
    store: Arc<dyn Store>,
    /// The states that the remote was seen in, the oldest first.
    past: Vec<(Revision, Objects)>,
}

impl Host {
    pub(super) fn new(stage: Stage, cache: &Path) -> Verdict<Self> {
        let Fixture { provider, location, .. } = &stage.fixture;
        match provider.open(location, &stage.fixture.context(cache))? {
            Remote::Store(store) => Ok(Self { stage, store, past: Vec::new() }),
            _ => Err("the simulation needs a provider of stores".into()),
        }
    }

    /// From here on it acts through the stash's encryption, if there is any.
    pub(super) async fn unlock(&mut self, key: &Key) -> Verdict {
        if let Some(passphrase) = &self.stage.passphrase {
            self.store = Arc::new(Encrypted::unlock(self.store.clone(), key, passphrase).await?);
        }
        Ok(())
    }

    pub(super) fn repository(&self) -> Option<Repository> {
        self.stage.github.as_ref()?.repository(&self.stage.fixture.location)
    }

    /// The revision before the present one, for a read that lags. The fake has its own such fault.
    pub(super) fn previous_revision(&self) -> Option<Revision> {
        self.past.iter().rev().nth(1).map(|(revision, _)| revision.clone())
    }

    /// Notes the remote's state, so that it can be rewound to. The fake keeps its own history.
    pub(super) async fn observe(&mut self) -> Verdict {
        if self.stage.github.is_none()
            && let Some(head) = self.store.head(None).await?
            && self.past.last().is_none_or(|(known, _)| *known != head)
        {
            let (mut wanted, mut objects) = (self.store.list(&head).await?, Objects::new());
            while !wanted.is_empty() {
                let some = self.store.read(&head, &wanted).await?;
                super::require!(!some.is_empty(), "the store lost {wanted:?}");
                wanted.retain(|name, _| !some.contains_key(name));
                objects.extend(some);
            }
            self.past.push((head, objects));
        }
        Ok(())
    }

    /// The names of the documents at the remote.
    pub(super) async fn documents(&mut self) -> Verdict<Vec<String>> {
        self.observe().await?;
        let names: Vec<String> = match self.repository() {
            Some(repository) => {
                repository.files().into_keys().filter(|path| path.starts_with(".stash/")).collect()
            }
            None => self
                .past
                .last()
                .map(|(_, objects)| objects.keys().cloned().collect())
                .unwrap_or_default(),
        };
        Ok(names.into_iter().filter(|name| name.ends_with(".automerge")).collect())
    }

    pub(super) async fn rewind(&mut self, pushes: usize) -> Verdict {
        if let Some(repository) = self.repository() {
            repository.rewind(pushes);
            return Ok(());
        }
        self.observe().await?;
        let earlier = self.past[self.past.len().saturating_sub(1 + pushes)].1.clone();
        self.overwrite(earlier).await
    }

    pub(super) async fn damage(&mut self, index: usize) -> Verdict {
        let names = self.documents().await?;
        let Some(name) = names.get(index % names.len().max(1)) else { return Ok(()) };
        if let Some(repository) = self.repository() {
            repository.damage(name);
            return Ok(());
        }
        let mut objects = self.past.last().map(|(_, objects)| objects.clone()).unwrap_or_default();
        objects
            .entry(name.clone())
            .and_modify(|bytes| bytes.truncate(bytes.len() * (index % 3) / 3));
        self.overwrite(objects).await
    }

    async fn overwrite(&mut self, objects: Objects) -> Verdict {
        let Some((head, present)) = self.past.last() else { return Ok(()) };
        let mut batch = Batch::default();
        batch.remove =
            present.keys().filter(|name| !objects.contains_key(*name)).cloned().collect();
        batch.put = objects
            .into_iter()
            .map(|(name, bytes)| Object::new(self.store.as_ref(), name, bytes))
            .collect();
        self.store.publish(Some(head), &batch).await?;
        self.observe().await
    }
}
