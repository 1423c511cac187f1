//! Writing a file: at the version the writer saw, merged with whatever has happened since.
//!
//! An edit of the current text is nearly always done in one hold of the lock. Anything slower is planned
//! under the lock, computed without it, and landed under it again.

use std::mem::take;

use super::base::{Base, Request, has_heir_for_base, place_base, stale_base};
use super::conflicts::{Conflict, shown_with};
use super::create::{Creation, create, keep_beside, occupant_of};
use super::long_text::{LongText, PlannedEdit, long_text, plan_ahead};
use crate::crdt::{Body, Doc, First, Heads, Intent, Note, Record, Signer};
use crate::model::{
    Edit, Entry, Error, FilePath, Outcome, Plan, Result, Splice, Step, Tombstone, Version, digest,
};
use crate::replica::{Kind, Replica, Summary, Transaction};

/// The most bytes that are loaded, compared or spliced while the lock is held.
pub(super) const SMALL: usize = 32 * 1024;

/// A write that is on disk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// Where it is. That differs from the path given if the file has been moved since the base, or
    /// the write was kept as a conflict copy.
    pub path: FilePath,
    /// The base plus this write: all that the writer has seen, and the base for its next write.
    pub version: Version,
    /// Whether the file also holds changes that the writer has not seen.
    pub merged: bool,
    /// The file's open conflicts.
    pub conflicts: Vec<Conflict>,
    /// Whether some of this write is not in the file, but only in one of those.
    pub is_overruled: bool,
    /// The version it was made on, if the file existed.
    pub(crate) base: Option<Version>,
    /// If that was inferred to be an older one: this write with the changes that were kept from it.
    pub(crate) kept: Option<Version>,
    /// It had been made before, and nothing was done.
    pub(crate) is_repeat: bool,
}

impl Written {
    pub(crate) fn new(path: FilePath, version: Version) -> Self {
        let (merged, conflicts, is_overruled, base, kept, is_repeat) = Default::default();
        Self { path, version, merged, conflicts, is_overruled, base, kept, is_repeat }
    }
}

enum Next {
    Done(Written),
    PlanAhead(Box<LongText>),
    PlanAgain,
    Splice(Box<Draft>),
    Create(Creation),
}

/// Splices to be made on a copy of the document.
struct Draft {
    path: FilePath,
    copy: Doc,
    heads: Heads,
    base: Version,
    old: Vec<u8>,
    splices: Vec<Splice>,
}

/// Applies an edit to the version that its writer saw, and merges that with what followed.
pub(crate) fn write(
    replica: &Replica,
    path: &FilePath,
    edit: &Edit,
    base: &Base,
    note: Note,
) -> Result<Written> {
    let request = Request { path, edit, base };
    if replica.hides(path) {
        edit.create(path)?;
        return Err(Error::NotWritable(path.clone()));
    }
    let Some(stale) = stale_base(replica, request)? else {
        return match write_on(replica, request, note.clone()) {
            Err(Error::Outdated { .. }) if has_heir_for_base(replica, request)? => {
                write(replica, path, edit, &Base::Unknown(None), note)
            }
            other => other,
        };
    };
    let written = write_on(replica, Request { base: &stale, ..request }, note)?;
    let (id, mut kept) = (&written.version.doc, written.version.with(base.version()));
    // The write is on disk, so a failure to list what it kept must not be reported as its own.
    let listed = replica.transact(|tx| {
        if let Some((mut journal, _)) = tx.check_out(id)? {
            let doc = &mut journal.doc;
            if let Some(heads) = doc.resolve(&written.version.heads) {
                doc.note_kept(&heads, &tx.signer())?;
            }
            // Without the merge's repair, the two make a text that nobody ever sees.
            let later = doc.resolve(&kept.heads).map(|heads| doc.records(&heads));
            let is_only_repaired = later.is_some_and(|it| !it.iter().any(Record::is_edit));
            let now = tx.commit(id, journal)?.version();
            if is_only_repaired {
                kept = now;
            }
        }
        describe_write(tx, &written.path, written.version.clone(), written.base.clone())
    });
    Ok(Written { kept: Some(kept), ..listed.unwrap_or(written) })
}

