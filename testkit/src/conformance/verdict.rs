//! How a check is run, and how it says which rule was broken.

use std::fmt::{self, Debug, Display};
use std::time::Duration;

use stash_engine::provider::{RemoteErrorKind, RemoteResult};

use super::Fixture;

/// Far longer than any check takes, so that only a provider that hangs meets it.
const PATIENCE: Duration = Duration::from_secs(600);

/// The outcome of a check.
pub type Verdict<T = ()> = Result<T, Violation>;

/// A rule that a provider broke, with what it did instead.
pub struct Violation {
    pub(super) rule: &'static str,
    found: String,
}

impl Violation {
    pub(super) fn new(rule: &'static str, found: impl Display) -> Self {
        Self { rule, found: found.to_string() }
    }
}

// The test harness shows a returned error through `Debug`.
impl Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "broken rule: {}\n  found: {}", self.rule, self.found)
    }
}

/// Runs one check against a new fixture, on a runtime of its own.
pub fn run<F: IntoFuture<Output = Fixture>>(
    fixture: impl FnOnce() -> F,
    check: impl AsyncFnOnce(&Fixture) -> Verdict,
) -> Verdict {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build();
    runtime.or_broken("the suite can start a runtime")?.block_on(async {
        let fixture = fixture().await;
        let verdict = tokio::time::timeout(PATIENCE, check(&fixture)).await;
        verdict.or_broken("every request has a deadline")?
    })
}

/// Turns a failure into a violation of the rule that it breaks.
pub(super) trait OrBroken<T> {
    fn or_broken(self, rule: &'static str) -> Verdict<T>;
}

impl<T, E: Debug> OrBroken<T> for Result<T, E> {
    fn or_broken(self, rule: &'static str) -> Verdict<T> {
        self.map_err(|error| Violation::new(rule, format_args!("{error:?}")))
    }
}

pub(super) fn holds(rule: &'static str, condition: bool, found: impl Display) -> Verdict {
    if condition { Ok(()) } else { Err(Violation::new(rule, found)) }
}

pub(super) fn equal<T: PartialEq + Debug>(rule: &'static str, found: T, due: T) -> Verdict {
    holds(rule, found == due, format_args!("{found:?} in place of {due:?}"))
}

pub(super) fn fails<T: Debug>(
    rule: &'static str,
    result: RemoteResult<T>,
    kind: RemoteErrorKind,
) -> Verdict {
    let as_due = result.as_ref().is_err_and(|error| error.kind() == kind);
    holds(rule, as_due, format_args!("{result:?} in place of a {kind:?} error"))
}

/// The value, or `None` if the call lost a race.
pub(super) fn unless_lost<T>(result: RemoteResult<T>) -> RemoteResult<Option<T>> {
    match result {
        Err(error) if error.kind() == RemoteErrorKind::LostRace => Ok(None),
        other => other.map(Some),
    }
}
