//! Agents who work through a session, and the check of its claim that the remote has their work.

use std::collections::BTreeSet;

use stash_engine::{
    Address, Edit, Error, File, FilePath, Reading, Replacement, Reply, Session, Stash, SyncState,
    Written,
};

use super::acting::{document, resolve};
use super::editing::{Tag, has_only_gained_lines, line, tags, word};
use super::ledger::{Effect, Knowledge};
use super::script::{Action, Caller, PATHS, Request, Target, Trouble, Tweak};
use super::worker::{Call, finish_blocking_work};
use super::world::{World, name};
use super::{Verdict, require};

/// A text that a caller has seen whole, and may rewrite.
#[derive(Clone)]
pub(super) struct View {
    caller: Caller,
    path: FilePath,
    file: File,
    knew: Knowledge,
}

/// A request, made definite for one path.
#[derive(Clone)]
enum Operation {
    Read,
    Rewrite(Box<View>, String),
    /// The first tag gives way to the second.
    Replace(Tag, Tag),
    Append(Tag),
    Delete,
    Move(FilePath),
}

enum Answer {
    Read(File),
    Written(Written),
    Done,
}

/// What a call finds once its first sync is over.
struct Found {
    file: Option<File>,
    at_destination: Option<File>,
    knew: Knowledge,
}

impl World {
    /// Makes one call. With `overlap`, the client does something else after the call's first sync,
    /// and the call's own change lands while the pass for that is at the nth gate.
    pub(super) async fn call(
        &mut self,
        client: usize,
        (caller, request): (Caller, &Request),
        overlap: Option<&(usize, Action)>,
        troubles: &[Trouble],
    ) -> Verdict {
        let (caller, path, operation) = self.choose(client, caller, request)?;
        let session = self.clients[client].session.clone();
        let session = match caller {
            Caller::Named(number) => session.with_caller(number.to_string()),
            Caller::Unnamed => session.with_unnamed_callers(),
        };
        let saves = self.arm_saves(client, troubles);
        let mut worker = self.control_worker(client, troubles);

        // One pass answers the call and a second prompt, which shows when the call can go on.
        let mut call = Call::new(send(session, address(&path)?, operation.clone()));
        if let Some(early) = call.advance() {
            self.allow_refusal(early.err().ok_or("a call did not wait for its sync")?)?;
            self.disarm_remote(client, troubles).await?;
            return self.disarm_folder(client, saves, false).await.map(drop);
        }
        self.drive(&mut worker, self.prompt(client)?, None).await?;
        if let Some((gates, action)) = overlap {
            finish_blocking_work();
            self.act(client, action)?;
            let until = Some(worker.passed.gates + gates);
            self.drive(&mut worker, self.prompt(client)?, until).await?;
        }

        let mut is_idle = false;
        if let Some(found) = self.find(client, &path, &operation)? {
            match self.drive(&mut worker, call, None).await?.ok_or("a call did not end")? {
                Ok((answer, sync)) => {
                    let is_synced = sync == SyncState::Synced;
                    let is_change = !matches!(answer, Answer::Read(_));
                    let added = self.note_call(client, caller, &path, operation, found, answer);
                    if is_synced && is_change {
                        self.audit_remote(client, &added, troubles.is_empty()).await?;
                    }
                    is_idle = is_synced && (is_change || overlap.is_none());
                }
                Err(error) => {
                    self.forget(client, caller, &path, None);
                    self.allow_refusal(error)?;
                }
            }
        }
        if !is_idle {
            self.drain(&mut worker).await?;
        }
        self.disarm_remote(client, troubles).await?;
        self.disarm_folder(client, saves, false).await.map(drop)
    }

    /// Mirrors as the daemon does when a folder changes, and lets the worker send what came in.
    pub(super) async fn mirror(&mut self, client: usize, troubles: &[Trouble]) -> Verdict {
        let (session, name) = (self.clients[client].session.clone(), name()?);
        let saves = self.arm_saves(client, troubles);
        let mut worker = self.control_worker(client, troubles);
        let call = Call::new(async move { session.mirror(&name).await });
        self.drive(&mut worker, call, None).await?.transpose()?;
        self.drive(&mut worker, self.prompt(client)?, None).await?;
        self.drain(&mut worker).await?;
        self.disarm_remote(client, troubles).await?;
        self.disarm_folder(client, saves, false).await.map(drop)
    }

