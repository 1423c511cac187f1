//! A session's messages, built up from an agent's updates.
//!
//! The link keeps these itself, since what an agent replays is not what it showed at the time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stash_relay::{Message, Part, Role, ToolState};

use super::call::Call;
use crate::agent::present::shorten;
use crate::agent::{Ending, MAX_MESSAGES, MAX_TEXT, Transcript};
use crate::{digest, now};

/// About the most bytes that are kept of a session. The hub has what came before.
const MAX_BYTES: usize = 8 << 20;
/// The most parts in a message. Calls that run side by side must share one.
const MAX_PARTS: usize = 24;
/// The most calls that are followed at once.
const MAX_CALLS: usize = 256;
/// How many of the last messages are sure to be read again after a change.
const NEAR: usize = 6;

/// How the texts begin that an agent replays as if someone had said them.
const NOT_SAID: [&str; 4] =
    ["<session_context>", "[Function Call:", "[Function Response:", "[Request interrupted"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Log {
    messages: Vec<Message>,
    /// `None` during a turn, and before the first.
    pub(super) ending: Option<Ending>,
    /// Those that are running, by the ids of their parts.
    #[serde(skip)]
    calls: HashMap<String, Call>,
    /// The agent's id for the text that was last added to.
    #[serde(skip)]
    passage: Value,
}

/// What an update did.
#[derive(Debug, PartialEq)]
pub(super) enum Change {
    /// It added this text to the last part, which had so many bytes.
    Grew {
        message: String,
        part: String,
        at: usize,
        text: String,
    },
    /// It changed a message that is not near the end.
    Earlier,
    Other,
}

impl Log {
    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(super) fn transcript(&self, limit: usize) -> Transcript {
        let start = self.messages.len().saturating_sub(limit);
        let (messages, ending) = (self.messages[start..].to_vec(), self.ending.clone());
        Transcript { messages, ending, retry: None, is_whole: start == 0, knows_what_runs: true }
    }

    pub(super) fn begin(&mut self, prompt: &str) {
        let part = Part::Text { id: "0".to_owned(), text: shorten(prompt, MAX_TEXT) };
        self.add_message(Role::User).parts.push(part);
        self.ending = None;
    }

    pub(super) fn end(&mut self, ending: Ending, note: Option<String>) {
        self.calls.clear();
        self.messages.iter_mut().for_each(|message| _ = message.cut_off());
        if let Some(last) = self.messages.last_mut() {
            last.note = note.or(ending.1.clone());
        }
        self.ending = Some(ending);
    }

    pub(super) fn update(&mut self, update: &Value) -> Option<Change> {
        let text = update["content"]["text"].as_str();
        match update["sessionUpdate"].as_str()? {
            "agent_message_chunk" => Some(self.say(text?, false, &update["messageId"])),
            "agent_thought_chunk" => Some(self.say(text?, true, &update["messageId"])),
            "tool_call" | "tool_call_update" => {
                self.call(update)?;
                Some(if self.part(&call_id(update)?, NEAR).is_some() {
                    Change::Other
                } else {
                    Change::Earlier
                })
            }
            "plan" => {
                self.put(Part::Text { id: "plan".to_owned(), text: checklist(&update["entries"]) });
                Some(Change::Other)
            }
            _ => None,
        }
    }

    /// As [`update`](Self::update), for a history that is being told again.
    pub(super) fn replay(&mut self, update: &Value) {
        let text = update["content"]["text"].as_str().unwrap_or_default();
        match update["sessionUpdate"].as_str() {
            _ if NOT_SAID.iter().any(|start| text.starts_with(start)) => {}
            Some("user_message_chunk") if !text.is_empty() => self.begin(text),
            _ => drop(self.update(update)),
        }
    }

    /// Takes in a report of a call, and gives the call while it runs.
    pub(super) fn call(&mut self, report: &Value) -> Option<&Call> {
        let id = call_id(report)?;
        let is_new = !self.calls.contains_key(&id);
        if is_new && (self.calls.len() > MAX_CALLS || self.part(&id, NEAR).is_some()) {
            return None;
        }
        self.calls.retain(|other, call| *other == id || call.state() == ToolState::Running);
        let call = self.calls.entry(id.clone()).or_default();
        call.update(report);
        let part = call.to_part(id.clone());
        match self.part(&id, if is_new { 0 } else { MAX_MESSAGES }) {
            Some(old) => *old = part,
            None => self.reply(false).parts.push(part),
        }
        self.calls.get(&id)
    }

    /// Adds the turns of a replay that follow the last one here, and says whether there were any. A
    /// prompt that the agent has not been given yet stays last.
    pub(super) fn catch_up(&mut self, replay: Self, has_new_prompt: bool) -> bool {
        let is_unheard = |it: &Message| {
            prompt(it).is_some() && replay.messages.iter().all(|other| prompt(other) != prompt(it))
        };
        // If the agent has heard nothing of what is here, all of its history came before.
        let unheard = if self.messages.iter().all(is_unheard) {
            self.messages.len()
        } else {
            usize::from(has_new_prompt)
        };
        let last = self.messages.split_off(self.messages.len().saturating_sub(unheard));
        let own = Vec::from_iter(self.messages.iter().filter_map(prompt));
        let theirs =
            replay.messages.iter().enumerate().filter_map(|(at, it)| Some((at, prompt(it)?)));
        // Some of the prompts here may never have reached the agent.
        let (mut unmatched, mut start, mut has_match) = (&own[..], None, own.is_empty());
        for (at, text) in theirs {
            match unmatched.iter().position(|it| it.trim() == text.trim()) {
                Some(found) => {
                    (unmatched, start, has_match) = (&unmatched[found + 1..], None, true);
                }
                None => start = start.or(Some(at)),
            }
        }
        let missed = start.filter(|_| has_match).map_or(&[][..], |at| &replay.messages[at..]);
        let end = last.first().map_or_else(now, |it| it.created);
        for (created, message) in (end.saturating_sub(missed.len() as u64)..).zip(missed) {
            let mut message = Message { id: created.to_string(), created, ..message.clone() };
            message.cut_off();
            self.messages.extend(
                self.messages.last().is_none_or(|it| it.created < created).then_some(message),
            );
        }
        self.messages.extend(last);
        !missed.is_empty()
    }

    fn say(&mut self, more: &str, is_thought: bool, passage: &Value) -> Change {
        let is_same = std::mem::replace(&mut self.passage, passage.clone()) == *passage
            && self.ending.is_none();
        let last = self.messages.last_mut().filter(|it| is_same && it.role == Role::Assistant);
        if let Some(Message { id: message, parts, .. }) = last
            && let Some(part) = parts.last_mut()
            && matches!(part, Part::Reasoning { .. }) == is_thought
            && let Part::Text { id, text } | Part::Reasoning { id, text } = part
            && id != "plan"
        {
            let at = text.len();
            let more = if at > MAX_TEXT { String::new() } else { shorten(more, MAX_TEXT - at) };
            text.push_str(&more);
            return Change::Grew { message: message.clone(), part: id.clone(), at, text: more };
        }
        let parts = &mut self.reply(true).parts;
        let (id, text) = (parts.len().to_string(), shorten(more, MAX_TEXT));
        parts.push(if is_thought { Part::Reasoning { id, text } } else { Part::Text { id, text } });
        Change::Other
    }

    /// Replaces a part of the latest reply, or adds it.
    fn put(&mut self, part: Part) {
        let parts = &mut self.reply(false).parts;
        match parts.iter_mut().find(|it| it.id() == part.id()) {
            Some(old) => *old = part,
            None => parts.push(part),
        }
    }

    /// A part of one of so many of the last messages.
    fn part(&mut self, id: &str, depth: usize) -> Option<&mut Part> {
        self.messages
            .iter_mut()
            .rev()
            .take(depth)
            .flat_map(|it| &mut it.parts)
            .find(|it| it.id() == id)
    }

    /// The message that the next part goes in. Text begins a new one after calls that are all over.
    fn reply(&mut self, is_text: bool) -> &mut Message {
        let is_running = self.calls.values().any(|call| call.state() == ToolState::Running);
        let is_open = |it: &Message| {
            let has_calls = it.parts.iter().any(|part| matches!(part, Part::Tool { .. }));
            it.role == Role::Assistant
                && it.note.is_none()
                && it.parts.len() < MAX_PARTS
                && (is_running || !(is_text && has_calls))
        };
        match self.messages.len().checked_sub(1).filter(|last| is_open(&self.messages[*last])) {
            Some(last) => &mut self.messages[last],
            None => self.add_message(Role::Assistant),
        }
    }

    fn add_message(&mut self, role: Role) -> &mut Message {
        let mut bytes = 0;
        let kept = self.messages.iter().rev().take(MAX_MESSAGES - 1).take_while(|message| {
            bytes += message.size();
            bytes <= MAX_BYTES
        });
        let (dropped, last) = (self.messages.len() - kept.count(), self.messages.last());
        let created = now().max(last.map_or(0, |it| it.created + 1));
        self.messages.drain(..dropped);
        let at = self.messages.len();
        self.messages.push(Message {
            id: created.to_string(),
            role,
            created,
            parts: Vec::new(),
            note: None,
        });
        &mut self.messages[at]
    }
}

/// An agent's own ids can be longer than the hub takes.
fn call_id(report: &Value) -> Option<String> {
    Some(digest(report["toolCallId"].as_str()?)[..16].to_owned())
}

fn prompt(message: &Message) -> Option<&str> {
    match (message.role, message.parts.first()) {
        (Role::User, Some(Part::Text { text, .. })) => Some(text),
        _ => None,
    }
}

fn checklist(entries: &Value) -> String {
    let line = |entry: &Value| {
        let step = entry["content"].as_str().unwrap_or_default().replace('\n', " ");
        match entry["status"].as_str() {
            Some("completed") => format!("- [x] {step}\n"),
            Some("in_progress") => format!("- [ ] **{}**\n", step.trim()),
            _ => format!("- [ ] {step}\n"),
        }
    };
    shorten(&entries.as_array().into_iter().flatten().map(line).collect::<String>(), MAX_TEXT)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A line that begins with `>` is a prompt.
    fn log(lines: &[&str]) -> Log {
        let mut log = Log::default();
        for line in lines {
            let kind =
                if line.starts_with('>') { "user_message_chunk" } else { "agent_message_chunk" };
            log.replay(&json!({ "sessionUpdate": kind, "content": { "text": line.trim_start_matches('>') } }));
        }
        // As if it had been some time ago.
        log.messages.iter_mut().for_each(|message| message.created -= 1000);
        log
    }

    fn texts(log: &Log) -> Vec<Value> {
        log.messages.iter().map(|it| json!(it.parts[0])["text"].take()).collect()
    }

    #[test]
    fn a_replay_adds_only_the_turns_that_came_after_those_that_were_shown() {
        let mut own = log(&[">go", "Shown", ">lost", ">go", "Shown too"]);
        own.begin("new");
        let replay =
            [">go", "Other", ">[Request interrupted by user]", ">go", "Other", ">desk", "Missed"];
        assert!(own.catch_up(log(&replay), true));
        let all = ["go", "Shown", "lost", "go", "Shown too", "desk", "Missed", "new"];
        assert_eq!(texts(&own), all);
        assert!(own.messages.is_sorted_by(|one, next| one.created < next.created));
        assert!(!own.catch_up(log(&replay), false));
        assert!(!own.catch_up(log(&[">a summary of it all", "Noted"]), false));
        assert_eq!(texts(&own), all);
    }

    #[test]
    fn a_prompt_that_never_reached_the_agent_hides_none_of_its_history() {
        let mut own = log(&[">refused"]);
        assert!(own.catch_up(log(&[">desk", "Missed"]), false));
        assert_eq!(texts(&own), ["desk", "Missed", "refused"]);
    }

    #[test]
    fn a_call_that_outlasts_many_others_ends_where_it_began() {
        let mut log = log(&[">go"]);
        let mut report = |id: usize, status| {
            log.update(&json!({ "sessionUpdate": "tool_call", "toolCallId": id.to_string(), "status": status }))
        };
        report(0, "in_progress");
        (1..300).for_each(|id| assert_eq!(report(id, "completed"), Some(Change::Other)));
        assert_eq!(report(0, "completed"), Some(Change::Earlier));
        let parts = Vec::from_iter(log.messages[1..].iter().flat_map(|it| &it.parts));
        assert_eq!((parts.len(), json!(parts[0])["state"].take()), (300, json!("done")));
    }

    #[test]
    fn endless_text_is_cut_once() {
        let log = log(&[">go", &"a".repeat(MAX_TEXT - 1), "bcd", "efg"]);
        assert!(texts(&log)[1].as_str().unwrap().ends_with("ab…"));
    }
}
