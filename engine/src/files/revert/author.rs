//! The files as they would be without one author's recent changes.

use std::collections::BTreeMap;

use super::{Goal, Standing, Target};
use crate::crdt::Doc;
use crate::files::history::is_named;
use crate::model::{ChangeKind, DocId, Entry, FilePath, Result};
use crate::replica::{Event, EventFilter, Transaction};

struct Undo<'a> {
    name: &'a str,
    since: i64,
    /// Each document's events, the oldest first, with their places in the whole history.
    events: BTreeMap<DocId, Vec<(usize, Event)>>,
}

/// The goals, and the files of which too little is known here.
pub(super) fn goals(
    tx: &mut Transaction<'_>,
    name: &str,
    since: i64,
) -> Result<(Vec<Goal>, Vec<FilePath>)> {
    let all = EventFilter { docs: None, left: None, after: 0, offset: 0, limit: usize::MAX };
    let mut undo = Undo { name, since, events: BTreeMap::new() };
    for (place, event) in tx.events().list(&all)?.into_iter().rev().enumerate() {
        if !is_repair(&event) {
            undo.events.entry(event.doc.clone()).or_default().push((place, event));
        }
    }

    let (mut goals, mut elsewhere) = (Vec::new(), Vec::new());
    for (path, entry) in tx.paths().files("")? {
        goals.extend(undo.file(tx, &entry.doc.clone(), Some((path, entry)))?);
    }
    for (doc, events) in &undo.events {
        let last = events.iter().rfind(|(_, event)| event.structural).map(|(_, event)| event);
        let Some(deletion) = last.filter(|it| it.kind == ChangeKind::Deleted && undo.takes(it))
        else {
            continue;
        };
        if tx.summary(doc)?.is_none() && undo.is_recent_throughout(tx, doc)? {
            elsewhere.extend(deletion.path.clone());
        } else if tx.paths().find(doc)?.is_none() {
            goals.extend(undo.file(tx, doc, None)?);
        }
    }
    let hidden = tx.hidden_documents()?;
    goals.retain(|goal| {
        !goal.paths().any(|path| tx.replica.hides(path))
            && goal.wanted.as_ref().is_none_or(|it| !hidden.contains(&it.doc))
    });
    elsewhere.retain(|path| !tx.replica.hides(path));
    Ok((goals, elsewhere))
}

/// A repair is credited to whoever happened to merge.
fn is_repair(event: &Event) -> bool {
    let is_copy = event.path.as_ref().is_some_and(|path| path.is_conflict_copy(&event.doc));
    event.kind == ChangeKind::Revived || (event.kind == ChangeKind::Moved && is_copy)
}

