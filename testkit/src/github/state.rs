//! Everything that the fake knows: accounts, repositories, and what it has been asked.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use stash_engine::Clock;

use super::git::{Id, Objects};
use super::limits::Limits;
use super::{Access, Exchange, Fault};

pub(super) type Hook = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<State>>);

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct State {
    pub(super) clock: Option<Arc<dyn Clock>>,
    pub(super) api_url: String,
    pub(super) archive_url: String,
    pub(super) tokens: HashMap<String, Access>,
    pub(super) organisations: BTreeSet<String>,
    /// A repository's id is its index. A deleted one stays, without a name.
    pub(super) repositories: Vec<Repo>,
    /// Present and former names, in lower case.
    pub(super) names: HashMap<String, usize>,
    pub(super) limits: Limits,
    pub(super) max_tree_entries: Option<usize>,
    pub(super) max_commit_files: Option<usize>,
    /// How many seconds a repository or a branch that the API makes takes to appear.
    pub(super) delay: u64,
    pub(super) faults: Vec<Scheduled>,
    pub(super) hook: Option<Hook>,
    pub(super) log: Vec<Exchange>,
    pub(super) keeps_bodies: bool,
}

/// A fault that strikes once `skip` more requests that it counts have passed.
pub(super) struct Scheduled {
    pub(super) fault: Fault,
    pub(super) skip: usize,
    pub(super) writes_only: bool,
}

#[derive(Debug, Default)]
pub(super) struct Repo {
    pub(super) id: usize,
    pub(super) full_name: String,
    pub(super) private: bool,
    pub(super) default_branch: String,
    pub(super) branches: BTreeMap<String, Id>,
    /// Where the default branch was before it last moved.
    pub(super) previous_head: Option<Id>,
    /// When the API made it and each of its branches, in seconds since the Unix epoch.
    pub(super) created: u64,
    pub(super) branches_created: BTreeMap<String, u64>,
    pub(super) objects: Objects,
    pub(super) protected: bool,
    pub(super) secrets: Vec<String>,
}

impl State {
    /// The time since the Unix epoch.
    pub(super) fn now(&self) -> Duration {
        let now = self.clock.as_ref().map_or_else(SystemTime::now, |clock| clock.now());
        now.duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    pub(super) fn find(&self, full_name: &str) -> Option<usize> {
        self.names.get(&full_name.to_ascii_lowercase()).copied()
    }

    pub(super) fn create(&mut self, full_name: &str, private: bool) -> usize {
        let id = self.repositories.len();
        self.names.insert(full_name.to_ascii_lowercase(), id);
        let (full_name, default_branch) = (full_name.to_owned(), "main".to_owned());
        self.repositories.push(Repo { id, full_name, private, default_branch, ..Repo::default() });
        id
    }

    pub(super) fn delete(&mut self, id: usize) {
        self.names.retain(|_, named| *named != id);
    }

    /// Counts a request against the scheduled faults, and takes the first that is due. A stale
    /// head waits for a read of the head.
    pub(super) fn due_fault(&mut self, write: bool, reads_head: bool) -> Option<Fault> {
        let counts = |scheduled: &Scheduled| write || !scheduled.writes_only;
        let due = self.faults.iter().position(|scheduled| match scheduled.fault {
            Fault::StaleHead => scheduled.skip == 0 && reads_head,
            _ => scheduled.skip == 0 && counts(scheduled),
        });
        for scheduled in self.faults.iter_mut().filter(|scheduled| counts(scheduled)) {
            scheduled.skip = scheduled.skip.saturating_sub(1);
        }
        due.map(|index| self.faults.remove(index).fault)
    }
}

impl Repo {
    pub(super) fn head(&self) -> Option<Id> {
        self.branches.get(&self.default_branch).copied()
    }

    /// Whether the API made a branch after this time.
    pub(super) fn is_branch_newer(&self, branch: &str, seconds: u64) -> bool {
        self.branches_created.get(branch).is_some_and(|created| *created > seconds)
    }

    pub(super) fn set_branch(&mut self, branch: &str, commit: Id) {
        let previous = self.branches.insert(branch.to_owned(), commit);
        if branch == self.default_branch {
            self.previous_head = previous;
        }
    }

    /// The commit that a branch's name, `HEAD` or an id stands for.
    pub(super) fn resolve(&self, name: &str) -> Option<Id> {
        let by_id = Id::parse(name).filter(|id| self.objects.commits.contains_key(id));
        let branch = if name == "HEAD" { &self.default_branch } else { name };
        by_id.or(self.branches.get(branch).copied())
    }
}
