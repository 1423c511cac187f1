//! The conformance suite and the simulation, on a folder in which every push ends an epoch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stash_engine::Clock;
use stash_engine::provider::{About, Context, Provider, Remote, RemoteResult, async_trait};
use stash_provider_object::DirProvider;
use stash_testkit::conformance::Fixture;
use stash_testkit::simulation::{Stage, run};

stash_testkit::conformance!(fixture);

/// `dir:`, with a clock that is a week later each time that it is read.
#[derive(Clone, Default)]
struct Hasty(Arc<AtomicU64>);

#[async_trait]
impl Clock for Hasty {
    fn now(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_hours(7 * 24 * self.0.fetch_add(1, Ordering::Relaxed))
    }

    async fn sleep(&self, _duration: Duration) {
        panic!("a store never sleeps");
    }
}

#[async_trait]
impl Provider for Hasty {
    fn about(&self) -> About {
        DirProvider.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        DirProvider.open(location, &context.clone().with_clock(Arc::new(self.clone())))
    }
}

fn fixture() -> Fixture {
    let scratch = tempfile::tempdir().unwrap();
    Fixture::new(Hasty::default(), scratch.path().join("remote").to_str().unwrap()).keep(scratch)
}

#[test]
fn no_script_loses_a_write() {
    run(15, async |_| Stage::new(fixture()));
}
