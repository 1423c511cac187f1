//! Turns changes to plain files into changes to scratch documents. It touches no disk or network.

use std::collections::BTreeMap;

use crate::crdt::{Body, Doc, Extension, Note, Signer};
use crate::env::{millis, on_all_cores};
use crate::model::{
    DocId, Edit, Entry, FilePath, MassDeletion, Mode, Outcome, Plan, Result, Step, Tombstone,
    digest,
};
use crate::plain;
use crate::plain::{Brake, Changed};
use crate::provider::{Objects, OutsideChange};

/// What became of one plain file.
pub(super) struct ChangedFile {
    pub(super) path: FilePath,
    /// `None` if it was removed.
    pub(super) content: Option<Vec<u8>>,
    pub(super) change: OutsideChange,
}

/// The stash as it was when the plain files were rendered.
pub(super) struct Rendered {
    pub(super) structure: Doc,
    pub(super) files: BTreeMap<FilePath, Entry>,
    /// The documents of the altered files, by object name.
    pub(super) documents: Objects,
    /// Files that were not rendered, because a skipped file that has now gone was in their way.
    /// Their documents are in `documents` too.
    pub(super) uncovered: Vec<FilePath>,
    pub(super) brake: Brake,
}

/// What there is to publish.
#[derive(Default)]
pub(super) struct Publication {
    pub(super) documents: Vec<(DocId, Vec<u8>)>,
    pub(super) deleted: Vec<DocId>,
    pub(super) replaced: Vec<DocId>,
    pub(super) restored: Vec<DocId>,
    pub(super) render: BTreeMap<FilePath, Vec<u8>>,
    pub(super) unrender: Vec<String>,
}

/// A file as it was. A document that is lost or damaged has no `loaded`.
struct Original {
    path: FilePath,
    entry: Entry,
    mode: Mode,
    loaded: Option<(Doc, Body)>,
}

impl Original {
    fn content(&self) -> Option<&[u8]> {
        self.loaded.as_ref().map(|(_, body)| body.bytes())
    }

    fn tombstone(&self, path: &FilePath) -> Tombstone {
        let seen = self.loaded.as_ref().map(|(doc, _)| doc.seen_at(&doc.heads()));
        Tombstone { path: path.clone(), seen: seen.unwrap_or_default() }
    }
}

struct Item {
    file: ChangedFile,
    original: Option<Original>,
    signer: Signer,
}

/// What one changed file comes to.
#[derive(Default)]
struct Effect {
    plan: Plan,
    document: Option<(DocId, Vec<u8>)>,
    replaced: Option<DocId>,
}

impl Rendered {
    /// `signers` are one for the structure, and one for each changed file.
    pub(super) fn run(
        mut self,
        changed: Vec<ChangedFile>,
        signers: (Signer, Vec<Signer>),
    ) -> Result<Publication> {
        let items = on_all_cores(changed.into_iter().zip(signers.1), |(file, signer)| {
            let OutsideChange { author, time, .. } = &file.change;
            let signer = Signer { author: author.clone(), millis: millis(*time), ..signer };
            Ok(Item { original: self.original(&file.path), file, signer })
        })?;
        let (mut present, mut removed): (Vec<Item>, Vec<Item>) =
            items.into_iter().partition(|item| item.file.content.is_some());
        removed.retain(|item| item.original.is_some());
        let mut result = Publication::default();
        let mut plans = BTreeMap::<String, (Plan, i64)>::new();
        let mut note = |signer: &Signer, plan: Plan| {
            let (all, time) = plans.entry(signer.author.clone()).or_default();
            *time = signer.millis.max(*time);
            all.steps.extend(plan.steps);
            all.events.extend(plan.events);
        };
        for path in &self.uncovered {
            let successor = present.iter_mut().find(|item| item.file.path == *path);
            if let Some((signer, plan)) = self.uncover(path, successor, &mut result) {
                note(signer, plan);
            }
        }
        let restore = follow_moves(&mut removed, &mut present, &self.brake)?
            && self.brake.decision == MassDeletion::Restore;
        for Item { original, signer, .. } in removed {
            let Some(original) = original else { continue };
            if restore {
                let content = original.content().map(<[u8]>::to_vec);
                result.render.extend(content.map(|bytes| (original.path, bytes)));
                result.restored.push(original.entry.doc);
            } else {
                let mut plan = Plan::default();
                plan.delete(&original.entry.doc, original.tombstone(&original.path));
                note(&signer, plan);
                result.deleted.push(original.entry.doc);
            }
        }

        for Item { file: ChangedFile { path, content, change }, .. } in &present {
            if change.path != path.as_str() {
                result.unrender.push(change.path.clone());
                result.render.extend(content.clone().map(|bytes| (path.clone(), bytes)));
            }
        }
        let effects = on_all_cores(present, |Item { file, original, signer }| {
            Ok((write(&file.path, file.content.unwrap_or_default(), original, &signer)?, signer))
        });
        for (effect, signer) in effects? {
            note(&signer, effect.plan);
            result.documents.extend(effect.document);
            result.replaced.extend(effect.replaced);
        }

        let (before, mut signer) = (self.structure.heads(), signers.0);
        if let Some((plan, _)) =
            plans.values_mut().next().filter(|_| self.structure.is_new_structure())
        {
            plan.steps.push(Step::Identify(signer.new_id()));
        }
        for (author, (plan, time)) in plans {
            (signer.author, signer.millis) = (author, time);
            self.structure.restructure(&plan, &signer, Note::default())?;
        }
        if self.structure.heads() != before {
            result.documents.push((DocId::structure(), self.structure.save()));
        }
        Ok(result)
    }

