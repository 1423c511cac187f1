//! The limits on getting in: how often codes may be guessed, and which machines await a phone.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// How long an enrolment code or a pairing code lasts.
pub(crate) const CODE_LIFE: Duration = Duration::from_secs(300);

/// How long a machine's code stays good after it last asked whether a phone has given it.
const SILENCE: Duration = Duration::from_secs(10);
const MAX_PENDING: usize = 20;

pub(crate) struct Admission {
    pub(crate) enrolment_guesses: Guesses,
    pub(crate) pairing_guesses: Guesses,
    pub(crate) pairings: Pairings,
}

impl Admission {
    pub(crate) fn new() -> Self {
        Self {
            // Strangers can use these up, so they come back soon. The code is long enough for that.
            enrolment_guesses: Guesses::new(20, Duration::from_secs(60)),
            pairing_guesses: Guesses::new(10, CODE_LIFE),
            pairings: Pairings::default(),
        }
    }
}

/// A cap on wrong guesses in any period of time. All callers share it, since behind a proxy they
/// all have one address.
pub(crate) struct Guesses {
    allowed: usize,
    period: Duration,
    made: VecDeque<Instant>,
}

impl Guesses {
    fn new(allowed: usize, period: Duration) -> Self {
        Self { allowed, period, made: VecDeque::new() }
    }

    /// Counts a guess before it is checked, so that many at once cannot pass the cap. The error is
    /// the time until another is allowed.
    pub(crate) fn spend(&mut self, now: Instant) -> Result<(), Duration> {
        self.made.retain(|&made| now < made + self.period);
        match self.made.front() {
            Some(&oldest) if self.made.len() >= self.allowed => Err(oldest + self.period - now),
            _ => {
                self.made.push_back(now);
                Ok(())
            }
        }
    }

    /// Takes back a guess that was right.
    pub(crate) fn refund(&mut self) {
        self.made.pop_back();
    }
}

/// A machine that has asked to be paired.
#[derive(Clone)]
pub(crate) struct Applicant {
    pub(crate) name: String,
    /// The hash of its key.
    pub(crate) credential: String,
}

#[derive(Default)]
pub(crate) struct Pairings(Vec<Pending>);

struct Pending {
    applicant: Applicant,
    /// The hash of its code, until a phone has given that.
    code: Option<String>,
    expires: Instant,
    heard: Instant,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Unopened {
    Full,
    CodeInUse,
}

impl Pairings {
    pub(crate) fn open(
        &mut self,
        applicant: Applicant,
        code: String,
        now: Instant,
    ) -> Result<(), Unopened> {
        let live = self.live(now);
        if live.len() >= MAX_PENDING {
            return Err(Unopened::Full);
        }
        if live.iter().any(|pending| pending.code.as_ref() == Some(&code)) {
            return Err(Unopened::CodeInUse);
        }
        live.push(Pending { applicant, code: Some(code), expires: now + CODE_LIFE, heard: now });
        Ok(())
    }

    /// Uses up a code, unless its machine has stopped waiting and so would never connect.
    ///
    /// The machine stays pending until [`close`](Self::close), so that it is not
    /// taken for a stranger while it is being stored.
    pub(crate) fn claim(&mut self, code: &str, now: Instant) -> Option<Applicant> {
        let pending = self
            .live(now)
            .iter_mut()
            .find(|it| it.code.as_deref() == Some(code) && now < it.heard + SILENCE)?;
        pending.code = None;
        pending.expires = now + CODE_LIFE;
        Some(pending.applicant.clone())
    }

    pub(crate) fn is_pending(&mut self, credential: &str, now: Instant) -> bool {
        let own = self.live(now).iter_mut().find(|it| it.applicant.credential == credential);
        own.map(|pending| pending.heard = now).is_some()
    }

    pub(crate) fn close(&mut self, credential: &str) {
        self.0.retain(|pending| pending.applicant.credential != credential);
    }

    fn live(&mut self, now: Instant) -> &mut Vec<Pending> {
        self.0.retain(|pending| now < pending.expires);
        &mut self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn applicant(key: &str) -> Applicant {
        Applicant { name: "desk".to_owned(), credential: key.to_owned() }
    }

    #[test]
    fn only_wrong_guesses_count_and_each_lapses_in_its_turn() {
        let (mut guesses, start) = (Guesses::new(2, 10 * SECOND), Instant::now());
        guesses.spend(start).unwrap();
        guesses.spend(start + SECOND).unwrap();
        guesses.refund();
        guesses.spend(start + 4 * SECOND).unwrap();
        assert_eq!(guesses.spend(start + 7 * SECOND), Err(3 * SECOND));
        guesses.spend(start + 10 * SECOND).unwrap();
        assert_eq!(guesses.spend(start + 10 * SECOND), Err(4 * SECOND));
    }

    #[test]
    fn two_machines_never_share_a_code_and_a_claimed_one_is_still_known() {
        let (mut pairings, now) = (Pairings::default(), Instant::now());
        pairings.open(applicant("a"), "1".to_owned(), now).unwrap();
        assert_eq!(pairings.open(applicant("b"), "1".to_owned(), now), Err(Unopened::CodeInUse));
        assert!(pairings.claim("1", now + SILENCE).is_none(), "the machine has fallen silent");
        assert!(pairings.is_pending("a", now + CODE_LIFE - 2 * SECOND));
        assert_eq!(pairings.claim("1", now + CODE_LIFE - SECOND).unwrap().credential, "a");
        assert!(pairings.claim("1", now).is_none());
        assert!(pairings.is_pending("a", now + CODE_LIFE));
    }
}
