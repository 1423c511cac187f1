//! The folder that holds a person's stashes and settings.

mod claim;
mod remotes;

use std::collections::{BTreeMap, HashMap};
use std::fs;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use parking_lot::Mutex;

pub use self::remotes::{ConnectOptions, JoinOptions};
use crate::disk::{
    Layout, Lock, Stamp, TEMPORARY, file_names, private_directory, remove_abandoned, sync_directory,
};
use crate::env::{Clock, Entropy, Env, SystemClock, SystemEntropy};
use crate::folder::{FileSystem, Folders, GitUser, SystemFiles};
use crate::mirror::Watchlist;
use crate::model::{At, DocId, Error, Key, Plan, Remedy, Result, StashName, Step};
use crate::provider::Registry;
use crate::replica::{Meta, OpenFiles, Replica, Transaction};
use crate::settings::{Config, Settings};
use crate::stash::Stash;
use crate::sync::Network;

/// How long other processes get to close a stash that is being deleted, which Windows insists on.
const LETTING_GO: Duration = Duration::from_secs(5);

/// A folder of stashes. Clones are cheap and share their open stashes.
///
/// Other programs may keep things in the same folder: only `config.json` and subfolders with a
/// valid `meta.json` are touched. Methods that are not `async` block.
#[derive(Clone, derive_more::Debug)]
#[debug("Home({:?})", self.path())]
pub struct Home(Arc<Inner>);

struct Inner {
    root: PathBuf,
    env: Env,
    config: Arc<Config>,
    network: Arc<Network>,
    folders: Arc<Folders>,
    open_files: Arc<OpenFiles>,
    stashes: Mutex<HashMap<StashName, Stash>>,
}

/// What a [`Home`] is given, since the engine itself never looks at the process's environment.
/// `Debug` shows no variable, since some are secrets.
#[derive(Clone, derive_more::Debug)]
#[debug("HomeOptions({registry:?})")]
#[non_exhaustive]
pub struct HomeOptions {
    /// The providers. None by default; see [`Registry::linked`].
    pub registry: Registry,
    /// Environment variables, for `STASH_*` settings, the login name and providers' fallbacks.
    pub variables: BTreeMap<String, String>,
    /// The settings that the program reads with [`Home::setting`], each as `section.name`. A name
    /// that is close to one of them, or any other in their sections, is an error.
    pub settings: Vec<&'static str>,
    /// Gives the command for a remedy, for the list of conflicts in a linked folder.
    pub wording: fn(&Remedy) -> String,
    /// The clock.
    pub clock: Arc<dyn Clock>,
    /// The source of randomness.
    pub entropy: Arc<dyn Entropy>,
    #[doc(hidden)]
    pub file_system: Arc<dyn FileSystem>,
}

impl Default for HomeOptions {
    fn default() -> Self {
        Self {
            registry: Registry::default(),
            variables: BTreeMap::new(),
            settings: Vec::new(),
            wording: |_| String::new(),
            clock: Arc::new(SystemClock),
            entropy: Arc::new(SystemEntropy),
            file_system: Arc::new(SystemFiles),
        }
    }
}

/// A stash under construction, in a folder that is removed unless it is finished.
struct Unfinished {
    stash: Stash,
    folder: TempDir,
}

impl Home {
    /// Reads the settings in `root`. The folder itself is made when something is first stored.
    pub fn open(root: impl AsRef<Path>, options: HomeOptions) -> Result<Self> {
        let root = std::path::absolute(root.as_ref()).at(root.as_ref())?;
        let HomeOptions { registry, variables, settings, wording, clock, entropy, file_system } =
            options;
        let git_user = GitUser::new(&variables);
        let folders = Arc::new(Folders { system: file_system, git_user, wording });
        let config =
            Arc::new(Config::load(root.join("config.json"), registry, variables, &settings)?);
        let (env, network) = (Env { clock, entropy }, Arc::new(Network::new(config.clone())));
        let (open_files, stashes) = Default::default();
        Ok(Self(Arc::new(Inner { root, env, config, network, folders, open_files, stashes })))
    }

