//! People who edit plain files, on the host's website or in a linked folder.
//!
//! What they do reaches the stash as the sum of their edits since it last looked, and the ledger
//! cannot tell which documents those touch. So it checks their insertions and erasures exactly, and
//! lets a file that they delete come back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stash_engine::{Conflict, File, FilePath};

use super::acting::{binary, resolve};
use super::editing::{Tag, line, occurrences, tags};
use super::files::{Disk, MemoryFiles};
use super::ledger::clash;
use super::script::{Action, Target, Tweak};
use super::world::World;
use super::{Verdict, require};
use crate::github;

/// The list of conflicts that the mirror writes in a folder.
const REPORT: &str = "STASH-CONFLICTS.md";

type Files = BTreeMap<String, Vec<u8>>;

/// What a person has done that the stash may not have seen yet.
#[derive(Debug, Default)]
pub(super) struct Unseen {
    has_edits: bool,
    erased: BTreeSet<Tag>,
    has_moved: bool,
    /// The lines that held an erased tag, as they were.
    cut_lines: Vec<BTreeSet<Tag>>,
    /// The tags of the texts that they saved.
    pub(super) saved: BTreeSet<Tag>,
}

/// A client's linked folder.
pub(super) struct Desk {
    pub(super) files: Arc<MemoryFiles>,
    pub(super) root: PathBuf,
    pub(super) unseen: Unseen,
    /// The tags of saves that the stash has taken in, which the person has therefore seen.
    pub(super) known: BTreeSet<Tag>,
}

enum Act {
    Write(String, Vec<u8>),
    Move(String, String),
    Delete(String),
}

impl World {
    pub(super) fn act_on_website(&mut self, action: &Action) {
        let Some(repository) = self.host.repository() else { return };
        let (head, mut unseen) = std::mem::take(&mut self.website);
        if head != repository.head() {
            unseen = Unseen::default();
        }
        let edit =
            self.decide(action, &repository.rendered(), false, &mut unseen).map(|act| match act {
                Act::Write(path, bytes) => github::Edit::write(path, bytes),
                Act::Move(from, to) => github::Edit::rename(from, to),
                Act::Delete(path) => github::Edit::delete(path),
            });
        edit.map(|edit| repository.commit("Website", [edit]));
        self.website = (repository.head(), unseen);
    }

    pub(super) fn act_in_folder(
        &mut self,
        client: usize,
        action: &Action,
        by_rename: bool,
    ) -> Verdict {
        let Some(mut desk) = self.clients[client].desk.take() else { return Ok(()) };
        let (mut disk, root) = (desk.files.disk(), &desk.root);
        match self.decide(action, &visible(&disk, root), disk.quirks.folds_case, &mut desk.unseen) {
            Some(Act::Write(name, bytes)) => {
                // That is also how a person clears an empty directory out of the way.
                if by_rename || !disk.files(root).contains_key(&name) {
                    let _ = disk.delete(&root.join(&name));
                }
                disk.write(&root.join(name), &bytes)?;
            }
            Some(Act::Move(from, to)) => drop(disk.rename(&root.join(from), &root.join(to))),
            Some(Act::Delete(name)) => disk.delete(&root.join(name))?,
            None => {}
        }
        drop(disk);
        for line in desk.unseen.cut_lines.drain(..) {
            // Another version of their own line can arrive without a new tag.
            if !line.is_subset(&desk.known) || self.ledger.has_versions(&line) {
                self.ledger.doubtful.extend(line);
            }
        }
        self.clients[client].desk = Some(desk);
        Ok(())
    }

    /// Has a person add a line to a file, in place, just before one of the engine's calls on the
    /// folder. Returns the line's tag, and whether that came about.
    pub(super) fn save_during(
        &mut self,
        client: usize,
        call: usize,
        target: Target,
    ) -> Option<(Tag, Arc<AtomicBool>)> {
        let desk = self.clients[client].desk.as_ref().filter(|desk| !desk.unseen.has_moved)?;
        let (tag, root, has_saved) =
            (self.ledger.issue(), desk.root.clone(), Arc::<AtomicBool>::default());
        let (mut disk, saved) = (desk.files.disk(), has_saved.clone());
        let name = resolve(target, visible(&disk, &root).keys().map(String::as_str));
        self.ledger.outside_paths.insert(composed(&name));
        let strike = move |disk: &mut Disk| {
            if let Some(Ok(text)) = disk.files(&root).remove(&name).map(String::from_utf8) {
                saved.store(
                    disk.write(&root.join(name), (line(tag) + &text).as_bytes()).is_ok(),
                    Relaxed,
                );
            }
        };
        disk.strikes.push((call, Box::new(strike)));
        Some((tag, has_saved))
    }

