//! How providers announce themselves, and how a key finds its provider.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;

use super::Remote;
use crate::env::{Clock, SystemClock};
use crate::model::{Error, Key, RemoteResult, Result};

/// A kind of remote, which owns the keys that start with its prefix.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What listings and prompts say about this provider.
    fn about(&self) -> About;

    /// Opens the remote at `location`, the part of a key after the colon, without contacting it.
    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote>;

    /// Turns what a person typed, such as a bare repository name, into the location to store.
    /// Its own result must come back unchanged.
    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        Ok(answer.to_owned())
    }

    /// The location meant by text that lacks this provider's prefix, such as a web address.
    fn recognise(&self, _text: &str, _context: &Context) -> Option<String> {
        None
    }

    /// Checks the credentials in `context`, and says whose they are if it can tell.
    async fn identify(&self, _context: &Context) -> RemoteResult<Option<String>> {
        Ok(None)
    }
}

/// A provider's description of itself.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct About {
    /// What its keys start with, and the name of its section in the settings.
    pub prefix: &'static str,
    /// One line on where it keeps a stash.
    pub description: &'static str,
    /// A key of its form.
    pub example: &'static str,
    /// The question whose answer goes to [`Provider::locate`].
    pub question: &'static str,
    /// The settings it reads.
    pub settings: Vec<Setting>,
    /// Whether its remotes end with the process, so that it is not offered to people.
    pub transient: bool,
    /// Whether a key alone does not let another machine join.
    pub needs_invitation: bool,
    /// Whether it takes the web and SSH addresses that no provider recognises as its own.
    pub takes_addresses: bool,
}

impl About {
    /// Describes a provider that has no settings.
    pub fn new(prefix: &'static str, description: &'static str, example: &'static str) -> Self {
        let (question, settings) = ("Location", Vec::new());
        Self {
            prefix,
            description,
            example,
            question,
            settings,
            transient: false,
            needs_invitation: false,
            takes_addresses: false,
        }
    }

    /// Sets the question that asks for a location.
    #[must_use]
    pub fn question(self, question: &'static str) -> Self {
        Self { question, ..self }
    }

    /// Says that its remotes end with the process.
    #[must_use]
    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    /// Says that each machine needs an invitation of its own.
    #[must_use]
    pub fn by_invitation(self) -> Self {
        Self { needs_invitation: true, ..self }
    }

    /// Says that any web or SSH address may be one of its locations.
    #[must_use]
    pub fn any_address(self) -> Self {
        Self { takes_addresses: true, ..self }
    }

    /// Adds a setting.
    #[must_use]
    pub fn setting(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }
}

/// One setting of a provider, known to users as `PREFIX.NAME`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setting {
    /// Its name within the provider's section, in lower case.
    pub name: &'static str,
    /// One line that tells a person what to enter.
    pub help: &'static str,
    /// Whether it must be masked and never shown.
    pub secret: bool,
    /// Whether a person who signs in is asked for it.
    pub asked: bool,
    /// Environment variables to try, in order, when it is not set.
    pub fallbacks: &'static [&'static str],
    /// A program, with its arguments, that may print the value. It runs only for a person who signs in.
    pub command: &'static [&'static str],
    /// Whether it is one part of the provider's credentials; see [`Setting::credential`].
    pub credential: bool,
}

impl Setting {
    /// A setting that nobody is asked for.
    pub fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            secret: false,
            asked: false,
            fallbacks: &[],
            command: &[],
            credential: false,
        }
    }

    /// Has a person who signs in asked for it.
    #[must_use]
    pub fn asked(self) -> Self {
        Self { asked: true, ..self }
    }

    /// Keeps it from being shown.
    #[must_use]
    pub fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    /// Falls back on these environment variables.
    #[must_use]
    pub fn fallbacks(self, fallbacks: &'static [&'static str]) -> Self {
        Self { fallbacks, ..self }
    }

    /// Offers a person who signs in what this program prints.
    #[must_use]
    pub fn command(self, command: &'static [&'static str]) -> Self {
        Self { command, ..self }
    }

    /// Makes it one part of credentials that only work together, the first of which says whose they
    /// are. Once any part is set, none falls back. Once a variable gives the first, none comes from
    /// the file.
    #[must_use]
    pub fn credential(self) -> Self {
        Self { credential: true, ..self }
    }
}

/// What the engine gives a provider to work with. `Debug` shows no value, since some are secrets.
#[derive(Clone, derive_more::Debug)]
#[debug("Context({:?})", settings.keys())]
pub struct Context {
    settings: BTreeMap<String, String>,
    /// The parts of the credentials, for as long as they come from fallback variables.
    fallback_credentials: Vec<&'static str>,
    cache: PathBuf,
    credentials: PathBuf,
    clock: Arc<dyn Clock>,
}

