//! What clients, and people on the website, do to files, with each acknowledged act in the ledger.

use std::collections::BTreeSet;

use stash_engine::{
    Conflict, ConflictKind, Edit, Error, File, FilePath, Keep, Replacement, Version, Written,
};

use super::editing::{Tag, line, occurrences, splice, spliced, tags, word};
use super::ledger::{Effect, Knowledge};
use super::script::{Action, PATHS, Target, Tweak};
use super::world::World;
use super::{Verdict, pointed, require};

impl World {
    pub(super) fn act(&mut self, client: usize, action: &Action) -> Verdict {
        self.try_act(client, action).or_else(|error| self.allow_refusal(error))?;
        let problems = self.clients[client].stash.status()?.problems;
        require!(
            self.is_damaged || problems.iter().all(|it| !it.kind.is_damage()),
            "{action:?} left problems: {problems:?}"
        );
        Ok(())
    }

    /// A refusal is no acknowledgement, and the audit makes sure that it left no trace.
    pub(super) fn allow_refusal(&self, error: Error) -> Verdict {
        match error {
            Error::FileNotFound(_)
            | Error::IsFile(_)
            | Error::IsDirectory(_)
            | Error::Outdated { .. }
            | Error::Edit(_) => Ok(()),
            Error::NotArrived(_) if self.is_damaged => Ok(()),
            other => Err(other.into()),
        }
    }

    fn try_act(&mut self, client: usize, action: &Action) -> Result<(), Error> {
        let stash = self.clients[client].stash.clone();
        let paths = stash.glob("**")?;
        let open = |target: &Target| {
            let path = resolve(*target, paths.iter().map(FilePath::as_str)).parse()?;
            let file = paths.contains(&path).then(|| stash.read(&path)).transpose()?;
            Ok::<_, Error>((path, file))
        };
        let tag = self.ledger.issue();
        match action {
            Action::Write(target, tweaks) => {
                let (path, file) = open(target)?;
                let new = self.tweaked(text_of(&file), tweaks);
                self.write(client, &path, file, &Edit::Content(new.clone().into()), new.as_bytes())
            }
            Action::Patch(target, tweak) | Action::Replace(target, tweak) => {
                let (path, file) = open(target)?;
                let Some(text) = file.as_ref().and_then(File::text) else { return Ok(()) };
                let splice = splice(text, *tweak, tag);
                let (range, new) = (&splice.0, spliced(text, &splice));
                let edit = if matches!(action, Action::Patch(..)) {
                    let [start, end] =
                        [range.start, range.end].map(|at| text[..at].chars().count());
                    Edit::Patch { start, end, text: splice.1 }
                } else {
                    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
                    Edit::Replace(vec![Replacement::new(&text[start..], &new[start..])])
                };
                self.write(client, &path, file, &edit, new.as_bytes())
            }
            Action::Append(target) => match open(target)? {
                // Appending to a whole file copies it, and two copies made at once both stay.
                (_, Some(file)) if file.text().is_none() => Ok(()),
                (path, file) => {
                    let new = format!("{}{}", text_of(&file), line(tag));
                    self.write(client, &path, file, &Edit::Append(line(tag).into()), new.as_bytes())
                }
            },
            Action::WriteEmpty(target) | Action::WriteBinary(target) => {
                let (path, file) = open(target)?;
                let new =
                    if matches!(action, Action::WriteEmpty(_)) { Vec::new() } else { binary(tag) };
                self.write(client, &path, file, &Edit::Content(new.clone()), &new)
            }
            Action::Read(target) => {
                let (path, file) = open(target)?;
                let client = &mut self.clients[client];
                client.read = file.map(|file| (path, file, client.knows.clone()));
                Ok(())
            }
            Action::StaleWrite(tweak, twice) => {
                let Some((path, file, knew)) = self.clients[client].read.clone() else {
                    return Ok(());
                };
                let new = self.tweaked(file.text().unwrap_or_default(), &[*tweak]);
                let write =
                    || stash.write_at(&path, &Edit::Content(new.clone().into()), &file.version);
                let written = write()?;
                self.note_write(client, Some(&file), &written, new.as_bytes(), knew);
                if *twice { write().map(drop) } else { Ok(()) }
            }
            Action::Move(from, to) => {
                let ((from, moved), (to, replaced)) = (open(from)?, open(&Target::Path(*to))?);
                let Some(moved) = moved.filter(|_| from != to) else { return Ok(()) };
                stash.rename(&from, &to, true)?;
                replaced.inspect(|file| {
                    self.note(client, &file.version, Effect::Delete(tags(&file.content)));
                });
                self.note(client, &moved.version, Effect::Place(to.to_string()));
                Ok(())
            }
            Action::Delete(target) => {
                let (path, file) = open(target)?;
                stash.remove(&path)?;
                file.inspect(|file| {
                    self.note(client, &file.version, Effect::Delete(tags(&file.content)));
                });
                Ok(())
            }
            Action::Undelete(path) => {
                let written = stash.restore(&PATHS[*path].parse()?, None)?;
                self.note(client, &written.version, Effect::Place(written.path.to_string()));
                Ok(())
            }
            Action::Resolve(index, side) => self.settle(client, *index, *side),
            Action::Correct(index) | Action::Contest(index) => {
                let path = pointed::PATH.parse()?;
                let file = Some(stash.read(&path)?);
                let new = match action {
                    Action::Correct(_) => self.pointed.correct(text_of(&file), *index),
                    _ => self.pointed.contest(text_of(&file), *index, tag),
                };
                new.map_or(Ok(()), |new| {
                    self.write(
                        client,
                        &path,
                        file,
                        &Edit::Content(new.clone().into()),
                        new.as_bytes(),
                    )
                })
            }
        }
    }

