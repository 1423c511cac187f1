//! Turns changes to plain files into changes to scratch documents. It touches no disk or network.

use std::collections::BTreeMap;

use crate::ambient::millis;
use crate::bulk::on_all_cores;
use crate::crdt::{Body, Doc, Note, Signer};
use crate::names::DocId;
use crate::provider::{Objects, OutsideChange};
use crate::text::{Outcome, pair_moves};
use crate::tombstone::Tombstone;
use crate::tree::{Entry, Plan, Step, is_mass_deletion};
use crate::{Edit, FilePath, Result};

/// What became of one plain file.
pub(super) struct Alteration {
    pub(super) path: FilePath,
    /// `None` if it was removed.
    pub(super) content: Option<Vec<u8>>,
    pub(super) change: OutsideChange,
}

/// The stash as it was when the plain files were rendered.
pub(super) struct Intake {
    pub(super) structure: Doc,
    pub(super) files: BTreeMap<FilePath, Entry>,
    /// The documents of the altered files, by object name.
    pub(super) documents: Objects,
    /// Files that were not rendered, because a skipped file that has now gone was in their way.
    /// Their documents are in `documents` too.
    pub(super) uncovered: Vec<FilePath>,
    /// Whether a mass deletion is to be undone.
    pub(super) restore: bool,
}

/// What there is to publish.
#[derive(Default)]
pub(super) struct Taken {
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
    loaded: Option<(Doc, Body)>,
}

impl Original {
    fn content(&self) -> Option<&[u8]> {
        self.loaded.as_ref().map(|(_, body)| body.bytes())
    }

    fn tombstone(&self, path: &FilePath) -> Tombstone {
        Tombstone {
            path: path.clone(),
            seen: self.loaded.as_ref().map(|(doc, _)| doc.seen()).unwrap_or_default(),
        }
    }
}

struct Item {
    alteration: Alteration,
    original: Option<Original>,
    signer: Signer,
}

/// What one alteration comes to.
#[derive(Default)]
struct Effect {
    plan: Plan,
    document: Option<(DocId, Vec<u8>)>,
    replaced: Option<DocId>,
}

impl Intake {
    /// `signers` are one for the structure, and one for each alteration.
    pub(super) fn run(
        mut self,
        alterations: Vec<Alteration>,
        signers: (Signer, Vec<Signer>),
    ) -> Result<Taken> {
        let items =
            on_all_cores(alterations.into_iter().zip(signers.1), |(alteration, signer)| {
                let OutsideChange { author, time, .. } = &alteration.change;
                let signer = Signer { author: author.clone(), millis: millis(*time), ..signer };
                Ok(Item { original: self.original(&alteration.path), alteration, signer })
            })?;
        let (mut present, mut removed): (Vec<Item>, Vec<Item>) =
            items.into_iter().partition(|item| item.alteration.content.is_some());
        removed.retain(|item| item.original.is_some());
        let mut taken = Taken::default();
        let mut plans = BTreeMap::<String, (Plan, i64)>::new();
        let mut note = |signer: &Signer, plan: Plan| {
            let (all, time) = plans.entry(signer.author.clone()).or_default();
            *time = signer.millis.max(*time);
            all.steps.extend(plan.steps);
            all.events.extend(plan.events);
        };
        for path in &self.uncovered {
            let successor = present.iter_mut().find(|item| item.alteration.path == *path);
            if let Some((signer, plan)) = self.uncover(path, successor, &mut taken) {
                note(signer, plan);
            }
        }
        follow_moves(&mut removed, &mut present);
        let restore = self.restore && is_mass_deletion(removed.len(), self.files.len());
        for Item { original, signer, .. } in removed {
            let Some(original) = original else { continue };
            if restore {
                taken.render.extend(
                    original.content().map(|bytes| (original.path.clone(), bytes.to_vec())),
                );
                taken.restored.push(original.entry.doc);
            } else {
                let mut plan = Plan::default();
                plan.delete(&original.entry.doc, original.tombstone(&original.path));
                note(&signer, plan);
                taken.deleted.push(original.entry.doc);
            }
        }

        for Item { alteration: Alteration { path, content, change }, .. } in &present {
            if change.path != path.as_str() {
                taken.unrender.push(change.path.clone());
                taken.render.extend(content.clone().map(|bytes| (path.clone(), bytes)));
            }
        }
        let effects = on_all_cores(present, |Item { alteration, original, signer }| {
            Ok((
                write(&alteration.path, alteration.content.unwrap_or_default(), original, &signer)?,
                signer,
            ))
        });
        for (effect, signer) in effects? {
            note(&signer, effect.plan);
            taken.documents.extend(effect.document);
            taken.replaced.extend(effect.replaced);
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
            taken.documents.push((DocId::structure(), self.structure.save()));
        }
        Ok(taken)
    }

    /// Renders a file that was hidden. If a person has put `successor` at its path, they did so
    /// without seeing it, so it moves to a conflict copy by the plan that is returned.
    fn uncover<'a>(
        &self,
        path: &FilePath,
        successor: Option<&'a mut Item>,
        taken: &mut Taken,
    ) -> Option<(&'a Signer, Plan)> {
        let original = self.original(path)?;
        let content = original.content().map(<[u8]>::to_vec);
        let Some(item) = successor else {
            taken.render.extend(content.map(|bytes| (path.clone(), bytes)));
            return None;
        };
        if item.alteration.content == content {
            return None;
        }
        let mut copies = (1..).map(|attempt| path.conflict_copy(&original.entry.doc, attempt));
        let copy = copies.find(|copy| !self.files.contains_key(copy))?;
        taken.render.extend(content.map(|bytes| (copy.clone(), bytes)));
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
        Some(Original { path: path.clone(), entry, loaded })
    }
}

/// Hands each removed file that is really a moved one to the item that it became.
fn follow_moves(removed: &mut Vec<Item>, present: &mut [Item]) {
    let old: Vec<_> =
        removed.iter().map(|item| item.original.as_ref().and_then(Original::content)).collect();
    let new: Vec<_> = present
        .iter()
        .map(|item| item.alteration.content.as_deref().filter(|_| item.original.is_none()))
        .collect();
    for (from, to) in pair_moves(&old, &new) {
        present[to].original = removed[from].original.take();
    }
    removed.retain(|item| item.original.is_some());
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
    let doc = Doc::new_file(
        &content,
        signer,
        Note { path: Some(path.clone()), replaces: replaces.clone(), ..Note::default() },
    )?;
    let entry = Entry::new(signer.id_after(replaces.as_ref()), signer.millis);
    effect.document = Some((entry.doc.clone(), doc.save()));
    match original {
        Some(original) => {
            effect.plan.supersede(&original.entry.doc, original.tombstone(path), entry);
            effect.replaced = original.loaded.is_some().then_some(original.entry.doc);
        }
        None => effect.plan.steps.push(Step::Put(path.clone(), entry)),
    }
    Ok(effect)
}
