//! A session's mode and model, which agents describe in an older way, a newer one, or both.

use serde_json::{Value, json};
use stash_relay::{Setting, SettingOption};

use crate::agent::present::one_line;

pub(super) const MODE: &str = "mode";
pub(super) const MODEL: &str = "model";
const MAX_OPTIONS: usize = 100;

/// A setting, and the request that changes it.
#[derive(Clone)]
pub(super) struct Offered {
    pub(super) setting: Setting,
    /// The agent's id for it, if it is among its `configOptions`.
    config_id: Option<String>,
}

impl Offered {
    /// Those in the answer to a new or loaded session, or in an update.
    pub(super) fn all(source: &Value) -> Vec<Self> {
        let kinds = [
            (MODE, "Mode", ["modes", "currentModeId", "availableModes", "id"]),
            (MODEL, "Model", ["models", "currentModelId", "availableModels", "modelId"]),
        ];
        let read = |(id, name, [group, current, available, key]): (&str, &str, [&str; 4])| {
            let mut options = source["configOptions"].as_array().into_iter().flatten();
            let config = options.find(|it| it["category"] == id);
            let (current, options) = match config {
                Some(config) => (&config["currentValue"], choices(&config["options"], "value")),
                None => (&source[group][current], choices(&source[group][available], key)),
            };
            let value = one_line(current.as_str()?);
            let setting = Setting { id: id.to_owned(), name: name.to_owned(), value, options };
            Some(Self {
                setting,
                config_id: config.and_then(|it| Some(it["id"].as_str()?.to_owned())),
            })
        };
        kinds.into_iter().filter_map(read).collect()
    }

    pub(super) fn has(&self, value: &str) -> bool {
        self.setting.options.iter().any(|option| option.value == value)
    }

    /// The method and the parameters.
    pub(super) fn request(&self, session: &str, value: &str) -> (&'static str, Value) {
        match (&self.config_id, &*self.setting.id) {
            (Some(id), _) => (
                "session/set_config_option",
                json!({ "sessionId": session, "configId": id, "value": value }),
            ),
            (None, MODE) => ("session/set_mode", json!({ "sessionId": session, "modeId": value })),
            (None, _) => ("session/set_model", json!({ "sessionId": session, "modelId": value })),
        }
    }
}

/// The mode that an update says the session is now in. Gemini CLI says so as if in its reply.
pub(super) fn new_mode(update: &Value) -> Option<&str> {
    match update["sessionUpdate"].as_str()? {
        "current_mode_update" => update["currentModeId"].as_str(),
        "agent_message_chunk" => update["content"]["text"].as_str()?.strip_prefix("[MODE_UPDATE] "),
        _ => None,
    }
}

/// Options may come in groups.
fn choices(list: &Value, key: &str) -> Vec<SettingOption> {
    let items = list.as_array().into_iter().flatten();
    let items =
        items.flat_map(|it| it["options"].as_array().map_or(std::slice::from_ref(it), |all| all));
    let option = |it: &Value| {
        let [name, description] =
            ["name", "description"].map(|key| one_line(it[key].as_str().unwrap_or_default()));
        Some(SettingOption { value: one_line(it[key].as_str()?), name, description })
    };
    items.filter_map(option).take(MAX_OPTIONS).collect()
}
