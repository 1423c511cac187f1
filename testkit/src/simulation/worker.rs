//! Runs a session's calls and the worker that they prompt in turns, so that a run can be repeated.
//!
//! A call runs alone until it ends or waits for the worker. The worker then runs alone until it
//! answers, reaches a gate, or pauses on the clock.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use stash_engine::{Reply, SyncState};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Verdict;
use super::ambient::Pause;
use super::gate::Stop;
use super::script::Trouble;
use super::syncing::Passed;
use super::world::{World, name};

/// A worker that has come to no gate for this long, in real time, has ended.
const SILENCE: Duration = Duration::from_secs(10);

/// The most pauses that a worker may need once nothing is in its way.
const MAX_PAUSES: usize = 100;

/// A call that makes progress only when it is told to.
pub(super) struct Call<T> {
    future: Pin<Box<dyn Future<Output = T>>>,
    signal: Arc<Signal>,
}

#[derive(Default)]
struct Signal {
    is_woken: AtomicBool,
    notify: Notify,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
        self.notify.notify_one();
    }
}

impl<T> Call<T> {
    pub(super) fn new(future: impl Future<Output = T> + 'static) -> Self {
        Self { future: Box::pin(tokio::task::unconstrained(future)), signal: Arc::default() }
    }

    /// Runs it until it ends or waits for another task. No other task runs meanwhile.
    pub(super) fn advance(&mut self) -> Option<T> {
        let waker = Waker::from(self.signal.clone());
        loop {
            self.signal.is_woken.store(false, Relaxed);
            if let Poll::Ready(value) = self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                return Some(value);
            }
            finish_blocking_work();
            if !self.signal.is_woken.load(Relaxed) {
                return None;
            }
        }
    }
}

/// Holds up the runtime until its one blocking thread has done all that it was given.
pub(super) fn finish_blocking_work() {
    let (done, wait) = mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || drop(done));
    let _ = wait.recv();
}

/// The controls of a client's worker, for one step.
pub(super) struct Worker<'a> {
    client: usize,
    troubles: &'a [Trouble],
    pub(super) passed: Passed,
    stops: UnboundedReceiver<Stop>,
    pauses: UnboundedReceiver<Pause>,
    waiting: Option<Waiting>,
}

enum Waiting {
    AtGate(Stop),
    Paused(Pause),
}

impl Worker<'_> {
    /// Lets it run until it has to wait.
    async fn run(&mut self) {
        self.waiting = tokio::select! {
            biased;
            stop = self.stops.recv() => stop.map(Waiting::AtGate),
            pause = self.pauses.recv() => pause.map(Waiting::Paused),
        };
    }

    fn is_paused(&mut self) -> bool {
        self.waiting =
            self.waiting.take().or_else(|| self.pauses.try_recv().ok().map(Waiting::Paused));
        matches!(self.waiting, Some(Waiting::Paused(_)))
    }
}

impl World {
    pub(super) fn control_worker<'a>(&self, client: usize, troubles: &'a [Trouble]) -> Worker<'a> {
        let (stops, pauses) =
            (self.arm_remote(client, troubles), self.clients[client].clock.hold());
        Worker { client, troubles, passed: Passed::default(), stops, pauses, waiting: None }
    }

    /// A call that only mirrors, prompts the worker and waits for its answer.
    pub(super) fn prompt(&self, client: usize) -> Verdict<Call<stash_engine::Result<Reply<()>>>> {
        let (session, name) = (self.clients[client].session.clone(), name()?);
        Ok(Call::new(async move { session.query(&name, |_| Ok(())).await }))
    }

    /// Runs a call to its end, unless the worker comes first to the gate with the number `until`.
    pub(super) async fn drive<T>(
        &mut self,
        worker: &mut Worker<'_>,
        mut call: Call<T>,
        until: Option<usize>,
    ) -> Verdict<Option<T>> {
        loop {
            if let Some(value) = call.advance() {
                return Ok(Some(value));
            }
            if matches!(worker.waiting, Some(Waiting::AtGate(_)))
                && until == Some(worker.passed.gates)
            {
                return Ok(None);
            }
            self.resume(worker).await?;
            tokio::select! {
                biased;
                () = worker.run() => {}
                () = call.signal.notify.notified() => {}
            }
        }
    }

    /// Ends the troubles, and has the worker go on until it has nothing left to do.
    pub(super) async fn drain(&mut self, worker: &mut Worker<'_>) -> Verdict {
        worker.troubles = &[];
        self.clear_faults();
        for _ in 0..MAX_PAUSES {
            if worker.is_paused() {
                self.resume(worker).await?;
                let _ = tokio::time::timeout(SILENCE, worker.run()).await;
                continue;
            }
            let reply = self.drive(worker, self.prompt(worker.client)?, None).await?;
            if reply.transpose()?.is_some_and(|reply| reply.sync == SyncState::Synced) {
                return Ok(());
            }
            if !worker.is_paused() {
                return self.outwait(worker).await;
            }
        }
        Err(format!("the worker has not synced after {MAX_PAUSES} pauses").into())
    }

    /// Waits for a worker that a call has given up on, as one does when the machine is overloaded.
    async fn outwait(&mut self, worker: &mut Worker<'_>) -> Verdict {
        loop {
            self.resume(worker).await?;
            let is_silent = tokio::time::timeout(SILENCE, worker.run()).await.is_err();
            if is_silent && !self.clients[worker.client].gate.in_call.load(Relaxed) {
                return Ok(());
            }
        }
    }

    async fn resume(&mut self, worker: &mut Worker<'_>) -> Verdict {
        match worker.waiting.take() {
            Some(Waiting::AtGate(stop)) => {
                let Worker { client, troubles, passed, .. } = worker;
                let order = self.at_gate(*client, troubles, &stop, passed).await?;
                let _ = stop.resume.send(order);
            }
            Some(Waiting::Paused(pause)) => drop(pause),
            None => {}
        }
        Ok(())
    }
}
