//! Settings: defaults, then `config.json`, then `STASH_*` variables.

use std::collections::BTreeMap;

use std::net::IpAddr;
use std::path::Path;

use figment::Figment;
use figment::providers::Serialized;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::spelling::{Names, variable_of};
use crate::disk::json;
use crate::model::{Error, Result};
use crate::provider::{About, Context, Setting};

/// The environment variables that a home was given.
pub(super) type Variables = BTreeMap<String, String>;

/// The settings in force.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// Who changes are credited to.
    pub author: String,
    /// The `daemon` section.
    pub daemon: DaemonSettings,
    /// The `sync` section.
    pub sync: SyncSettings,
}

/// Where and for whom the daemon listens.
#[derive(Clone, derive_more::Debug, Deserialize)]
#[non_exhaustive]
pub struct DaemonSettings {
    /// The TCP port.
    pub port: u16,
    /// The address. `None` is loopback, in both IPv4 and IPv6.
    pub bind: Option<IpAddr>,
    /// The bearer token that clients must send, if any.
    #[debug(skip)]
    pub token: Option<String>,
}

/// When syncs run by themselves.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct SyncSettings {
    /// Seconds between background syncs, at least 1.
    pub interval_secs: u64,
    /// Whether each call in a [`Session`](crate::Session) syncs.
    pub on_call: bool,
}

/// All the layers, merged, and the engine's own settings parsed from them.
pub(super) struct Layers {
    figment: Figment,
    pub(super) settings: std::sync::Arc<Settings>,
}

impl Layers {
    pub(super) fn load(file: &Path, variables: &Variables, names: &Names) -> Result<Self> {
        let login =
            ["USER", "USERNAME", "LOGNAME"].iter().find_map(|name| variable(variables, name));
        let defaults = json!({
            "author": login.unwrap_or("unknown"),
            "daemon": { "port": 32847 },
            "sync": { "interval_secs": 30, "on_call": true },
        });
        let mut saved: Map<String, Value> = json::read(file)?.unwrap_or_default();
        drop_unset(&mut saved);
        if let Some(reason) = names.fault_in_file(&saved) {
            return Err(Error::Settings { place: file.display().to_string(), reason });
        }
        let mut figment =
            Figment::from(Serialized::defaults(defaults)).merge(Serialized::defaults(saved));
        for name in variables.keys() {
            let Some(value) = variable(variables, name) else { continue };
            if let Some(reason) = names.fault_in_variable(name) {
                return Err(Error::Settings { place: name.clone(), reason });
            }
            if let Some(setting) = name.strip_prefix("STASH_") {
                figment = figment
                    .merge(Serialized::default(&setting.to_lowercase().replace("__", "."), value));
            }
        }

        let bad = |setting: &str, reason: &str| {
            let name = variable_of(setting);
            let place =
                variable(variables, &name).map_or_else(|| file.display().to_string(), |_| name);
            Error::Settings { place, reason: format!("{setting} {reason}") }
        };
        // The value is left out of the message, since it may be a token in the wrong place.
        let settings: Settings = figment.extract_lossy().map_err(|error| {
            let setting = error.path.join(".");
            let wanted = match setting.as_str() {
                "daemon.port" => "a port number, up to 65535",
                "daemon.bind" => "an IP address",
                "sync.interval_secs" => "a whole number of seconds",
                "sync.on_call" => "true or false",
                "daemon" | "sync" => "an object",
                _ => "a string",
            };
            bad(&setting, &format!("must be {wanted}"))
        })?;
        if settings.sync.interval_secs == 0 {
            return Err(bad("sync.interval_secs", "must be at least 1"));
        }
        Ok(Self { figment, settings: settings.into() })
    }

    pub(super) fn json(&self, name: &str) -> Option<Value> {
        self.figment.extract_inner(name).ok()
    }

    /// The value of any setting, as text.
    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        match self.json(name) {
            Some(Value::String(text)) => Ok(Some(text.trim().to_owned())),
            Some(value @ (Value::Bool(_) | Value::Number(_))) => Ok(Some(value.to_string())),
            Some(_) => Err(Error::Settings {
                place: "config.json".to_owned(),
                reason: format!("{name} must be a string"),
            }),
            None => Ok(None),
        }
    }

    /// Gives `context` a provider's settings, from the layers or else from their fallback variables.
    pub(super) fn fill(
        &self,
        context: Context,
        About { prefix, settings, .. }: &About,
        variables: &Variables,
    ) -> Result<Context> {
        let name = |setting: &Setting| format!("{prefix}.{}", setting.name);
        let is_variable = |it: &Setting| variable(variables, &variable_of(&name(it))).is_some();
        let replaces_saved = settings.iter().find(|it| it.credential).is_some_and(is_variable);
        let mut context = context.with_fallbacks(settings, |name| variable(variables, name));
        for setting in settings {
            let is_replaced = setting.credential && replaces_saved && !is_variable(setting);
            if let Some(value) = self.text(&name(setting))?.filter(|_| !is_replaced) {
                context = context.with_setting(setting.name, value);
            }
        }
        Ok(context)
    }
}

/// Sets or, given `None`, removes values in one section of the file, and keeps all else in it.
pub(crate) fn save(
    file: &Path,
    section: &str,
    values: &BTreeMap<String, Option<String>>,
) -> Result<()> {
    let mut saved: Map<String, Value> = json::read(file)?.unwrap_or_default();
    let mut fields = match saved.get(section) {
        Some(Value::Object(fields)) => fields.clone(),
        None | Some(Value::Null) => Map::new(),
        Some(_) => {
            let reason = format!("{section} must be an object");
            return Err(Error::Settings { place: file.display().to_string(), reason });
        }
    };
    for (name, value) in values {
        match value {
            Some(value) => fields.insert(name.clone(), value.as_str().into()),
            None => fields.shift_remove(name),
        };
    }
    saved.insert(section.to_owned(), fields.into());
    json::write(file, &saved)
}

/// A variable that is blank counts as unset.
fn variable<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Null and blank values leave the default in force.
fn drop_unset(fields: &mut Map<String, Value>) {
    fields.retain(|_, value| {
        !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
    });
    fields.values_mut().filter_map(Value::as_object_mut).for_each(drop_unset);
}