fn write_on(replica: &Replica, request: Request<'_>, note: Note) -> Result<Written> {
    let Request { edit, base, .. } = request;
    let hash = match base {
        Base::Given { version, caller } => {
            let mut who = format!("{version} {:?}", replica.author());
            // Equal rewrites are one change whoever makes them, and equal additions are two.
            if edit.is_insertion() {
                who += &replica.query(|tx| Ok(format!(" {} {caller}", tx.signer().replica)))?;
            }
            Some(edit.request_hash(&who))
        }
        _ => note.request,
    };
    let intent = note.intent.or(edit.is_insertion().then_some(Intent::Insert));
    let note = Note { intent, request: hash, modified: note.modified, ..Note::default() };
    let (mut is_first, mut planned) = (true, None);
    loop {
        let (next, signer) = replica.transact(|tx| {
            tx.check_writable(request.path)?;
            let long = take(&mut is_first).then(|| long_text(tx, request));
            let next = match long.transpose()?.flatten() {
                Some(long) => Next::PlanAhead(Box::new(long)),
                None => plan_write(tx, request, &note, planned.take())?,
            };
            Ok((next, tx.signer()))
        })?;
        let written = match next {
            Next::PlanAhead(long) => {
                planned = plan_ahead(replica, request, *long)?;
                None
            }
            Next::PlanAgain => None,
            Next::Done(written) => Some(written),
            Next::Splice(draft) => Some(splice(replica, *draft, &signer, &note)?),
            Next::Create(creation) => create(replica, creation, &signer, &note)?,
        };
        if let Some(written) = written {
            return Ok(written);
        }
    }
}

fn splice(replica: &Replica, draft: Draft, signer: &Signer, note: &Note) -> Result<Written> {
    let Draft { ref path, copy, heads, base, old, splices } = draft;
    let mut copy = copy.rewound(&heads)?;
    copy.splice(&old, &splices, signer, note.clone())?;
    let id = base.doc.clone();
    let version = copy.version(&id);
    replica.transact(|tx| {
        if let Some(written) = repeat_of(tx, path, note)? {
            return Ok(written);
        }
        let (mut journal, _) = tx.check_out(&id)?.ok_or_else(|| tx.absence(&id, path))?;
        journal.doc.merge(copy, path.as_str(), First::Own)?;
        tx.commit(&id, journal)?;
        finish_edit(tx, path, version, base)
    })
}

fn plan_write(
    tx: &mut Transaction<'_>,
    request @ Request { path, edit, base }: Request<'_>,
    note: &Note,
    planned: Option<PlannedEdit>,
) -> Result<Next> {
    let occupant = occupant_of(tx, path)?;
    if let Some(written) = repeat_of(tx, path, note)? {
        return Ok(Next::Done(written));
    }
    if let Some((at, version)) = place_base(tx, request)? {
        tx.check_writable(&at)?;
        return plan_edit(tx, &at, edit, version, note, planned);
    }

    let replaces = match &occupant {
        None if matches!(base, Base::Saved(_)) && !tx.paths().is_free(path)? => {
            return keep_beside(tx, path, edit.create(path)?, note).map(Next::Done);
        }
        None => None,
        Some((id, _)) => match (tx.summary(id)?.filter(|it| it.kind != Kind::Nothing), edit) {
            (Some(summary), Edit::Content(content)) if is_rival(base, &summary, content) => {
                return keep_beside(tx, path, edit.create(path)?, note).map(Next::Done);
            }
            (Some(summary), _) => {
                return plan_edit(tx, path, edit, &summary.version(), note, planned);
            }
            (None, Edit::Content(_)) => Some((id.clone(), tx.tombstone(id, path)?)),
            (None, _) => return Err(tx.absence(id, path)),
        },
    };
    let content = edit.create(path)?.to_vec();
    tx.paths().check_place(path)?;
    Ok(Next::Create(Creation { path: path.clone(), content, occupant, replaces, base: None }))
}

