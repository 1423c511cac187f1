//! How long to wait before trying again.

use std::time::Duration;

use tokio::time::Instant;

/// Waits that double from one time up to thirty, and start over after a calm spell.
pub(crate) struct Backoff {
    first: Duration,
    /// The last wait before its jitter, and when it ended.
    last: Option<(Duration, Instant)>,
}

impl Backoff {
    pub(crate) fn new(first: Duration) -> Self {
        Self { first, last: None }
    }

    /// Up to a quarter is taken off at random, so that machines do not all return to a hub at once.
    pub(crate) fn next(&mut self) -> Duration {
        let longest = self.first * 30;
        let full = match self.last {
            Some((last, ended)) if ended.elapsed() < longest * 2 => (last * 2).min(longest),
            _ => self.first,
        };
        let chance = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        let wait = full.mul_f64(1.0 - chance / 4.0);
        self.last = Some((full, Instant::now() + wait));
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn waits_double_to_a_limit_with_jitter_and_start_over_after_calm() {
        let mut backoff = Backoff::new(Duration::from_secs(1));
        let mut waits = Vec::new();
        for full in [1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0] {
            let wait = backoff.next();
            assert!((full * 0.75..=full).contains(&wait.as_secs_f64()), "{wait:?} for {full}");
            tokio::time::sleep(wait).await;
            waits.push(wait);
        }
        assert_ne!(waits[5], waits[6]);
        tokio::time::sleep(Duration::from_secs(61)).await;
        assert!(backoff.next() <= Duration::from_secs(1));
    }
}
