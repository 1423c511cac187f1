//! Keeps the tree of the last commit that Stash made, from which the next one is planned and
//! against which newer ones are compared.
//!
//! The file is a log of JSON lines: a whole tree, then the changes of each later commit, so a push
//! appends only what it changed. A line counts only if it names the commit reached so far, which
//! makes a torn or foreign line harmless.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use stash_engine::provider::RemoteResult;
use stash_repository::{Changes, ObjectId, Tree};

use crate::cache;

/// How far a log may outgrow twice its first line before it is rewritten.
const SLACK_BYTES: u64 = 64 << 10;

/// A commit and its files.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) commit: ObjectId,
    pub(crate) tree: Arc<Tree>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    from: Option<ObjectId>,
    to: ObjectId,
    changes: Changes,
}

/// The last commit known to be Stash's.
pub(crate) struct Anchor(Arc<Mutex<Log>>);

impl Anchor {
    pub(crate) fn new(folder: &Path) -> Self {
        let path = folder.join("tree.jsonl");
        Self(Arc::new(Mutex::new(Log { path, latest: None, length: 0, first_line: 0 })))
    }

    pub(crate) async fn get(&self) -> RemoteResult<Option<Snapshot>> {
        self.with(|log| log.latest.clone()).await
    }

    pub(crate) async fn set(&self, snapshot: Snapshot) -> RemoteResult<()> {
        self.with(|log| log.set(snapshot)).await
    }

    /// Moves to the commit that made `changes` to `base`.
    pub(crate) async fn advance(
        &self,
        base: Snapshot,
        commit: ObjectId,
        changes: Changes,
    ) -> RemoteResult<()> {
        self.with(move |log| {
            // Letting go of the log's share of the tree allows it to be changed in place.
            let follows = log.latest.take_if(|latest| latest.commit == base.commit).is_some();
            let mut tree = base.tree;
            Arc::make_mut(&mut tree).apply(&changes);
            let snapshot = Snapshot { commit, tree };
            if follows {
                log.record(Some(Line { from: Some(base.commit), to: commit, changes }), snapshot);
            } else {
                log.set(snapshot);
            }
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Log) -> T + Send + 'static,
    ) -> RemoteResult<T> {
        let log = Arc::clone(&self.0);
        cache::blocking(move || {
            let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
            log.refresh();
            work(&mut log)
        })
        .await
    }
}

struct Log {
    path: PathBuf,
    latest: Option<Snapshot>,
    /// The file's length when this process last read or wrote it.
    length: u64,
    first_line: u64,
}

impl Log {
    /// Catches up with what another process wrote.
    fn refresh(&mut self) {
        if fs::metadata(&self.path).map_or(0, |file| file.len()) == self.length {
            return;
        }
        let bytes = fs::read(&self.path).unwrap_or_default();
        let (mut commit, mut tree) = (None, Tree::default());
        for text in bytes.split(|byte| *byte == b'\n') {
            let line = serde_json::from_slice::<Line>(text).ok();
            if let Some(line) = line.filter(|line| line.from == commit) {
                if commit.is_none() {
                    self.first_line = text.len() as u64;
                }
                tree.apply(&line.changes);
                commit = Some(line.to);
            }
        }
        self.length = bytes.len() as u64;
        self.latest = commit.map(|commit| Snapshot { commit, tree: Arc::new(tree) });
    }

    fn set(&mut self, snapshot: Snapshot) {
        let line = match &self.latest {
            Some(latest) if latest.commit == snapshot.commit => return,
            Some(latest) => {
                let changes = latest.tree.diff(&snapshot.tree);
                Some(Line { from: Some(latest.commit), to: snapshot.commit, changes })
            }
            None => None,
        };
        self.record(line, snapshot);
    }

    fn record(&mut self, line: Option<Line>, snapshot: Snapshot) {
        let has_room = (1..2 * self.first_line + SLACK_BYTES).contains(&self.length);
        cache::log_failure(match line {
            Some(line) if has_room => self.append(&line),
            _ => self.rewrite(&snapshot),
        });
        self.latest = Some(snapshot);
    }

    fn append(&mut self, line: &Line) -> io::Result<()> {
        // The line break comes first, to end whatever a kill left unfinished.
        let mut bytes = b"\n".to_vec();
        serde_json::to_writer(&mut bytes, line)?;
        OpenOptions::new().append(true).open(&self.path)?.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn rewrite(&mut self, snapshot: &Snapshot) -> io::Result<()> {
        let changes = Tree::default().diff(&snapshot.tree);
        let bytes = serde_json::to_vec(&Line { from: None, to: snapshot.commit, changes })?;
        cache::replace(&self.path, &bytes)?;
        self.length = bytes.len() as u64;
        self.first_line = self.length;
        Ok(())
    }
}
