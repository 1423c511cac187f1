//! Downloads objects, and gives a reader that was outrun a head start the next time.
//!
//! A busy writer can replace and collect an object in less time than it takes to list a large
//! stash. A reader that always listed first would then never get that object.

use std::collections::BTreeSet;
use std::iter;
use std::mem::take;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use stash_engine::provider::{Listing, Objects, RemoteResult};

use crate::bucket::{Bucket, CONCURRENCY};
use crate::pointer::{Digest, Pointer};
use crate::tree::Tree;

/// One portion stops growing at about this many bytes.
const PORTION: u64 = 16 << 20;

/// Names, each with its object.
pub(crate) type Portion = Vec<(String, Pointer)>;

/// Those of `names` that `tree` has, a few at a time.
pub(crate) fn portions<'a>(tree: &'a Tree, names: &'a [&'a str]) -> impl Iterator<Item = Portion> {
    let mut names = names.iter();
    iter::from_fn(move || {
        let (mut portion, mut size) = (Vec::new(), 0_u64);
        while size < PORTION
            && let Some(&name) = names.next()
        {
            if let Some(pointer) = tree.get(name) {
                size = size.saturating_add(pointer.size);
                portion.push((name.to_owned(), pointer.clone()));
            }
        }
        (!portion.is_empty()).then_some(portion)
    })
}

/// Those of a portion that are there. A failure is reported only if it leaves none.
pub(crate) async fn get(bucket: &Bucket, portion: Portion) -> RemoteResult<Objects> {
    let get = |(name, pointer): (String, Pointer)| async move {
        (name, bucket.get(&pointer.key(), pointer.size).await)
    };
    let mut answers = stream::iter(portion).map(get).buffer_unordered(CONCURRENCY);
    let mut objects = Objects::new();
    while let Some((name, answer)) = answers.next().await {
        match answer {
            Ok(bytes) => objects.extend(bytes.map(|bytes| (name, bytes))),
            Err(error) if objects.is_empty() => return Err(error),
            Err(_) => break,
        }
    }
    Ok(objects)
}

#[derive(Default)]
pub(crate) struct Downloads(Mutex<State>);

#[derive(Default)]
struct State {
    /// The names that were being read when their revision was collected.
    missed: BTreeSet<String>,
    /// What some of those names held at the last listing.
    early: Objects,
}

impl Downloads {
    /// Downloads a portion now, for a later read.
    pub(crate) async fn get_early(&self, bucket: &Bucket, portion: Portion) -> RemoteResult<()> {
        self.state().early.clear();
        let objects = get(bucket, portion).await?;
        self.state().early = objects;
        Ok(())
    }

    /// Those of `wanted` that were downloaded early.
    pub(crate) fn take_early(&self, wanted: &Listing) -> Objects {
        let mut early = take(&mut self.state().early);
        early.retain(|name, bytes| {
            wanted.get(name).is_some_and(|it| it == Digest::of(bytes).as_str())
        });
        early
    }

    pub(crate) fn missed(&self) -> BTreeSet<String> {
        self.state().missed.clone()
    }

    pub(crate) fn note_missed(&self, portion: Portion) {
        self.state().missed.extend(portion.into_iter().map(|(name, _)| name));
    }

    /// Notes that the reader has all that it wanted.
    pub(crate) fn note_caught_up(&self) {
        *self.state() = State::default();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
