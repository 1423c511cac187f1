//! Checking every row of the index against its document's file.

use super::Replica;
use super::transaction::Transaction;
use crate::disk::{Stamp, remove_abandoned};
use crate::env::{batches, beside, on_all_cores};
use crate::model::{DocId, Error, Result};

/// A document, and the stamp that the index has for it.
type Row = (DocId, Option<Stamp>);

impl Replica {
    /// Brings every row of the index up to date. It loads the documents whose files have changed
    /// behind the index's back or, if `everything`, all of them.
    pub(crate) fn sweep(&self, everything: bool) -> Result<()> {
        let rows = self.query(|tx| tx.open.index.stamps())?;
        let stale = on_all_cores(rows.chunks(1024), |rows| Ok(self.stale(rows, everything)))?;
        row_batches(stale.concat()).try_for_each(|rows| match self.record(|tx| tx.reload(&rows)) {
            Err(Error::IndexDamaged) => self.record(|tx| tx.reload(&rows)),
            other => other,
        })
    }

    /// A power cut can leave the index behind the documents, and every process is new after one.
    pub(crate) fn sweep_once(&self) -> Result<()> {
        let generation = Some(self.query(|tx| Ok((tx.open.lock_stamp, tx.open.index.identity)))?);
        if *self.shared.swept.lock() != generation {
            self.sweep(false)?;
            *self.shared.swept.lock() = generation;
            remove_abandoned(&self.layout().scratch());
        }
        Ok(())
    }

    /// Runs `work` on an index whose every row is up to date, even if those cannot be saved.
    pub(crate) fn swept<T>(
        &self,
        everything: bool,
        work: impl Fn(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let unsaved = match self.sweep(everything) {
            Err(error) if error.is_storage() => true,
            other => other.map(|()| false)?,
        };
        self.query(|tx| {
            if unsaved {
                let stale = self.stale(&tx.open.index.stamps()?, everything);
                row_batches(stale).try_for_each(|rows| tx.reload(&rows))?;
            }
            work(tx)
        })
    }

    /// As [`swept`](Self::swept). The index is nearly always right, so `work` has a first try
    /// while another thread looks at the files.
    pub(crate) fn swept_during<T>(
        &self,
        work: impl Fn(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let rows = self.query(|tx| tx.open.index.stamps())?;
        let (value, stale) = beside(|| self.query(&work), || Ok(self.stale(&rows, false)))?;
        if stale.is_empty() { Ok(value) } else { self.swept(false, work) }
    }

    /// The rows that differ from their files, each with its file's length. Without the lock a file
    /// in mid-write may look stale, which costs only a needless load.
    fn stale(&self, rows: &[Row], everything: bool) -> Vec<(Row, u64)> {
        let look = |row @ (id, known): &Row| {
            let stamp = Stamp::at(&self.layout().doc(id)).ok().flatten();
            (stamp != *known || everything).then(|| (row.clone(), stamp.map_or(0, |it| it.len)))
        };
        rows.iter().filter_map(look).collect()
    }
}

fn row_batches(stale: Vec<(Row, u64)>) -> impl Iterator<Item = Vec<Row>> {
    let batches = batches(stale, |(_, len)| *len).into_iter();
    batches.map(|batch| batch.into_iter().map(|(row, _)| row).collect())
}
