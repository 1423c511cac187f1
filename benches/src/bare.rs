//! Automerge alone, in memory: the least that any program built on it must do.

use anyhow::{Context, Result};
use automerge::transaction::Transactable;
use automerge::{Automerge, ObjId, ObjType, ROOT, ReadDoc};

/// A document that holds this text.
pub(crate) fn create(text: &str) -> Result<Automerge> {
    let mut doc = Automerge::new();
    let mut transaction = doc.transaction();
    let content = transaction.put_object(ROOT, "content", ObjType::Text)?;
    transaction.splice_text(&content, 0, 0, text)?;
    transaction.commit();
    Ok(doc)
}

pub(crate) fn content(doc: &Automerge) -> Result<ObjId> {
    Ok(doc.get(ROOT, "content")?.context("the document has no content")?.1)
}

pub(crate) fn text(doc: &Automerge) -> Result<String> {
    Ok(doc.text(content(doc)?)?)
}