    /// Renders a file that was hidden. If a person has put `successor` at its path, they did so
    /// without seeing it, so it moves to a conflict copy by the plan that is returned.
    fn uncover<'a>(
        &self,
        path: &FilePath,
        successor: Option<&'a mut Item>,
        result: &mut Publication,
    ) -> Option<(&'a Signer, Plan)> {
        let original = self.original(path)?;
        let content = original.content().map(<[u8]>::to_vec);
        let Some(item) = successor else {
            result.render.extend(content.map(|bytes| (path.clone(), bytes)));
            return None;
        };
        if item.file.content == content {
            return None;
        }
        let mut copies = (1..).map(|attempt| path.conflict_copy(&original.entry.doc, attempt));
        let copy = copies.find(|copy| !self.files.contains_key(copy))?;
        result.render.extend(content.map(|bytes| (copy.clone(), bytes)));
        item.original = None;
        let mut plan = Plan::default();
        plan.relocate(vec![(path.clone(), copy, original.entry)]);
        Some((&item.signer, plan))
    }

    fn original(&self, path: &FilePath) -> Option<Original> {
        let entry = self.files.get(path)?.clone();
        let doc =
            self.documents.get(&entry.doc.object_name()).and_then(|bytes| Doc::load(bytes).ok());
        let loaded = doc.and_then(|doc| doc.body().map(|body| (doc, body)));
        Some(Original { path: path.clone(), mode: self.structure.mode(&entry.doc), entry, loaded })
    }
}

/// Hands each removed file that is really a moved one to the item that it became, and returns
/// whether the others are a mass deletion.
fn follow_moves(removed: &mut Vec<Item>, present: &mut [Item], brake: &Brake) -> Result<bool> {
    let old =
        removed.iter().map(|it| (&it.file.path, it.original.as_ref().and_then(Original::content)));
    let added = present.iter().filter(|it| it.original.is_none());
    let new = added.map(|it| (&it.file.path, it.file.content.as_deref()));
    let (old, new): (BTreeMap<_, _>, BTreeMap<_, _>) = (old.collect(), new.collect());
    let [gone, added] = [&old, &new]
        .map(|it| it.iter().map(|(path, bytes)| ((*path).clone(), bytes.map(digest))).collect());
    let text = |path: &FilePath| old.get(path).or(new.get(path))?.map(<[u8]>::to_vec);
    let edits = plain::plan(Changed { removed: gone, added }, text, brake)?;

    let mut moved: BTreeMap<FilePath, FilePath> = edits.moves.into_iter().collect();
    let mut originals = BTreeMap::new();
    removed.retain_mut(|item| {
        let to = moved.remove(&item.file.path);
        originals.extend(to.and_then(|to| Some((to, item.original.take()?))));
        item.original.is_some()
    });
    for item in present {
        item.original = item.original.take().or(originals.remove(&item.file.path));
    }
    Ok(edits.is_mass_deletion)
}

/// Makes `content` the content at `path`, of the original's document where it can.
fn write(
    path: &FilePath,
    content: Vec<u8>,
    mut original: Option<Original>,
    signer: &Signer,
) -> Result<Effect> {
    let mut effect = Effect::default();
    if let Some(moved) = original.as_ref().filter(|original| original.path != *path) {
        effect.plan.relocate(vec![(moved.path.clone(), path.clone(), moved.entry.clone())]);
    }
    let content = match original.as_mut().and_then(|it| Some((&it.entry.doc, it.loaded.as_mut()?)))
    {
        None => content,
        Some((id, (doc, body))) => {
            let outcome = Edit::Content(content).plan(path, body.bytes(), body.is_text())?;
            match outcome.within_bounds(body.bytes(), doc.operations()) {
                Outcome::Fresh(content) => content,
                Outcome::Splices(splices) if splices.is_empty() => return Ok(effect),
                Outcome::Splices(splices) => {
                    doc.splice(body.bytes(), &splices, signer, Note::default())?;
                    return Ok(Effect { document: Some((id.clone(), doc.save())), ..effect });
                }
            }
        }
    };

    let replaces = original.as_ref().map(|original| original.entry.doc.clone());
    let note = Note { path: Some(path.clone()), replaces: replaces.clone(), ..Note::default() };
    let bytes = Extension::new_file(&content, signer, note)?.bytes;
    let entry = Entry::new(signer.id_after(replaces.as_ref()), signer.millis);
    effect.document = Some((entry.doc.clone(), bytes));
    match original {
        Some(original) => {
            effect.plan.supersede(
                &original.entry.doc,
                original.tombstone(path),
                entry,
                original.mode,
            );
            effect.replaced = original.loaded.is_some().then_some(original.entry.doc);
        }
        None => effect.plan.steps.push(Step::Put(path.clone(), entry)),
    }
    Ok(effect)
}
