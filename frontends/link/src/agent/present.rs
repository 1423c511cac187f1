//! Putting tool calls and permission requests as a small screen can show them.

use serde_json::Value;
use stash_relay::{Ask, Part, ToolState};

/// The most bytes of one text, command or diff.
pub(crate) const MAX_TEXT: usize = 256 << 10;

/// The most bytes of a tool's input, and of its output.
pub(crate) const MAX_TOOL: usize = 8 << 10;
/// The most bytes of the diff of an edit that has been decided on.
const MAX_DIFF: usize = 32 << 10;
const MAX_LINE: usize = 200;

pub(crate) const CUT_AT_LIMIT: &str = "The reply was cut off at the model's limit on tokens";

/// The arguments that best say what a call is about, the best first.
const TELLING: [&str; 8] =
    ["command", "filePath", "pattern", "path", "url", "query", "description", "code"];

/// At most about `limit` bytes. A cut is always marked, and leaves more than `limit`.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.ceil_char_boundary(limit)])
}

/// OpenCode 1 names an untitled session by the time, and other agents not at all.
pub(crate) fn title(title: Option<String>) -> String {
    let title = title.filter(|title| !title.starts_with("New session - "));
    title.map_or_else(|| "New session".to_owned(), |title| one_line(&title))
}

pub(crate) fn error(message: Option<&str>) -> String {
    shorten(message.unwrap_or("The turn failed"), 1000)
}

/// A call to a tool, as the agent tells of it.
pub(crate) struct Call<'a> {
    pub(crate) name: &'a str,
    /// What it is about. Without one, that is taken from the input.
    pub(crate) title: Option<&'a str>,
    pub(crate) input: &'a Value,
    pub(crate) diff: &'a str,
}

impl Call<'_> {
    pub(crate) fn to_part(&self, id: String, state: ToolState, output: &str) -> Part {
        let Self { name, title, input, diff } = *self;
        let summary = title.or_else(|| TELLING.iter().find_map(|key| input[key].as_str()));
        let summary = summary.or(input["questions"][0]["question"].as_str());
        Part::Tool {
            id,
            name: tool_name(name),
            summary: one_line(summary.unwrap_or_default()),
            state,
            input: shorten(&arguments(input), MAX_TOOL),
            output: shorten(output, MAX_TOOL),
            diff: (!diff.is_empty()).then(|| shorten(diff, MAX_DIFF)),
        }
    }

    /// The request that holds it up. `subjects` are the files or the like that it is asked about.
    pub(crate) fn to_ask(
        &self,
        subjects: &[String],
        always: Vec<String>,
        reach: Option<String>,
    ) -> Ask {
        let Self { name, title, input, diff } = *self;
        let action = tool_name(name);
        let detail = match input["command"].as_str().or(title) {
            // There the subjects are the command's pieces, without what joins them.
            Some(command) if action == "shell" => command.to_owned(),
            _ if subjects.iter().all(|subject| subject == "*") => {
                [title.unwrap_or_default(), &arguments(input)].join("\n").trim().to_owned()
            }
            _ => subjects.join("\n"),
        };
        let diff = (!diff.is_empty()).then(|| shorten(diff, MAX_TEXT));
        Ask::Permission { action, detail: shorten(&detail, MAX_TEXT), diff, always, reach }
    }
}

fn tool_name(name: &str) -> String {
    match name {
        "bash" => "shell".to_owned(),
        "task" => "subagent".to_owned(),
        other => one_line(other),
    }
}

fn arguments(input: &Value) -> String {
    match input.as_object() {
        Some(fields) if !fields.is_empty() => format!("{input:#}"),
        _ => String::new(),
    }
}

pub(crate) fn one_line(text: &str) -> String {
    shorten(text.trim(), MAX_LINE).replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_call_is_cut_between_characters_and_summed_up_on_one_line() {
        let input = json!({ "description": "List", "command": "cd src\nls" });
        let call = Call { name: "bash", title: None, input: &input, diff: "" };
        let part = call.to_part("1".into(), ToolState::Done, &"€".repeat(MAX_TOOL));
        let Part::Tool { name, summary, output, .. } = part else { panic!("{part:?}") };
        assert_eq!((&*name, &*summary), ("shell", "cd src ls"));
        assert!(output.ends_with("€…") && (MAX_TOOL + 1..MAX_TOOL + 7).contains(&output.len()));
    }
}
