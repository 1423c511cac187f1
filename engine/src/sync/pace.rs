//! Keeps a process's pushes within each provider's budget.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::provider::Budget;

/// For each provider, the time at which its budget will be whole again.
#[derive(Debug, Default)]
pub(super) struct Pacer(Mutex<HashMap<String, SystemTime>>);

impl Pacer {
    /// How long until the budget allows a push. `None` if it does now.
    pub(super) fn wait(&self, prefix: &str, budget: Budget, now: SystemTime) -> Option<Duration> {
        let allowed = budget.interval * budget.burst.saturating_sub(1);
        self.debt(prefix, budget, now).checked_sub(allowed).filter(|wait| !wait.is_zero())
    }

    pub(super) fn spend(&self, prefix: &str, budget: Budget, now: SystemTime) {
        let whole_at = now + self.debt(prefix, budget, now) + budget.interval;
        self.0.lock().insert(prefix.to_owned(), whole_at);
    }

    /// Capped, so that neither explicit syncs nor a clock set back can hold pushes up for long.
    fn debt(&self, prefix: &str, budget: Budget, now: SystemTime) -> Duration {
        let mut providers = self.0.lock();
        let Some(whole_at) = providers.get_mut(prefix) else { return Duration::ZERO };
        *whole_at = (*whole_at).min(now + budget.interval * budget.burst.max(1));
        whole_at.duration_since(now).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_then_one_push_each_interval() {
        let (pacer, budget) = (Pacer::default(), Budget::new(3, Duration::from_secs(10)));
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        let mut pushes = Vec::new();
        for second in 0..40 {
            if pacer.wait("a", budget, at(second)).is_none() {
                pacer.spend("a", budget, at(second));
                pushes.push(second);
            }
        }
        assert_eq!(pushes, [0, 1, 2, 10, 20, 30]);
        assert_eq!(pacer.wait("b", budget, at(39)), None);
    }
}
