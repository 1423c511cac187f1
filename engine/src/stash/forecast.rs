//! The slow parts of a write to a long text, done ahead and without the lock so that other files
//! are served meanwhile. All of it is only a head start, and is checked before it is used.

use super::write::SMALL;
use super::{Base, Locked, Stash};
use crate::crdt::Body;
use crate::disk::Journal;
use crate::index::{Kind, Summary};
use crate::text::Outcome;
use crate::{Edit, FilePath, Result, Version};

/// What an edit comes to, if it is made on this version.
pub(super) struct Forecast {
    pub(super) base: Version,
    pub(super) outcome: Outcome,
}

/// Work that would hold the lock for long.
pub(super) struct Slow {
    summary: Summary,
    is_loaded: bool,
    /// The current text, if the edit is to be compared with it.
    body: Option<Body>,
}

impl Locked<'_> {
    pub(super) fn slow_work(
        &mut self,
        path: &FilePath,
        edit: &Edit,
        base: &Base,
    ) -> Result<Option<Slow>> {
        let Some(entry) = self.index.entry(path.as_str())? else { return Ok(None) };
        let is_long = |it: &Summary| it.kind == Kind::Text && it.operations > SMALL as u64;
        let Some(summary) = self.index.summary(&entry.doc)?.filter(is_long) else {
            return Ok(None);
        };
        let compares = match edit {
            Edit::Content(_) => base.version().is_none_or(|base| *base == summary.version()),
            Edit::Replace(_) => true,
            Edit::Patch { .. } | Edit::Append(_) => false,
        };
        let is_loaded = self.is_loaded(&summary.id);
        let body = compares.then(|| self.body(&summary, path)).transpose()?;
        Ok((compares || !is_loaded).then_some(Slow { summary, is_loaded, body }))
    }
}

impl Stash {
    pub(super) fn work_ahead(
        &self,
        path: &FilePath,
        edit: &Edit,
        Slow { summary, is_loaded, body }: Slow,
    ) -> Result<Option<Forecast>> {
        // An edit that fails here is planned again under the lock, on the text as it is then.
        let outcome = body.and_then(|body| {
            let outcome = edit.plan(path, body.bytes(), body.is_text()).ok()?;
            Some(outcome.within_bounds(body.bytes(), summary.operations))
        });
        if !is_loaded
            && !matches!(outcome, Some(Outcome::Fresh(_)))
            && let Some(journal) = Journal::peek(&self.shared.layout, &summary.id)
            && Some(journal.stamp()) == summary.stamp
        {
            self.locked(|locked| {
                if !locked.is_loaded(&summary.id) {
                    locked.check_in(journal, &summary);
                }
                Ok(())
            })?;
        }
        Ok(outcome.map(|outcome| Forecast { base: summary.version(), outcome }))
    }
}
