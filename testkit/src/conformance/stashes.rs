//! Checks through whole homes and the real engine, which suit a remote of either level.

use futures_util::future::join_all;
use stash_engine::provider::{Objects, Registry};
use stash_engine::{
    Edit, Error, Home, HomeOptions, JoinOptions, Key, Progress, Replacement, Session,
    SessionOptions, Stash, StashName, SyncOptions, SyncReport,
};
use tempfile::TempDir;

use super::Fixture;
use super::handle::{same, scratch};
use super::objects::AWKWARD_PATHS;
use super::verdict::{OrBroken, Verdict, equal, holds};

const LOCAL: &str = "the engine works on a local stash";

/// A home with only the fixture's provider.
struct Machine {
    home: Home,
    key: Key,
    name: StashName,
    _folder: TempDir,
}

impl Machine {
    async fn new(fixture: &Fixture) -> Verdict<Self> {
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(fixture.provider.clone()).or_broken(LOCAL)?;
        options.variables = fixture.variables();
        let folder = scratch()?;
        let home = Home::open(&folder, options).or_broken(LOCAL)?;
        let key = home.locate(&fixture.key()).await;
        let key = key.or_broken("locate accepts a location")?;
        Ok(Self { home, key, name: "notes".parse().or_broken(LOCAL)?, _folder: folder })
    }

    async fn create(&self) -> stash_engine::Result<Stash> {
        self.home.create_with_remote(&self.name, &self.key, &Progress::default()).await
    }

    async fn join(&self) -> stash_engine::Result<Stash> {
        self.home.join(&self.name, &self.key, &JoinOptions::default()).await
    }
}

/// A stash, and the home that it lives in.
struct Peer {
    stash: Stash,
    machine: Machine,
}

impl Peer {
    /// Creates the stash and its remote, and publishes `files`.
    async fn create(fixture: &Fixture, files: &Objects) -> Verdict<Self> {
        let machine = Machine::new(fixture).await?;
        let stash = machine.create().await.or_broken("a stash can be created with its remote")?;
        let peer = Self { stash, machine };
        for (path, bytes) in files {
            peer.write(path, bytes)?;
        }
        peer.sync().await?;
        Ok(peer)
    }

