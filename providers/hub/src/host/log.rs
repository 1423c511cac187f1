//! A stash's latest revisions, and what each changed.

use std::collections::VecDeque;

use stash_engine::provider::{ListingChanges, RemoteError, RemoteResult, Revision};

use crate::sha256;

/// About how many changed names are remembered. A replica that is further behind lists them all.
const MAX_NAMES: usize = 8192;

#[derive(Default)]
pub(super) struct Log {
    /// The current revision is last.
    entries: VecDeque<Entry>,
    names: usize,
}

struct Entry {
    /// What clients know it by. The store's own name can be a thousand bytes.
    revision: Revision,
    stored: Revision,
    /// How it differs from the entry before, if that is known.
    changes: Option<ListingChanges>,
}

impl Entry {
    fn weight(&self) -> usize {
        self.changes.as_ref().map_or(1, |changes| 1 + changes.len())
    }
}

impl Log {
    pub(super) fn head(&self) -> Option<Revision> {
        self.entries.back().map(|entry| entry.revision.clone())
    }

    pub(super) fn stored_head(&self) -> Option<Revision> {
        self.entries.back().map(|entry| entry.stored.clone())
    }

    /// The store's name for a revision.
    pub(super) fn stored(&self, revision: &Revision) -> RemoteResult<Revision> {
        let entry = self.entries.iter().rfind(|entry| entry.revision == *revision);
        entry.map(|entry| entry.stored.clone()).ok_or_else(RemoteError::lost_race)
    }

    pub(super) fn add(&mut self, stored: Revision, changes: Option<ListingChanges>) {
        let changes = changes.filter(|changes| changes.len() < MAX_NAMES);
        let entry = Entry { revision: sha256(&stored)[..32].to_owned(), stored, changes };
        self.names += entry.weight();
        self.entries.push_back(entry);
        while self.names > MAX_NAMES {
            self.names -= self.entries.pop_front().map_or(self.names, |oldest| oldest.weight());
        }
    }

    pub(super) fn changes(&self, since: &Revision, at: &Revision) -> Option<ListingChanges> {
        let place = |revision: &Revision| {
            self.entries.iter().rposition(|entry| entry.revision == *revision)
        };
        let (since, at) = (place(since)?, place(at)?);
        let mut all = (since <= at).then(ListingChanges::new)?;
        for entry in self.entries.range(since + 1..at + 1) {
            all.extend(entry.changes.clone()?);
        }
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_add_up_only_over_an_unbroken_run_that_is_still_remembered() {
        let mut log = Log::default();
        let mut add = |stored: usize, changes: Option<&[(&str, Option<&str>)]>| {
            let owned =
                |(name, print): &(&str, Option<&str>)| (name.to_string(), print.map(Into::into));
            log.add(stored.to_string(), changes.map(|it| it.iter().map(owned).collect()));
            log.head().unwrap()
        };
        let first = add(1, None);
        add(2, Some(&[("a", Some("1")), ("b", Some("1"))]));
        let third = add(3, Some(&[("a", None)]));
        let unknown = add(4, None);
        let both = [("a".to_owned(), None), ("b".to_owned(), Some("1".to_owned()))];
        assert_eq!(log.changes(&first, &third), Some(both.into()));
        assert_eq!((log.changes(&third, &first), log.changes(&third, &unknown)), (None, None));
        (5..5 + MAX_NAMES).for_each(|stored| log.add(stored.to_string(), None));
        assert!(log.stored(&unknown).is_err() && log.entries.len() == MAX_NAMES);
    }
}