    /// The nearest thing to an action that can be done to plain files, entered in the ledger.
    fn decide(
        &mut self,
        action: &Action,
        files: &Files,
        folds_case: bool,
        unseen: &mut Unseen,
    ) -> Option<Act> {
        let key =
            |name: &str| if folds_case { composed(name).to_lowercase() } else { composed(name) };
        let spelled = |target: &Target| resolve(*target, files.keys().map(String::as_str));
        let find = |target: &Target| {
            let name = spelled(target);
            files.keys().find(|other| key(other) == key(&name)).cloned().unwrap_or(name)
        };
        let is_free = |name: &str, but: &str| {
            files.keys().all(|other| other == but || !clash(&key(name), &key(other)))
        };
        // A move is told from its content, so it is sure to be seen as one only when it comes alone.
        let act = match action {
            _ if unseen.has_moved => return None,
            Action::Move(from, to) => {
                let (from, to) = (find(from), spelled(&Target::Path(*to)));
                let is_possible = files.contains_key(&from)
                    && is_free(&to, &from)
                    && !clash(&composed(&from), &composed(&to));
                unseen.has_moved = is_possible && !unseen.has_edits;
                self.ledger.outside_paths.insert(composed(&to));
                unseen.has_moved.then_some(Act::Move(from, to))?
            }
            Action::Delete(target) => {
                Some(find(target)).filter(|name| files.contains_key(name)).map(Act::Delete)?
            }
            Action::Write(target, _)
            | Action::Patch(target, _)
            | Action::Replace(target, _)
            | Action::Append(target)
            | Action::WriteBinary(target) => {
                let name = Some(find(target)).filter(|name| is_free(name, name))?;
                let old = files
                    .get(&name)
                    .and_then(|bytes| str::from_utf8(bytes).ok())
                    .unwrap_or_default();
                Act::Write(
                    name,
                    match action {
                        Action::Patch(_, tweak) | Action::Replace(_, tweak) => {
                            self.tweaked(old, &[*tweak]).into()
                        }
                        Action::WriteBinary(_) => binary(self.ledger.issue()),
                        _ => self.tweaked(old, &[Tweak::AddLine(0)]).into(),
                    },
                )
            }
            _ => return None,
        };

        let (Act::Write(name, _) | Act::Move(name, _) | Act::Delete(name)) = &act;
        let old = files.get(name).map_or(&[][..], Vec::as_slice);
        match &act {
            Act::Move(..) => {}
            Act::Write(_, new) if [old, new].iter().all(|bytes| str::from_utf8(bytes).is_ok()) => {
                self.ledger.edited(old, new);
                unseen.erased.extend(tags(old).difference(&tags(new)));
                let lines = old.split(|byte| *byte == b'\n').map(tags);
                let count = |text, tag| occurrences(text).iter().filter(|it| **it == tag).count();
                let is_cut = |tag: &Tag| count(new, *tag) < count(old, *tag);
                unseen.cut_lines.extend(lines.filter(|line| line.iter().any(is_cut)));
                unseen.saved.extend(tags(new));
            }
            other => {
                // Text that was erased but not yet seen is then never erased from the document.
                self.ledger.erased.retain(|tag| !unseen.erased.contains(tag));
                self.ledger.released.extend(tags(old).union(&unseen.erased));
                if let Act::Write(_, new) = other {
                    self.ledger.rewrote(&BTreeSet::new(), &tags(new));
                }
            }
        }
        self.ledger.outside_paths.insert(composed(name));
        unseen.has_edits = true;
        Some(act)
    }
}

impl Desk {
    pub(super) fn note_save(&mut self) {
        self.unseen.has_edits = true;
    }

    /// The folder must hold the stash's files and nothing else, but for names that collide in it,
    /// and the list of conflicts if there are any.
    pub(super) fn audit(
        &self,
        files: &BTreeMap<FilePath, File>,
        conflicts: &[Conflict],
        skipped: &[String],
    ) -> Verdict {
        let disk = self.files.disk();
        let mut on_disk: Files = disk
            .files(&self.root)
            .into_iter()
            .map(|(name, bytes)| (composed(&name), bytes))
            .collect();
        on_disk.remove(".stash");
        let report = on_disk.remove(REPORT).map(String::from_utf8).transpose()?;
        require!(
            report.is_some() != conflicts.is_empty(),
            "the folder lists {report:?} for {conflicts:?}"
        );
        for (path, file) in files {
            let is_named =
                disk.quirks.folds_case && skipped.iter().any(|name| name == path.as_str());
            let held = on_disk.remove(path.as_str());
            require!(
                held.as_ref().map_or(is_named, |bytes| *bytes == file.content),
                "the folder has {held:?} for {path}"
            );
        }
        require!(on_disk.is_empty(), "the folder has stray files: {:?}", on_disk.keys());
        Ok(())
    }
}

fn visible(disk: &Disk, root: &std::path::Path) -> Files {
    let is_synced = |name: &str| !name.starts_with(".stash") && name != REPORT;
    disk.files(root).into_iter().filter(|(name, _)| is_synced(name)).collect()
}

pub(super) fn composed(name: &str) -> String {
    name.replace("e\u{301}", "\u{e9}")
}
