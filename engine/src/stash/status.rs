//! The state of a stash at a glance, and the check of all its documents.

use std::time::SystemTime;

use serde::Serialize;

use crate::disk::Aside;
use crate::env::from_millis;
use crate::mirror::Link;
use crate::model::{DocId, Error, Key, Mount, Remedy, Result, Skipped};
use crate::replica::{DiskUse, Kind, Replica, Transaction};
use crate::sync::{LastSync, RemoteState};
use crate::{files, sync};

/// The state of one stash.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// Its remote, if it has one.
    pub key: Option<Key>,
    /// Whether that is encrypted.
    pub is_encrypted: bool,
    /// Whether it only follows its remote, and refuses every change.
    pub is_read_only: bool,
    /// How many files it holds.
    pub files: usize,
    /// How many files have changes that the remote lacks. Zero for a local stash.
    pub pending: usize,
    /// How many conflicts are open.
    pub conflicts: usize,
    /// What it takes on the disk.
    pub disk: DiskUse,
    /// When a sync last succeeded.
    pub last_sync: Option<SystemTime>,
    /// Why the last sync failed, if it did.
    pub last_error: Option<String>,
    /// What a person can do about that.
    pub remedy: Option<Remedy>,
    /// The time before which the server wants no requests.
    pub paused_until: Option<SystemTime>,
    /// As [`Stash::links`](crate::Stash::links).
    pub links: Vec<Link>,
    /// Whatever needs attention.
    pub problems: Vec<Problem>,
}

/// How much of a stash needs attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trouble {
    /// As [`Status::conflicts`].
    pub conflicts: usize,
    /// How many [`Status::problems`] there are.
    pub problems: usize,
}

/// Something wrong with one file, or worth knowing about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// How serious it is.
    pub kind: ProblemKind,
    /// The file, or the document if no path names it. It may come from a remote and hold anything.
    pub subject: String,
    /// The cause.
    pub message: String,
    /// What a person can do about it, if that takes a command.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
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

pub(super) fn status(replica: &Replica, links: &[Link]) -> Result<Status> {
    let now = replica.env().clock.now();
    replica.swept(false, |tx| {
        let last = LastSync::read(tx)?;
        Ok(Status {
            key: tx.key().cloned(),
            is_encrypted: tx.encryption().is_some(),
            is_read_only: tx.is_read_only(),
            files: tx.paths().file_count()?,
            pending: sync::pending(tx)?,
            conflicts: files::undismissed(tx)?.len(),
            disk: tx.disk_use()?,
            last_sync: last.synced.map(from_millis),
            paused_until: last.pause(now).map(|left| now + left),
            last_error: last.error,
            remedy: last.remedy,
            links: links.to_vec(),
            problems: problems(tx, links)?,
        })
    })
}

pub(super) fn trouble(replica: &Replica, links: &[Link]) -> Result<Trouble> {
    replica.sweep_once()?;
    replica.query(|tx| {
        Ok(Trouble {
            conflicts: files::undismissed(tx)?.len(),
            problems: problems(tx, links)?.len(),
        })
    })
}

pub(super) fn check(replica: &Replica, links: &[Link]) -> Result<Vec<Problem>> {
    replica.close();
    replica.query(|tx| tx.verify_structure())?;
    replica.swept(true, |tx| problems(tx, links))
}

fn problems(tx: &mut Transaction<'_>, links: &[Link]) -> Result<Vec<Problem>> {
    let (mut problems, name) = (Vec::new(), tx.replica.name());
    let mut add =
        |kind, subject, message, remedy| problems.push(Problem { kind, subject, message, remedy });
    for (path, entry) in tx.paths().files_without_content()? {
        let error = tx.absence(&entry.doc, &path);
        let is_damaged = matches!(error, Error::Damaged(_));
        let kind = if is_damaged { ProblemKind::Damaged } else { ProblemKind::Missing };
        add(kind, path.to_string(), error.to_string(), None);
    }
    for (id, _) in tx.remote().unmerged(true)? {
        if id.is_structure() || tx.paths().find(&id)?.is_some() {
            let subject = subject(tx, &id)?;
            let message = format!("The remote's copy of {subject} is damaged");
            add(ProblemKind::Damaged, subject, message, Some(Remedy::Verify(Some(name.clone()))));
        }
    }
    for (id, why, file) in tx.layout().aside()? {
        let is_usable =
            tx.summary(&id)?.is_some_and(|it| id.is_structure() || it.kind != Kind::Nothing);
        let what = match why {
            Aside::Text => "was damaged, and its last known text has been kept",
            _ if !is_usable => continue,
            Aside::Cut => "was cut at its last whole change",
            Aside::Damaged => "was damaged and has been restored",
            Aside::Remote => "had a damaged copy at the remote",
        };
        let (subject, file) = (subject(tx, &id)?, file.display());
        let message = format!("{subject} {what}; see {file}, and delete it to clear this note");
        add(ProblemKind::Recovered, subject, message, None);
    }
    for key in tx.paths().unusable_keys()? {
        let message =
            format!("The entry {key:?} has an invalid path or document id, and is ignored");
        add(ProblemKind::Skipped, key, message, None);
    }
    for (path, message) in RemoteState::read(tx)?.skipped {
        add(ProblemKind::Skipped, path, message, None);
    }
    for Link { folder, directory, paused, remedy, skipped } in links.iter().cloned() {
        if let Some(why) = paused {
            add(ProblemKind::Paused, folder.display().to_string(), why, remedy);
        }
        let mount = Mount(directory);
        for Skipped { path, reason, held, .. } in skipped.into_iter().filter(|it| !it.ignored) {
            let path = mount.scope(&path);
            if held {
                let (message, allow) = (
                    format!("{path} is held: {reason}"),
                    Remedy::Allow(name.clone(), path.clone()),
                );
                add(ProblemKind::Held, path, message, Some(allow));
            } else {
                add(ProblemKind::Skipped, path, format!("Not mirrored. {reason}"), None);
            }
        }
    }
    Ok(problems)
}

fn subject(tx: &Transaction<'_>, id: &DocId) -> Result<String> {
    Ok(tx.paths().find(id)?.map_or_else(|| id.object_name(), |(path, _)| path.to_string()))
}
