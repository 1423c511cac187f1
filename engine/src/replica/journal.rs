//! A loaded document and its file: a saved document, changes, or the one followed by the others.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::crdt::{Doc, Heads, first_chunk_len, whole_writes};
use crate::disk::{Aside, Layout, Stamp, append, parent, replace, sync_directory, truncate};
use crate::model::{At, DocId, Result};

/// Appended changes are folded in once they outgrow this and a quarter of the saved part.
pub(super) const MIN_TAIL: u64 = 16 * 1024;

/// With more bytes appended than this, to load a file afresh is quicker than to apply them.
const MAX_CATCH_UP: usize = 64 * 1024;

/// A loaded document, and what its file held when the two last agreed.
#[derive(Debug)]
pub(crate) struct Journal {
    pub(crate) doc: Doc,
    file: Contents,
}

#[derive(Debug)]
struct Contents {
    stamp: Stamp,
    heads: Heads,
    /// Has taken in all the file's bytes. It tells a file that grew from one that was rewritten,
    /// which identities cannot, since file systems reuse them.
    digest: Sha256,
    /// The length of the saved part.
    saved: u64,
}

/// The outcome of looking for a document on disk.
#[derive(Debug)]
pub(crate) enum Opened {
    Whole(Box<Journal>),
    Missing,
    /// It could not be loaded. It has been set aside, and is missing from now on.
    Damaged,
}

impl Journal {
    fn new(doc: Doc, bytes: &[u8], stamp: Stamp) -> Self {
        let saved = first_chunk_len(bytes).unwrap_or_default() as u64;
        let file =
            Contents { stamp, heads: doc.heads(), digest: Sha256::new_with_prefix(bytes), saved };
        Self { doc, file }
    }

    /// Loads a document, mending its file if need be. Given the same document as loaded earlier,
    /// it applies only what has been appended. The caller holds the stash's lock.
    pub(crate) fn open(layout: &Layout, id: &DocId, earlier: Option<Self>) -> Result<Opened> {
        let path = layout.doc(id);
        let Some((bytes, mut stamp)) = read(&path)? else { return Ok(Opened::Missing) };
        if let Some(doc) = earlier.and_then(|earlier| earlier.catch_up(&bytes)) {
            return Ok(Opened::Whole(Box::new(Self::new(doc, &bytes, stamp))));
        }

        let (whole, torn) = bytes.split_at(whole_writes(&bytes));
        let loaded = Doc::load(if whole.is_empty() { &bytes } else { whole });
        let doc = loaded.and_then(|doc| match id.is_structure() && !doc.is_structure() {
            true => Err("it has no map of files".to_owned()),
            false => Ok(doc),
        });
        match doc {
            Ok(doc) => {
                if !torn.is_empty() {
                    tracing::warn!(path = %path.display(), "cutting a torn tail");
                    layout.set_aside(id, Aside::Cut, torn)?;
                    stamp = truncate(&path, whole.len() as u64)?;
                }
                Ok(Opened::Whole(Box::new(Self::new(doc, whole, stamp))))
            }
            Err(reason) => {
                tracing::warn!(path = %path.display(), reason, "setting a damaged document aside");
                layout.set_aside(id, Aside::Damaged, &bytes)?;
                fs::remove_file(&path).at(&path)?;
                Ok(Opened::Damaged)
            }
        }
    }

    /// Loads a document if its file is whole just now. It changes nothing, so it needs no lock.
    pub(crate) fn peek(layout: &Layout, id: &DocId) -> Option<Self> {
        let (bytes, stamp) = read(&layout.doc(id)).ok()??;
        let doc = (stamp.len == bytes.len() as u64).then(|| Doc::load(&bytes).ok())??;
        Some(Self::new(doc, &bytes, stamp))
    }

    fn catch_up(self, bytes: &[u8]) -> Option<Doc> {
        let (known, tail) = bytes.split_at_checked(usize::try_from(self.file.stamp.len).ok()?)?;
        let is_start =
            tail.len() <= MAX_CATCH_UP && Sha256::digest(known) == self.file.digest.finalize();
        is_start.then(|| self.doc.extended(tail))?
    }

    /// Writes a document's file afresh.
    pub(crate) fn create(layout: &Layout, id: &DocId, doc: Doc) -> Result<Self> {
        let bytes = doc.save();
        let stamp = replace(&layout.doc(id), &bytes, &layout.scratch())?;
        Ok(Self::new(doc, &bytes, stamp))
    }

    /// Makes the document's new changes durable, all or none of them.
    pub(crate) fn commit(mut self, layout: &Layout, id: &DocId) -> Result<Self> {
        let (heads, file) = (self.doc.heads(), &mut self.file);
        if heads == file.heads {
            return Ok(self);
        }
        // A crash can cut an append between changes, so only a single one may go that way.
        let has_room = file.stamp.len - file.saved < MIN_TAIL.max(file.saved / 4);
        let Some(change) = has_room.then(|| self.doc.single_change_since(&file.heads)).flatten()
        else {
            return Self::create(layout, id, self.doc);
        };
        file.stamp = append(&layout.doc(id), file.stamp.len, &change)?;
        file.digest.update(&change);
        file.heads = heads;
        Ok(self)
    }

    /// Makes durable what a process may have written just before it was killed, so that no
    /// acknowledged write comes to rest on bytes or a name that a power cut would take back.
    pub(crate) fn secure(layout: &Layout, id: &DocId) -> Result<()> {
        let path = layout.doc(id);
        let file = File::options().read(true).write(cfg!(windows)).open(&path).at(&path)?;
        file.sync_data().at(&path)?;
        sync_directory(parent(&path))
    }

    pub(crate) fn is_changed(&self) -> bool {
        self.doc.heads() != self.file.heads
    }

    pub(crate) fn stamp(&self) -> Stamp {
        self.file.stamp
    }
}

fn read(path: &Path) -> Result<Option<(Vec<u8>, Stamp)>> {
    let Some(mut file) = File::open(path).if_at(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).at(path)?;
    Ok(Some((bytes, Stamp::of(&file.metadata().at(path)?))))
}
