//! What one listing of the manifests folder says about a remote.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use stash_engine::provider::RemoteResult;

use crate::bucket::{Bucket, Listed};
use crate::manifest::{Head, MANIFESTS};
use crate::notices::Notice;

/// A manifest is deleted only by someone who has seen one this many numbers later.
pub(crate) const KEPT: u64 = 16;

const MARKER_PREFIX: &str = "stash-";

pub(crate) fn manifest_key(number: u64) -> String {
    format!("{MANIFESTS}/{number:020}")
}

pub(crate) fn marker_key(marker: &str) -> String {
    format!("{MANIFESTS}/{marker}")
}

/// The identity of a new remote. It is in the marker's name so that a listing shows it.
pub(crate) fn new_marker() -> String {
    format!("{MARKER_PREFIX}{:016x}", RandomState::new().hash_one(()))
}

pub(crate) fn is_marker(name: &str) -> bool {
    let id = name.strip_prefix(MARKER_PREFIX);
    id.is_some_and(|id| id.len() == 16 && id.bytes().all(|b| b.is_ascii_hexdigit()))
}

pub(crate) fn parse_manifest(name: &str) -> Option<u64> {
    let ours = name.len() == 20 && name.bytes().all(|b| b.is_ascii_digit());
    name.parse().ok().filter(|_| ours)
}

/// What became of a manifest that was just created.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// It follows its base, and has this tag.
    Published(String),
    /// The remote was deleted or rewound just before it was written, so it follows nothing.
    Stranded,
    /// The remote is so far on that its number may have been used and freed before. If so it was
    /// never the newest, and no reader has seen it.
    Unknown,
}

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    /// More than one only if two replicas created the remote at once.
    pub(crate) markers: BTreeSet<String>,
    /// The tag of each manifest, by number.
    pub(crate) manifests: BTreeMap<u64, String>,
    pub(crate) notices: Vec<Notice>,
}

impl Catalog {
    pub(crate) async fn fetch(bucket: &Bucket) -> RemoteResult<Self> {
        let mut catalog = Self::default();
        for Listed { name, tag } in bucket.list(MANIFESTS).await? {
            if let Some(number) = parse_manifest(&name) {
                catalog.manifests.insert(number, tag);
            } else if is_marker(&name) {
                catalog.markers.insert(name);
            } else {
                catalog.notices.extend(Notice::parse(&name));
            }
        }
        Ok(catalog)
    }

    pub(crate) fn newest(&self) -> Option<u64> {
        self.manifests.keys().next_back().copied()
    }

    /// Whether the remote is at `head`, or is empty if there is none.
    pub(crate) fn is_at(&self, head: Option<&Head>) -> bool {
        self.newest() == head.map(|head| head.number) && head.is_none_or(|head| self.holds(head))
    }

    fn holds(&self, head: &Head) -> bool {
        self.markers.contains(&head.marker) && self.manifests.get(&head.number) == Some(&head.tag)
    }

    /// Judges manifest `number`, which was created on `base` before this listing was made.
    pub(crate) fn outcome(&self, marker: &str, base: Option<&Head>, number: u64) -> Outcome {
        let follows = self.markers.contains(marker) && base.is_none_or(|base| self.holds(base));
        let lead = self.newest().and_then(|newest| newest.checked_sub(number));
        match (self.manifests.get(&number), lead) {
            (Some(tag), Some(..KEPT)) if follows => Outcome::Published(tag.clone()),
            (Some(_), Some(0)) => Outcome::Stranded,
            _ => Outcome::Unknown,
        }
    }

    /// The keys of old manifests, once there are enough to be worth a request.
    pub(crate) fn surplus(&self) -> Vec<String> {
        let Some(last) = self.newest().and_then(|newest| newest.checked_sub(KEPT)) else {
            return Vec::new();
        };
        let old: Vec<_> = self.manifests.range(..=last).map(|(&n, _)| manifest_key(n)).collect();
        if old.len() as u64 >= KEPT / 2 { old } else { Vec::new() }
    }
}
