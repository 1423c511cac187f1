//! The slow parts of a write to a long text, done ahead and without the lock so that other files
//! are served meanwhile. All of it is only a head start, and is checked before it is used.

use super::base::Request;
use super::write::SMALL;
use crate::crdt::Body;
use crate::model::{Edit, Outcome, Result, Version};
use crate::replica::{Journal, Kind, Replica, Summary, Transaction};

/// What an edit comes to, if it is made on this version.
pub(super) struct PlannedEdit {
    pub(super) base: Version,
    pub(super) outcome: Outcome,
}

/// Work that would hold the lock for long.
pub(super) struct LongText {
    summary: Summary,
    must_load: bool,
    /// The current text, if the edit is to be compared with it.
    body: Option<Body>,
}

pub(super) fn long_text(
    tx: &mut Transaction<'_>,
    Request { path, edit, base }: Request<'_>,
) -> Result<Option<LongText>> {
    let Some(entry) = tx.paths().entry(path.as_str())? else { return Ok(None) };
    let is_long = |it: &Summary| it.kind == Kind::Text && it.operations > SMALL as u64;
    let Some(summary) = tx.summary(&entry.doc)?.filter(is_long) else { return Ok(None) };
    let is_current = !edit.needs_base() || base.version().is_none_or(|it| *it == summary.version());
    let compares = match edit {
        Edit::Content(_) => is_current,
        Edit::Replace(_) => true,
        Edit::Patch { .. } | Edit::Append(_) | Edit::AppendText(_) => false,
    };
    let must_load = !(tx.is_loaded(&summary.id) || (is_current && tx.can_extend(&summary)?));
    let body = compares.then(|| tx.body(&summary, path)).transpose()?;
    Ok((compares || must_load).then_some(LongText { summary, must_load, body }))
}

pub(super) fn plan_ahead(
    replica: &Replica,
    Request { path, edit, .. }: Request<'_>,
    LongText { summary, must_load, body }: LongText,
) -> Result<Option<PlannedEdit>> {
    // An edit that fails here is planned again under the lock, on the text as it is then.
    let outcome = body.and_then(|body| {
        let outcome = edit.plan(path, body.bytes(), body.is_text()).ok()?;
        Some(outcome.within_bounds(body.bytes(), summary.operations))
    });
    if must_load
        && !matches!(outcome, Some(Outcome::Fresh(_)))
        && let Some(journal) = Journal::peek(replica.layout(), &summary.id)
    {
        replica.transact(|tx| {
            tx.offer(journal, &summary);
            Ok(())
        })?;
    }
    Ok(outcome.map(|outcome| PlannedEdit { base: summary.version(), outcome }))
}
