//! What a provider's author hands to the suite.

use std::any::Any;
use std::collections::BTreeMap;
use std::future::{Ready, ready};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use stash_engine::provider::{Context, Provider};

/// A provider, and a location of its own for one test.
pub struct Fixture {
    pub(crate) provider: Arc<dyn Provider>,
    pub(crate) location: String,
    pub(super) settings: BTreeMap<String, String>,
    kept: Vec<Box<dyn Any>>,
}

impl Fixture {
    /// Tests `provider` at `location`, the part of a key after the colon, where no remote exists
    /// yet. The test creates one there and may delete it.
    pub fn new(provider: impl Provider + 'static, location: impl Into<String>) -> Self {
        Self {
            provider: Arc::new(provider),
            location: location.into(),
            settings: BTreeMap::new(),
            kept: Vec::new(),
        }
    }

    /// Sets one of the provider's settings, named without its prefix.
    #[must_use]
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Keeps a value, such as a server or a temporary folder, alive until the test ends.
    #[must_use]
    pub fn keep(mut self, value: impl Any) -> Self {
        self.kept.push(Box::new(value));
        self
    }

    /// The key, as a person would type it.
    pub(crate) fn key(&self) -> String {
        format!("{}:{}", self.provider.about().prefix, self.location)
    }

    /// The settings, as the variables that give them to a home.
    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let prefix = self.provider.about().prefix;
        let variable = |name| format!("STASH_{prefix}__{name}").to_uppercase();
        self.settings.iter().map(|(name, value)| (variable(name), value.clone())).collect()
    }

    pub(crate) fn context(&self, cache: &Path) -> Context {
        let settings = self.settings.iter();
        settings
            .fold(Context::new(cache), |context, (name, value)| context.with_setting(name, value))
    }
}

/// Lets the suite await the result of a plain function and of an async one alike.
impl IntoFuture for Fixture {
    type Output = Self;
    type IntoFuture = Ready<Self>;

    fn into_future(self) -> Ready<Self> {
        ready(self)
    }
}

impl std::fmt::Debug for Fixture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fixture").field("location", &self.location).finish_non_exhaustive()
    }
}

/// A random name of lower-case letters, digits and a hyphen, for a location that no test shares.
pub fn unique_name() -> String {
    format!("stash-{:016x}", RandomState::new().hash_one(()))
}
