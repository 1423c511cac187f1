//! Checking every row of the index against its document's file.

use super::Stash;
use crate::Result;
use crate::bulk::{batches, beside, on_all_cores};
use crate::disk::Stamp;
use crate::names::DocId;

/// A document, and the stamp that the index has for it.
type Row = (DocId, Option<Stamp>);

impl Stash {
    /// Brings every row of the index up to date. It loads the documents whose files have changed
    /// behind the index's back or, if `everything`, all of them.
    pub(crate) fn sweep(&self, everything: bool) -> Result<()> {
        let rows = self.query(|locked| locked.index.stamps())?;
        let stale = on_all_cores(rows.chunks(1024), |rows| Ok(self.stale(rows, everything)))?;
        self.refresh(stale.concat())
    }

    /// Runs `work` while another thread looks at the files, and says whether any row was stale.
    pub(super) fn sweep_during<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
        let rows = self.query(|locked| locked.index.stamps())?;
        let (value, stale) = beside(work, || Ok(self.stale(&rows, false)))?;
        let was_stale = !stale.is_empty();
        self.refresh(stale).map(|()| (value, was_stale))
    }

    /// The rows that differ from their files, each with its file's length. Without the lock a file
    /// in mid-write may look stale, which costs only a needless load.
    fn stale(&self, rows: &[Row], everything: bool) -> Vec<(Row, u64)> {
        let look = |row @ (id, known): &Row| {
            let stamp = Stamp::at(&self.shared.layout.doc(id)).ok().flatten();
            (stamp != *known || everything).then(|| (row.clone(), stamp.map_or(0, |it| it.len)))
        };
        rows.iter().filter_map(look).collect()
    }

    fn refresh(&self, stale: Vec<(Row, u64)>) -> Result<()> {
        batches(stale, |(_, len)| *len).into_iter().try_for_each(|batch| {
            let rows: Vec<Row> = batch.into_iter().map(|(row, _)| row).collect();
            self.query(|locked| locked.reload(&rows))
        })
    }
}
