//! When to try again after a failure, and how long to wait first.

use std::time::Duration;

use crate::env::Env;
use crate::model::{Error, Progress, ProgressEvent, RemoteErrorKind, Result};

const NETWORK_ATTEMPTS: u32 = 3;

/// Losing a race means that someone else got on, so it is worth many more tries.
const RACE_ATTEMPTS: u32 = 50;
const QUICK_RACE_ATTEMPTS: u32 = 500;
const LIMIT_ATTEMPTS: u32 = 20;

/// The longest pause that a server is granted.
pub(super) const MAX_PAUSE: Duration = Duration::from_secs(2 * 60 * 60);

/// The pause for a rate limit that names none.
pub(super) const DEFAULT_PAUSE: Duration = Duration::from_secs(60);

/// The failures so far of one piece of work, by class.
#[derive(Debug, Default)]
pub(super) struct Retry {
    network: u32,
    races: u32,
    limits: u32,
}

impl Retry {
    /// Counts a failure. Returns the pause before the next attempt, or `None` to give up.
    pub(super) fn after(&mut self, error: &Error, random: u128) -> Option<Duration> {
        let fraction = f64::from(random as u32) / f64::from(u32::MAX);
        let doubling = |first: f64, failures: u32, most: f64| {
            Duration::from_secs_f64((first * 2f64.powf(f64::from(failures - 1))).min(most))
        };
        let count = |failures: &mut u32, attempts| {
            *failures += 1;
            (*failures < attempts).then_some(*failures)
        };
        Some(match error.remote_kind()? {
            RemoteErrorKind::Network => {
                let failures = count(&mut self.network, NETWORK_ATTEMPTS)?;
                doubling(1.0, failures, 30.0).mul_f64(1.0 + fraction / 4.0)
            }
            // Wholly random, so that rivals who collided once spread out.
            RemoteErrorKind::LostRace if matches!(error, Error::Remote(it) if it.is_quick()) => {
                let failures = count(&mut self.races, QUICK_RACE_ATTEMPTS)?;
                doubling(0.02, failures, 0.1).mul_f64(fraction)
            }
            RemoteErrorKind::LostRace => {
                let failures = count(&mut self.races, RACE_ATTEMPTS)?;
                doubling(0.05, failures, 2.0).mul_f64(fraction)
            }
            RemoteErrorKind::RateLimited(asked) => {
                let failures = count(&mut self.limits, LIMIT_ATTEMPTS)?;
                let guessed = || doubling(DEFAULT_PAUSE.as_secs_f64(), failures, 15.0 * 60.0);
                asked.unwrap_or_else(guessed).min(MAX_PAUSE)
                    + Duration::from_secs(1).mul_f64(0.01 + fraction)
            }
            _ => return None,
        })
    }
}

/// Repeats `attempt` for as long as the policy allows.
pub(crate) async fn retrying<T, F: Future<Output = Result<T>>>(
    env: &Env,
    progress: &Progress,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut retry = Retry::default();
    loop {
        let error = match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let Some(delay) = retry.after(&error, env.entropy.next()) else { return Err(error) };
        if error.remote_kind() != Some(RemoteErrorKind::LostRace) {
            progress.report(ProgressEvent::Waiting { delay, reason: &error.to_string() });
        }
        env.clock.sleep(delay).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::RemoteError;

    fn pauses(error: RemoteError, random: u128) -> Vec<u128> {
        let (mut retry, error) = (Retry::default(), Error::from(error));
        std::iter::from_fn(|| retry.after(&error, random)).map(|pause| pause.as_millis()).collect()
    }

    #[test]
    fn a_network_failure_gets_three_attempts_with_doubling_pauses() {
        assert_eq!(pauses(RemoteError::network(""), 0), [1000, 2000]);
        assert_eq!(pauses(RemoteError::network(""), u128::MAX), [1250, 2500]);
    }

    #[test]
    fn a_lost_race_gets_many_short_pauses() {
        let pauses = pauses(RemoteError::lost_race(), u128::MAX);
        assert_eq!((pauses.len(), pauses[0], pauses[48]), (49, 50, 2000));
        let quick = self::pauses(RemoteError::lost_quick_race(), u128::MAX);
        assert_eq!((quick.len(), quick[0], quick[48]), (499, 20, 100));
    }

    #[test]
    fn a_rate_limit_waits_as_asked_or_backs_off_from_a_minute() {
        let asked = Some(Duration::from_secs(7));
        assert_eq!(pauses(RemoteError::rate_limited(asked, ""), 0)[..2], [7010, 7010]);
        assert_eq!(pauses(RemoteError::rate_limited(None, ""), 0)[..2], [60_010, 120_010]);
    }

    #[test]
    fn a_refusal_is_not_retried() {
        for error in [RemoteError::auth(""), RemoteError::not_found(""), RemoteError::rejected("")]
        {
            assert_eq!(pauses(error, 0), []);
        }
    }
}
