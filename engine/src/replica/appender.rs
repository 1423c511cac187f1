//! Adding changes to a document's file without loading it.

use std::fs;

use super::index::Summary;
use super::journal::MIN_TAIL;
use super::transaction::Transaction;
use crate::crdt::{Extension, Signer, Tip, Writer, chunks};
use crate::disk::{Stamp, append, replace};
use crate::model::{At, DocId, Error, Result};

/// About the most bytes that an edit of a text takes besides its characters.
const OVERHEAD: usize = 256;

/// One process's hold on the end of a document's file.
#[derive(Debug)]
pub(super) struct Appender {
    writer: Writer,
    /// The file was whole when it had this stamp.
    stamp: Stamp,
    /// About how many bytes saving the document afresh would spare.
    slack: u64,
}

impl Transaction<'_> {
    /// Whether [`extend`](Self::extend) would change the document now.
    pub(crate) fn can_extend(&mut self, summary: &Summary) -> Result<bool> {
        let Some(appender) = self.appender(summary)? else { return Ok(false) };
        let is_due = appender.is_due();
        self.open.cache.appenders.put(summary.id.clone(), appender);
        Ok(!is_due && self.open.index.has_tip(&summary.id)?)
    }

    /// Makes durable the changes that `make` puts on a document's tip. It does nothing, and gives
    /// `None`, if the document must be loaded: to be changed at all, to be mended, or to be saved
    /// afresh.
    pub(crate) fn extend(
        &mut self,
        summary: &Summary,
        make: impl FnOnce(&Self, &Tip, (&mut Writer, &Signer)) -> Result<Extension>,
    ) -> Result<Option<Summary>> {
        let id = &summary.id;
        if !self.can_extend(summary)? {
            return Ok(None);
        }
        // It is out of the cache meanwhile, so an actor whose change failed is never used again.
        let Some(mut appender) = self.open.cache.appenders.pop(id) else { return Ok(None) };
        let by = (&mut appender.writer, &self.signer());
        let Extension { bytes, outline } = match self
            .open
            .index
            .tip(summary)
            .and_then(|tip| make(self, &tip.ok_or(Error::IndexDamaged)?, by))
        {
            Err(Error::IndexDamaged) => return Ok(None),
            made => made?,
        };
        self.open.begin_writing();
        let (path, layout) = (self.layout().doc(id), self.layout());
        // A crash can cut an append between changes, so only a single one may go that way.
        appender.stamp = match outline.records.len() {
            0 | 1 => append(&path, appender.stamp.len, &bytes)?,
            _ => {
                let mut all = fs::read(&path).at(&path)?;
                all.extend(&bytes);
                replace(&path, &all, &layout.scratch())?
            }
        };
        appender.slack += chunks(&bytes).map(|chunk| slack(id, chunk)).sum::<u64>();
        let summary = self.open.index.advance(id, outline, appender.stamp)?;
        self.open.cache.appenders.put(id.clone(), appender);
        Ok(Some(summary))
    }

    /// `None` if the file has decayed, since a load would cut off whatever followed the bad bytes.
    fn appender(&mut self, Summary { id, stamp, .. }: &Summary) -> Result<Option<Appender>> {
        let mut earlier = self.open.cache.appenders.pop(id);
        if let Some((actor, seq)) = earlier.as_ref().map(|it| it.writer.last_change())
            && self.open.index.changes_by(id, &actor)? != seq
        {
            earlier = None;
        }
        let Some(stamp) = *stamp else { return Ok(None) };
        if earlier.as_ref().is_some_and(|it| it.stamp == stamp) {
            return Ok(earlier);
        }
        let path = self.layout().doc(id);
        let bytes = fs::read(&path).at(&path)?;
        let whole: Vec<&[u8]> = chunks(&bytes).collect();
        if whole.iter().map(|chunk| chunk.len() as u64).sum::<u64>() != stamp.len {
            return Ok(None);
        }
        let writer = earlier.map_or_else(|| Writer::new(&self.signer()), |it| it.writer);
        let slack = whole.iter().skip(1).map(|chunk| slack(id, chunk)).sum();
        Ok(Some(Appender { writer, stamp, slack }))
    }
}

impl Appender {
    /// Saving takes a load, so it waits until it is worth one.
    fn is_due(&self) -> bool {
        self.slack >= MIN_TAIL.max((self.stamp.len - self.slack) / 4)
    }
}

fn slack(id: &DocId, change: &[u8]) -> u64 {
    (if id.is_structure() { change.len() } else { change.len().min(OVERHEAD) }) as u64
}
