//! Taking times.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// The times of one kind of work.
#[derive(Clone, Default)]
pub(crate) struct Times(Vec<Duration>);

impl Times {
    pub(crate) fn take<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (value, time) = timed(work)?;
        self.0.push(time);
        Ok(value)
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub(crate) fn percentile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort_unstable();
        sorted.get(sorted.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default()
    }
}

pub(crate) fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    work().map(|value| (value, start.elapsed()))
}

/// Does each numbered step on every contender, in turns of a few steps, so that a slow moment of
/// the machine falls on all alike. Returns their medians.
pub(crate) fn in_turns<C>(
    contenders: &mut [C],
    steps: usize,
    mut step: impl FnMut(&mut C, usize) -> Result<()>,
) -> Result<Vec<Duration>> {
    let mut times = vec![Times::default(); contenders.len()];
    let numbers: Vec<usize> = (0..steps).collect();
    for turn in numbers.chunks(steps.div_ceil(10)) {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            turn.iter().try_for_each(|number| times.take(|| step(contender, *number)))?;
        }
    }
    Ok(times.iter().map(Times::median).collect())
}

/// Waits for a condition, to the millisecond.
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) -> Result<()> {
    let started = Instant::now();
    while !condition() {
        ensure!(started.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}