impl Undo<'_> {
    fn takes(&self, event: &Event) -> bool {
        event.time >= self.since && is_named(&event.author, self.name)
    }

    /// The events of a file's documents, the oldest first. One that was replaced and then brought back
    /// has been another file since.
    fn of(&self, docs: &[DocId]) -> Vec<&Event> {
        let (mut events, mut replaced) = (Vec::new(), usize::MAX);
        for own in docs.iter().filter_map(|doc| self.events.get(doc)) {
            let is_back = |(place, event): &(usize, Event)| {
                *place > replaced && event.structural && event.kind == ChangeKind::Restored
            };
            events.extend(own.iter().take_while(|it| !is_back(it)));
            replaced = own.first().map_or(replaced, |(place, _)| *place);
        }
        events.sort_by_key(|(place, _)| place);
        events.into_iter().map(|(_, event)| event).collect()
    }

    fn is_recent_throughout(&self, tx: &mut Transaction<'_>, doc: &DocId) -> Result<bool> {
        Ok(tx.ancestry(doc)?.iter().all(|doc| doc.created() / 1000 >= self.since))
    }

    /// How many of a file's documents, the latest first, go back to the first that the author made.
    /// A recent one that is not here counts as made by whoever replaced or deleted it.
    fn made(&self, docs: &[DocId], mut is_own: bool) -> usize {
        let mut count = 0;
        for (index, doc) in docs.iter().enumerate() {
            is_own = match self.of(&docs[index..=index]).into_iter().find(|it| !it.structural) {
                Some(first) => self.takes(first),
                None => is_own && doc.created() / 1000 >= self.since,
            };
            count = if is_own { index + 1 } else { count };
        }
        count
    }

    /// The goals for the file whose latest document is `latest`.
    fn file(
        &self,
        tx: &mut Transaction<'_>,
        latest: &DocId,
        now: Option<(FilePath, Entry)>,
    ) -> Result<Vec<Goal>> {
        let docs = tx.ancestry(latest)?;
        let events = self.of(&docs);
        if !events.iter().any(|event| self.takes(event)) {
            return Ok(Vec::new());
        }
        // Moves and deletions are taken back as far as the last that someone else made.
        let placings = events.iter().enumerate().rev().filter(|(_, event)| event.structural);
        let first = placings.take_while(|(_, event)| self.takes(event)).last();
        let here = now.as_ref().map(|(path, _)| path.clone());
        let path = match first.map(|(_, event)| (event.kind, event)) {
            Some((ChangeKind::Moved, event)) => event.from.clone(),
            Some((_, event)) => event.path.clone(),
            None => here,
        };
        let Some(path) = path else { return Ok(Vec::new()) };

        let made = self.made(&docs, now.is_none());
        let (earlier, later) = match first {
            Some((at, event)) if event.kind == ChangeKind::Restored => {
                let is_made = docs.get(made).is_none();
                (None, if is_made { events.clone() } else { events[at..].to_vec() })
            }
            _ if made == 0 => {
                let wanted = Some(self.target(tx, latest, path.clone())?);
                let beside = self.superseded(tx, &docs, path)?;
                return Ok(vec![Goal { now, wanted }, Goal { now: None, wanted: beside }]);
            }
            _ => (docs.get(made), self.of(&docs[..made])),
        };
        // To move a file is to build on its creation, but not on a later version of it.
        let counts = |event: &Event| !event.structural || earlier.is_none();
        let is_built_on = later.iter().any(|event| !self.takes(event) && counts(event));
        let earlier = earlier.map(|doc| self.target(tx, doc, path.clone())).transpose()?;
        if !is_built_on {
            return Ok(vec![Goal { now, wanted: earlier }]);
        }
        let standing = if earlier.is_some() { Standing::Plain } else { Standing::Revived };
        let kept =
            Goal { now, wanted: Some(Target { standing, ..self.target(tx, latest, path)? }) };
        let beside = earlier.map(|it| Target { standing: Standing::Copy, ..it });
        Ok(vec![kept, Goal { now: None, wanted: beside }])
    }

    /// The latest of a file's earlier documents that the author edited, less those edits. They live on
    /// in what someone else replaced it with, where they cannot be told apart.
    fn superseded(
        &self,
        tx: &mut Transaction<'_>,
        docs: &[DocId],
        path: FilePath,
    ) -> Result<Option<Target>> {
        let mut events = self.of(docs).into_iter().filter(|it| it.doc != docs[0]);
        let Some(edit) = events.rfind(|it| !it.structural && self.takes(it)) else {
            return Ok(None);
        };
        let target = self.target(tx, &edit.doc, path)?;
        Ok(target.text.is_some().then_some(Target { standing: Standing::Copy, ..target }))
    }

    fn target(&self, tx: &mut Transaction<'_>, doc: &DocId, path: FilePath) -> Result<Target> {
        let (name, undoer) = (path.to_string(), tx.replica.author());
        let is_author = |author: &str| is_named(author, self.name);
        Target::new(tx, (doc, path), |doc: &Doc| doc.undone(&name, &is_author, self.since, &undoer))
    }
}
