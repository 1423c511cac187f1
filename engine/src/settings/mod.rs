//! A home's settings, which follow its `config.json`, and the providers that they are for.

mod layers;
mod spelling;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::layers::save;
pub use self::layers::{DaemonSettings, Settings, SyncSettings};
use self::layers::{Layers, Variables};
use self::spelling::Names;
use crate::disk::Stamp;
use crate::env::Env;
use crate::model::Result;
use crate::provider::{Context, Registry};

pub(crate) struct Config {
    pub(crate) registry: Registry,
    pub(crate) file: PathBuf,
    variables: Variables,
    names: Names,
    layers: Mutex<(Option<Stamp>, Arc<Layers>)>,
}

impl Config {
    /// `others` are the names of the settings that the program reads besides the engine's own.
    pub(crate) fn load(
        file: PathBuf,
        registry: Registry,
        variables: Variables,
        others: &[&'static str],
    ) -> Result<Self> {
        let names = Names::new(&registry, others);
        let layers = (Stamp::at(&file)?, Arc::new(Layers::load(&file, &variables, &names)?));
        Ok(Self { registry, file, variables, names, layers: Mutex::new(layers) })
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.layers().settings.clone()
    }

    pub(crate) fn setting(&self, name: &str) -> Result<Option<String>> {
        self.layers().text(name)
    }

    pub(crate) fn setting_as_json(&self, name: &str) -> Option<serde_json::Value> {
        self.layers().json(name)
    }

    /// What the provider with this prefix is given to work with.
    pub(crate) fn context(&self, prefix: &str, cache: PathBuf, env: &Env) -> Result<Context> {
        let credentials = self.file.with_file_name(".credentials").join(prefix);
        let context =
            Context::new(cache).with_credentials(credentials).with_clock(env.clock.clone());
        self.layers().fill(context, &self.registry.get(prefix)?.about(), &self.variables)
    }

    /// Reads the file again if it has changed, so that a running daemon gets a new token. A file
    /// that has become invalid leaves the last good settings in force.
    fn layers(&self) -> Arc<Layers> {
        let mut cached = self.layers.lock();
        let stamp = Stamp::at(&self.file).unwrap_or(cached.0);
        if stamp != cached.0 {
            cached.0 = stamp;
            match Layers::load(&self.file, &self.variables, &self.names) {
                Ok(layers) => cached.1 = Arc::new(layers),
                Err(error) => tracing::warn!(%error, "keeping the earlier settings"),
            }
        }
        cached.1.clone()
    }
}
