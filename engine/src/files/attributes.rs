//! What a file has besides its content: its mode, and the time of its last change.

use std::time::SystemTime;

use crate::env::from_millis;
use crate::model::{DocId, FilePath, Mode, Plan, Result, Step};
use crate::replica::Replica;

/// A document's mode, and when its content last changed. A time that is yet to come counts as now.
pub(crate) fn attributes(replica: &Replica, doc: &DocId) -> Result<(Mode, SystemTime)> {
    let (mode, seconds) =
        replica.query(|tx| Ok((tx.paths().mode(doc)?, tx.events().modified(doc)?)))?;
    let (now, seconds) = (replica.env().clock.now(), seconds.filter(|it| *it > 0));
    Ok((mode, seconds.map_or(now, |it| from_millis(it.saturating_mul(1000)).min(now))))
}

/// Gives the files at these paths their modes, in one change.
pub(crate) fn set_modes(replica: &Replica, modes: &[(FilePath, Mode)]) -> Result<()> {
    replica.transact(|tx| {
        let mut plan = Plan::default();
        for (path, mode) in modes {
            let Some(entry) = tx.paths().entry(path.as_str())? else { continue };
            if tx.paths().mode(&entry.doc)? != *mode {
                plan.steps.push(Step::SetMode(entry.doc, *mode));
            }
        }
        tx.restructure(plan)
    })
}