    /// Flushes as a process does before it exits.
    pub(super) async fn flush(&mut self, client: usize, troubles: &[Trouble]) -> Verdict {
        let session = self.clients[client].session.clone();
        let held = all_tags(&self.clients[client].stash)?;
        let mut worker = self.control_worker(client, troubles);
        let call = Call::new(async move { session.flush().await });
        // With nothing pending it does not ask the remote, and so cannot know of a rewind.
        if self.drive(&mut worker, call, None).await? == Some(true) && !self.is_rewound {
            self.audit_remote(client, &held, false).await?;
        }
        self.disarm_remote(client, troubles).await
    }

    /// A fresh join must find these tags, but for any that someone has removed. If nothing has
    /// disturbed the sync, it must also find the same paths as the client has.
    async fn audit_remote(
        &mut self,
        client: usize,
        sent: &BTreeSet<Tag>,
        is_calm: bool,
    ) -> Verdict {
        if self.is_damaged {
            return Ok(());
        }
        self.clear_faults();
        let (fresh, own) = (self.join().await?.stash, &self.clients[client].stash);
        for tag in sent.difference(&all_tags(&fresh)?) {
            require!(self.ledger.is_removed(*tag), "tag {tag} is said to be synced, and is not");
        }
        let (theirs, ours) = (fresh.glob("**")?, own.glob("**")?);
        require!(!is_calm || theirs == ours, "{ours:?} are said to be synced, and {theirs:?} are");
        Ok(())
    }

    fn choose(
        &mut self,
        client: usize,
        caller: Caller,
        request: &Request,
    ) -> Verdict<(Caller, FilePath, Operation)> {
        let stash = self.clients[client].stash.clone();
        let paths = stash.glob("**")?;
        let path = |target: &Target| -> Result<FilePath, Error> {
            resolve(*target, paths.iter().map(FilePath::as_str)).parse()
        };
        let views = &mut self.clients[client].views;
        let (target, operation) = match request {
            Request::Rewrite(index, _) if views.is_empty() => {
                (&Target::File(*index), Operation::Read)
            }
            Request::Rewrite(index, tweak) => {
                let view = views.remove(index % views.len());
                // An inferred base is certain only for a text that adds a line.
                let tweak =
                    if view.caller == Caller::Unnamed { Tweak::AddLine(*index) } else { *tweak };
                let text = self.tweaked(view.file.text().unwrap_or_default(), &[tweak]);
                return Ok((view.caller, view.path.clone(), Operation::Rewrite(view.into(), text)));
            }
            Request::Read(target) => (target, Operation::Read),
            Request::Replace(target) => {
                let file = stash.read(&path(target)?).ok();
                let old = file.and_then(|file| tags(&file.content).pop_first());
                (target, Operation::Replace(old.unwrap_or_default(), self.ledger.issue()))
            }
            Request::Append(target) => (target, Operation::Append(self.ledger.issue())),
            Request::Delete(target) => (target, Operation::Delete),
            Request::Move(target, to) => (target, Operation::Move(PATHS[*to].parse()?)),
        };
        Ok((caller, path(target)?, operation))
    }

    /// `None` if the ledger could not follow the call, which is then abandoned.
    fn find(
        &self,
        client: usize,
        path: &FilePath,
        operation: &Operation,
    ) -> Verdict<Option<Found>> {
        finish_blocking_work();
        let stash = &self.clients[client].stash;
        let paths = stash.glob("**")?;
        let open = |path: &FilePath| paths.contains(path).then(|| stash.read(path)).transpose();
        let to = if let Operation::Move(to) = operation { Some(to) } else { None };
        let (file, at_destination) = match (open(path), to.map_or(Ok(None), open)) {
            (Ok(file), Ok(other)) => (file, other),
            (Err(error), _) | (_, Err(error)) => return self.allow_refusal(error).map(|()| None),
        };
        let can_follow = match operation {
            // A whole file takes no edit, and two copies that appends make at once both stay.
            Operation::Append(_) | Operation::Replace(..) => {
                file.as_ref().is_none_or(|file| file.text().is_some())
            }
            Operation::Move(to) => file.is_some() && to != path,
            _ => true,
        };
        let knew = self.clients[client].knows.clone();
        Ok(can_follow.then_some(Found { file, at_destination, knew }))
    }

