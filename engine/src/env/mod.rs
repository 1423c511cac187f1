//! Time and randomness, behind traits so that a test can replay a run; and threads.

mod threads;

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;

pub(crate) use self::threads::{
    Blocking, batches, beside, blocking, end_idle_threads, on_all_cores, overlapped,
};

/// The source of timestamps and of the pauses between sync attempts.
///
/// A wrong clock loses nothing. It mislabels history, and may change which of two files created at
/// one path keeps it.
#[async_trait]
pub trait Clock: Send + Sync {
    /// The time of day.
    fn now(&self) -> SystemTime;

    /// Resolves once `duration` has passed.
    async fn sleep(&self, duration: Duration);
}

/// The source of document ids, actors and jitter. Two homes must never draw the same sequence.
pub trait Entropy: Send + Sync {
    /// 128 random bits.
    fn next(&self) -> u128;
}

/// The operating system's clock, with Tokio's timers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A generator that the operating system seeds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SystemEntropy;

impl Entropy for SystemEntropy {
    fn next(&self) -> u128 {
        rand::random()
    }
}

/// A home's time and randomness.
#[derive(Clone)]
pub(crate) struct Env {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) entropy: Arc<dyn Entropy>,
}

/// Milliseconds since the Unix epoch, and zero before it.
pub(crate) fn millis(time: SystemTime) -> i64 {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
}

/// The inverse of [`millis`], held within the years that every platform and calendar can show.
pub(crate) fn from_millis(millis: i64) -> SystemTime {
    const YEAR_9000: i64 = 221_845_392_000_000;
    UNIX_EPOCH + Duration::from_millis(millis.clamp(0, YEAR_9000).unsigned_abs())
}
