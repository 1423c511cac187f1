//! Work on other threads: one task that may block, or many documents in batches on all cores.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use parking_lot::{Mutex, RwLock};

use crate::model::{Error, Result};

/// The most documents, and about the most bytes, handled in one hold of the lock.
const BATCH: (usize, u64) = (128, 2 << 20);

/// A batch of more bytes than this overlaps no other. Automerge makes several copies of each.
const LARGE_BATCH: u64 = 8 << 20;

static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);

/// Twice as many threads as cores, since each spends part of its time waiting for the disk.
fn pool() -> Option<Arc<ThreadPool>> {
    let mut pool = POOL.lock();
    if pool.is_none() {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        *pool = ThreadPoolBuilder::new().num_threads(2 * cores).build().ok().map(Arc::new);
    }
    pool.clone()
}

/// Ends the threads that work on all cores, unless they are in use. They start again when needed.
pub(crate) fn end_idle_threads() {
    POOL.lock().take_if(|pool| Arc::strong_count(pool) == 1);
}

/// Runs `work` on a thread that may block. Dropping the future does not stop it.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}

/// A handle that can go along to such a thread.
pub(crate) trait Blocking: Clone + Send + 'static {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let handle = self.clone();
        blocking(move || work(&handle)).await
    }
}

impl<T: Clone + Send + 'static> Blocking for T {}

/// Splits work into runs that bound both memory and the time for which others wait.
pub(crate) fn batches<T>(items: Vec<T>, size: impl Fn(&T) -> u64) -> Vec<Vec<T>> {
    let mut batches: Vec<Vec<T>> = Vec::new();
    let mut bytes = 0;
    for item in items {
        let size = size(&item);
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH.0 && bytes < BATCH.1 => {
                bytes += size;
                batch.push(item);
            }
            _ => {
                bytes = size;
                batches.push(vec![item]);
            }
        }
    }
    batches
}

/// Maps items in parallel, keeping their order. `work` must not take a stash's lock, since the
/// holder of that lock may be waiting for these threads.
pub(crate) fn on_all_cores<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<U> + Sync + Send,
) -> Result<Vec<U>> {
    let items: Vec<T> = items.into_iter().collect();
    match (items.len() > 1).then(pool).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}

/// Maps batches two at a time, keeping their order, so that the cores prepare one while the other
/// is landed under the lock. After a failure no further batch begins.
pub(crate) fn overlapped<T: Send, U: Send>(
    batches: Vec<Vec<T>>,
    size: impl Fn(&T) -> u64 + Sync,
    work: impl Fn(Vec<T>) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    if batches.len() < 2 {
        return batches.into_iter().map(work).collect();
    }
    let waiting = Mutex::new(batches.into_iter().enumerate());
    let room = RwLock::new(());
    let work = |batch: Vec<T>| {
        let is_large = batch.iter().map(&size).sum::<u64>() > LARGE_BATCH;
        let _held = (is_large.then(|| room.write()), (!is_large).then(|| room.read()));
        work(batch)
    };

    let lane = || -> Result<Vec<(usize, U)>> {
        let taken = std::iter::from_fn(|| waiting.lock().next());
        let done: Result<_> = taken.map(|(index, batch)| Ok((index, work(batch)?))).collect();
        done.inspect_err(|_| waiting.lock().by_ref().for_each(drop))
    };
    let (mut done, other) = beside(lane, lane)?;
    done.extend(other);
    done.sort_unstable_by_key(|(index, _)| *index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// Runs `own` on this thread and `other` on a new one, both to their ends.
pub(crate) fn beside<T, U: Send>(
    own: impl FnOnce() -> Result<T>,
    other: impl FnOnce() -> Result<U> + Send,
) -> Result<(T, U)> {
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, other);
        let other = other.map_err(|error| Error::Internal(format!("no thread: {error}")))?;
        let (own, other) = (own(), other.join());
        Ok((own?, other.map_err(|_| Error::Internal("a thread panicked".to_owned()))??))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn two_batches_run_at_once_and_keep_their_order() {
        let meeting = Barrier::new(2);
        let batches = (0..20).map(|number| vec![number]).collect();
        let met = overlapped(batches, |_| 1, |batch| Ok((meeting.wait(), batch[0]).1));
        assert_eq!(met.unwrap(), (0..20).collect::<Vec<_>>());
    }

    #[test]
    fn a_large_batch_runs_alone() {
        let running = Mutex::new(0);
        let batches = (0..200).map(|number| vec![1 + number % 2 * LARGE_BATCH]).collect();
        let work = |batch: Vec<u64>| {
            *running.lock() += batch[0];
            thread::yield_now();
            let mut running = running.lock();
            let together = *running;
            *running -= batch[0];
            Ok(together)
        };
        let most = overlapped(batches, |size| *size, work).unwrap().into_iter().max();
        assert_eq!(most, Some(LARGE_BATCH + 1));
    }

    #[test]
    fn a_failure_in_either_lane_is_the_result() {
        for failing in 0..4 {
            let work =
                |batch: Vec<_>| if batch == [failing] { Err(Error::ReadOnly) } else { Ok(()) };
            let batches = (0..4).map(|number| vec![number]).collect();
            assert!(matches!(overlapped(batches, |_| 1, work), Err(Error::ReadOnly)));
        }
    }
}
