//! Putting tool calls and permission requests as a small screen can show them.

use serde_json::Value;
use stash_relay::{Ask, Part, ToolState};

/// The most bytes of one text, command or diff.
pub(crate) const MAX_TEXT: usize = 256 << 10;

/// The most bytes of a tool's input, and of its output.
const MAX_TOOL: usize = 8 << 10;
const MAX_LINE: usize = 200;

/// The arguments that best say what a call is about, the best first.
const TELLING: [&str; 8] =
    ["command", "filePath", "pattern", "path", "url", "query", "description", "code"];

/// At most about `limit` bytes. A cut is always marked, and leaves more than `limit`.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.ceil_char_boundary(limit)])
}

/// OpenCode 1 names an untitled session by the time, and OpenCode 2 not at all.
pub(super) fn title(title: Option<String>) -> String {
    let title = title.filter(|title| !title.starts_with("New session - "));
    title.map_or_else(|| "New session".to_owned(), |title| one_line(&title))
}

pub(super) fn error(message: Option<&str>) -> String {
    shorten(message.unwrap_or("The turn failed"), 1000)
}

/// `status` is in the words that both versions use.
pub(super) fn tool(id: String, name: &str, status: &str, input: &Value, output: &str) -> Part {
    let summary = TELLING.iter().find_map(|key| input[key].as_str());
    let summary = summary.or(input["questions"][0]["question"].as_str());
    Part::Tool {
        id,
        name: tool_name(name),
        summary: one_line(summary.unwrap_or_default()),
        state: match status {
            "completed" => ToolState::Done,
            "error" => ToolState::Failed,
            _ => ToolState::Running,
        },
        input: shorten(&arguments(input), MAX_TOOL),
        output: shorten(output, MAX_TOOL),
    }
}

/// A permission request. `input` is that of the call which it holds up.
pub(super) fn permission(
    action: &str,
    patterns: &[String],
    input: &Value,
    diff: Option<&str>,
    mut always: Vec<String>,
) -> Ask {
    let action = tool_name(action);
    let detail = match input["command"].as_str() {
        // The patterns are the command's pieces, without what joins them.
        Some(command) if action == "shell" => command.to_owned(),
        _ if patterns.iter().all(|pattern| pattern == "*") => arguments(input),
        _ => patterns.join("\n"),
    };
    always.sort();
    always.dedup();
    let diff = diff.filter(|diff| !diff.is_empty()).map(|diff| shorten(diff, MAX_TEXT));
    Ask::Permission { action, detail: shorten(&detail, MAX_TEXT), diff, always }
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

fn one_line(text: &str) -> String {
    shorten(text.trim(), MAX_LINE).replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_call_is_cut_between_characters_and_summed_up_on_one_line() {
        let input = json!({ "description": "List", "command": "cd src\nls" });
        let part = tool("1".into(), "bash", "completed", &input, &"€".repeat(MAX_TOOL));
        let Part::Tool { name, summary, output, .. } = part else { panic!("{part:?}") };
        assert_eq!((&*name, &*summary), ("shell", "cd src ls"));
        assert!(output.ends_with("€…") && (MAX_TOOL + 1..MAX_TOOL + 7).contains(&output.len()));
    }
}
