//! A call to a tool, put together from an agent's reports of it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use stash_engine::unified;
use stash_relay::{Ask, Part, ToolState};

use crate::agent::present::{self, MAX_TOOL};

#[derive(Default)]
pub(super) struct Call {
    fields: Map<String, Value>,
    /// What a command has printed, where that comes in pieces.
    printed: String,
}

impl Call {
    /// A report has only the fields that changed.
    pub(super) fn update(&mut self, report: &Value) {
        let given = report.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        // A later report may have other content, and an edit is still to be shown.
        let diffs = Vec::from_iter(self.content("diff").cloned());
        self.fields.extend(given.map(|(name, value)| (name.clone(), value.clone())));
        if self.content("diff").next().is_none()
            && let Some(Value::Array(content)) = self.fields.get_mut("content")
        {
            content.extend(diffs);
        }
        if let Some(more) = report["_meta"]["terminal_output_delta"]["data"].as_str()
            && self.printed.len() <= MAX_TOOL
        {
            self.printed.push_str(more);
        }
    }

    pub(super) fn state(&self) -> ToolState {
        match self.field("status").as_str() {
            Some("completed") => ToolState::Done,
            Some("failed") => ToolState::Failed,
            _ => ToolState::Running,
        }
    }

    pub(super) fn to_part(&self, id: String) -> Part {
        let said = self.content("content").filter_map(|it| it["content"]["text"].as_str());
        let said = Vec::from_iter(said).join("\n");
        let output = match self.field("rawOutput") {
            _ if !self.printed.is_empty() => self.printed.clone(),
            Value::String(raw) => raw.clone(),
            raw @ Value::Object(_) if said.is_empty() => format!("{raw:#}"),
            _ => said,
        };
        let (diff, files) = (self.diff(), self.files().join(", "));
        let mut call = self.shown(&diff);
        call.title = Some(&*files).filter(|files| !files.is_empty()).or(call.title);
        call.to_part(id, self.state(), &output)
    }

    pub(super) fn to_ask(&self, reach: Option<String>) -> Ask {
        let (diff, command) = (self.diff(), self.command());
        let call = match &command {
            Some(command) => {
                present::Call { title: Some(command), input: &Value::Null, ..self.shown(&diff) }
            }
            None => self.shown(&diff),
        };
        call.to_ask(&self.files(), Vec::new(), reach)
    }

    /// A command with all else that is asked for along with it, such as the use of the network.
    fn command(&self) -> Option<String> {
        let input = self.field("rawInput").as_object().filter(|_| self.name() == "shell")?;
        let (command, title) = (input.get("command")?.as_str()?, self.field("title"));
        let title = (title != command && title.is_string()).then(|| format!("\n# {title}"));
        let others =
            input.iter().filter(|(name, _)| !["command", "description"].contains(&name.as_str()));
        let others = others.map(|(name, value)| format!("\n# {name}: {value}"));
        Some([command.to_owned()].into_iter().chain(title).chain(others).collect())
    }

    /// Those that it edits. Without a diff there are none, and only the arguments say what it does.
    fn files(&self) -> Vec<String> {
        let places = self.field("locations").as_array().into_iter().flatten();
        let places = places.filter(|_| self.content("diff").next().is_some());
        let paths = self.content("diff").chain(places).filter_map(|it| it["path"].as_str());
        BTreeSet::from_iter(paths).into_iter().map(str::to_owned).collect()
    }

    /// `shell`, `edit`, or another kind.
    pub(super) fn name(&self) -> &str {
        let input = self.field("rawInput");
        match self.field("kind").as_str() {
            // Codex reports a call to an MCP server as a command.
            Some("execute") if input.is_null() || input["command"].is_string() => "shell",
            Some("edit" | "delete" | "move") => "edit",
            Some("execute" | "other") | None => "tool",
            Some("switch_mode") => "mode",
            Some(kind) => kind,
        }
    }

    fn shown<'a>(&'a self, diff: &'a str) -> present::Call<'a> {
        let (title, input) = (self.field("title").as_str(), self.field("rawInput"));
        present::Call { name: self.name(), title, input, diff }
    }

    fn diff(&self) -> String {
        let file = |it: &Value| {
            let [path, old, new] =
                ["path", "oldText", "newText"].map(|name| it[name].as_str().unwrap_or_default());
            // Either may be only a passage of the file, whose end says nothing of the file's.
            let [old, new] = [old, new].map(|text| match text {
                "" => String::new(),
                text => format!("{}\n", text.strip_suffix('\n').unwrap_or(text)),
            });
            format!("--- {path}\n+++ {path}\n{}", unified(&old, &new))
        };
        self.content("diff").map(file).collect()
    }

    fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    fn content(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.field("content").as_array().into_iter().flatten().filter(move |it| it["type"] == kind)
    }
}