    /// Enters an acknowledged call in the ledger, and returns the tags that it added.
    fn note_call(
        &mut self,
        client: usize,
        caller: Caller,
        path: &FilePath,
        operation: Operation,
        Found { file, at_destination, knew }: Found,
        answer: Answer,
    ) -> BTreeSet<Tag> {
        let view = self.named_view(client, caller, path);
        // A named caller who has read a file may delete no more than it read.
        let deletion = |file: &File, view: Option<View>| {
            let seen = tags(&view.as_ref().map_or(file, |view| &view.file).content);
            (document(&file.version), Effect::Delete(seen))
        };
        let (mut effects, mut added, mut seen) = (Vec::new(), BTreeSet::new(), None);
        match (operation, answer) {
            (_, Answer::Read(file)) => seen = Some((file, knew.clone())),
            (operation, Answer::Written(mut written)) => {
                let text = file.as_ref().and_then(File::text).unwrap_or_default().to_owned();
                let (old, new, knew, whole) = match operation {
                    Operation::Rewrite(view, new) => {
                        (Some(view.file.clone()), new, view.knew, Some(view.file))
                    }
                    Operation::Replace(old, new) => {
                        (file, text.replace(&word(old), &word(new)), knew.clone(), None)
                    }
                    Operation::Append(tag) => {
                        let whole =
                            view.map(|view| view.file).filter(|it| Some(it) == file.as_ref());
                        (file, text + &line(tag), knew.clone(), whole)
                    }
                    _ => return added,
                };
                let was = old.as_ref().map(|old| tags(&old.content)).unwrap_or_default();
                added = &tags(new.as_bytes()) - &was;
                // The ledger wants the path that it was written at, which a sync may have changed.
                let has_stayed = std::mem::replace(&mut written.path, path.clone()) == *path;
                self.note_write(client, old.as_ref(), &written, new.as_bytes(), knew.clone());
                seen = whole.filter(|_| has_stayed).map(|mut file| {
                    (file.content, file.version) = (new.into(), written.version);
                    (file, knew)
                });
            }
            (Operation::Move(to), Answer::Done) => {
                let replaced = self.named_view(client, caller, &to);
                effects.extend(at_destination.map(|file| deletion(&file, replaced)));
                effects
                    .extend(file.map(|it| (document(&it.version), Effect::Place(to.to_string()))));
                self.forget(client, caller, &to, None);
            }
            (_, Answer::Done) => effects.extend(file.map(|file| deletion(&file, view))),
        }
        for (doc, effect) in effects {
            self.clients[client].knows.insert(self.ledger.record(doc, effect, knew.clone()));
        }
        self.forget(client, caller, path, seen.as_ref().map(|(file, _)| file));
        let seen =
            seen.filter(|(file, _)| file.text().is_some() && !tags(&file.content).is_empty());
        let view = seen.map(|(file, knew)| View { caller, path: path.clone(), file, knew });
        self.clients[client].views.extend(view);
        added
    }

    fn named_view(&self, client: usize, caller: Caller, path: &FilePath) -> Option<View> {
        let mut views = self.clients[client].views.iter();
        views
            .find(|it| caller != Caller::Unnamed && it.caller == caller && it.path == *path)
            .cloned()
    }

    /// Drops a caller's views of a path. Unnamed callers are many, and keep those that the text
    /// which one of them was `shown` only adds lines to.
    fn forget(&mut self, client: usize, caller: Caller, path: &FilePath, shown: Option<&File>) {
        self.clients[client].views.retain(|view| {
            let extends = |shown: &File| {
                document(&shown.version) == document(&view.file.version)
                    && has_only_gained_lines(&view.file.content, &shown.content)
            };
            (view.caller, &view.path) != (caller, path)
                || (caller == Caller::Unnamed && shown.is_some_and(extends))
        });
    }
}

async fn send(
    session: Session,
    at: Address,
    operation: Operation,
) -> Result<(Answer, SyncState), Error> {
    let edit = match operation {
        Operation::Read => {
            let Reply { value, sync, .. } = session.read(&at, Reading::Whole).await?;
            return Ok((Answer::Read(value), sync));
        }
        Operation::Delete => return Ok((Answer::Done, session.remove(&at).await?.sync)),
        Operation::Move(to) => {
            let mut how = stash_engine::MoveOptions::default();
            how.overwrite = true;
            return Ok((Answer::Done, session.relocate(&at, &address(&to)?, how).await?.sync));
        }
        Operation::Rewrite(_, text) => Edit::Content(text.into()),
        Operation::Replace(old, new) => Edit::Replace(vec![Replacement::new(word(old), word(new))]),
        Operation::Append(tag) => Edit::Append(line(tag).into()),
    };
    let Reply { value, sync, .. } = session.write(&at, edit, None).await?;
    Ok((Answer::Written(value), sync))
}

fn address(path: &FilePath) -> Result<Address, Error> {
    format!("{}:{path}", name()?).parse()
}

/// The tags in every file that can be read.
fn all_tags(stash: &Stash) -> Verdict<BTreeSet<Tag>> {
    let files = stash.glob("**")?.into_iter().filter_map(|path| stash.read(&path).ok());
    Ok(files.flat_map(|file| tags(&file.content)).collect())
}
