//! A write that is worked out in full and not made, so that it can first be published.

use crate::crdt::{Doc, Extension, Heads, Intent, Note};
use crate::model::{
    At, DocId, Edit, Entry, Error, FilePath, Outcome, Plan, Result, Seen, Step, Version, excerpt,
};
use crate::replica::Transaction;

/// How many characters of a file a refusal shows.
const SHOWN: usize = 4000;

/// What a writer takes to be at a path.
#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// Any file in which the edit finds its passages.
    Passages,
    Version(Version),
    /// No file. The words say why one that is there cannot be written.
    Nothing(&'static str),
}

/// The documents as a write would leave them.
#[derive(Debug)]
pub(crate) struct Proposal {
    /// Each with its bytes and its heads. There are none if the write changes nothing.
    pub(crate) documents: Vec<(DocId, Vec<u8>, Heads)>,
    pub(crate) content: Vec<u8>,
    pub(crate) version: Version,
    pub(crate) base: Option<Version>,
    /// The edits in the file's document. Nobody has seen them all unless the write was published.
    pub(crate) edits: Seen,
}

/// Works out an edit on the file as it is, which must be as `expected`.
pub(crate) fn propose(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    edit: &Edit,
    expected: &Expected,
) -> Result<Proposal> {
    if tx.replica.hides(path) {
        edit.create(path)?;
    }
    tx.check_writable(path)?;
    let note = Note { intent: edit.is_insertion().then_some(Intent::Insert), ..Note::default() };
    let Some(entry) = tx.paths().entry(path.as_str())? else {
        if let Expected::Version(_) = expected {
            let reason =
                "it has been deleted or moved since it was read; read it again before writing"
                    .to_owned();
            return Err(Error::Contested { path: path.clone(), reason });
        }
        tx.paths().check_place(path)?;
        return new_document(tx, path, edit.create(path)?.to_vec(), note, None);
    };
    let summary = tx.require(&entry.doc, path)?;
    let (id, base, body) = (&entry.doc, summary.version(), tx.body(&summary, path)?);
    let refuse = |why: &str| refusal(path, why, &base, body.bytes());
    match expected {
        Expected::Version(seen) if *seen != base => {
            return Err(refuse("it has changed since it was read"));
        }
        Expected::Nothing(why) => return Err(refuse(why)),
        _ => {}
    }
    let outcome = edit.plan(path, body.bytes(), body.is_text()).map_err(|error| match error {
        Error::Edit(why) => refuse(why.trim_end_matches('.')),
        other => other,
    });
    let splices = match outcome?.within_bounds(body.bytes(), summary.operations) {
        Outcome::Fresh(content) => return new_document(tx, path, content, note, Some(base)),
        Outcome::Splices(splices) => splices,
    };
    let mut doc = tx.inspect(id, path, Doc::fork)?;
    let (mut documents, before) = (Vec::new(), doc.heads());
    if before != summary.heads {
        return Err(Error::Damaged(path.clone()));
    }
    if !splices.is_empty() {
        doc.splice(body.bytes(), &splices, &tx.signer(), note)?;
        documents.push(extended(tx, id, &doc, &before)?);
        if entry.revived {
            documents.push(restructured(tx, &Plan::of(Step::Acknowledge(path.clone())))?);
        }
    }
    let content = doc.body().unwrap_or(body).into_bytes();
    let (version, edits) = (doc.version(id), doc.seen_at(&doc.heads()));
    Ok(Proposal { documents, content, version, base: Some(base), edits })
}

fn new_document(
    tx: &mut Transaction<'_>,
    path: &FilePath,
    content: Vec<u8>,
    note: Note,
    base: Option<Version>,
) -> Result<Proposal> {
    let (signer, replaces) = (tx.signer(), base.as_ref().map(|base| base.doc.clone()));
    let note = Note { path: Some(path.clone()), replaces: replaces.clone(), ..note };
    let Extension { bytes, outline } = Extension::new_file(&content, &signer, note)?;
    let id = signer.id_after(replaces.as_ref());
    let (mut plan, entry) = (Plan::default(), Entry::new(id.clone(), signer.millis));
    match &replaces {
        Some(old) => plan.supersede(old, tx.tombstone(old, path)?, entry, tx.paths().mode(old)?),
        None => plan.steps.push(Step::Put(path.clone(), entry)),
    }
    let version = Version { doc: id.clone(), heads: outline.heads.short() };
    let edits = outline.records.into_iter().map(|it| (it.actor, it.seq)).collect();
    let documents = vec![(id, bytes, outline.heads), restructured(tx, &plan)?];
    Ok(Proposal { documents, content, version, base, edits })
}

fn restructured(tx: &mut Transaction<'_>, plan: &Plan) -> Result<(DocId, Vec<u8>, Heads)> {
    let mut structure = tx.inspect_structure(Doc::fork)?;
    let before = structure.heads();
    structure.restructure(plan, &tx.signer(), Note::default())?;
    extended(tx, &DocId::structure(), &structure, &before)
}

/// A document's file, which is at `before`, followed by what `doc` has gained.
fn extended(
    tx: &Transaction<'_>,
    id: &DocId,
    doc: &Doc,
    before: &Heads,
) -> Result<(DocId, Vec<u8>, Heads)> {
    let file = tx.layout().doc(id);
    let bytes = [std::fs::read(&file).at(&file)?, doc.changes_since(before)].concat();
    Ok((id.clone(), bytes, doc.heads()))
}

/// The version is named only beside the whole text, since a write on it replaces all of that.
fn refusal(path: &FilePath, why: &str, version: &Version, content: &[u8]) -> Error {
    let reason = match str::from_utf8(content).map(|text| (text, excerpt(text, SHOWN))) {
        Ok((text, shown)) if shown == text => {
            format!("{why}.\nAt version {version} it holds:\n{text}")
        }
        Ok((_, shown)) => format!("{why}.\nIt now starts:\n{shown}"),
        Err(_) => format!("{why}.\nIt now holds {} bytes that are not text", content.len()),
    };
    Error::Contested { path: path.clone(), reason }
}
