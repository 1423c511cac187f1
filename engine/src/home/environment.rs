//! What all the stashes of a home share: settings, providers, time and randomness.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::limits::Limits;
use super::settings::{Layers, Variables};
use super::spelling::Names;
use crate::disk::Stamp;
use crate::folder::{FileSystem, GitUser};
use crate::provider::{Context, Registry};
use crate::sync::Pacer;
use crate::{Clock, Entropy, HomeOptions, Result, Settings};

pub(crate) struct Environment {
    pub(crate) registry: Registry,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) entropy: Arc<dyn Entropy>,
    pub(crate) file_system: Arc<dyn FileSystem>,
    pub(crate) pacer: Pacer,
    pub(crate) limits: Limits,
    pub(crate) git_user: GitUser,
    pub(super) config_file: PathBuf,
    variables: Variables,
    names: Names,
    layers: Mutex<(Option<Stamp>, Arc<Layers>)>,
}

impl Environment {
    pub(super) fn new(config_file: PathBuf, options: HomeOptions) -> Result<Self> {
        let HomeOptions { registry, variables, settings, clock, entropy, file_system } = options;
        let names = Names::new(&registry, &settings);
        let layers =
            (Stamp::at(&config_file)?, Arc::new(Layers::load(&config_file, &variables, &names)?));
        Ok(Self {
            registry,
            clock,
            entropy,
            file_system,
            pacer: Pacer::default(),
            limits: Limits::new(),
            git_user: GitUser::new(&variables),
            config_file,
            variables,
            names,
            layers: Mutex::new(layers),
        })
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.layers().settings.clone()
    }

    pub(super) fn setting(&self, name: &str) -> Result<Option<String>> {
        self.layers().text(name)
    }

    /// What the provider with this prefix is given to work with.
    pub(crate) fn context(&self, prefix: &str, cache: PathBuf) -> Result<Context> {
        let context = Context::new(cache).with_clock(self.clock.clone());
        self.layers().fill(context, &self.registry.get(prefix)?.about(), &self.variables)
    }

    /// Reads the file again if it has changed, so that a running daemon gets a new token. A file
    /// that has become invalid leaves the last good settings in force.
    fn layers(&self) -> Arc<Layers> {
        let mut cached = self.layers.lock().unwrap_or_else(PoisonError::into_inner);
        let stamp = Stamp::at(&self.config_file).unwrap_or(cached.0);
        if stamp != cached.0 {
            cached.0 = stamp;
            match Layers::load(&self.config_file, &self.variables, &self.names) {
                Ok(layers) => cached.1 = Arc::new(layers),
                Err(error) => tracing::warn!(%error, "keeping the earlier settings"),
            }
        }
        cached.1.clone()
    }
}
