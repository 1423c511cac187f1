//! The one rule for a write's base: a line leaves a file only when someone who saw it removes it.
//!
//! So a write is made on the version that its writer saw. Where that is not known, it is inferred
//! from the text, among the versions that the writer could have had.

use std::collections::HashSet;

use super::read::read_at;
use crate::model::{Edit, Error, FilePath, Result, Trace, Version, mergeable, undoes};
use crate::replica::{EventFilter, Replica, Transaction};

/// How many of a file's latest edits a writer who never read it may have missed.
const RECENT: usize = 32;

/// About the most bytes of versions that are compared in vain, for one write.
const BUDGET: usize = 4 << 20;

/// What is known of the version that a writer saw. Each list has the oldest first.
#[derive(Clone, Debug)]
pub(crate) enum Base {
    /// It does not matter: the write replaces whatever is there.
    Current,
    /// There was no file.
    Absent,
    /// This one, and it said so. The same write on it acts once, if it is by the same `caller`.
    Given { version: Version, caller: String },
    /// This one, maybe long ago, so the write does not follow the file to another path.
    Remembered(Version),
    /// One of these, which were shown to callers who cannot be told apart.
    Shown(Vec<Version>),
    /// Nothing, but that it is no later than this one, or than the present.
    Unknown(Option<Version>),
    /// One of these, which were in a linked folder, or no file. The save has happened and cannot be
    /// refused, so it becomes a conflict copy if nothing else will do.
    Saved(Vec<Version>),
}

impl Base {
    /// The latest version that the writer may have seen.
    pub(crate) fn version(&self) -> Option<&Version> {
        match self {
            Self::Current | Self::Absent => None,
            Self::Given { version, .. } | Self::Remembered(version) => Some(version),
            Self::Unknown(version) => version.as_ref(),
            Self::Shown(versions) | Self::Saved(versions) => versions.last(),
        }
    }
}

/// An edit, the path that it is meant for, and what its writer saw there.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub(super) path: &'a FilePath,
    pub(super) edit: &'a Edit,
    pub(super) base: &'a Base,
}

/// The older base that the text of an edit shows, if it was written without the latest changes.
pub(super) fn stale_base(replica: &Replica, request: Request<'_>) -> Result<Option<Base>> {
    let Request { path, edit, base } = request;
    let Edit::Content(content) = edit else { return Ok(None) };
    let Some(text) = mergeable(content) else { return Ok(None) };
    let (versions, trace) = match base {
        Base::Shown(versions) => (versions.clone(), Trace::Whole),
        Base::Saved(versions) => (versions.clone(), Trace::Part),
        Base::Unknown(latest) => {
            (replica.query(|tx| recent_versions(tx, path, latest.as_ref()))?, Trace::Part)
        }
        _ => return Ok(None),
    };
    let [older @ .., latest] = versions.as_slice() else { return Ok(None) };
    let text_at = |version| match read_at(replica, path, version) {
        Ok(file) => Ok(mergeable(&file.content).map(str::to_owned)),
        Err(error) if is_lost(&error) => Ok(None),
        Err(other) => Err(other),
    };
    let latest = (!older.is_empty()).then(|| text_at(latest)).transpose()?;
    let Some(mut seen) = latest.flatten().filter(|it| it != text) else { return Ok(None) };

    let (mut stale, mut wasted) = (None, 0);
    for version in older.iter().rev() {
        let Some(old) = text_at(version)? else { continue };
        // A write that does nothing but undo is deliberate.
        if old == text {
            return Ok(None);
        }
        // Someone who was never shown the file may be replacing it with something else.
        let may_be_source = !matches!(base, Base::Unknown(_)) || share_a_line(&old, text);
        if may_be_source && undoes(&old, &seen, text, trace) {
            (stale, seen) = (Some(version.clone()), old);
        } else if wasted > BUDGET {
            break;
        } else {
            wasted += old.len();
        }
    }
    Ok(stale.map(|version| match base {
        Base::Saved(_) => Base::Saved(vec![version]),
        Base::Unknown(_) => Base::Unknown(Some(version)),
        _ => Base::Remembered(version),
    }))
}

