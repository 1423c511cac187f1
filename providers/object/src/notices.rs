//! What writers ask of each other, by empty keys beside the manifests.
//!
//! A notice only keeps a slow writer from starving. Nothing is lost if one is ignored, lapses too
//! soon, or is left behind by a process that was killed.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use stash_engine::provider::RemoteResult;

use crate::bucket::Bucket;
use crate::manifest::MANIFESTS;

/// How many races in a row a writer loses before it asks the others to wait, and waits no more.
pub(crate) const PATIENCE: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    /// Do not end epochs in haste, which would collect what is being uploaded.
    Uploading,
    /// Let someone who keeps losing go first.
    Waiting,
}

impl Request {
    fn word(self) -> &'static str {
        match self {
            Self::Uploading => "uploading",
            Self::Waiting => "waiting",
        }
    }

    /// For how many seconds it is made.
    fn life(self) -> u64 {
        match self {
            Self::Uploading => 10 * 60,
            Self::Waiting => 16,
        }
    }
}

/// One writer's request. All of it is in its name, so a listing shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    request: Request,
    /// In seconds since 1970.
    posted: u64,
    writer: u64,
}

impl Notice {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (word, rest) = name.split_once('-')?;
        let (posted, writer) = rest.split_once('-')?;
        let request =
            [Request::Uploading, Request::Waiting].into_iter().find(|it| it.word() == word);
        let (posted, writer) = (posted.parse().ok()?, u64::from_str_radix(writer, 16).ok()?);
        Some(Self { request: request?, posted, writer }).filter(|notice| notice.name() == name)
    }

    pub(crate) fn key(&self) -> String {
        format!("{MANIFESTS}/{}", self.name())
    }

    fn name(&self) -> String {
        format!("{}-{}-{:016x}", self.request.word(), self.posted, self.writer)
    }

    /// One from a clock that is ahead lapses too.
    fn age(&self, now: u64) -> u64 {
        now.abs_diff(self.posted)
    }

    fn stands(&self, now: u64) -> bool {
        self.age(now) < self.request.life()
    }
}

/// One writer's side of the notices.
pub(crate) struct Notices {
    writer: u64,
    state: Mutex<State>,
}

/// What has happened since the writer last published.
#[derive(Default)]
struct State {
    losses: u32,
    posted: Vec<Notice>,
}

impl Notices {
    pub(crate) fn new() -> Self {
        Self { writer: RandomState::new().hash_one(()), state: Mutex::default() }
    }

    /// Whether another writer makes this request.
    pub(crate) fn is_asked(&self, request: Request, listed: &[Notice], now: u64) -> bool {
        listed.iter().any(|it| it.request == request && it.writer != self.writer && it.stands(now))
    }

    /// Whether to concede the race. That counts as losing it, so nobody concedes for long.
    pub(crate) fn must_give_way(&self, listed: &[Notice], now: u64) -> bool {
        self.state().losses < PATIENCE && self.is_asked(Request::Waiting, listed, now)
    }

    pub(crate) async fn note_loss(&self, bucket: &Bucket, now: u64) -> RemoteResult<()> {
        let losses = {
            let mut state = self.state();
            state.losses = state.losses.saturating_add(1);
            state.losses
        };
        if losses < PATIENCE { Ok(()) } else { self.post(bucket, Request::Waiting, now).await }
    }

    /// Makes a request, unless the last such has half its life left.
    pub(crate) async fn post(
        &self,
        bucket: &Bucket,
        request: Request,
        now: u64,
    ) -> RemoteResult<()> {
        let last = self.state().posted.iter().rfind(|it| it.request == request).copied();
        if last.is_some_and(|last| last.age(now) < request.life() / 2) {
            return Ok(());
        }
        let notice = Notice { request, posted: now, writer: self.writer };
        bucket.put(&notice.key(), Vec::new()).await?;
        self.state().posted.retain(|it| it.request != request);
        self.state().posted.push(notice);
        bucket.remove(last.iter().map(Notice::key).collect()).await
    }

    /// Notes a publish, and returns the keys to delete: the writer's own, and those that lapsed.
    pub(crate) fn note_win(&self, listed: &[Notice], now: u64) -> Vec<String> {
        *self.state() = State::default();
        let spent = listed.iter().filter(|it| it.writer == self.writer || !it.stands(now));
        spent.map(Notice::key).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
