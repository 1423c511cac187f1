//! Programs that keep a linked folder's file open, or in a buffer, while a change arrives in it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stash_engine::{File, FilePath};

use super::Verdict;
use super::acting::{document, resolve};
use super::editing::{has_only_gained_lines, line, tags};
use super::files::Disk;
use super::ledger::clash;
use super::people::composed;
use super::script::{Action, Target, Tweak};
use super::world::World;

/// A text that is the same in a client's folder and in its stash.
struct Opened {
    /// Its name in the folder.
    name: String,
    path: FilePath,
    file: File,
}

impl World {
    /// An editor reads a file, `writer` adds a line to it, and the editor saves its buffer with a
    /// line of its own. The ledger has no erasure for that, so both lines must stay.
    pub(super) async fn save_stale(
        &mut self,
        (client, writer): (usize, usize),
        target: Target,
        [theirs, own]: [usize; 2],
        by_rename: bool,
    ) -> Verdict {
        let Some(Opened { name, path, file }) = self.open(client, writer, target).await? else {
            return Ok(());
        };
        self.deliver(writer, client, &Action::Patch(target, Tweak::AddLine(theirs))).await?;
        self.sync(client, &[]).await?;

        let text = self.tweaked(file.text().unwrap_or_default(), &[Tweak::AddLine(own)]);
        let Some(desk) = &mut self.clients[client].desk else { return Ok(()) };
        {
            let (mut disk, location) = (desk.files.disk(), desk.root.join(&name));
            let now = disk.files(&desk.root).remove(&name).unwrap_or_default();
            // An inferred base is certain only if all that has arrived is whole lines.
            if !has_only_gained_lines(&file.content, &now) {
                return Ok(());
            }
            if by_rename {
                disk.delete(&location)?;
            }
            disk.write(&location, text.as_bytes())?;
        }
        desk.unseen.saved.extend(tags(text.as_bytes()));
        self.ledger.rewrote(&tags(&file.content), &tags(text.as_bytes()));
        self.ledger.outside_paths.insert(path.to_string());
        self.sync(client, &[]).await
    }

    /// A program opens a file, and `writer` tweaks it or moves it. The program appends through its
    /// handle just before the mirror's nth call on the folder, or else once the mirror is done.
    pub(super) async fn append_to_open(
        &mut self,
        (client, writer): (usize, usize),
        target: Target,
        (tweak, move_to): (Tweak, Option<usize>),
        call: usize,
    ) -> Verdict {
        let Some(Opened { name, path, file }) = self.open(client, writer, target).await? else {
            return Ok(());
        };
        let Some(desk) = &self.clients[client].desk else { return Ok(()) };
        let (files, stash) = (desk.files.clone(), self.clients[client].stash.clone());
        let identity = files.disk().identity(&desk.root.join(name))?;
        let before = stash.glob("**")?;
        let action = move_to.map_or(Action::Patch(target, tweak), |to| Action::Move(target, to));
        self.deliver(writer, client, &action).await?;

        let (tag, written) = (self.ledger.issue(), Arc::<AtomicBool>::default());
        let append = move |disk: &mut Disk| {
            if !written.swap(true, Relaxed) {
                disk.append(identity, line(tag).as_bytes());
            }
        };
        files.disk().strikes.push((call, Box::new(append.clone())));
        self.sync(client, &[]).await?;
        append(&mut files.disk());

        // A handle is sure to follow a file only to a name that no other file has or had.
        let after = stash.glob("**")?;
        let is_same = |it: &&FilePath| {
            stash.read(it).is_ok_and(|now| document(&now.version) == document(&file.version))
        };
        let now = after.iter().find(is_same);
        let is_followed = now.is_some_and(|now| {
            let rivals = before.iter().filter(|it| **it != path);
            let mut rivals = rivals.chain(after.iter().filter(|it| *it != now));
            let folded = |path: &FilePath| path.as_str().to_lowercase();
            rivals.all(|it| !clash(&folded(it), &folded(now)))
                && (*now == path || !clash(&folded(&path), &folded(now)))
        });
        self.ledger.rewrote(&BTreeSet::new(), &BTreeSet::from([tag]));
        self.ledger.released.extend((!is_followed).then_some(tag));
        self.ledger.outside_paths.extend(now.into_iter().chain([&path]).map(FilePath::to_string));
        self.sync(client, &[]).await
    }

    /// Brings two clients and the first one's folder up to date, and picks a text with tags there.
    async fn open(
        &mut self,
        client: usize,
        writer: usize,
        target: Target,
    ) -> Verdict<Option<Opened>> {
        if self.clients[client].desk.is_none() || self.is_damaged {
            return Ok(None);
        }
        if writer != client {
            self.sync(writer, &[]).await?;
        }
        self.sync(client, &[]).await?;
        let paths = self.clients[writer].stash.glob("**")?;
        let path: FilePath = resolve(target, paths.iter().map(FilePath::as_str)).parse()?;
        let (Some(desk), Ok(file)) =
            (&self.clients[client].desk, self.clients[client].stash.read(&path))
        else {
            return Ok(None);
        };
        let mut on_disk = desk.files.disk().files(&desk.root).into_iter();
        let found =
            on_disk.find(|(name, bytes)| composed(name) == path.as_str() && *bytes == file.content);
        let is_tagged = file.text().is_some() && !tags(&file.content).is_empty();
        Ok(found.filter(|_| is_tagged).map(|(name, _)| Opened { name, path, file }))
    }

    /// Has `writer` act, so that the next sync of `client` brings the change to its folder.
    async fn deliver(&mut self, writer: usize, client: usize, action: &Action) -> Verdict {
        self.act(writer, action)?;
        if writer == client { Ok(()) } else { self.sync(writer, &[]).await }
    }
}
