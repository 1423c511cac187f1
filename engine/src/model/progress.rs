//! How long work tells its caller where it stands.

use std::sync::Arc;
use std::time::Duration;

/// Receives [`ProgressEvent`]s, on any thread. The default drops them.
#[derive(Clone, derive_more::Debug, Default)]
#[debug("Progress")]
pub struct Progress(Option<Arc<Listener>>);

type Listener = dyn Fn(ProgressEvent<'_>) + Send + Sync;

/// News of long work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ProgressEvent<'a> {
    /// A stage has come this far.
    #[non_exhaustive]
    Step {
        /// What is being done, as a label for people such as `Receiving`.
        stage: &'static str,
        /// How many files are done.
        done: usize,
        /// How many there are.
        total: usize,
    },
    /// An attempt failed, and the next follows after a pause.
    #[non_exhaustive]
    Waiting {
        /// How long the pause is.
        delay: Duration,
        /// What went wrong.
        reason: &'a str,
    },
}

impl Progress {
    /// Calls `listener` for each event.
    pub fn new(listener: impl Fn(ProgressEvent<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    pub(crate) fn step(&self, stage: &'static str, done: usize, total: usize) {
        self.report(ProgressEvent::Step { stage, done, total });
    }

    pub(crate) fn report(&self, event: ProgressEvent<'_>) {
        if let Some(listener) = &self.0 {
            listener(event);
        }
    }
}