/// Whether a rewrite's remembered base is gone only because a text was forgotten, which the rewrite
/// does not bring back. Its base can then be inferred among the versions of the heir.
pub(super) fn has_heir_for_base(replica: &Replica, request: Request<'_>) -> Result<bool> {
    let Request { path, edit: Edit::Content(content), base: Base::Remembered(version) } = request
    else {
        return Ok(false);
    };
    replica.query(|tx| {
        let (forgotten, here) = (tx.forgotten(), tx.paths().entry(path.as_str())?);
        let heir = forgotten.heir(&version.doc)?.filter(|heir| *heir != version.doc);
        Ok(heir.is_some()
            && heir == here.map(|entry| entry.doc)
            && !forgotten.secrets()?.occur_in(content))
    })
}

/// A file's versions from this author's last edit of it up to `latest`, or to the present.
fn recent_versions(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    latest: Option<&Version>,
) -> Result<Vec<Version>> {
    let Some(latest) = latest.cloned().or(tx.version(path)?) else { return Ok(Vec::new()) };
    let docs = Some(vec![latest.doc.clone()]);
    let filter = EventFilter { docs, left: None, after: 0, offset: 0, limit: RECENT };
    let mut edits = tx.events().list(&filter)?;
    edits.retain(|event| !event.structural);
    if let Some(at) = edits.iter().position(|it| it.version.as_ref() == Some(&latest)) {
        edits.drain(..at);
    }
    let author = tx.replica.author();
    let own = edits.iter().position(|event| event.author == author);
    edits.truncate(own.map_or(RECENT, |at| at + 1));
    let versions = edits.into_iter().rev().filter_map(|event| event.version);
    let mut versions: Vec<Version> = versions.filter(|it| *it != latest).collect();
    versions.push(latest);
    Ok(versions)
}

/// The version to make an edit on, and the path that its file has now. `None` if the edit goes
/// on whatever is at `path`.
pub(super) fn place_base<'a>(
    tx: &mut Transaction<'_>,
    Request { path, edit, base }: Request<'a>,
) -> Result<Option<(FilePath, &'a Version)>> {
    let Some(version) = base.version() else { return Ok(None) };
    let (is_given, is_saved) = (matches!(base, Base::Given { .. }), matches!(base, Base::Saved(_)));
    let outdated = |reason: String| Err(Error::Outdated { path: path.clone(), reason });
    if !edit.needs_base() {
        return is_given.then(|| tx.past(path, version)).transpose().map(|_| None);
    }
    let holder = tx.paths().entry(path.as_str())?;
    let is_in_place = holder.as_ref().is_some_and(|entry| entry.doc == version.doc);
    if is_saved || !is_in_place {
        match tx.past(path, version).err() {
            Some(error) if is_saved && is_lost(&error) => return Ok(None),
            Some(Error::UnknownVersion(_)) if !is_given => {
                return outdated("is not the file that was read".to_owned());
            }
            other => other.map_or(Ok(()), Err)?,
        }
    }
    let at = match tx.paths().find(&version.doc)? {
        _ if is_in_place => path.clone(),
        _ if holder.is_some() && !is_saved => {
            return outdated("was replaced by another file".to_owned());
        }
        Some((now, _)) if matches!(base, Base::Remembered(_) | Base::Shown(_)) => {
            return outdated(format!("was moved to {now}"));
        }
        Some((now, _)) => now,
        None => path.clone(),
    };
    Ok(Some((at, version)))
}

/// Fails unless the file at `path`, if there is one, still has the content of the version `seen`.
pub(super) fn check_seen(tx: &mut Transaction<'_>, path: &FilePath, seen: &Version) -> Result<()> {
    let Some(now) = tx.version(path)?.filter(|now| now != seen) else { return Ok(()) };
    let then = tx.past(path, seen).ok().map(|(_, body)| body);
    match then == Some(tx.past(path, &now)?.1) {
        true => Ok(()),
        false => Err(Error::changed_since_read(path)),
    }
}

fn is_lost(error: &Error) -> bool {
    matches!(error, Error::UnknownVersion(_) | Error::Damaged(_) | Error::NotArrived(_))
}

fn share_a_line(one: &str, other: &str) -> bool {
    let lines: HashSet<&str> =
        one.lines().filter(|it| it.contains(char::is_alphanumeric)).collect();
    other.lines().any(|line| lines.contains(line))
}
