//! The clients of one script, and the steps that start, stop and copy them.

use std::collections::BTreeSet;
use std::fs;
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stash_engine::provider::{Provider, Registry};
use stash_engine::{
    ConnectOptions, Edit, File, FilePath, Home, HomeOptions, JoinOptions, Key, Progress, Session,
    SessionOptions, Stash, StashName,
};
use tempfile::TempDir;

use super::ambient::ProcessClock;
use super::callers::View;
use super::files::MemoryFiles;
use super::gate::{Gate, Gated};
use super::host::{Host, Stage};
use super::ledger::{Knowledge, Ledger};
use super::people::{Desk, Unseen};
use super::pointed::{self, Pointed};
use super::script::{Action, Script, Step, Target, Trouble, Tweak};
use super::{SeededEntropy, SimulatedClock, Verdict, require};

/// Joins and copies stop at this many clients.
const MAX_CLIENTS: usize = 6;

pub(super) struct World {
    pub(super) clients: Vec<Client>,
    pub(super) host: Host,
    pub(super) ledger: Ledger,
    pub(super) pointed: Pointed,
    /// The commit that people last left the website at, and what they had done by then.
    pub(super) website: (Option<String>, Unseen),
    /// Operations that the remote is sure to hold.
    pub(super) published: Knowledge,
    /// The remote has been damaged, so it may lack what the clients hold.
    pub(super) is_damaged: bool,
    pub(super) is_rewound: bool,
    pub(super) clock: Arc<SimulatedClock>,
    seed: u64,
    homes_opened: u32,
    folder: TempDir,
}

pub(super) struct Client {
    pub(super) stash: Stash,
    pub(super) session: Session,
    /// What the session's callers hold.
    pub(super) views: Vec<View>,
    pub(super) gate: Arc<Gate>,
    pub(super) clock: Arc<ProcessClock>,
    pub(super) knows: Knowledge,
    /// What it read last, and what it knew then.
    pub(super) read: Option<(FilePath, File, Knowledge)>,
    pub(super) desk: Option<Desk>,
    root: PathBuf,
}

/// Where a script can hold up a process.
struct Controls {
    gate: Arc<Gate>,
    clock: Arc<ProcessClock>,
}