    /// The ledger takes as erased only what the other sides alone had, so a loss of more is found.
    fn settle(&mut self, client: usize, index: usize, side: Option<usize>) -> Result<(), Error> {
        let stash = self.clients[client].stash.clone();
        let mut conflicts = stash.conflicts()?;
        self.ledger.listed(&conflicts);
        conflicts
            .retain(|it| it.kind == ConflictKind::Overlap && it.path.as_str() != pointed::PATH);
        let Some(Conflict { id, path, sides, .. }) = conflicts.get(index % conflicts.len().max(1))
        else {
            return Ok(());
        };
        let (old, side) = (stash.read(path)?, side.map(|side| side % sides.len()));
        stash.resolve(path, Some(id), side.map_or(Keep::Current, |side| Keep::Side(side + 1)))?;
        if let Some(side) = side {
            let mut text = String::from_utf8_lossy(&old.content).into_owned();
            for side in sides.iter().filter(|side| side.current) {
                text = occurrences(side.text.as_bytes())
                    .into_iter()
                    .fold(text, |text, tag| text.replacen(&word(tag), "", 1));
            }
            self.ledger.edited(&old.content, (text + &sides[side].text).as_bytes());
        }
        self.note(client, &old.version, Effect::Edit);
        Ok(())
    }

    /// Makes an edit that should turn `old` into `new`.
    fn write(
        &mut self,
        client: usize,
        path: &FilePath,
        old: Option<File>,
        edit: &Edit,
        new: &[u8],
    ) -> Result<(), Error> {
        let written = self.clients[client].stash.write(path, edit)?;
        self.note_write(client, old.as_ref(), &written, new, self.clients[client].knows.clone());
        Ok(())
    }

    pub(super) fn note_write(
        &mut self,
        client: usize,
        old: Option<&File>,
        written: &Written,
        new: &[u8],
        knew: Knowledge,
    ) {
        self.ledger.listed(&written.conflicts);
        let (doc, place) = (document(&written.version), Effect::Create(written.path.to_string()));
        let effects = match old {
            Some(old) if document(&old.version) == doc => {
                self.ledger.listed(&old.conflicts);
                self.ledger.edited(&old.content, new);
                vec![(doc, Effect::Edit)]
            }
            _ => {
                self.ledger.rewrote(&BTreeSet::new(), &tags(new));
                let replaced =
                    old.map(|old| (document(&old.version), Effect::Delete(tags(&old.content))));
                replaced.into_iter().chain([(doc, place)]).collect()
            }
        };
        for (doc, effect) in effects {
            self.clients[client].knows.insert(self.ledger.record(doc, effect, knew.clone()));
        }
    }

    fn note(&mut self, client: usize, version: &Version, effect: Effect) {
        let knows = &mut self.clients[client].knows;
        knows.insert(self.ledger.record(document(version), effect, knows.clone()));
    }

    pub(super) fn tweaked(&mut self, text: &str, tweaks: &[Tweak]) -> String {
        tweaks.iter().fold(text.to_owned(), |text, tweak| {
            spliced(&text, &splice(&text, *tweak, self.ledger.issue()))
        })
    }
}

pub(super) fn resolve<'a>(target: Target, existing: impl Iterator<Item = &'a str>) -> String {
    let existing: Vec<&str> = existing.filter(|path| *path != pointed::PATH).collect();
    match target {
        Target::Path(index) => PATHS[index],
        Target::File(index) => {
            existing.get(index % existing.len().max(1)).copied().unwrap_or(PATHS[0])
        }
    }
    .to_owned()
}

/// A binary file counts as empty here, so that a write replaces it with new text.
fn text_of(file: &Option<File>) -> &str {
    file.as_ref().and_then(File::text).unwrap_or_default()
}

pub(super) fn binary(tag: Tag) -> Vec<u8> {
    [b"\xff\0", line(tag).as_bytes()].concat()
}

/// The identity of a file, which a version starts with.
pub(super) fn document(version: &Version) -> String {
    version.to_string().split('.').next().unwrap_or_default().to_owned()
}
