//! Writing a file: at the version the writer saw, merged with whatever has happened since.
//!
//! A small edit of the current text is done in one hold of the lock. Anything slower is planned
//! under the lock, computed without it, and landed under it again.

use std::mem::take;

use super::create::Creation;
use super::forecast::{Forecast, Slow};
use super::{Base, Locked, Stash};
use crate::crdt::{Doc, Heads, Intent, Note, Signer};
use crate::index::{Kind, Summary};
use crate::text::{Outcome, Splice};
use crate::tombstone::Tombstone;
use crate::tree::{Entry, Plan, Step};
use crate::{Edit, FilePath, Result, Version};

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
    /// The version it was made on, if the file existed.
    pub(crate) base: Option<Version>,
    /// If that was inferred to be an older one: this write with the changes that were kept from it.
    pub(crate) kept: Option<Version>,
    /// It had been made before, and nothing was done.
    pub(crate) is_repeat: bool,
}

enum Next {
    Done(Written),
    WorkAhead(Box<Slow>),
    Splice(Box<Draft>),
    Create(Creation),
}

/// Splices to be made on a copy of the document.
struct Draft {
    copy: Doc,
    heads: Heads,
    base: Version,
    old: Vec<u8>,
    splices: Vec<Splice>,
}

impl Stash {
    /// Applies an edit to the file as it is now.
    pub fn write(&self, path: &FilePath, edit: &Edit) -> Result<Written> {
        self.write_from(path, edit, &Base::Current, Note::default())
    }

    /// Applies content or a patch to the version `base`, and merges that with whatever has happened
    /// since. Other edits go on the current text. Its author's repeat of it changes nothing.
    ///
    /// The write follows a file that has been moved, and brings back one that has been deleted. It
    /// is refused if the path now holds another file.
    pub fn write_at(&self, path: &FilePath, edit: &Edit, base: &Version) -> Result<Written> {
        let base = Base::Given { version: base.clone(), caller: String::new() };
        self.write_from(path, edit, &base, Note::default())
    }

    pub(crate) fn write_from(
        &self,
        path: &FilePath,
        edit: &Edit,
        base: &Base,
        note: Note,
    ) -> Result<Written> {
        let Some(stale) = self.stale_base(path, edit, base)? else {
            return self.write_on(path, edit, base, note);
        };
        let written = self.write_on(path, edit, &stale, note)?;
        let (id, latest) = (&written.version.doc, base.version());
        // The write is on disk, so a failure to list what it kept must not be reported as its own.
        let _ = self.locked(|locked| {
            let Some((mut journal, _)) = locked.check_out(id)? else { return Ok(()) };
            if let Some(heads) = journal.doc.resolve(&written.version.heads) {
                journal.doc.note_kept(&heads, &locked.signer())?;
            }
            locked.commit(id, journal).map(drop)
        });
        Ok(Written { kept: Some(written.version.with(latest)), ..written })
    }

    fn write_on(&self, path: &FilePath, edit: &Edit, base: &Base, note: Note) -> Result<Written> {
        let request = match base {
            Base::Given { version, caller } => {
                let mut who = format!("{version} {:?}", self.author());
                // Equal rewrites are one change whoever makes them, and equal additions are two.
                if edit.is_insertion() {
                    who +=
                        &self.query(|locked| Ok(format!(" {} {caller}", locked.meta.actor_id)))?;
                }
                Some(edit.request_hash(&who))
            }
            _ => note.request,
        };
        let intent = note.intent.or(edit.is_insertion().then_some(Intent::Insert));
        let note = Note { intent, request, ..Note::default() };
        let (mut is_first, mut forecast) = (true, None);
        loop {
            let (next, signer) = self.locked(|locked| {
                let slow = take(&mut is_first).then(|| locked.slow_work(path, edit, base));
                let next = match slow.transpose()?.flatten() {
                    Some(slow) => Next::WorkAhead(Box::new(slow)),
                    None => locked.plan_write(path, edit, base, &note, forecast.take())?,
                };
                Ok((next, locked.signer()))
            })?;
            let written = match next {
                Next::WorkAhead(slow) => {
                    forecast = self.work_ahead(path, edit, *slow)?;
                    None
                }
                Next::Done(written) => Some(written),
                Next::Splice(draft) => Some(self.splice(path, *draft, &signer, &note)?),
                Next::Create(creation) => self.create(creation, &signer, &note)?,
            };
            if let Some(written) = written {
                return Ok(written);
            }
        }
    }

    fn splice(
        &self,
        path: &FilePath,
        draft: Draft,
        signer: &Signer,
        note: &Note,
    ) -> Result<Written> {
        let Draft { copy, heads, base, old, splices } = draft;
        let mut copy = copy.rewound(&heads)?;
        copy.splice(&old, &splices, signer, note.clone())?;
        let id = base.doc.clone();
        let version = copy.version(&id);
        self.locked(|locked| {
            if let Some(written) = locked.repeat_of(path, note)? {
                return Ok(written);
            }
            let (mut journal, _) =
                locked.check_out(&id)?.ok_or_else(|| locked.absence(&id, path))?;
            journal.doc.merge(copy, signer)?;
            locked.commit(&id, journal)?;
            locked.finish_edit(path, version, base)
        })
    }
}