impl World {
    pub(super) async fn new(
        stage: Stage,
        clock: Arc<SimulatedClock>,
        script: &Script,
    ) -> Verdict<Self> {
        // In memory where that is to be had, since a script waits for hundreds of fsyncs.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let mut world = Self {
            clients: Vec::new(),
            host: Host::new(stage, &folder.path().join("host"))?,
            ledger: Ledger::default(),
            pointed: Pointed::default(),
            website: Default::default(),
            published: Knowledge::new(),
            is_damaged: false,
            is_rewound: false,
            clock,
            seed: script.seed,
            homes_opened: 0,
            folder,
        };
        let (home, controls) = world.open_home(None)?;
        let (key, mut options) = (world.key()?, ConnectOptions::default());
        options.passphrase.clone_from(&world.host.stage.passphrase);
        options.encrypt = options.passphrase.is_some();
        let stash = home.create_with_remote(&name()?, &key, options).await?;
        world.host.unlock(&key).await?;
        stash.write(&pointed::PATH.parse()?, &Edit::Content(pointed::TEXT.into()))?;
        world.clients.push(Client::new(&home, stash, controls));
        for _ in 0..3 {
            world.act(0, &Action::Write(Target::Path(0), vec![Tweak::AddLine(0)]))?;
        }
        world.sync(0, &[]).await?;
        for _ in 1..script.clients {
            let client = world.join().await?;
            world.clients.push(client);
        }
        for (client, quirks) in script.folders.iter().enumerate() {
            let files = Arc::new(MemoryFiles::new(world.clock.clone(), *quirks));
            let root = world.folder.path().canonicalize()?.join("folder");
            world.clients[client].desk = Some(Desk {
                files,
                root: root.clone(),
                unseen: Unseen::default(),
                known: BTreeSet::new(),
            });
            world.restart(client)?;
            world.clients[client].stash.link(&root, &Progress::default()).await?;
        }
        Ok(world)
    }

    pub(super) async fn take(&mut self, step: &Step) -> Verdict {
        self.clock.advance(Duration::from_secs(1));
        let count = self.clients.len();
        let folders = self.clients.iter().filter(|client| client.desk.is_some()).count().max(1);
        match step {
            Step::Act(client, action) => self.act(client % count, action)?,
            Step::Sync(client, troubles) => self.sync(client % count, troubles).await?,
            Step::SyncAll => {
                for client in (0..count).chain(0..count - 1) {
                    self.sync(client, &[]).await?;
                }
            }
            Step::Restart(client) => self.restart(client % count)?,
            // Windows deletes no database that is open.
            Step::DeleteIndex(_) if cfg!(windows) => {}
            Step::DeleteIndex(client) => {
                let index = self.clients[client % count].root.join("notes/index.sqlite");
                if index.exists() {
                    fs::remove_file(index)?;
                }
            }
            Step::Join | Step::CopyHome(_) if count >= MAX_CLIENTS => {}
            Step::Join => match self.join().await {
                Ok(client) => self.clients.push(client),
                Err(error) => {
                    // A rewind can go back to before the stash was there.
                    let is_empty = self.host.documents().await?.is_empty();
                    require!(self.is_damaged || is_empty, "a join failed: {error}");
                }
            },
            Step::CopyHome(client) => {
                let (home, controls) = self.open_home(None)?;
                let original = &self.clients[client % count];
                crate::copy_folder(&original.root, home.path())?;
                // The folder stays with the original.
                let _ = fs::remove_file(home.path().join("notes/link.json"));
                let (knows, read) = (original.knows.clone(), original.read.clone());
                self.clients.push(Client {
                    knows,
                    read,
                    ..Client::new(&home, home.stash(&name()?)?, controls)
                });
            }
            Step::Outside(action) => self.act_on_website(action),
            Step::InFolder(folder, action, by_rename) => {
                self.act_in_folder(folder % folders, action, *by_rename)?;
            }
            Step::Interrupt(folder, target, outward, crash, tweak) => {
                let (client, edit) = (folder % folders, Action::Patch(*target, *tweak));
                if *outward {
                    self.act(client, &edit)
                } else {
                    self.act_in_folder(client, &edit, false)
                }?;
                self.sync(client, crash.map(Trouble::Crash).as_slice()).await?;
                self.act_in_folder(client, &Action::Patch(*target, Tweak::ChangeWord(0)), false)?;
            }
            Step::Call(client, caller, request, overlap, troubles) => {
                self.call(client % count, (*caller, request), overlap.as_ref(), troubles).await?;
            }
            Step::Mirror(folder, troubles) => self.mirror(folder % folders, troubles).await?,
            Step::Flush(client, troubles) => self.flush(client % count, troubles).await?,
            Step::SaveStale { folder, writer, file, lines, by_rename } => {
                let clients = (folder % folders, writer % count);
                self.save_stale(clients, Target::File(*file), *lines, *by_rename).await?;
            }
            Step::AppendToOpen { folder, writer, file, change, call } => {
                let clients = (folder % folders, writer % count);
                self.append_to_open(clients, Target::File(*file), *change, *call).await?;
            }
            Step::Rewind(pushes) => {
                self.is_rewound = true;
                self.published.clear();
                self.host.rewind(*pushes).await?;
            }
            Step::Damage(index) => {
                self.published.clear();
                self.is_damaged = true;
                self.host.damage(*index).await?;
            }
        }
        Ok(())
    }

    pub(super) fn restart(&mut self, client: usize) -> Verdict {
        let (home, controls) = self.open_home(Some(client))?;
        let (new, old) =
            (Client::new(&home, home.stash(&name()?)?, controls), &mut self.clients[client]);
        *old = Client {
            knows: take(&mut old.knows),
            read: old.read.take(),
            desk: old.desk.take(),
            ..new
        };
        Ok(())
    }

    /// A new replica, which must get a whole stash and push nothing.
    pub(super) async fn join(&mut self) -> Verdict<Client> {
        let (home, controls) = self.open_home(None)?;
        let mut options = JoinOptions::default();
        options.passphrase.clone_from(&self.host.stage.passphrase);
        let stash = home.join(&name()?, &self.key()?, &options).await?;
        require!(
            controls.gate.publishes.load(std::sync::atomic::Ordering::Relaxed) == 0,
            "a join pushed"
        );
        let problems = stash.status()?.problems;
        require!(
            self.is_damaged || problems.is_empty(),
            "a published reference dangles: {problems:?}"
        );
        let knows = if self.is_damaged { Knowledge::new() } else { self.published.clone() };
        Ok(Client { knows, ..Client::new(&home, stash, controls) })
    }

    fn key(&self) -> Verdict<Key> {
        Ok(self.host.stage.fixture.key().parse()?)
    }

    /// Opens a home as a new process would, in a new folder unless it is to be a client's.
    fn open_home(&mut self, client: Option<usize>) -> Verdict<(Home, Controls)> {
        self.homes_opened += 1;
        let (number, fixture) = (self.homes_opened, &self.host.stage.fixture);
        let gate = Arc::<Gate>::default();
        let gated = Gated::<dyn Provider> { inner: fixture.provider.clone(), gate: gate.clone() };
        let mut options = HomeOptions::default();
        options.registry = Registry::default().with(Arc::new(gated))?;
        options.variables = fixture.variables();
        options.variables.insert("STASH_AUTHOR".to_owned(), format!("client {number}"));
        let clock = Arc::new(ProcessClock::new(
            self.clock.skewed(Duration::from_secs(3600) * (number % 2)),
        ));
        options.clock = clock.clone();
        options.entropy =
            Arc::new(SeededEntropy::new(u128::from(self.seed) << 32 | u128::from(number)));
        let client = client.map(|client| &self.clients[client]);
        if let Some(desk) = client.and_then(|client| client.desk.as_ref()) {
            options.file_system = desk.files.clone();
        }
        let root = client
            .map_or_else(|| self.folder.path().join(number.to_string()), |it| it.root.clone());
        Ok((Home::open(root, options)?, Controls { gate, clock }))
    }
}

impl Client {
    fn new(home: &Home, stash: Stash, Controls { gate, clock }: Controls) -> Self {
        Self {
            stash,
            session: Session::new(home.clone(), SessionOptions::default()),
            views: Vec::new(),
            gate,
            clock,
            knows: Knowledge::new(),
            read: None,
            desk: None,
            root: home.path().to_owned(),
        }
    }
}

pub(super) fn name() -> stash_engine::Result<StashName> {
    "notes".parse()
}
