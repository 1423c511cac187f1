//! One connection to a host: kept alive by a task while it is idle, and lent to each call in turn.
//!
//! A call that is dropped halfway drops the connection too, so no answer is ever taken for another's.

use std::collections::HashMap;
use std::io;
use std::time::SystemTime;

use stash_engine::provider::{ListingChanges, Objects, RemoteError, RemoteResult, Revision};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep};

use crate::protocol::{HEARTBEAT, MAX_OBJECT, PROTOCOL, Reply, Request, SILENCE};
use crate::wire::{Wire, malformed};

/// A handle on a connection, which ends with the last of them.
#[derive(Clone)]
pub(super) struct Connection {
    borrowers: mpsc::Sender<oneshot::Sender<Loan>>,
    /// It changes when the revision does.
    pub(super) news: watch::Receiver<News>,
}

/// What the host has said, and when it last said anything.
pub(super) struct News {
    revision: Option<Revision>,
    pub(super) clients: u32,
    /// By both clocks, since the steady one may stand still while the machine sleeps.
    heard: (Instant, SystemTime),
}

pub(super) struct Line {
    wire: Wire,
    news: watch::Sender<News>,
    pub(super) is_read_only: bool,
    /// The number of each upload that the host keeps, by its label or its hash.
    pub(super) uploads: HashMap<String, usize>,
    /// Whether something has been sent and not yet wholly answered.
    is_midway: bool,
}

/// The line, for one call.
pub(super) struct Loan {
    pub(super) line: Line,
    back: oneshot::Sender<Line>,
}

#[derive(Default)]
pub(super) struct Answer {
    pub(super) entries: ListingChanges,
    pub(super) objects: Objects,
    pub(super) yes: bool,
    pub(super) revision: Option<Revision>,
}

impl Connection {
    pub(super) async fn open(mut wire: Wire) -> RemoteResult<Self> {
        let Reply::Hello { protocol, read_only } = wire.receive().await.map_err(lost)? else {
            return Err(lost(malformed("it did not begin with a greeting")));
        };
        if protocol != PROTOCOL {
            return Err(RemoteError::rejected(format!(
                "The hub speaks protocol {protocol} and this machine {PROTOCOL}; upgrade the older"
            )));
        }
        let (sender, news) = watch::channel(News { revision: None, clients: 0, heard: now() });
        let (is_read_only, uploads) = (read_only, HashMap::new());
        let line = Line { wire, news: sender, is_read_only, uploads, is_midway: false };
        let (borrowers, waiting) = mpsc::channel(1);
        tokio::spawn(line.keep(waiting));
        Ok(Self { borrowers, news })
    }

    pub(super) fn is_live(&self) -> bool {
        let (steady, wall) = self.news.borrow().heard;
        let silence = steady.elapsed().max(wall.elapsed().unwrap_or_default());
        !self.borrowers.is_closed() && silence < SILENCE
    }

    pub(super) fn is_at(&self, revision: &Revision) -> bool {
        self.is_live() && self.news.borrow().revision.as_ref() == Some(revision)
    }

    /// Waits for its turn. `None` if the connection has ended.
    pub(super) async fn borrow(&self) -> Option<Loan> {
        let (lend, loan) = oneshot::channel();
        self.borrowers.send(lend).await.ok()?;
        loan.await.ok()
    }
}

impl Loan {
    pub(super) fn give_back(self) {
        if !self.line.is_midway {
            drop(self.back.send(self.line));
        }
    }
}

impl Line {
    async fn keep(mut self, mut borrowers: mpsc::Receiver<oneshot::Sender<Loan>>) -> Option<()> {
        let mut spoke = Instant::now();
        loop {
            tokio::select! {
                biased;
                ready = self.wire.readable() => {
                    ready.ok()?;
                    matches!(self.receive().await.ok()?, Reply::Announce { .. }).then_some(())?;
                    continue;
                }
                borrower = borrowers.recv() => {
                    let (back, returned) = oneshot::channel();
                    borrower?.send(Loan { line: self, back }).unwrap_or_else(Loan::give_back);
                    self = returned.await.ok()?;
                }
                () = sleep(HEARTBEAT.saturating_sub(spoke.elapsed())) => {
                    self.ask(&Request::Heartbeat).await.ok()?;
                }
            }
            spoke = Instant::now();
        }
    }

    /// Sends a request that has no answer of its own, and the bytes that it announces.
    pub(super) async fn tell(&mut self, request: &Request, bytes: &[u8]) -> RemoteResult<()> {
        self.is_midway = true;
        self.wire.send(request).await.map_err(lost)?;
        self.wire.send_bytes(bytes).await.map_err(lost)
    }

    pub(super) async fn ask(&mut self, request: &Request) -> RemoteResult<Answer> {
        self.tell(request, &[]).await?;
        let answer = self.answer().await.map_err(lost)?;
        self.is_midway = false;
        answer
    }

    async fn answer(&mut self) -> io::Result<RemoteResult<Answer>> {
        self.wire.flush().await?;
        let mut answer = Answer::default();
        loop {
            match self.receive().await? {
                Reply::Announce { .. } | Reply::Heartbeat => {}
                Reply::Entry { name, fingerprint } => {
                    drop(answer.entries.insert(name, fingerprint));
                }
                Reply::Object { name, size } if size <= MAX_OBJECT => {
                    answer.objects.insert(name, self.wire.receive_bytes(size).await?);
                }
                Reply::Done { yes, revision } => return Ok(Ok(Answer { yes, revision, ..answer })),
                Reply::Failed { kind, message } => {
                    return Ok(Err(kind.with(message)));
                }
                Reply::Hello { .. } | Reply::Object { .. } => {
                    return Err(malformed("its answer is malformed"));
                }
            }
        }
    }

    async fn receive(&mut self) -> io::Result<Reply> {
        let reply = self.wire.receive().await?;
        self.news.send_if_modified(|news| {
            news.heard = now();
            let Reply::Announce { revision, clients } = &reply else { return false };
            (news.revision, news.clients) = (revision.clone(), *clients);
            true
        });
        Ok(reply)
    }
}

fn now() -> (Instant, SystemTime) {
    (Instant::now(), SystemTime::now())
}

fn lost(error: io::Error) -> RemoteError {
    RemoteError::network(format!("Lost the hub: {}", stash_http::root_cause(&error)))
}