impl Locked<'_> {
    fn plan_write(
        &mut self,
        path: &FilePath,
        edit: &Edit,
        base: &Base,
        note: &Note,
        forecast: Option<Forecast>,
    ) -> Result<Next> {
        let occupant = self.occupant(path)?;
        if let Some(written) = self.repeat_of(path, note)? {
            return Ok(Next::Done(written));
        }
        if let Some((at, version)) = self.place_base(path, edit, base)? {
            return self.plan_edit(&at, edit, version, note, forecast);
        }

        let Some((id, _)) = &occupant else {
            let content = edit.create(path)?.to_vec();
            if matches!(base, Base::Saved(_)) && !self.is_free(path)? {
                return self.keep_beside(path, &content, note).map(Next::Done);
            }
            self.check_place(path)?;
            return Ok(Next::Create(Creation {
                path: path.clone(),
                content,
                occupant,
                replaces: None,
                base: None,
            }));
        };
        let summary = self.summary(id)?.filter(|summary| summary.kind != Kind::Nothing);
        match (summary, edit) {
            (Some(summary), Edit::Content(content)) if is_rival(base, &summary, content) => {
                let content = edit.create(path)?.to_vec();
                Ok(Next::Done(self.keep_beside(path, &content, note)?))
            }
            (Some(summary), _) => self.plan_edit(path, edit, &summary.version(), note, forecast),
            (None, Edit::Content(_)) => Ok(Next::Create(Creation {
                path: path.clone(),
                content: edit.create(path)?.to_vec(),
                replaces: Some((id.clone(), self.tombstone(id, path)?)),
                occupant,
                base: None,
            })),
            (None, _) => Err(self.absence(id, path)),
        }
    }

    fn plan_edit(
        &mut self,
        path: &FilePath,
        edit: &Edit,
        base: &Version,
        note: &Note,
        forecast: Option<Forecast>,
    ) -> Result<Next> {
        let id = &base.doc;
        let (heads, body) = self.past(path, base)?;
        let summary = self.require(id, path)?;
        let is_current = summary.heads == heads;
        let plan = || edit.plan(path, body.bytes(), body.is_text());
        let outcome = match forecast {
            // On an old base the document must stay, for the sake of what has happened since.
            _ if !is_current => plan()?,
            Some(forecast) if forecast.base == *base => forecast.outcome,
            _ => plan()?.within_bounds(body.bytes(), summary.operations),
        };
        let splices = match outcome {
            Outcome::Splices(splices) => splices,
            Outcome::Fresh(content) if self.index.find(id)?.is_none() && !self.is_free(path)? => {
                return self.keep_beside(path, &content, note).map(Next::Done);
            }
            Outcome::Fresh(content) => {
                // Edits that the writer had not seen outlive the replacement, as a file of their own.
                let seen = match is_current {
                    true => summary.seen,
                    false => self.inspect(id, path, |doc| doc.seen_at(&heads))?,
                };
                let replaces = Some((id.clone(), Tombstone { path: path.clone(), seen }));
                let (occupant, base) = (self.occupant(path)?, Some(base.clone()));
                return Ok(Next::Create(Creation {
                    path: path.clone(),
                    content,
                    occupant,
                    replaces,
                    base,
                }));
            }
        };
        if splices.is_empty() {
            return self.finish_edit(path, base.clone(), base.clone()).map(Next::Done);
        }

        let (mut journal, summary) = self.check_out(id)?.ok_or_else(|| self.absence(id, path))?;
        let size: usize = splices.iter().map(|splice| splice.range.len() + splice.text.len()).sum();
        if summary.heads != heads || size > SMALL {
            let copy = journal.doc.fork();
            self.check_in(journal, &summary);
            let (base, old) = (base.clone(), body.into_bytes());
            return Ok(Next::Splice(Box::new(Draft { copy, heads, base, old, splices })));
        }
        journal.doc.splice(body.bytes(), &splices, &self.signer(), note.clone())?;
        let version = self.commit(id, journal)?.version();
        self.finish_edit(path, version, base.clone()).map(Next::Done)
    }

    /// Sees to it that an edited document has a path.
    fn finish_edit(&mut self, path: &FilePath, version: Version, base: Version) -> Result<Written> {
        let id = &version.doc;
        match self.index.find(id)? {
            Some((at, entry)) if entry.revived => {
                self.restructure(Plan { steps: vec![Step::Acknowledge(at)], events: Vec::new() })?;
            }
            Some(_) => {}
            None => {
                let entry = Entry { doc: id.clone(), revived: true, created: id.created() };
                self.repair_structure(vec![(path.clone(), entry)])?;
            }
        }
        self.written(path, version, Some(base))
    }

    fn repeat_of(&mut self, path: &FilePath, note: &Note) -> Result<Option<Written>> {
        let Some(request) = &note.request else { return Ok(None) };
        let Some(version) = self.find_write(request)? else { return Ok(None) };
        Ok(Some(Written { is_repeat: true, ..self.written(path, version, None)? }))
    }

    /// The version that a request made, if it has been made. A crash may have come between an edit
    /// and the revival of its file, so that is seen to.
    pub(crate) fn find_write(&mut self, request: &str) -> Result<Option<Version>> {
        let Some(version) = self.index.find_request(request)? else { return Ok(None) };
        if self.is_owed_revival(&version.doc)? {
            self.repair_structure(Vec::new())?;
        }
        Ok(Some(version))
    }

    /// Describes a write that was meant for `path` and made `version`.
    pub(crate) fn written(
        &mut self,
        path: &FilePath,
        version: Version,
        base: Option<Version>,
    ) -> Result<Written> {
        let path = self.index.find(&version.doc)?.map_or_else(|| path.clone(), |(at, _)| at);
        let merged = self.version(&path)?.is_some_and(|now| now != version);
        Ok(Written { path, version, merged, base, kept: None, is_repeat: false })
    }
}

/// Whether writing `content` would wipe out a file whose existence the writer did not know of.
fn is_rival(base: &Base, existing: &Summary, content: &[u8]) -> bool {
    matches!(base, Base::Absent | Base::Saved(_))
        && existing.size > 0
        && existing.digest != Summary::digest_of(content)
}
