//! Which phone is notified of what, and when: a state machine that is given the time.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::Instant;

const PROGRESS_EVERY: Duration = Duration::from_secs(300);
const OFFLINE_AFTER: Duration = Duration::from_secs(30);

/// How long a phone's word that the app is visible holds.
const FRESH: Duration = Duration::from_secs(25);

/// Something that happened, with the id of the session, machine or phone that it happened to.
#[derive(Clone, Copy)]
pub(crate) enum Signal<'a> {
    Busy(&'a str),
    /// A message was written or added to.
    Worked(&'a str),
    /// No turn is under way. This may be said any number of times.
    Finished(&'a str),
    /// A person has stopped the turn, or deleted the session.
    Dropped(&'a str),
    /// A request that was not open before.
    Asked {
        session: &'a str,
        request: &'a str,
    },
    Online(&'a str),
    Offline(&'a str),
    Enrolled(&'a str),
    /// Whether the app is on screen, and the number of the last event that it has had.
    Visible(&'a str, bool, u64),
    /// A phone's socket has closed.
    Left(&'a str),
    Revoked(&'a str),
    Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Topic {
    Request { session: String, request: String },
    Finished(String),
    Progress(String),
    Offline(String),
}

#[derive(Default)]
pub(crate) struct Rules {
    /// For each session with a turn under way, when that began or was last notified.
    turns: HashMap<String, Instant>,
    /// When each machine went offline, until that is notified.
    away: BTreeMap<String, Instant>,
    phones: BTreeMap<String, Phone>,
}

#[derive(Default)]
struct Phone {
    visible_until: Option<Instant>,
    /// What was suppressed, with the number of its event. A phone can go into a pocket or lose the
    /// network while an event is on its way, so each stays until the app says that it has had it.
    held: Vec<(u64, Topic)>,
}

impl Rules {
    /// Gives what to send now, and to which phones. `event` is the number of the newest one.
    pub(crate) fn step(
        &mut self,
        signal: Signal<'_>,
        event: u64,
        now: Instant,
    ) -> Vec<(String, Topic)> {
        let topics = self.topics(signal, now);
        let mut due = Vec::new();
        for (id, Phone { visible_until, held }) in &mut self.phones {
            if visible_until.is_some_and(|until| now < until) {
                let lasting = topics.iter().filter(|it| !matches!(it, Topic::Progress(_)));
                held.extend(lasting.map(|topic| (event, topic.clone())));
            } else {
                let missed = held.drain(..).map(|(_, topic)| topic);
                due.extend(missed.chain(topics.clone()).map(|topic| (id.clone(), topic)));
            }
        }
        due
    }

    fn topics(&mut self, signal: Signal<'_>, now: Instant) -> Vec<Topic> {
        let mut topics = Vec::new();
        match signal {
            Signal::Busy(session) => drop(self.turns.entry(session.to_owned()).or_insert(now)),
            Signal::Worked(session) => {
                let told = self.turns.get_mut(session);
                if let Some(told) = told.filter(|told| now >= **told + PROGRESS_EVERY) {
                    *told = now;
                    topics.push(Topic::Progress(session.to_owned()));
                }
            }
            Signal::Finished(session) => {
                topics.extend(
                    self.turns.remove(session).map(|_| Topic::Finished(session.to_owned())),
                );
            }
            Signal::Dropped(session) => drop(self.turns.remove(session)),
            Signal::Asked { session, request } => {
                if let Some(told) = self.turns.get_mut(session) {
                    *told = now;
                }
                let (session, request) = (session.to_owned(), request.to_owned());
                topics.push(Topic::Request { session, request });
            }
            Signal::Online(machine) => drop(self.away.remove(machine)),
            Signal::Offline(machine) => drop(self.away.insert(machine.to_owned(), now)),
            Signal::Enrolled(phone) => drop(self.phones.insert(phone.to_owned(), Phone::default())),
            Signal::Visible(phone, is_visible, had) => {
                if let Some(phone) = self.phones.get_mut(phone) {
                    phone.visible_until = is_visible.then(|| now + FRESH);
                    phone.held.retain(|(event, _)| *event > had);
                }
            }
            Signal::Left(phone) => {
                if let Some(phone) = self.phones.get_mut(phone) {
                    phone.visible_until = None;
                }
            }
            Signal::Revoked(device) => {
                self.phones.remove(device);
                self.away.remove(device);
            }
            Signal::Tick => {
                let gone = self.away.extract_if(.., |_, since| now >= *since + OFFLINE_AFTER);
                topics.extend(gone.map(|(machine, _)| Topic::Offline(machine)));
            }
        }
        topics
    }
}

#[cfg(test)]
mod tests {
    use super::Signal::*;
    use super::*;

    const ASKED: Signal<'_> = Asked { session: "s", request: "r" };

    /// Plays signals at their seconds to a hub that has the phone `a` and an event a second.
    /// Gives `SECOND PHONE TOPIC`.
    fn sent(story: &[(u64, Signal<'_>)]) -> Vec<String> {
        let (mut rules, start) = (Rules::default(), Instant::now());
        let mut sent = Vec::new();
        for &(second, signal) in [(0, Enrolled("a"))].iter().chain(story) {
            for (phone, topic) in rules.step(signal, second, start + Duration::from_secs(second)) {
                let topic = format!("{topic:?}");
                sent.push(format!("{second} {phone} {}", topic.split(['(', ' ']).next().unwrap()));
            }
        }
        sent
    }

    #[test]
    fn every_request_goes_at_once_to_every_phone_that_is_not_revoked() {
        let story = [(0, Enrolled("b")), (1, ASKED), (1, Revoked("a")), (1, ASKED)];
        assert_eq!(sent(&story), ["1 a Request", "1 b Request", "1 b Request"]);
    }

    #[test]
    fn a_turn_finishes_once_and_not_if_it_was_old_or_stopped() {
        let (busy, done) = (Busy("s"), Finished("s"));
        let story = [(0, done), (1, busy), (2, busy), (3, done), (4, done), (5, busy), (6, done)];
        assert_eq!(sent(&story), ["3 a Finished", "6 a Finished"]);
        assert_eq!(sent(&[(0, busy), (1, Dropped("s")), (2, done)]), [""; 0]);
    }

    #[test]
    fn progress_needs_work_and_five_minutes_without_other_news() {
        let (busy, work) = (Busy("s"), Worked("s"));
        let story = [(0, busy), (200, busy), (299, work), (300, work), (599, work), (700, Tick)];
        assert_eq!(sent(&story), ["300 a Progress"]);
        let story = [(0, busy), (200, ASKED), (499, work), (500, work), (900, Worked("idle"))];
        assert_eq!(sent(&story), ["200 a Request", "500 a Progress"]);
    }

    #[test]
    fn a_machine_is_offline_once_after_thirty_seconds_unless_it_returns() {
        assert_eq!(
            sent(&[(0, Offline("m")), (29, Tick), (30, Tick), (99, Tick)]),
            ["30 a Offline"]
        );
        let story =
            [(0, Offline("m")), (20, Online("m")), (25, Offline("m")), (54, Tick), (55, Tick)];
        assert_eq!(sent(&story), ["55 a Offline"]);
        assert_eq!(sent(&[(0, Offline("m")), (1, Revoked("m")), (60, Tick)]), [""; 0]);
    }

    #[test]
    fn only_a_fresh_signal_suppresses_and_only_on_its_own_phone() {
        let [shown, again] = [0, 10].map(|had| Visible("a", true, had));
        let story = [(0, Enrolled("b")), (0, shown), (5, ASKED), (10, again), (99, Tick)];
        assert_eq!(sent(&story), ["5 b Request"]);
        assert_eq!(sent(&[(0, shown), (25, ASKED)]), ["25 a Request"]);
        assert_eq!(sent(&[(0, shown), (1, Visible("a", false, 1)), (2, ASKED)]), ["2 a Request"]);
        assert_eq!(sent(&[(0, shown), (1, Left("a")), (2, ASKED)]), ["2 a Request"]);
    }

    #[test]
    fn what_was_suppressed_is_sent_if_the_phone_is_not_heard_from_again() {
        let (shown, hidden) = (Visible("a", true, 0), Visible("a", false, 5));
        assert_eq!(
            sent(&[(0, shown), (5, ASKED), (24, Tick), (25, Tick), (26, Tick)]),
            ["25 a Request"]
        );
        assert_eq!(sent(&[(0, shown), (5, ASKED), (6, Left("a"))]), ["6 a Request"]);
        assert_eq!(sent(&[(0, shown), (5, ASKED), (6, hidden), (7, Left("a"))]), [""; 0]);
    }

    #[test]
    fn what_was_on_its_way_as_the_app_left_the_screen_is_sent() {
        let (shown, hidden) = (Visible("a", true, 4), Visible("a", false, 4));
        assert_eq!(sent(&[(4, shown), (5, ASKED), (6, hidden)]), ["6 a Request"]);
        assert_eq!(sent(&[(4, shown), (5, ASKED), (6, shown), (7, Left("a"))]), ["7 a Request"]);
    }
}
