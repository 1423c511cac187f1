//! Keeping slow work off the threads that relay.

/// Parsing or rendering up to this many bytes costs less than a trip to another thread is worth.
const SMALL: usize = 16 << 10;

pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Does work on `size` bytes: here if they are few, and otherwise on another thread.
pub(crate) async fn run_if_large<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if size <= SMALL { work() } else { run(work).await }
}
