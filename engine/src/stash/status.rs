//! The state of a stash at a glance, and the check of all its documents.

use std::time::SystemTime;

use serde::Serialize;

use super::{Locked, Skipped, Stash};
use crate::ambient::from_millis;
use crate::disk::Aside;
use crate::index::Kind;
use crate::names::DocId;
use crate::{Error, Key, Link, Result};

/// The state of one stash.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Its remote, if it has one.
    pub key: Option<Key>,
    /// How many files it holds.
    pub files: usize,
    /// How many files have changes that the remote lacks. Zero for a local stash.
    pub pending: usize,
    /// How many conflicts are open.
    pub conflicts: usize,
    /// When a sync last succeeded.
    pub last_sync: Option<SystemTime>,
    /// Why the last sync failed, if it did.
    pub last_error: Option<String>,
    /// The time before which the server wants no requests.
    pub paused_until: Option<SystemTime>,
    /// Its linked folder, if it has one.
    pub link: Option<Link>,
    /// Whatever needs attention.
    pub problems: Vec<Problem>,
}

/// Something wrong with one file, or worth knowing about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// How serious it is.
    pub kind: ProblemKind,
    /// The file, or the document if no path names it. It may come from a remote and hold anything.
    pub subject: String,
    /// The cause and, where there is one, the remedy.
    pub message: String,
}

/// The kinds of problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProblemKind {
    /// A document cannot be loaded, here or at the remote.
    Damaged,
    /// A file's document is not here.
    Missing,
    /// Something was left out, and is still where it was.
    Skipped,
    /// Bad bytes were set aside, and the document is usable.
    Recovered,
    /// A file in the linked folder stays on this machine until someone allows it.
    Held,
    /// The linked folder is left alone until someone decides.
    Paused,
}

impl ProblemKind {
    /// Whether content cannot be read because of it.
    pub fn is_damage(self) -> bool {
        matches!(self, Self::Damaged | Self::Missing)
    }
}

impl Stash {
    /// Reports on the stash, loading only documents that have changed behind the index's back.
    pub fn status(&self) -> Result<Status> {
        let now = self.shared.environment.clock.now();
        self.swept(false, |locked| {
            let outcome = locked.last_outcome()?;
            Ok(Status {
                key: locked.meta.key.clone(),
                files: locked.index.file_count()?,
                pending: locked.pending()?,
                conflicts: locked.undismissed()?.len(),
                last_sync: outcome.synced.map(from_millis),
                paused_until: outcome.pause(now).map(|left| now + left),
                last_error: outcome.error,
                link: self.linked()?,
                problems: locked.problems()?,
            })
        })
    }

    /// Loads every document from disk, follows every reference, and returns what is wrong.
    pub fn check(&self) -> Result<Vec<Problem>> {
        self.close();
        self.query(|locked| locked.verify_structure())?;
        self.swept(true, |locked| locked.problems())
    }
}

impl Locked<'_> {
    fn problems(&mut self) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        let mut add = |kind, subject: String, message: String| {
            problems.push(Problem { kind, subject, message });
        };
        for (path, entry) in self.index.files_without_content()? {
            let error = self.absence(&entry.doc, &path);
            let kind = if matches!(error, Error::Damaged(_)) {
                ProblemKind::Damaged
            } else {
                ProblemKind::Missing
            };
            add(kind, path.to_string(), error.to_string());
        }
        for (id, _) in self.index.unmerged(true)? {
            if id.is_structure() || self.index.find(&id)?.is_some() {
                let subject = self.subject(&id)?;
                let message = format!(
                    "The remote's copy of {subject} is damaged; run `stash sync {} --verify` on a replica that has it whole",
                    self.stash.name()
                );
                add(ProblemKind::Damaged, subject, message);
            }
        }
        for (id, why, file) in self.layout().aside()? {
            let is_usable = self
                .index
                .summary(&id)?
                .is_some_and(|it| id.is_structure() || it.kind != Kind::Nothing);
            let what = match why {
                Aside::Text => "was damaged, and its last known text has been kept",
                _ if !is_usable => continue,
                Aside::Cut => "was cut at its last whole change",
                Aside::Damaged => "was damaged and has been restored",
                Aside::Remote => "had a damaged copy at the remote",
            };
            let subject = self.subject(&id)?;
            let message = format!(
                "{subject} {what}; see {}, and delete it to clear this note",
                file.display()
            );
            add(ProblemKind::Recovered, subject, message);
        }
        for key in self.index.unusable_keys()? {
            let message =
                format!("The entry {key:?} has an invalid path or document id, and is ignored");
            add(ProblemKind::Skipped, key, message);
        }
        for (path, message) in self.remote_state()?.skipped {
            add(ProblemKind::Skipped, path, message);
        }
        if let Some(link) = self.stash.linked()? {
            link.paused
                .into_iter()
                .for_each(|why| add(ProblemKind::Paused, link.folder.display().to_string(), why));
            for Skipped { path, reason, held, .. } in
                link.skipped.into_iter().filter(|it| !it.ignored)
            {
                match held {
                    true => {
                        add(ProblemKind::Held, path.clone(), format!("{path} is held: {reason}"));
                    }
                    false => add(ProblemKind::Skipped, path, format!("Not mirrored. {reason}")),
                }
            }
        }
        Ok(problems)
    }

    fn subject(&self, id: &DocId) -> Result<String> {
        Ok(self.index.find(id)?.map_or_else(|| id.object_name(), |(path, _)| path.to_string()))
    }
}
