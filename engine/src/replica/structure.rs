//! Changing the structure document, and keeping it repaired whatever happens to it.

use std::collections::HashSet;

use super::index::Summary;
use super::journal::{Journal, Opened};
use super::transaction::Transaction;
use crate::crdt::{Doc, Intent, Kind, Note, Tip};
use crate::disk::{Aside, Stamp};
use crate::model::{
    Claim, DocId, Entry, Facts, FilePath, Plan, Result, Step, Tombstone, Tree, repair,
};

impl Transaction<'_> {
    /// Brings the index up to date if the structure's file has changed behind its back.
    pub(super) fn refresh_structure(&mut self) -> Result<()> {
        let id = DocId::structure();
        let known = self.open.index.summary(&id)?.and_then(|row| row.stamp);
        if known.is_none() || Stamp::at(&self.layout().doc(&id))? != known {
            self.verify_structure()?;
        }
        Ok(())
    }

    /// Loads the structure, mending it if need be.
    pub(crate) fn verify_structure(&mut self) -> Result<()> {
        let journal = self.check_out_structure()?;
        self.commit(&DocId::structure(), journal).map(drop)
    }

    pub(crate) fn inspect_structure<T>(&mut self, look: impl FnOnce(&Doc) -> T) -> Result<T> {
        let journal = self.check_out_structure()?;
        let seen = look(&journal.doc);
        self.commit(&DocId::structure(), journal).map(|_| seen)
    }

    /// The structure as it is on disk, repaired, and with the index in agreement.
    pub(crate) fn check_out_structure(&mut self) -> Result<Journal> {
        let id = DocId::structure();
        let indexed = self.open.index.summary(&id)?.map(|row| row.heads);
        let journal = match self.open_document(&id)? {
            Opened::Whole(journal) if indexed == Some(journal.doc.heads()) => return Ok(*journal),
            Opened::Whole(mut journal) => {
                let is_cut = |(doc, why, _): &(DocId, Aside, _)| *doc == id && *why == Aside::Cut;
                let lost = match indexed {
                    Some(heads) if !journal.doc.contains(&heads) => self.indexed_tree()?,
                    None if self.layout().aside()?.iter().any(is_cut) => {
                        let (mut found, deleted) =
                            (self.tree_from_documents()?, journal.doc.tree().tombstones);
                        found.claims.retain(|claim| !deleted.contains_key(&claim.entry.doc));
                        found
                    }
                    _ => Tree::default(),
                };
                self.repair(&mut journal.doc, lost)?;
                journal.commit(self.layout(), &id)?
            }
            Opened::Missing | Opened::Damaged => {
                let lost = match indexed {
                    Some(_) => self.indexed_tree()?,
                    None => self.tree_from_documents()?,
                };
                let mut doc = Doc::new_structure();
                self.repair(&mut doc, lost)?;
                Journal::create(self.layout(), &id, doc)?
            }
        };
        self.open.index.record(&id, &journal.doc, journal.stamp())?;
        Ok(journal)
    }

    /// Makes a change to the structure durable. The plan must leave nothing to repair.
    pub(crate) fn restructure(&mut self, mut plan: Plan) -> Result<()> {
        if plan.steps.is_empty() {
            return Ok(());
        }
        self.date_events(&mut plan)?;
        if !self.extend_structure(&mut plan)? {
            let mut journal = self.check_out_structure()?;
            journal.doc.restructure(&plan, &self.signer(), Note::default())?;
            self.commit(&DocId::structure(), journal)?;
        }
        plan.steps.iter().try_for_each(|step| self.paths().follow(step))
    }

    /// Makes the change without loading the structure, if that can be done.
    fn extend_structure(&mut self, plan: &mut Plan) -> Result<bool> {
        let summary = self.open.index.summary(&DocId::structure())?;
        let Some(summary) = summary.filter(|_| Tip::can_take(plan)) else { return Ok(false) };
        for step in &mut plan.steps {
            if let Step::Bury(id, new) = step {
                self.paths().tombstone(id)?.inspect(|old| new.absorb(old));
            }
        }
        let extended = self.extend(&summary, |tx, tip, by| {
            tip.restructure(plan, &|key| tx.open.index.key(key), by)
        });
        Ok(extended?.is_some())
    }

    /// As [`restructure`](Self::restructure), for a plan that may leave something to repair. The two
    /// are one write. A file that the plan puts replaces nothing, and contends for its path.
    pub(crate) fn restructure_among_rivals(&mut self, mut plan: Plan) -> Result<()> {
        let mut homeless = Vec::new();
        plan.steps.retain(|step| match step {
            Step::Put(path, entry) => {
                homeless.push((path.clone(), entry.clone()));
                false
            }
            _ => true,
        });
        let mut journal = self.check_out_structure()?;
        self.date_events(&mut plan)?;
        journal.doc.restructure(&plan, &self.signer(), Note::default())?;
        self.repair(&mut journal.doc, tree_of(homeless))?;
        self.commit(&DocId::structure(), journal).map(drop)
    }

    /// Repairs the structure and makes that durable, giving a path to each of `homeless` too.
    pub(crate) fn repair_structure(&mut self, homeless: Vec<(FilePath, Entry)>) -> Result<()> {
        let steps = homeless.into_iter().map(|(path, entry)| Step::Put(path, entry)).collect();
        self.restructure_among_rivals(Plan { steps, events: Vec::new() })
    }

    /// Repairs a checked-out structure, which the caller must then commit. Of `lost`, it takes in
    /// the files that have no path and the tombstones that are missing.
    pub(crate) fn repair(&mut self, doc: &mut Doc, lost: Tree) -> Result<()> {
        let mut tree = doc.tree();
        let named: HashSet<DocId> =
            tree.claims.iter().map(|claim| claim.entry.doc.clone()).collect();
        tree.claims
            .extend(lost.claims.into_iter().filter(|claim| !named.contains(&claim.entry.doc)));
        let mut plan = repair::plan(&tree, &mut |id| self.facts(id))?;
        let missing =
            lost.tombstones.into_iter().filter(|(id, _)| !tree.tombstones.contains_key(id));
        plan.steps.extend(missing.map(|(id, tombstone)| Step::Bury(id, tombstone)));
        let forgotten =
            lost.forgotten.into_iter().filter(|(id, _)| !tree.forgotten.contains_key(id));
        plan.steps.extend(forgotten.map(|(id, fate)| Step::Forget(id, fate)));
        let secrets = lost.secrets.0.into_iter().filter(|it| !tree.secrets.0.contains(it));
        plan.steps.extend(secrets.map(Step::ForgetText));
        let modes = lost.modes.into_iter().filter(|(id, _)| !tree.modes.contains_key(id));
        plan.steps.extend(modes.map(|(id, mode)| Step::SetMode(id, mode)));
        if !plan.steps.is_empty() {
            self.date_events(&mut plan)?;
            doc.restructure(&plan, &self.signer(), Note::with_intent(Intent::Repair))?;
            tree = doc.tree();
        }
        self.paths().set_tree(&tree)
    }

    /// What a repair needs to know of a document.
    pub(crate) fn facts(&mut self, id: &DocId) -> Result<Option<Facts>> {
        let summary = self.summary(id)?.filter(|summary| summary.kind != Kind::Nothing);
        let facts = |it: Summary| {
            Ok(Facts { seen: self.seen(&it)?, empty: it.size == 0, digest: it.digest })
        };
        summary.map(facts).transpose()
    }

    /// A tombstone that covers all this replica has of a document. If it has nothing, the content
    /// brings the file back when it arrives.
    pub(crate) fn tombstone(&mut self, id: &DocId, path: &FilePath) -> Result<Tombstone> {
        let seen = self.summary(id)?.map(|summary| self.seen(&summary)).transpose()?;
        Ok(Tombstone { path: path.clone(), seen: seen.unwrap_or_default() })
    }

    /// Whether a tombstone covers all that this replica has of a document.
    pub(crate) fn is_covered(&mut self, id: &DocId, tombstone: &Tombstone) -> Result<bool> {
        Ok(tombstone.seen.covers(&self.tombstone(id, &tombstone.path)?.seen))
    }

    /// Whether a document is deleted and yet has edits that its deleters had not seen.
    pub(crate) fn is_owed_revival(&mut self, id: &DocId) -> Result<bool> {
        let Some(tombstone) = self.paths().tombstone(id)? else { return Ok(false) };
        let may_return = self.paths().find(id)?.is_none() && !self.forgotten().has(id)?;
        Ok(may_return && !self.is_covered(id, &tombstone)?)
    }

    /// Notes on each event the version that its file is at.
    pub(super) fn date_events(&mut self, plan: &mut Plan) -> Result<()> {
        for event in &mut plan.events {
            event.heads = self.open.index.summary(&event.doc)?.map(|summary| summary.heads.short());
        }
        Ok(())
    }

    /// The structure as the index last knew it, for when its file has lost changes.
    fn indexed_tree(&self) -> Result<Tree> {
        let (forgotten, secrets) = (self.forgotten().documents()?, self.forgotten().secrets()?);
        let (tombstones, files) = (self.paths().tombstones()?, self.paths().files("")?);
        Ok(Tree { tombstones, forgotten, secrets, modes: self.paths().modes()?, ..tree_of(files) })
    }

    /// The last resort, with the structure damaged and the index gone: every document on disk, at the
    /// path it was created at. Deleted files come back, which is the lesser harm.
    fn tree_from_documents(&mut self) -> Result<Tree> {
        let mut files = Vec::new();
        let mut replaced = HashSet::new();
        for id in self.layout().doc_ids()? {
            let Some(summary) = self.summary(&id)? else { continue };
            replaced.extend(summary.replaces);
            let path = self.events().first_path(&id)?;
            let path = path.map_or_else(|| format!("recovered/{id}").parse(), Ok)?;
            files.push((path, Entry::new(id.clone(), id.created())));
        }
        files.retain(|(_, entry)| !replaced.contains(&entry.doc));
        Ok(tree_of(files))
    }
}

/// Claims that are in no map yet, which a repair treats as it does those of a map that lost.
fn tree_of(files: Vec<(FilePath, Entry)>) -> Tree {
    let claim =
        |(path, entry): (FilePath, Entry)| Claim { key: path.to_string(), entry, stray: true };
    Tree { claims: files.into_iter().map(claim).collect(), ..Tree::default() }
}
