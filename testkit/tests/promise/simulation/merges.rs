//! Scripts in which three or four replicas edit one generated document, sync in any order and settle
//! its conflicts. Each merge is compared with git's, and each version with the record of all edits.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use stash_engine::{
    Conflict, Edit, Error, File, FilePath, Home, JoinOptions, Keep, Progress, Stash, SyncOptions,
    SyncReport,
};
use stash_testkit::simulation::{SeededEntropy, Verdict};
use stash_testkit::{copy_folder, require};
use tempfile::TempDir;

use super::documents::{Author, Kind, Style, words};
use super::record::{Record, count, text, touches};
use crate::peer::{new_key, notes, options, path};

/// An index wraps around whatever it points into, so every script is valid and shrinks freely.
#[derive(Clone, Debug)]
pub(super) struct Script {
    seed: u32,
    style: Style,
    replicas: usize,
    steps: Vec<(usize, Step)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The replica makes the edit that this seed draws.
    Edit(u32),
    /// A second caller on the replica edits the version that it read last, and reads again.
    StaleEdit(u32),
    Sync,
    /// The replica settles a conflict for one of its sides, or with the file as it is.
    Resolve(usize, Option<usize>),
}

pub(super) fn scripts() -> impl Strategy<Value = Script> {
    let seed = || any::<u32>().no_shrink();
    let kind = proptest::sample::select(Kind::ALL.to_vec()).no_shrink();
    let style = (kind, proptest::bool::weighted(0.2), proptest::bool::weighted(0.25)).prop_map(
        |(kind, has_crlf, is_open)| Style { kind, has_crlf, has_final_newline: !is_open },
    );
    let step = prop_oneof![
        9 => seed().prop_map(Step::Edit),
        2 => seed().prop_map(Step::StaleEdit),
        6 => Just(Step::Sync),
        2 => (0..6usize, proptest::option::weighted(0.8, 0..6usize))
            .prop_map(|(conflict, side)| Step::Resolve(conflict, side)),
    ];
    (seed(), style, 3..=4usize, vec((0..12usize, step), 1..30))
        .prop_map(|(seed, style, replicas, steps)| Script { seed, style, replicas, steps })
}

pub(super) async fn play(script: Script) -> Verdict {
    let mut world = World::new(&script).await?;
    let verdict = async {
        for (replica, step) in &script.steps {
            world.take(replica % script.replicas, *step).await?;
        }
        world.judge().await
    };
    verdict.await.map_err(|why| format!("{why}, after:\n{}", world.story).into())
}

struct World {
    style: Style,
    path: FilePath,
    replicas: Vec<Replica>,
    /// The text at the remote.
    published: String,
    record: Record,
    words: usize,
    /// Every version so far, for the report of a failure.
    story: String,
    homes: u32,
    folder: TempDir,
}

struct Replica {
    home: Home,
    stash: Stash,
    /// The text that it shared with the remote when it last synced.
    synced: String,
    /// What its second caller read last.
    read: File,
    /// The texts that it has written, each after the version that it was made of.
    writes: BTreeSet<(String, String)>,
}

impl World {
    async fn new(script: &Script) -> Verdict<Self> {
        let mut world = Self {
            style: script.style,
            path: path(script.style.kind.path()),
            replicas: Vec::new(),
            published: String::new(),
            record: Record::new(script.style),
            words: 0,
            story: String::new(),
            homes: 0,
            // In memory where that is to be had, since a script waits for hundreds of fsyncs.
            folder: tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?,
        };
        let (text, key) = (world.author(script.seed).document(), new_key());
        world.record.wrote("", &text);
        writeln!(world.story, "all have {text:?}")?;
        for number in 0..script.replicas {
            let home = world.open_home()?;
            let stash = if number == 0 {
                let stash = home.create_with_remote(&notes(), &key, &Progress::default()).await?;
                stash.write(&world.path, &Edit::Content(text.clone().into()))?;
                stash.sync(&SyncOptions::default()).await?;
                stash
            } else {
                home.join(&notes(), &key, &JoinOptions::default()).await?
            };
            let read = stash.read(&world.path)?;
            let (synced, writes) = (text.clone(), BTreeSet::new());
            world.replicas.push(Replica { home, stash, synced, read, writes });
        }
        Ok(Self { published: text, ..world })
    }

