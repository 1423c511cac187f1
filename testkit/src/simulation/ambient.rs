//! A clock and a source of randomness that make a run repeatable.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha1::{Digest, Sha1};
use stash_engine::provider::async_trait;
use stash_engine::{Clock, Entropy};
use tokio::sync::{mpsc, oneshot};

/// A clock that moves only when told to, or when someone sleeps on it, which then takes no time.
#[derive(Debug, Default)]
pub struct SimulatedClock {
    elapsed_millis: Arc<AtomicU64>,
    behind: Duration,
}

impl SimulatedClock {
    /// Moves the time on.
    pub fn advance(&self, duration: Duration) {
        self.elapsed_millis.fetch_add(duration.as_millis() as u64, Ordering::Relaxed);
    }

    /// A clock that moves with this one, but is slow by `behind`.
    pub fn skewed(&self, behind: Duration) -> Self {
        Self { elapsed_millis: self.elapsed_millis.clone(), behind }
    }
}

#[async_trait]
impl Clock for SimulatedClock {
    fn now(&self) -> SystemTime {
        const START: Duration = Duration::from_secs(1_800_000_000);
        UNIX_EPOCH + START + Duration::from_millis(self.elapsed_millis.load(Ordering::Relaxed))
            - self.behind
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }
}

/// A background task's sleep, which lasts until this is dropped.
pub(super) type Pause = oneshot::Sender<()>;

/// One process's clock, on which a script can keep background tasks asleep.
pub(super) struct ProcessClock {
    time: SimulatedClock,
    pauses: Mutex<Option<mpsc::UnboundedSender<Pause>>>,
}

impl ProcessClock {
    pub(super) fn new(time: SimulatedClock) -> Self {
        Self { time, pauses: Mutex::default() }
    }

    /// Hands over each sleep of a spawned task, for as long as the receiver lives.
    pub(super) fn hold(&self) -> mpsc::UnboundedReceiver<Pause> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.pauses.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
        receiver
    }
}

#[async_trait]
impl Clock for ProcessClock {
    fn now(&self) -> SystemTime {
        self.time.now()
    }

    async fn sleep(&self, duration: Duration) {
        let pauses = self.pauses.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(pauses) = pauses.filter(|_| tokio::task::try_id().is_some()) {
            let (pause, ended) = oneshot::channel();
            drop(pauses.send(pause));
            let _ = ended.await;
        }
        self.time.advance(duration);
    }
}

/// A sequence of random numbers that its seed fixes.
#[derive(Debug)]
pub struct SeededEntropy {
    seed: u128,
    drawn: AtomicU64,
}

impl SeededEntropy {
    /// Each home needs a seed of its own.
    pub fn new(seed: u128) -> Self {
        Self { seed, drawn: AtomicU64::new(0) }
    }
}

impl Entropy for SeededEntropy {
    fn next(&self) -> u128 {
        let drawn = self.drawn.fetch_add(1, Ordering::Relaxed);
        let hash = Sha1::digest(format!("{} {drawn}", self.seed));
        hash.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte))
    }
}