fn plan_edit(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    edit: &Edit,
    base: &Version,
    note: &Note,
    planned: Option<PlannedEdit>,
) -> Result<Next> {
    let id = &base.doc;
    let (heads, body) = tx.past(path, base)?;
    let summary = tx.require(id, path)?;
    let is_current = summary.heads == heads;
    let plan = || edit.plan(path, body.bytes(), body.is_text());
    let outcome = match planned {
        // On an old base the document must stay, for the sake of what has happened since.
        _ if !is_current => plan()?,
        Some(planned) if planned.base == *base => planned.outcome,
        _ => plan()?.within_bounds(body.bytes(), summary.operations),
    };

    let splices = match outcome {
        Outcome::Splices(splices) => splices,
        Outcome::Fresh(content)
            if tx.paths().find(id)?.is_none() && !tx.paths().is_free(path)? =>
        {
            return keep_beside(tx, path, &content, note).map(Next::Done);
        }
        Outcome::Fresh(content) => {
            // Edits that the writer had not seen outlive the replacement, as a file of their own.
            let seen = match is_current {
                true => tx.seen(&summary)?,
                false => tx.inspect(id, path, |doc| doc.seen_at(&heads))?,
            };
            let replaces = Some((id.clone(), Tombstone { path: path.clone(), seen }));
            let (occupant, path, base) = (occupant_of(tx, path)?, path.clone(), Some(base.clone()));
            return Ok(Next::Create(Creation { path, content, occupant, replaces, base }));
        }
    };
    if splices.is_empty() {
        return finish_edit(tx, path, base.clone(), base.clone()).map(Next::Done);
    }

    if let Body::Text(old) = &body
        && is_current
        && let Some(now) = tx.extend(&summary, |_, tip, by| tip.splice(old, &splices, by, note))?
    {
        return finish_edit(tx, path, now.version(), base.clone()).map(Next::Done);
    }

    let (mut journal, loaded) = tx.check_out(id)?.ok_or_else(|| tx.absence(id, path))?;
    if loaded.heads != summary.heads {
        // The load has found decay, and cut the document short.
        tx.check_in(journal, &loaded);
        return Ok(Next::PlanAgain);
    }
    let size: usize = splices.iter().map(|splice| splice.range.len() + splice.text.len()).sum();
    if !is_current || size > SMALL {
        let copy = journal.doc.fork();
        tx.check_in(journal, &summary);
        let (path, base, old) = (path.clone(), base.clone(), body.into_bytes());
        return Ok(Next::Splice(Box::new(Draft { path, copy, heads, base, old, splices })));
    }
    journal.doc.splice(body.bytes(), &splices, &tx.signer(), note.clone())?;
    let version = tx.commit(id, journal)?.version();
    finish_edit(tx, path, version, base.clone()).map(Next::Done)
}

/// Sees to it that an edited document has a path.
fn finish_edit(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    version: Version,
    base: Version,
) -> Result<Written> {
    let id = &version.doc;
    match tx.paths().find(id)? {
        Some((at, entry)) if entry.revived => tx.restructure(Plan::of(Step::Acknowledge(at)))?,
        Some(_) => {}
        None => {
            let entry = Entry { revived: true, ..Entry::new(id.clone(), id.created()) };
            tx.repair_structure(vec![(path.clone(), entry)])?;
        }
    }
    describe_write(tx, path, version, Some(base))
}

fn repeat_of(tx: &mut Transaction<'_>, path: &FilePath, note: &Note) -> Result<Option<Written>> {
    let Some(request) = &note.request else { return Ok(None) };
    let Some(version) = find_write(tx, request)? else { return Ok(None) };
    Ok(Some(Written { is_repeat: true, ..describe_write(tx, path, version, None)? }))
}

/// The version that a request made, if it has been made. A crash may have come between an edit
/// and the revival of its file, so that is seen to.
pub(crate) fn find_write(tx: &mut Transaction<'_>, request: &str) -> Result<Option<Version>> {
    let Some(version) = tx.events().find_request(request)? else { return Ok(None) };
    if tx.is_owed_revival(&version.doc)? {
        tx.repair_structure(Vec::new())?;
    }
    Ok(Some(version))
}

/// Describes a write that was meant for `path` and made `version`.
pub(crate) fn describe_write(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    version: Version,
    base: Option<Version>,
) -> Result<Written> {
    let place = tx.paths().find(&version.doc)?.filter(|(at, _)| !tx.replica.hides(at));
    let path = place.map_or_else(|| path.clone(), |(at, _)| at);
    let merged = tx.version(&path)?.is_some_and(|now| now != version);
    let conflicts = shown_with(tx, &path)?;
    let own = (merged && !conflicts.is_empty()).then(|| tx.past(&path, &version).ok()).flatten();
    let is_overruled = own.is_some_and(|(_, own)| {
        let (own, author) = (String::from_utf8_lossy(own.bytes()), tx.replica.author());
        conflicts.iter().any(|conflict| conflict.overrules(&author, &own))
    });
    Ok(Written { merged, conflicts, is_overruled, base, ..Written::new(path, version) })
}

/// Whether writing `content` would wipe out a file whose existence the writer did not know of.
fn is_rival(base: &Base, existing: &Summary, content: &[u8]) -> bool {
    matches!(base, Base::Absent | Base::Saved(_))
        && existing.size > 0
        && existing.digest != digest(content)
}
