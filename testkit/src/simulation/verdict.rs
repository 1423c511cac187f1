//! Lets the clients come to rest, and checks what they hold.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use stash_engine::{Conflict, File, FilePath, Stash, SyncReport};

use super::editing::occurrences;
use super::world::World;
use super::{Verdict, pointed, require, syncing};

/// Rounds in which every client syncs, of which the last must push nothing. One spreads the edits,
/// one the revivals and repairs that follow from them, and one the edits to revived files.
const MAX_ROUNDS: usize = 5;

#[derive(Debug, PartialEq)]
struct Snapshot {
    files: BTreeMap<FilePath, File>,
    conflicts: Vec<Conflict>,
}

impl Snapshot {
    fn of(stash: &Stash) -> Verdict<Self> {
        let read = |path: FilePath| stash.read(&path).map(|file| (path, file));
        let files = stash.glob("**")?.into_iter().map(read).collect::<Result<_, _>>()?;
        Ok(Self { files, conflicts: stash.conflicts()? })
    }

    fn show(&self) -> String {
        let files = self.files.iter().map(|(path, file)| {
            format!("{path} at {}: {:?}\n", file.version, String::from_utf8_lossy(&file.content))
        });
        format!("{}{:?}", files.collect::<String>(), self.conflicts)
    }
}

impl World {
    pub(super) async fn judge(&mut self) -> Verdict {
        if self.is_damaged {
            // Damage that changes no fingerprint shows only to a replica that reads everything again.
            let mut options = syncing::options();
            options.verify = true;
            for client in &self.clients {
                client.stash.sync(&options).await?;
            }
        }
        let mut rounds = 1;
        while self.round().await?.0 > 0 {
            rounds += 1;
            require!(rounds <= MAX_ROUNDS, "the clients still push after {MAX_ROUNDS} rounds");
        }
        require!(self.round().await? == (0, false), "one more sync did something");

        let fresh = self.join().await?;
        let end = Snapshot::of(&fresh.stash)
            .map_err(|error| format!("a published reference dangles: {error}"))?;
        for client in self.clients.iter().chain([&fresh]) {
            let own = Snapshot::of(&client.stash)?;
            require!(
                own == end,
                "a replica differs from a fresh join:\n{}\n\n{}",
                own.show(),
                end.show()
            );
            let problems = client.stash.check()?;
            if let Some(desk) = &client.desk {
                let skipped: Vec<_> =
                    problems.iter().map(|problem| problem.subject.clone()).collect();
                desk.audit(&end.files, &end.conflicts, &skipped)?;
            }
            require!(
                problems.iter().all(|it| !it.kind.is_damage()),
                "the check found {problems:?}"
            );
            require!(Snapshot::of(&client.stash)? == end, "the index differed from the documents");
            require!(
                client.stash.status()?.pending == 0,
                "changes are pending after all was synced"
            );
        }

        self.ledger.listed(&end.conflicts);
        let tags = end.files.values().flat_map(|file| occurrences(&file.content));
        self.ledger.audit(tags).map_err(|why| format!("{why}\n{}", end.show()))?;
        let shared = end.files.get(pointed::PATH).and_then(File::text).unwrap_or_default();
        self.pointed.audit(shared, &end.conflicts)?;

        let documents = self.host.documents().await?;
        require!(
            documents.len() == end.files.len() + 1,
            "the remote keeps {documents:?} for {}",
            end.show()
        );
        if let Some(repository) = self.host.repository() {
            let expected =
                end.files.iter().map(|(path, file)| (path.to_string(), file.content.clone()));
            let rendered = repository.rendered();
            require!(
                rendered == expected.collect(),
                "the rendered files {:?} differ from\n{}",
                rendered.keys(),
                end.show()
            );
        }
        Ok(())
    }

    /// Has each client sync. Returns how many pushes that made, and whether any received something.
    async fn round(&mut self) -> Verdict<(usize, bool)> {
        let (mut pushes, mut has_news) = (0, false);
        for client in &self.clients {
            client.gate.publishes.store(0, Relaxed);
            has_news |= client.stash.sync(&syncing::options()).await? != SyncReport::default();
            pushes += client.gate.publishes.load(Relaxed);
        }
        Ok((pushes, has_news))
    }
}
