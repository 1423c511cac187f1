//! `meta.json`, which marks a folder as a stash and says where its remote is.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::disk::{Layout, json};
use crate::encryption::Keys;
use crate::env::{Env, millis};
use crate::model::{DocId, Error, Key, Result, StashName};

/// The newest format, local and remote, that this version reads.
pub(crate) const FORMAT: u64 = 2;

/// The format that a stash or a remote is given. It is the later one only if a release that knows
/// just the first would do harm there.
pub(crate) fn format_for(needs_newest: bool) -> u64 {
    if needs_newest { FORMAT } else { 1 }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Meta {
    local_name: String,
    provider: Option<String>,
    pub(crate) key: Option<Key>,
    /// Names the replica on each change. It is not an Automerge actor.
    pub(super) actor_id: String,
    /// Absent in a stash made by another implementation, whose layout format 1 extends.
    #[serde(default)]
    format: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) encryption: Option<Keys>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) read_only: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Meta {
    /// That of a new replica.
    pub(crate) fn new(name: &StashName, env: &Env) -> Self {
        let (local_name, (provider, key, unknown)) = (name.to_string(), Default::default());
        let actor_id = DocId::new(millis(env.clock.now()), env.entropy.next()).to_string();
        let (format, encryption, read_only) = (format_for(false), None, false);
        Self { local_name, provider, key, actor_id, format, encryption, read_only, unknown }
    }

    pub(crate) fn with_remote(self, key: Option<Key>, encryption: Option<Keys>) -> Self {
        let provider = key.as_ref().map(|key| key.prefix().to_owned());
        Self { provider, key, format: format_for(encryption.is_some()), encryption, ..self }
    }

    /// Fails with `StashNotFound` unless the folder is a stash.
    pub(crate) fn read(layout: &Layout, name: &StashName) -> Result<Self> {
        let not_found = || Error::StashNotFound(name.clone());
        let bad = |reason| Error::Settings { place: layout.meta().display().to_string(), reason };
        // With no documents beside it, a file that cannot be understood is another program's.
        let has_documents = || layout.docs().is_dir();
        let fields: Map<String, Value> = match json::read(&layout.meta()) {
            Err(Error::Settings { .. }) if !has_documents() => return Err(not_found()),
            Ok(None) if layout.meta().is_file() && has_documents() => {
                return Err(bad("it is empty".to_owned()));
            }
            read => read?.ok_or_else(not_found)?,
        };
        // A later format may have other fields, so its number is looked at before anything else.
        match fields.get("format").and_then(Value::as_u64) {
            Some(found) if found > FORMAT && fields.contains_key("localName") => {
                Err(Error::NewerFormat { place: format!("The stash {name}"), found })
            }
            _ if !fields.contains_key("actorId") => Err(not_found()),
            // Without its keys it would be published in the clear.
            Some(2) if fields.get("encryption").is_none_or(Value::is_null) => {
                Err(bad("it has lost the key that its remote is encrypted with".to_owned()))
            }
            _ => serde_json::from_value(fields.into()).map_err(|error| bad(error.to_string())),
        }
    }

    pub(crate) fn write(&self, layout: &Layout) -> Result<()> {
        json::write(&layout.meta(), self)
    }
}