    async fn join(fixture: &Fixture) -> Verdict<Self> {
        let machine = Machine::new(fixture).await?;
        let stash = machine.join().await.or_broken("a published stash can be joined")?;
        Ok(Self { stash, machine })
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> Verdict {
        let edit = Edit::Content(bytes.as_ref().to_vec());
        self.stash.write(&path.parse().or_broken(LOCAL)?, &edit).map(drop).or_broken(LOCAL)
    }

    async fn sync(&self) -> Verdict<SyncReport> {
        self.stash.sync(&SyncOptions::default()).await.or_broken("a sync succeeds")
    }

    fn has(&self, rule: &'static str, due: &Objects) -> Verdict {
        let mut found = Objects::new();
        for path in self.stash.glob("**").or_broken(LOCAL)? {
            found.insert(path.to_string(), self.stash.read(&path).or_broken(rule)?.content);
        }
        same(rule, &found, due)
    }
}

fn files<const N: usize>(texts: [(&str, &str); N]) -> Objects {
    texts.into_iter().map(|(path, text)| (path.to_owned(), text.into())).collect()
}

/// Create, write, sync and join, with names and contents that trip services up.
pub async fn a_joiner_gets_every_file(fixture: &Fixture) -> Verdict {
    let mut due = files([("empty.md", ""), (".gitattributes", "* export-ignore\n")]);
    due.insert("image.png".to_owned(), (0..=255).collect());
    due.extend(AWKWARD_PATHS.map(|path| (path.to_owned(), format!("{path}\r\n").into())));
    Peer::create(fixture, &due).await?;
    Peer::join(fixture).await?.has("a joiner gets every file, byte for byte", &due)
}

/// Both replicas sync at once, so one may lose a race and try again.
pub async fn edits_made_apart_are_merged(fixture: &Fixture) -> Verdict {
    let start = files([("list.md", "one\ntwo\n"), ("kept.md", "kept"), ("gone.md", "gone")]);
    let (ann, bob) = (Peer::create(fixture, &start).await?, Peer::join(fixture).await?);
    ann.write("list.md", "ONE\ntwo\n")?;
    ann.stash.remove(&"gone.md".parse().or_broken(LOCAL)?).or_broken(LOCAL)?;
    bob.write("list.md", "one\nTWO\n")?;
    bob.write("new.md", "new")?;
    tokio::try_join!(ann.sync(), bob.sync())?;
    for peer in [&ann, &bob, &ann] {
        peer.sync().await?;
    }

    let due = files([("list.md", "ONE\nTWO\n"), ("kept.md", "kept"), ("new.md", "new")]);
    for peer in [ann, bob, Peer::join(fixture).await?] {
        peer.has("every edit reaches every replica, and a later joiner", &due)?;
        equal("one more sync does nothing", peer.sync().await?, SyncReport::default())?;
    }
    Ok(())
}

/// Two stashes on one remote would merge into one.
pub async fn a_remote_in_use_is_not_taken_over(fixture: &Fixture) -> Verdict {
    let rule = "a second stash cannot be created on a remote that holds one";
    let due = files([("first.md", "first")]);
    Peer::create(fixture, &due).await?;
    let second = Machine::new(fixture).await?.create().await.map(drop);
    holds(rule, matches!(second, Err(Error::RemoteInUse(_))), format_args!("{second:?}"))?;
    Peer::join(fixture).await?.has(rule, &due)
}

/// A remote that is gone is an error, not a stash with no files.
pub async fn a_deleted_remote_takes_no_file_with_it(fixture: &Fixture) -> Verdict {
    let due = files([("kept.md", "kept")]);
    let (owner, other) = (Peer::create(fixture, &due).await?, Peer::join(fixture).await?);
    let Machine { home, name, .. } = &owner.machine;
    home.delete_with_remote(name).await.or_broken("a stash can be deleted with its remote")?;

    let synced = other.stash.sync(&SyncOptions::default()).await;
    holds("a sync with a deleted remote fails", synced.is_err(), format_args!("{synced:?}"))?;
    other.has("a deleted remote deletes nothing locally", &due)?;

    let rule = "connecting again makes the remote anew, with every file";
    let Machine { home, name, key, .. } = &other.machine;
    home.connect(name, key, &Progress::default()).await.or_broken(rule)?;
    Peer::join(fixture).await?.has(rule, &due)
}

/// Two agents on each of three machines claim one task, and then make one file.
pub async fn of_rival_exclusive_writes_one_succeeds(fixture: &Fixture) -> Verdict {
    let rule = "of any number of rival exclusive writes, exactly one happens";
    let first = Peer::create(fixture, &files([("task.md", "owner: none\n")])).await?;
    let peers = [first, Peer::join(fixture).await?, Peer::join(fixture).await?];
    let mut due = Objects::new();
    for path in ["task.md", "lock.md"] {
        let address = &format!("notes:{path}").parse().or_broken(LOCAL)?;
        let claim = async |(number, peer): (usize, &Peer)| {
            let owner = format!("owner: {number}\n");
            let edit = match path {
                "task.md" => Edit::Replace(vec![Replacement::new("owner: none\n", &owner)]),
                _ => Edit::Content(owner.clone().into()),
            };
            let session = Session::new(peer.machine.home.clone(), SessionOptions::default());
            session.write_exclusively(address, edit, None).await.map(|_| owner)
        };
        let outcomes = join_all(peers.iter().chain(&peers).enumerate().map(claim)).await;
        let winners: Vec<&String> = outcomes.iter().flatten().collect();
        holds(rule, winners.len() == 1, format_args!("{outcomes:?}"))?;
        for refusal in outcomes.iter().filter_map(|it| it.as_ref().err()) {
            let rule = "a refusal shows what is there now";
            holds(rule, refusal.to_string().ends_with(winners[0]), refusal)?;
        }
        due.insert(path.to_owned(), winners[0].clone().into());
    }
    for peer in peers.iter().chain([&Peer::join(fixture).await?]) {
        peer.sync().await?;
        peer.has(rule, &due)?;
        equal(rule, peer.stash.conflicts().or_broken(LOCAL)?.len(), 0)?;
    }
    Ok(())
}