impl Context {
    /// A context with no settings, on the system's clock.
    pub fn new(cache: impl Into<PathBuf>) -> Self {
        let (settings, fallback_credentials) = Default::default();
        let cache: PathBuf = cache.into();
        let credentials = cache.join("credentials");
        Self { settings, fallback_credentials, cache, credentials, clock: Arc::new(SystemClock) }
    }

    /// Replaces the folder for [`credentials`](Self::credentials).
    #[must_use]
    pub fn with_credentials(self, folder: impl Into<PathBuf>) -> Self {
        Self { credentials: folder.into(), ..self }
    }

    /// Sets a setting or, given a blank value, removes it.
    #[must_use]
    pub fn with_setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let (name, value) = (name.into(), value.into());
        if !value.trim().is_empty() && self.fallback_credentials.contains(&name.as_str()) {
            for part in self.fallback_credentials.drain(..) {
                self.settings.remove(part);
            }
        }
        match value.trim() {
            "" => self.settings.remove(&name),
            value => self.settings.insert(name, value.to_owned()),
        };
        self
    }

    /// Adds the values of fallback variables. Setting any part of the credentials afterwards drops
    /// all the parts that came from here.
    pub(crate) fn with_fallbacks<'a>(
        mut self,
        settings: &[Setting],
        variable: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        for setting in settings {
            let value = setting.fallbacks.iter().find_map(|name| variable(name));
            self.settings.extend(value.map(|value| (setting.name.to_owned(), value.to_owned())));
            self.fallback_credentials.extend(setting.credential.then_some(setting.name));
        }
        self
    }

    /// Replaces the clock.
    #[must_use]
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// The value of one of the provider's own settings, trimmed and never empty.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// A folder for whatever saves requests, private to one replica and one key.
    ///
    /// It may not exist yet and may be deleted at any time. Only one process at a time syncs
    /// through it, but that process can be killed.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// A folder for credentials that the provider obtains by itself. It is the same for all of a
    /// home's stashes, is never cleared, and may not exist yet.
    pub fn credentials(&self) -> &Path {
        &self.credentials
    }

    /// The time, which tests may simulate.
    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.settings == other.settings && self.cache == other.cache
    }
}

/// A provider linked into the program. Made by [`register!`](crate::register).
#[doc(hidden)]
#[derive(Debug)]
pub struct Registration(pub fn() -> Arc<dyn Provider>);

inventory::collect!(Registration);

/// Makes a [`Provider`] known to [`Registry::linked`] in every program that links its crate.
#[macro_export]
macro_rules! register {
    ($provider:expr) => {
        $crate::provider::inventory::submit! {
            $crate::provider::Registration(|| ::std::sync::Arc::new($provider))
        }
    };
}

/// The providers that a home can use, by prefix.
#[derive(Clone, derive_more::Debug, Default)]
#[debug("{:?}", providers.keys())]
pub struct Registry {
    providers: BTreeMap<&'static str, Arc<dyn Provider>>,
}

impl Registry {
    /// Every provider that a linked crate has registered. Fails if two share a prefix.
    pub fn linked() -> Result<Self> {
        let mut linked = inventory::iter::<Registration>.into_iter();
        linked.try_fold(Self::default(), |registry, make| registry.with(make.0()))
    }

    /// Adds a provider. Fails if its prefix is taken.
    pub fn with(mut self, provider: Arc<dyn Provider>) -> Result<Self> {
        let prefix = provider.about().prefix;
        match self.providers.insert(prefix, provider) {
            Some(_) => Err(Error::DuplicateProvider(prefix)),
            None => Ok(self),
        }
    }

    /// The providers, in the order of their prefixes.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Provider>> {
        self.providers.values()
    }

    /// Those that a person can keep a stash with.
    pub fn offered(&self) -> impl Iterator<Item = About> {
        self.iter().map(|provider| provider.about()).filter(|about| !about.transient)
    }

    /// The provider with this prefix. The error lists the ones there are.
    pub fn get(&self, prefix: &str) -> Result<&Arc<dyn Provider>> {
        self.providers.get(prefix).ok_or_else(|| Error::UnknownProvider {
            prefix: prefix.to_owned(),
            known: self.offered().map(|about| about.example).collect(),
        })
    }

    pub(crate) fn open(&self, key: &Key, context: &Context) -> Result<Remote> {
        Ok(self.get(key.prefix())?.open(key.location(), context)?)
    }
}

#[cfg(test)]
mod tests {
    use super::Context;

    #[test]
    fn a_setting_is_trimmed_and_a_blank_one_is_unset() {
        let context = Context::new("unused").with_setting("token", " t\n");
        assert_eq!(context.setting("token"), Some("t"));
        assert_eq!(context.with_setting("token", " ").setting("token"), None);
    }
}
