//! GitHub's rate limits for one account.

use std::collections::VecDeque;
use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
pub(super) const PRIMARY_PER_HOUR: usize = 5000;
const WRITES: [(usize, Duration); 2] = [(80, MINUTE), (500, HOUR)];

/// Times are durations since the Unix epoch.
#[derive(Debug, Default)]
pub(super) struct Limits {
    pub(super) lifted: bool,
    rest: Quota,
    graphql: Quota,
    writes: VecDeque<Duration>,
    paused_until: Duration,
}

/// The primary limit, which starts afresh an hour after its first use.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Quota {
    pub(super) used: usize,
    pub(super) reset: Duration,
}

pub(super) enum Exceeded {
    Primary,
    Secondary { retry_after: Duration },
}

impl Limits {
    pub(super) fn quota(&mut self, graphql: bool, now: Duration) -> &mut Quota {
        let quota = if graphql { &mut self.graphql } else { &mut self.rest };
        if now >= quota.reset {
            *quota = Quota { used: 0, reset: Duration::from_secs(now.as_secs()) + HOUR };
        }
        quota
    }

    pub(super) fn exhaust(&mut self, graphql: bool, now: Duration, wait: Duration) {
        let reset = Duration::from_secs((now + wait).as_secs());
        *self.quota(graphql, now) = Quota { used: PRIMARY_PER_HOUR, reset };
    }

    pub(super) fn pause(&mut self, until: Duration) {
        self.paused_until = until;
    }

    /// Lets a request in, and counts it if it is a write.
    pub(super) fn admit(&mut self, graphql: bool, write: bool, now: Duration) -> Option<Exceeded> {
        if self.quota(graphql, now).used >= PRIMARY_PER_HOUR {
            return Some(Exceeded::Primary);
        }
        let mut free_at = self.paused_until;
        if write && !self.lifted {
            for (most, window) in WRITES {
                let oldest = self.writes.get(most - 1);
                free_at = free_at.max(oldest.map_or(Duration::ZERO, |time| *time + window));
            }
        }
        if now < free_at {
            return Some(Exceeded::Secondary { retry_after: free_at - now });
        }
        if write {
            self.writes.push_front(now);
            self.writes.truncate(WRITES[1].0);
        }
        None
    }

    pub(super) fn charge(&mut self, graphql: bool, now: Duration) {
        self.quota(graphql, now).used += usize::from(!self.lifted);
    }
}
