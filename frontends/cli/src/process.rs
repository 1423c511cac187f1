//! What a command takes from its process: variables, the home, and a runtime if it needs one.

use std::env;
use std::path::{Path, PathBuf};

use stash_engine::provider::Registry;
use stash_engine::{Home, HomeOptions};
use tokio::runtime::Builder;

use crate::failure::{Failure, Result};

pub(crate) const HOME_VARIABLE: &str = "STASH_HOME";

/// What the hub and the link read. A build without them knows these too, since it shares the file.
const SETTINGS: [&str; 9] = [
    "hub.database_url",
    "hub.public_url",
    "hub.push_contact",
    "hub.push_hosts",
    "hub.store",
    "remote.agents",
    "remote.opencode",
    "remote.opencode_password",
    "remote.opencode_url",
];

pub(crate) fn open_home() -> Result<Home> {
    let root = path_variable(HOME_VARIABLE).or_else(default_home).ok_or_else(|| {
        Failure::new("Cannot find your home folder")
            .hint(format_args!("set {HOME_VARIABLE} to the folder for your stashes"))
    })?;
    let mut options = HomeOptions::default();
    options.registry = Registry::linked()?;
    options.settings = SETTINGS.into();
    options.wording = crate::remedy::advice;
    options.variables = env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, value)| *value != reference_to(name))
        .collect();
    Ok(Home::open(root, options)?)
}

/// How a client's settings stand for a variable. Some pass on this very text if it is not set.
pub(crate) fn reference_to(name: &str) -> String {
    format!("${{{name}}}")
}

fn default_home() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".stash"))
}

pub(crate) fn user_folder() -> Result<PathBuf> {
    env::home_dir().ok_or_else(|| Failure::new("Cannot find your home folder"))
}

/// Where programs that follow the XDG convention keep their settings.
pub(crate) fn config_folder() -> Result<PathBuf> {
    let given = path_variable("XDG_CONFIG_HOME").filter(|path| path.is_absolute());
    given.map_or_else(|| Ok(user_folder()?.join(".config")), Ok)
}

/// The path in a variable, unless it is blank. A leading `~` is expanded, since a variable that is
/// set in a client's settings never meets a shell.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.to_string_lossy().trim().is_empty())?;
    Some(expanded(Path::new(&value)))
}

/// A path with the user's folder in place of a leading `~`.
pub(crate) fn expanded(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

pub(crate) fn executable() -> Result<PathBuf> {
    env::current_exe().map_err(|error| Failure::new(error).about("Cannot find this program"))
}

/// What another program needs to run this one on the same home, without the shell's variables.
pub(crate) struct Launch {
    pub(crate) program: String,
    /// `None` for the default.
    pub(crate) home: Option<String>,
}

impl Launch {
    pub(crate) fn of(home: &Home) -> Result<Self> {
        let text = |path: &Path| match path.to_str() {
            Some(text) => Ok(text.to_owned()),
            None => Err(Failure::new(format_args!(
                "The path {} is not Unicode, so another program's settings cannot hold it",
                path.display()
            ))),
        };
        let own_home = Some(home.path()).filter(|path| Some(*path) != default_home().as_deref());
        Ok(Self { program: text(&executable()?)?, home: own_home.map(text).transpose()? })
    }
}

/// Runs `work` on this thread. Commands that stay local never call it, and so start no runtime.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    run(&mut Builder::new_current_thread(), work)
}

/// Runs a server, on enough threads that one large request does not hold up the rest. Each
/// blocking thread may have a stash's files open, so there are few of them.
pub(crate) fn serve_on_threads(work: impl Future<Output = Result>) -> Result {
    run(Builder::new_multi_thread().worker_threads(2).max_blocking_threads(20), work)
}

fn run<T>(builder: &mut Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|error| Failure::new(error).about("Cannot start a runtime"))?;
    let result = runtime.block_on(work);
    // Dropping it would wait for a read of stdin or a name look-up that may never return.
    runtime.shutdown_background();
    result
}
