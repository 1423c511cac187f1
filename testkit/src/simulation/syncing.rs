//! Runs one sync through the troubles that a script has in store for it.

use std::collections::BTreeSet;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use stash_engine::provider::{RemoteError, RemoteResult};
use stash_engine::{MassDeletion, SyncOptions};
use tokio::sync::mpsc::UnboundedReceiver;

use super::editing::Tag;
use super::gate::Stop;
use super::script::Trouble;
use super::world::World;
use super::{Verdict, require};
use crate::github::Fault;

pub(super) fn options() -> SyncOptions {
    let mut options = SyncOptions::default();
    options.mass_deletion = MassDeletion::Accept;
    options
}

/// How far a sync has come.
#[derive(Default)]
pub(super) struct Passed {
    pub(super) gates: usize,
    publishes: usize,
}

impl World {
    pub(super) async fn sync(&mut self, client: usize, troubles: &[Trouble]) -> Verdict {
        let (stash, gate) = (self.clients[client].stash.clone(), self.clients[client].gate.clone());
        let (had, was_published) = (self.clients[client].knows.clone(), self.published.clone());
        let cancel_at = troubles.iter().rev().find_map(|trouble| match trouble {
            Trouble::Cancel(at) => Some(*at),
            _ => None,
        });
        let may_be_stale = troubles
            .iter()
            .any(|it| matches!(it, Trouble::StaleHead | Trouble::Request(_, Fault::StaleHead)));
        self.arm_crashes(client, troubles);
        let saves = self.arm_saves(client, troubles);
        let (mut stops, options) = (self.arm_remote(client, troubles), options());
        let (mut passed, mut awaits) = (Passed::default(), 0);
        let outcome = {
            let mut sync = pin!(stash.sync(&options));
            loop {
                let stop = if cancel_at.is_some() && !gate.in_call.load(Relaxed) {
                    if let Poll::Ready(result) = poll_to_next_await(sync.as_mut()).await? {
                        break Some(result);
                    }
                    // Inside the store, the number of awaits depends on the network's timing.
                    awaits += usize::from(!gate.in_call.load(Relaxed));
                    if Some(awaits) > cancel_at {
                        break None;
                    }
                    stops.try_recv().ok()
                } else {
                    tokio::select! {
                        biased;
                        result = &mut sync => break Some(result),
                        stop = stops.recv() => stop,
                    }
                };
                if let Some(stop) = stop {
                    let order = self.at_gate(client, troubles, &stop, &mut passed).await?;
                    let _ = stop.resume.send(order);
                }
            }
        };
        self.disarm_remote(client, troubles).await?;

        if self.disarm_folder(client, saves, matches!(outcome, Some(Ok(_)))).await? {
            return self.restart(client);
        }
        match outcome {
            Some(Ok(_)) if !may_be_stale && !self.is_damaged => {
                self.clients[client].knows.extend(was_published);
                self.published.extend(had);
            }
            Some(Err(error)) => {
                require!(
                    !troubles.is_empty() && error.remote_kind().is_some(),
                    "a sync failed: {error}"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Closes the client's gates, and sets up the troubles that need no stop at one.
    pub(super) fn arm_remote(
        &self,
        client: usize,
        troubles: &[Trouble],
    ) -> UnboundedReceiver<Stop> {
        let (gate, mut stale_head) = (&self.clients[client].gate, None);
        for trouble in troubles {
            match (trouble, &self.host.stage.github) {
                (Trouble::Garble, _) => gate.garbles.store(true, Relaxed),
                (Trouble::StaleHead, None) => stale_head = self.host.previous_revision(),
                (Trouble::StaleHead, Some(github)) => github.inject(Fault::StaleHead),
                (Trouble::Request(after, fault), Some(github)) => {
                    github.inject_after(*after, *fault);
                }
                _ => {}
            }
        }
        gate.close(stale_head)
    }

    pub(super) async fn disarm_remote(&mut self, client: usize, troubles: &[Trouble]) -> Verdict {
        self.clients[client].gate.open();
        self.clear_faults();
        // People in a folder or on the website may settle a conflict that no client has read.
        self.ledger.listed(&self.clients[client].stash.conflicts().unwrap_or_default());
        // Long enough for any rate limit that was injected to end. Otherwise no time passes, so that
        // a save can fall in the same tick of a coarse file system as the scan before it.
        if troubles.iter().any(|trouble| !matches!(trouble, Trouble::Crash(_))) {
            self.clock.advance(Duration::from_secs(120));
        }
        self.host.observe().await
    }

    pub(super) fn clear_faults(&self) {
        if let Some(github) = &self.host.stage.github {
            github.clear_faults();
        }
    }

    fn arm_crashes(&self, client: usize, troubles: &[Trouble]) {
        for trouble in troubles {
            if let (Trouble::Crash(call), Some(desk)) = (trouble, &self.clients[client].desk) {
                desk.files.disk().strikes.push((*call, Box::new(|disk| disk.has_crashed = true)));
            }
        }
    }

    pub(super) fn arm_saves(
        &mut self,
        client: usize,
        troubles: &[Trouble],
    ) -> Option<(Tag, Arc<AtomicBool>)> {
        troubles.iter().find_map(|trouble| match trouble {
            Trouble::Save(call, target) => self.save_during(client, *call, *target),
            _ => None,
        })
    }

    /// Enters the saves that came about in the ledger, and returns whether the client crashed.
    pub(super) async fn disarm_folder(
        &mut self,
        client: usize,
        saves: Option<(Tag, Arc<AtomicBool>)>,
        is_synced: bool,
    ) -> Verdict<bool> {
        let Some(desk) = &mut self.clients[client].desk else { return Ok(false) };
        // A dropped sync may have left work on the blocking thread.
        tokio::task::spawn_blocking(|| ()).await?;
        let saved: BTreeSet<Tag> = saves
            .into_iter()
            .filter(|(_, saved)| saved.load(Relaxed))
            .map(|(tag, _)| tag)
            .collect();
        self.ledger.rewrote(&BTreeSet::new(), &saved);
        if !saved.is_empty() {
            desk.note_save();
        } else if is_synced {
            desk.known.extend(std::mem::take(&mut desk.unseen).saved);
        }
        let mut disk = desk.files.disk();
        disk.strikes.clear();
        Ok(std::mem::take(&mut disk.has_crashed))
    }

    pub(super) async fn at_gate(
        &mut self,
        client: usize,
        troubles: &[Trouble],
        stop: &Stop,
        passed: &mut Passed,
    ) -> Verdict<RemoteResult<()>> {
        let (gate, is_first_publish) = (passed.gates, stop.is_publish && passed.publishes == 0);
        passed.gates += 1;
        passed.publishes += usize::from(stop.is_publish && stop.is_after);
        let mut order = Ok(());
        for trouble in troubles {
            let failure = Err(RemoteError::network("an injected failure"));
            match trouble {
                Trouble::Fail(at) if *at == gate => order = failure,
                Trouble::Offline(from) if *from <= gate => order = failure,
                Trouble::LoseReply if is_first_publish && stop.is_after => order = failure,
                Trouble::RateLimit(at) if *at == gate => {
                    order = Err(RemoteError::rate_limited(None, "an injected limit"));
                }
                Trouble::Meanwhile(at, action) if *at == gate => self.act(client, action)?,
                Trouble::Rival(index, action) if is_first_publish && !stop.is_after => {
                    let count = self.clients.len();
                    let rival = (client + 1 + index % (count - 1)) % count;
                    self.act(rival, action)?;
                    // The faults that the host has in store may strike the rival instead.
                    Box::pin(self.sync(rival, &[Trouble::Request(usize::MAX, Fault::StaleHead)]))
                        .await?;
                }
                _ => {}
            }
        }
        Ok(order)
    }
}

/// Polls once while the runtime's one blocking thread is held, so that blocking work is never done
/// before it is awaited, and then lets that work finish.
async fn poll_to_next_await<F: Future>(mut future: Pin<&mut F>) -> Verdict<Poll<F::Output>> {
    let (release, held) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || held.recv());
    let poll = std::future::poll_fn(|context| Poll::Ready(future.as_mut().poll(context))).await;
    drop(release);
    tokio::task::spawn_blocking(|| ()).await?;
    Ok(poll)
}
