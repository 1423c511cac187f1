//! One replica's store, driven as the engine drives it.

use std::sync::Arc;

use stash_engine::provider::{
    Listing, Objects, Push, Remote, RemoteError, RemoteResult, Revision, Store,
};
use tempfile::TempDir;

use super::Fixture;
use super::verdict::{OrBroken, Verdict, Violation, equal, holds};

pub(super) const STRUCTURE: &str = "structure.automerge";

/// The name of the `n`th document.
pub(super) fn doc(n: usize) -> String {
    format!("docs/01K{n:023}.automerge")
}

/// A structure and `docs` documents, whose bytes all differ and all mention `tag`.
pub(super) fn generation(tag: impl std::fmt::Display, docs: usize) -> Objects {
    let names = (0..docs).map(doc).chain([STRUCTURE.to_owned()]);
    names.map(|name| (name.clone(), format!("{name} of {tag}").into_bytes())).collect()
}

pub(super) fn push_of(put: &Objects) -> Push {
    let mut push = Push::default();
    push.put = put.iter().map(|(name, bytes)| (name.clone(), bytes.clone().into())).collect();
    push.summary = "Test the provider".to_owned();
    push
}

pub(super) fn scratch() -> Verdict<TempDir> {
    tempfile::tempdir().or_broken("the suite can make a temporary folder")
}

/// Opens the fixture's remote, with a cache folder in `scratch` that does not exist at first.
pub(super) fn open(fixture: &Fixture, scratch: &TempDir) -> Verdict<Remote> {
    let context = fixture.context(&scratch.path().join("cache"));
    let remote = fixture.provider.open(&fixture.location, &context);
    remote.or_broken("open succeeds whether or not the remote exists")
}

/// A store with a cache of its own.
#[derive(Clone)]
pub(super) struct Handle {
    pub(super) store: Arc<dyn Store>,
    scratch: Arc<TempDir>,
}

impl Handle {
    pub(super) fn open(fixture: &Fixture) -> Verdict<Self> {
        Self::open_in(fixture, Arc::new(scratch()?))
    }

    /// Creates the remote, and opens it.
    pub(super) async fn create(fixture: &Fixture) -> Verdict<Self> {
        let handle = Self::open(fixture)?;
        handle.store.create().await.or_broken("create makes a remote that is missing")?;
        Ok(handle)
    }

    /// The same replica in a new process: nothing but the cache carries over.
    pub(super) fn restart(&self, fixture: &Fixture) -> Verdict<Self> {
        Self::open_in(fixture, self.scratch.clone())
    }

    fn open_in(fixture: &Fixture, scratch: Arc<TempDir>) -> Verdict<Self> {
        match open(fixture, &scratch)? {
            Remote::Store(store) => Ok(Self { store, scratch }),
            other => Err(Violation::new(
                "a provider that opens no store is tested with `conformance!(custom: ...)`",
                format_args!("{other:?}"),
            )),
        }
    }

    pub(super) fn delete_cache(&self) -> Verdict {
        let cache = self.scratch.path().join("cache");
        let removed = if cache.exists() { std::fs::remove_dir_all(cache) } else { Ok(()) };
        removed.or_broken("the cache can be deleted at any time")
    }

    pub(super) async fn head(&self, last: Option<&Revision>) -> Verdict<Option<Revision>> {
        self.store.head(last).await.or_broken("head answers for a remote that exists")
    }

    pub(super) async fn push(&self, base: Option<&Revision>, push: &Push) -> Verdict<Revision> {
        let pushed = self.store.push(base, push).await;
        Ok(pushed.or_broken("a publish on the current revision succeeds")?.revision)
    }

    pub(super) async fn put(&self, base: Option<&Revision>, put: &Objects) -> Verdict<Revision> {
        self.push(base, &push_of(put)).await
    }

    /// Everything at a revision.
    pub(super) async fn fetch(&self, at: &Revision) -> RemoteResult<Objects> {
        self.read(at, self.store.list(at).await?).await
    }

    /// Asks until it has all of `wanted`, and checks each object against its fingerprint.
    pub(super) async fn read(&self, at: &Revision, mut wanted: Listing) -> RemoteResult<Objects> {
        let mut objects = Objects::new();
        while let Some(first) = wanted.keys().next() {
            let some = self.store.read(at, &wanted).await?;
            if some.is_empty() {
                return Err(RemoteError::corrupt(format!("{first} is listed, but read omits it")));
            }
            for (name, bytes) in some {
                if !wanted.remove(&name).is_some_and(|listed| self.store.verify(&bytes, &listed)) {
                    let fault = format!("read gave {name} unasked, or with another fingerprint");
                    return Err(RemoteError::corrupt(fault));
                }
                objects.insert(name, bytes);
            }
        }
        Ok(objects)
    }

    /// Requires the remote to hold exactly `due`, and returns its revision.
    pub(super) async fn sees(
        &self,
        rule: &'static str,
        last: Option<&Revision>,
        due: &Objects,
    ) -> Verdict<Revision> {
        let head = self.head(last).await?.ok_or_else(|| Violation::new(rule, "no revision"))?;
        same(rule, &self.fetch(&head).await.or_broken(rule)?, due)?;
        Ok(head)
    }
}

/// Compares without printing the bytes, which may be many.
pub(super) fn same(rule: &'static str, found: &Objects, due: &Objects) -> Verdict {
    for name in found.keys().chain(due.keys()) {
        let size = |objects: &Objects| objects.get(name).map(Vec::len);
        equal(rule, (name, size(found)), (name, size(due)))?;
        holds(rule, found.get(name) == due.get(name), format_args!("other bytes in {name}"))?;
    }
    Ok(())
}