    fn open_home(&mut self) -> Verdict<Home> {
        let mut options = options(&self.homes.to_string());
        options.entropy = Arc::new(SeededEntropy::new(self.homes.into()));
        let root = self.folder.path().join(self.homes.to_string());
        self.homes += 1;
        Ok(Home::open(root, options)?)
    }

    fn author(&mut self, seed: u32) -> Author<'_> {
        Author {
            style: self.style,
            random: SeededEntropy::new(seed.into()),
            words: &mut self.words,
        }
    }

    async fn take(&mut self, replica: usize, step: Step) -> Verdict {
        let stash = self.replicas[replica].stash.clone();
        let before = stash.read(&self.path)?;
        match step {
            Step::Edit(seed) => self.edit(replica, &before, &before, seed)?,
            Step::StaleEdit(seed) => {
                self.edit(replica, &self.replicas[replica].read.clone(), &before, seed)?;
                self.replicas[replica].read = stash.read(&self.path)?;
            }
            Step::Sync => _ = self.sync(replica).await?,
            Step::Resolve(_, _) if before.conflicts.is_empty() => {}
            Step::Resolve(index, side) => {
                let conflict = &before.conflicts[index % before.conflicts.len()];
                let side = side.map(|side| side % conflict.sides.len());
                write!(self.story, "{replica} ")?;
                if let Some(after) = self.resolve(&stash, &before, conflict, side)? {
                    self.record.wrote(text(&before), text(&after));
                    let is_closed = |old: &&Conflict| !is_listed(old, &after);
                    for conflict in before.conflicts.iter().filter(is_closed) {
                        self.record.settled(conflict, text(&after));
                    }
                }
            }
        }
        Ok(())
    }

    /// Edits `base` on a replica that has `before`.
    fn edit(&mut self, replica: usize, base: &File, before: &File, seed: u32) -> Verdict {
        let (stash, new) =
            (self.replicas[replica].stash.clone(), self.author(seed).edit(text(base)));
        stash.write_at(&self.path, &Edit::Content(new.clone().into()), &base.version)?;
        if !self.replicas[replica].writes.insert((base.version.to_string(), new.clone())) {
            let after = self.look(&stash, &format!("{replica} repeats {new:?}"))?;
            require!(after.content == before.content, "a repeated write acted again");
            return Ok(());
        }
        self.record.wrote(text(base), &new);
        if base.version != before.version {
            writeln!(self.story, "{replica} makes {new:?}\n  of the older {:?}", text(base))?;
        }
        let after = self.look(&stash, &format!("{replica} writes"))?;
        for conflict in base.conflicts.iter().filter(|it| !is_listed(it, &after)) {
            if touches(conflict, text(base), &new) {
                self.record.settled(conflict, &new);
            } else {
                require!(
                    base.version != before.version,
                    "an unrelated edit closed {}",
                    conflict.id
                );
            }
        }
        self.compare_with_git([text(base), text(before), &new], text(&after))
    }

    async fn sync(&mut self, replica: usize) -> Verdict<SyncReport> {
        let stash = self.replicas[replica].stash.clone();
        let before = stash.read(&self.path)?;
        let report = stash.sync(&SyncOptions::default()).await?;
        if report != SyncReport::default() {
            let after = text(&self.look(&stash, &format!("{replica} syncs"))?).to_owned();
            let base = &self.replicas[replica].synced;
            self.compare_with_git([base, &self.published, text(&before)], &after)?;
            (self.replicas[replica].synced, self.published) = (after.clone(), after);
        }
        Ok(report)
    }

    /// Settles a conflict of `before`, and returns the file unless that was refused.
    fn resolve(
        &mut self,
        stash: &Stash,
        before: &File,
        conflict: &Conflict,
        side: Option<usize>,
    ) -> Verdict<Option<File>> {
        let keep = side.map_or(Keep::Current, |side| Keep::Side(side + 1));
        let outcome = stash.resolve(&self.path, Some(&conflict.id), keep);
        let after = self.look(stash, &format!("keeps {keep:?} of {}", conflict.id))?;
        if self.style.kind.is_data() && side.is_some() && matches!(outcome, Err(Error::Edit(_))) {
            require!(after == *before, "a refusal changed the file");
            return Ok(None);
        }
        require!(outcome? == 1 && !is_listed(conflict, &after), "the conflict is still listed");
        let (old, new) = (text(before), text(&after));
        let Some(side) = side else {
            require!(old == new, "keeping the file as it is changed it");
            return Ok(Some(after));
        };
        let kept = &conflict.sides[side].text;
        for word in words(old).chain(words(kept)) {
            let current = conflict.sides.iter().filter(|side| side.current);
            let replaced: usize = current.map(|side| count(&side.text, word)).sum();
            require!(
                count(new, word) + replaced == count(old, word) + count(kept, word),
                "keeping a side left {word} there {} times",
                count(new, word)
            );
        }
        Ok(Some(after))
    }

    /// Reads and checks the file, and adds it to the story.
    fn look(&mut self, stash: &Stash, event: &str) -> Verdict<File> {
        let file = stash.read(&self.path)?;
        writeln!(self.story, "{event}: {:?}", text(&file))?;
        for Conflict { id, line, sides, .. } in &file.conflicts {
            let sides = sides.iter().map(|side| (&side.author, side.current, &side.text));
            writeln!(self.story, "    {id} at {line:?}: {:?}", Vec::from_iter(sides))?;
        }
        self.record.check(&file)?;
        Ok(file)
    }

    /// Where git merges a base and two sides, and keeps data whole, the result must be git's.
    fn compare_with_git(&self, [base, first, second]: [&str; 3], merged: &str) -> Verdict {
        let expected = if base == first || base == second {
            (if base == first { second } else { first }).to_owned()
        } else {
            let mut git = Command::new("git");
            git.args(["merge-file", "--stdout"]).current_dir(self.folder.path());
            for (name, text) in [("first", first), ("base", base), ("second", second)] {
                fs::write(self.folder.path().join(name), text)?;
                git.arg(name);
            }
            let output = git.output()?;
            // Up to 127, the status is the number of conflicts.
            require!(matches!(output.status.code(), Some(0..=127)), "git failed: {output:?}");
            let (text, kind) = (String::from_utf8(output.stdout)?, self.style.kind);
            if !output.status.success() || (kind.is_data() && kind.read(&text).is_none()) {
                return Ok(());
            }
            text
        };
        require!(merged == expected, "git merges to {expected:?}");
        Ok(())
    }

    async fn judge(&mut self) -> Verdict {
        let count = self.replicas.len();
        for replica in (0..count).chain(0..count - 1) {
            self.sync(replica).await?;
        }
        let end = self.replicas[0].stash.read(&self.path)?;
        for replica in 0..count {
            require!(
                self.sync(replica).await? == SyncReport::default(),
                "one more sync did something"
            );
            require!(
                self.replicas[replica].stash.read(&self.path)? == end,
                "replica {replica} differs"
            );
        }
        self.record.audit(&end)?;

        for conflict in &end.conflicts {
            for side in 0..conflict.sides.len() {
                let copy = self.open_home()?;
                copy_folder(self.replicas[0].home.path(), copy.path())?;
                write!(self.story, "a copy ")?;
                self.resolve(&copy.stash(&notes())?, &end, conflict, Some(side))?;
            }
        }
        Ok(())
    }
}

fn is_listed(conflict: &Conflict, file: &File) -> bool {
    file.conflicts.iter().any(|it| it.id == conflict.id)
}
