//! Random scripts for several clients on one remote, and the checks that none lost a write.
//!
//! Clients edit a few colliding paths, sync through faults and through each other, restart, join
//! late and are copied, while agents call their sessions and people edit plain files. Every insertion
//! is a unique tag, so once all is quiet a ledger can say which tags must be there exactly once and
//! which must be gone: replicas that all lost the same edit would agree with each other, but not
//! with the ledger.
//!
//! A run is fixed by its seed, and a failing script is shrunk before it is reported. Two variables
//! steer it: `STASH_SEED` (default 1) and `STASH_SCRIPTS`, the number of scripts.

mod acting;
mod ambient;
mod callers;
mod editing;
mod files;
mod gate;
mod host;
mod ledger;
mod people;
mod pointed;
mod programs;
mod script;
mod syncing;
mod verdict;
mod worker;
mod world;

use std::sync::Arc;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

#[doc(hidden)]
pub use self::ambient::SeededEntropy;
pub use self::ambient::SimulatedClock;
pub use self::host::Stage;
use self::world::World;

/// Why a script failed.
#[doc(hidden)]
pub type Verdict<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs `scripts` scripts, each on a fresh stage that `stage` builds around the simulated clock.
///
/// It starts a Tokio runtime for each script, so call it from a plain `#[test]`.
///
/// # Panics
///
/// If a check fails, with the seed and the smallest script that fails too. Also if one of the two
/// variables is not a number.
pub fn run(scripts: u32, stage: impl AsyncFn(Arc<SimulatedClock>) -> Stage) {
    explore(scripts, &script::scripts(), async |script| {
        let clock = Arc::new(SimulatedClock::default());
        let mut world = World::new(stage(clock.clone()).await, clock, &script).await?;
        for step in &script.steps {
            world.take(step).await?;
        }
        world.judge().await
    });
}

/// Plays scripts of any kind, with the seeding and shrinking of [`run`].
#[doc(hidden)]
#[expect(clippy::panic, reason = "that is how a test fails")]
pub fn explore<S: Strategy>(scripts: u32, strategy: &S, play: impl AsyncFn(S::Value) -> Verdict) {
    let seed = setting("STASH_SEED").unwrap_or(1);
    let config = Config {
        cases: setting("STASH_SCRIPTS").unwrap_or(scripts),
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 400,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(strategy, |script| {
        // One blocking thread makes the order of blocking work, and so every await, repeatable.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let verdict = runtime.max_blocking_threads(1).enable_all().build()?.block_on(play(script));
        verdict.map_err(|why| TestCaseError::fail(why.to_string()))
    });
    if let Err(failure) = outcome {
        panic!("with STASH_SEED={seed}: {failure}");
    }
}

#[expect(clippy::panic, reason = "a mistyped number must not pass for the run that was asked for")]
fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

/// Fails the script unless a condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! require {
    ($condition:expr, $($why:tt)+) => {
        if !$condition {
            return Err(format!($($why)+).into());
        }
    };
}
use require;
