//! Checking every row of the index against its document's file.

use serde::{Deserialize, Serialize};

use super::Replica;
use super::transaction::Transaction;
use crate::disk::{Stamp, boot, remove_abandoned};
use crate::env::{batches, beside, on_all_cores};
use crate::model::{DocId, Error, Result};

/// A document, and the stamp that the index has for it.
type Row = (DocId, Option<Stamp>);

/// The name under which the index keeps the last [`Sweep`].
const SWEEP: &str = "sweep";

/// How many rows a process checks when it has no reason to doubt the index.
const SAMPLE: usize = 1024;

/// Changes whenever a process may have left the index behind the documents, or it has been replaced.
pub(super) type Generation = (Stamp, Option<u64>);

/// When every row was last checked, and how far the samples since have come.
#[derive(Default, Serialize, Deserialize)]
struct Sweep {
    generation: Option<Generation>,
    /// A power cut can take back the index's last transactions.
    boot: Option<String>,
    last_sampled: String,
}

impl Replica {
    /// Brings every row of the index up to date. It loads the documents whose files have changed
    /// behind the index's back or, if `everything`, all of them.
    pub(crate) fn sweep(&self, everything: bool) -> Result<()> {
        self.check_rows(&self.query(|tx| tx.open.index.stamps())?, everything)
    }

    fn check_rows(&self, rows: &[Row], everything: bool) -> Result<()> {
        let stale = on_all_cores(rows.chunks(1024), |rows| Ok(self.stale(rows, everything)))?;
        row_batches(stale.concat()).try_for_each(|rows| match self.record(|tx| tx.reload(&rows)) {
            Err(Error::IndexDamaged) => self.record(|tx| tx.reload(&rows)),
            other => other,
        })
    }

    /// Makes sure of the index, once in a process. Every row is checked if there may have been a
    /// crash since that was last done. Otherwise only another program can have changed a document
    /// unnoticed, and a sample is checked, each in its turn.
    pub(crate) fn sweep_once(&self) -> Result<()> {
        let generation = Some(self.query(|tx| Ok((tx.open.lock_stamp, tx.open.index.identity)))?);
        if *self.shared.swept.lock() == generation {
            return Ok(());
        }
        let boot = boot();
        let (rows, last_sampled) = self.query(|tx| {
            let last: Sweep = tx.value(SWEEP)?;
            if boot.is_none() || (last.generation, &last.boot) != (generation, &boot) {
                return Ok((tx.open.index.stamps()?, String::new()));
            }
            let mut rows = tx.open.index.stamps_after(&last.last_sampled, SAMPLE)?;
            let end = rows.get(SAMPLE - 1).map(|(id, _)| id.to_string());
            rows.extend(
                tx.paths().files_without_content()?.into_iter().map(|(_, it)| (it.doc, None)),
            );
            Ok((rows, end.unwrap_or_default()))
        })?;
        self.check_rows(&rows, false)?;
        self.transact(|tx| tx.set_value(SWEEP, &Sweep { generation, boot, last_sampled }))?;
        *self.shared.swept.lock() = generation;
        remove_abandoned(&self.layout().scratch());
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