    /// The folder, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.0.root
    }

    /// Creates the folder if need be, closed to other users.
    pub fn prepare(&self) -> Result<()> {
        private_directory(self.path())
    }

    /// The settings now in force. They follow changes to `config.json`.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.config.settings()
    }

    /// A setting that the engine has no use for, named as in `section.name`. It comes from the
    /// same variables and file as the others. A list or an object is an error.
    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        self.0.config.setting(name)
    }

    /// As [`setting`](Self::setting), for one that may be a list or an object.
    pub fn setting_as_json(&self, name: &str) -> Option<serde_json::Value> {
        self.0.config.setting_as_json(name)
    }

    /// The lowest number that no other process of this home has, for as long as the file is open.
    /// Callers that run side by side differ by it, and one that starts again gets its own back.
    pub fn claim_number(&self) -> Result<(usize, fs::File)> {
        let folder = self.path().join(".callers");
        self.prepare().and_then(|()| private_directory(&folder))?;
        let mut number = 0;
        loop {
            let Lock { file, path } = Lock::open(folder.join(number.to_string()))?;
            match file.try_lock() {
                Ok(()) => return Ok((number, file)),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(cause)) => return Err(cause).at(path),
            }
        }
    }

    /// The providers.
    pub fn registry(&self) -> &Registry {
        &self.0.config.registry
    }

    /// The names of the stashes, in order. That includes ones that will fail to open, such as
    /// those of a newer format.
    pub fn names(&self) -> Result<Vec<StashName>> {
        let is_stash = |name: &_| !matches!(self.read_meta(name), Err(Error::StashNotFound(_)));
        let names = file_names(self.path())?.into_iter().filter_map(|name| name.parse().ok());
        let names: Vec<StashName> = names.filter(is_stash).collect();
        self.0.stashes.lock().retain(|name, _| names.binary_search(name).is_ok());
        Ok(names)
    }

    /// What to watch in order to know when one of these stashes, another, or a link comes or goes.
    pub fn watchlist(&self, names: &[StashName]) -> Watchlist {
        Watchlist::of_home(self.path(), names.iter().map(|name| self.layout(name)))
    }

    /// The stash of this name.
    pub fn stash(&self, name: &StashName) -> Result<Stash> {
        let known = self.0.stashes.lock().get(name).cloned();
        match known {
            Some(stash) if Stamp::at(&self.layout(name).meta())?.is_some() => Ok(stash),
            _ => {
                self.read_meta(name)?;
                let new = || self.handle(name, self.layout(name));
                Ok(self.0.stashes.lock().entry(name.clone()).or_insert_with(new).clone())
            }
        }
    }

    /// Creates a local stash.
    pub fn create(&self, name: &StashName) -> Result<Stash> {
        self.finish(self.begin_new(name, None)?)
    }

    /// Begins a stash that is no replica of another.
    fn begin_new(&self, name: &StashName, key: Option<Key>) -> Result<Unfinished> {
        let new = self.begin(name, key, false)?;
        let identify = |tx: &mut Transaction<'_>| {
            tx.restructure(Plan::of(Step::Identify(tx.signer().new_id())))
        };
        new.stash.replica.transact(identify)?;
        Ok(new)
    }

    fn begin(&self, name: &StashName, key: Option<Key>, is_read_only: bool) -> Result<Unfinished> {
        self.check_free(name)?;
        self.prepare()?;
        remove_abandoned(self.path());
        let folder = self.scratch_folder()?;
        private_directory(folder.path())?;
        let layout = Layout { root: folder.path().to_owned() };
        let mut meta = Meta::new(name, self.env()).with_remote(key, None);
        meta.read_only = is_read_only;
        meta.write(&layout)?;
        let stash = self.handle(name, layout);
        stash.replica.transact(|_| Ok(()))?;
        Ok(Unfinished { stash, folder })
    }

    /// Moves a stash into place, so that it appears whole or not at all.
    fn finish(&self, Unfinished { stash, folder }: Unfinished) -> Result<Stash> {
        let (name, root) = (stash.name(), self.layout(stash.name()).root);
        stash.replica.close();
        self.check_free(name)?;
        if let Err(cause) = fs::rename(folder.path(), &root) {
            return self.check_free(name).and(Err(cause).at(root));
        }
        let _ = folder.keep();
        sync_directory(self.path())?;
        self.stash(name)
    }

    /// Removes a stash's folder. The caller holds its sync lock.
    fn erase(&self, stash: &Stash, sync_lock: Lock) -> Result<()> {
        let layout = stash.replica.layout();
        for link in stash.mirror.links().unwrap_or_default() {
            stash.mirror.at(link.directory).remove_link()?;
        }
        let trash = self.scratch_folder()?;
        let moved = trash.path().join("stash");
        // Without its `meta.json` the folder is no stash, so other processes let go of it.
        let hidden = layout.meta().with_added_extension("deleted");
        stash.replica.transact(|_| fs::rename(layout.meta(), &hidden).at(layout.meta()))?;
        stash.replica.close();
        self.close_deleted()?;
        drop(sync_lock);
        self.0.stashes.lock().remove(stash.name());
        let started = Instant::now();
        while let Err(cause) = fs::rename(&layout.root, &moved) {
            if started.elapsed() > LETTING_GO {
                fs::rename(hidden, layout.meta()).at(layout.meta())?;
                return Err(cause).at(&layout.root);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        trash.close().at(moved)
    }

    fn read_meta(&self, name: &StashName) -> Result<Meta> {
        let layout = self.layout(name);
        Meta::read(&layout, name).map_err(|error| match error {
            // Another program's `meta.json` need not be JSON at all.
            Error::Settings { .. } | Error::Io { .. }
                if !layout.doc(&DocId::structure()).exists() =>
            {
                Error::StashNotFound(name.clone())
            }
            other => other,
        })
    }

    fn check_free(&self, name: &StashName) -> Result<()> {
        match self.layout(name).root.symlink_metadata() {
            Ok(_) => Err(Error::NameTaken(name.clone())),
            Err(_) => Ok(()),
        }
    }

    fn scratch_folder(&self) -> Result<TempDir> {
        tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(self.path()).at(self.path())
    }

    fn layout(&self, name: &StashName) -> Layout {
        Layout { root: self.path().join(name.as_str()) }
    }

    fn handle(&self, name: &StashName, layout: Layout) -> Stash {
        let Inner { env, config, network, folders, open_files, .. } = self.0.as_ref();
        let replica =
            Replica::new(name.clone(), layout, env.clone(), config.clone(), open_files.clone());
        Stash::new(replica, network.clone(), folders.clone())
    }

    pub(crate) fn env(&self) -> &Env {
        &self.0.env
    }

    pub(crate) fn close_deleted(&self) -> Result<()> {
        self.0.open_files.close_deleted();
        self.0.network.close_deleted();
        Ok(())
    }
}
