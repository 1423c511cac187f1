//! Reading from a store until everything wanted has come, or is known to be lost.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{DocId, Result};
use crate::provider::{Listing, Objects, Rendering, Revision, Store};

/// A read in progress. What does not match its fingerprint is asked for once more, since taking a
/// garbled reply for damage would have an older copy published over a sound one.
pub(super) struct Fetch<'a> {
    store: &'a dyn Store,
    /// Set to read plain files in place of objects.
    rendering: Option<&'a dyn Rendering>,
    at: &'a Revision,
    wanted: Listing,
    failed_once: BTreeSet<String>,
}

impl<'a> Fetch<'a> {
    pub(super) fn objects(store: &'a dyn Store, at: &'a Revision, wanted: Listing) -> Self {
        Self { store, rendering: None, at, wanted, failed_once: BTreeSet::new() }
    }

    pub(super) fn files(store: &'a dyn Store, at: &'a Revision, wanted: Listing) -> Self {
        Self { rendering: store.rendering(), ..Self::objects(store, at, wanted) }
    }

    /// The next few names, each with its bytes unless it is lost. `None` once there are no more.
    pub(super) async fn next(&mut self) -> Result<Option<Vec<(String, Option<Vec<u8>>)>>> {
        if self.wanted.is_empty() {
            return Ok(None);
        }
        let mut answer = match self.rendering {
            Some(rendering) => rendering.read_files(self.at, &self.wanted).await?,
            None => self.store.read(self.at, &self.wanted).await?,
        };
        answer.retain(|name, _| self.wanted.contains_key(name));
        let answer: Vec<(String, Option<Vec<u8>>)> = match answer.is_empty() {
            true => self.wanted.keys().map(|name| (name.clone(), None)).collect(),
            false => answer.into_iter().map(|(name, bytes)| (name, Some(bytes))).collect(),
        };
        let mut settled = Vec::new();
        for (name, bytes) in answer {
            let expected = self.wanted.get(&name);
            let bytes =
                bytes.filter(|it| expected.is_some_and(|print| self.store.verify(it, print)));
            if bytes.is_some() || !self.failed_once.insert(name.clone()) {
                self.wanted.remove(&name);
                settled.push((name, bytes));
            }
        }
        Ok(Some(settled))
    }

    /// The one thing that is wanted, unless it is lost.
    pub(super) async fn one(self) -> Result<Option<Vec<u8>>> {
        Ok(self.all().await?.into_values().next())
    }

    /// All that is not lost.
    pub(super) async fn all(mut self) -> Result<Objects> {
        let mut objects = Objects::new();
        while let Some(some) = self.next().await? {
            objects.extend(some.into_iter().filter_map(|(name, bytes)| Some((name, bytes?))));
        }
        Ok(objects)
    }
}

/// The documents among a store's objects.
pub(super) fn by_document<T>(objects: impl IntoIterator<Item = (String, T)>) -> BTreeMap<DocId, T> {
    let document = |(name, it): (String, T)| Some((DocId::from_object_name(&name)?, it));
    objects.into_iter().filter_map(document).collect()
}
