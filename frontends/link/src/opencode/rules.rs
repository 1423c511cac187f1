//! OpenCode's rules on permissions, and those that make it ask without lifting any denial.
//!
//! The last rule that matches is the one that counts, so a plain `ask` at the end would outrank the
//! user's denials. The link instead repeats the user's rules, with each `allow` turned into `ask`.

use std::collections::BTreeMap;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// Ends the name of the tool in the link's rules. OpenCode reads `bash *` as matching `bash`, and
/// under a key of their own these rules neither replace the user's nor pass for them.
const MARK: &str = " *";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Effect {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub(super) tool: String,
    pub(super) pattern: String,
    pub(super) effect: Effect,
}

/// What OpenCode calls an agent, such as Build, Plan or a subagent.
#[derive(Clone, Debug)]
pub(super) struct Profile {
    pub(super) name: String,
    /// Whether a session can have it, and whether another can hand work to it.
    pub(super) is_primary: bool,
    pub(super) is_subagent: bool,
    pub(super) rules: Vec<Rule>,
}

/// How one version names its tools.
#[derive(Clone, Copy)]
pub(super) struct Tools {
    /// Those that run a command and edit a file.
    pub(super) acting: [&'static str; 2],
    /// The one that starts a subagent, if that does not take on the rules of its session.
    pub(super) delegating: Option<&'static str>,
}

/// The link's rules for a whole process, by profile.
pub(super) type Overlay = BTreeMap<String, Vec<Rule>>;

/// `*` is any text and `?` any character. A final ` *` also matches nothing.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let pattern = pattern.replace('\\', "/");
    let (head, tail) = pattern.strip_suffix(" *").map_or((&*pattern, ""), |it| (it, "( .*)?"));
    let head = regex::escape(head).replace(r"\*", ".*").replace(r"\?", ".");
    Regex::new(&format!("(?s)^{head}{tail}$")).is_ok_and(|it| it.is_match(&text.replace('\\', "/")))
}

impl Rule {
    fn is_users(&self) -> bool {
        !self.tool.ends_with(MARK)
    }
}

impl Profile {
    /// The session's, or else the default one, which OpenCode lists first.
    pub(super) fn among<'a>(all: &'a [Self], name: Option<&str>) -> Option<&'a Self> {
        all.iter().find(|it| name.map_or(it.is_primary, |name| it.name == name))
    }

    pub(super) fn denies(&self, tool: &str, subject: &str) -> bool {
        effect(self.rules.iter().filter(|it| it.is_users()), tool, subject) == Effect::Deny
    }

    fn may_act_unasked(&self, tools: Tools) -> bool {
        let mut rules = tools.acting.iter().flat_map(|tool| deciding(&self.rules, tool));
        rules.any(|rule| rule.effect == Effect::Allow)
    }
}

/// The rules for a process that serves projects with these profiles. Where projects differ, it has
/// what they share, and [`shortfall`] gives the rest.
pub(super) fn overlay(profiles: &[Profile], tools: Tools) -> Overlay {
    let mut overlay = Overlay::new();
    for Profile { name, .. } in profiles.iter().filter(|it| it.may_act_unasked(tools)) {
        let namesakes = profiles.iter().filter(|it| it.name == *name);
        let rules = tools.acting.iter().flat_map(|tool| {
            let lists = namesakes.clone().map(|it| asking(&it.rules, tool));
            let shared = lists.reduce(|mut kept, other| {
                kept.retain(|rule| other.contains(rule));
                kept
            });
            deciding(&shared.unwrap_or_default(), tool)
        });
        overlay.insert(name.clone(), rules.collect());
    }
    overlay
}

/// What a session with the rules `own` must be given before a turn as `profile`.
pub(super) fn shortfall(
    all: &[Profile],
    profile: &Profile,
    own: &[Rule],
    tools: Tools,
) -> Vec<Rule> {
    let loose = Vec::from_iter(all.iter().filter(|it| it.is_subagent && it.may_act_unasked(tools)));
    let passes_on = tools.delegating.is_none() && !loose.is_empty();
    let denials = own.iter().filter(|rule| rule.effect == Effect::Deny);
    let users = Vec::from_iter(profile.rules.iter().chain(denials).cloned());
    let in_force = [&profile.rules, own].concat();
    let mut added = Vec::new();
    for tool in tools.acting {
        let wanted = asking(&users, tool);
        let is_own = own.iter().any(|rule| matches(&rule.tool, tool) && rule.pattern == "*");
        let actual = deciding(&in_force, tool);
        // The session keeps these if it is switched to another profile, so they are as few as will do.
        let is_alike = actual.iter().map(|it| &it.pattern).eq(wanted.iter().map(|it| &it.pattern));
        let same = actual.iter().zip(&wanted).take_while(|(one, other)| one == other).count();
        added.extend(wanted.into_iter().skip(if is_alike && (is_own || !passes_on) {
            same
        } else {
            0
        }));
    }
    if let Some(tool) = tools.delegating {
        let open =
            loose.iter().filter(|it| effect(in_force.iter(), tool, &it.name) != Effect::Deny);
        added.extend(open.map(|it| marked(tool, &it.name, Effect::Deny)));
    }
    added
}

fn effect<'a>(
    rules: impl DoubleEndedIterator<Item = &'a Rule>,
    tool: &str,
    subject: &str,
) -> Effect {
    let last = rules.rev().find(|it| matches(&it.tool, tool) && matches(&it.pattern, subject));
    last.map_or(Effect::Ask, |rule| rule.effect)
}

/// The user's rules for a tool, with no `allow`.
fn asking(rules: &[Rule], tool: &str) -> Vec<Rule> {
    let users = Vec::from_iter(rules.iter().filter(|rule| rule.is_users()).cloned());
    let mut rules = deciding(&users, tool);
    rules.iter_mut().filter(|it| it.effect == Effect::Allow).for_each(|it| it.effect = Effect::Ask);
    rules
}

/// The rules that can decide on a tool, as the link would write them. The first is for everything.
fn deciding(rules: &[Rule], tool: &str) -> Vec<Rule> {
    let mut kept = vec![marked(tool, "*", Effect::Ask)];
    for rule in rules.iter().filter(|rule| matches(&rule.tool, tool)) {
        kept.retain(|earlier| rule.pattern != "*" && earlier.pattern != rule.pattern);
        kept.push(marked(tool, &rule.pattern, rule.effect));
    }
    kept
}

fn marked(tool: &str, pattern: &str, effect: Effect) -> Rule {
    Rule { tool: format!("{tool}{MARK}"), pattern: pattern.to_owned(), effect }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    const INHERITING: Tools = Tools { acting: ["bash", "edit"], delegating: None };
    const APART: Tools = Tools { delegating: Some("task"), ..INHERITING };

    fn rule(tool: &str, pattern: &str, effect: Effect) -> Rule {
        Rule { tool: tool.into(), pattern: pattern.into(), effect }
    }

    fn profile(name: &str, rules: Vec<Rule>) -> Profile {
        Profile {
            name: name.into(),
            is_primary: name != "helper",
            is_subagent: name == "helper",
            rules,
        }
    }

    #[test]
    fn whatever_the_rules_a_denial_stays_and_all_else_asks() {
        let kinds = [("*", "*"), ("bash", "*"), ("bash", "git *"), ("b*", "git push*")];
        let choices = kinds.map(|(tool, pattern)| [Allow, Deny].map(|it| rule(tool, pattern, it)));
        let choices = choices.as_flattened();
        for number in 0..choices.len().pow(3) {
            let rules = Vec::from_iter((0..3).map(|at| choices[number >> (3 * at) & 7].clone()));
            let all = [profile("build", rules.clone())];
            // The second stands for what the session was given under other settings.
            let stale = [rule("bash *", "*", Ask)];
            let by_session = [&stale[..], &shortfall(&all, &all[0], &stale, APART)].concat();
            let by_process = overlay(&all, APART).remove("build").unwrap_or_default();
            for command in ["ls", "git", "git push -f"] {
                let wanted = if all[0].denies("bash", command) { Deny } else { Ask };
                for added in [&by_session, &by_process] {
                    assert_eq!(
                        effect(rules.iter().chain(added), "bash", command),
                        wanted,
                        "{rules:?}"
                    );
                }
            }
            let overlaid = [profile("build", [rules, by_process].concat())];
            assert_eq!(shortfall(&overlaid, &overlaid[0], &[], APART), []);
        }
    }

    #[test]
    fn one_project_s_denial_binds_its_own_sessions_and_no_other_s() {
        let open = vec![rule("*", "*", Allow)];
        let mut strict = profile("build", [&open[..], &[rule("bash", "rm *", Deny)]].concat());
        let shared = &overlay(&[strict.clone(), profile("build", open)], APART)["build"];
        assert_eq!(effect(shared.iter(), "bash", "rm a"), Ask);
        strict.rules.extend(shared.clone());
        assert_eq!(effect(shortfall(&[], &strict, &[], APART).iter(), "bash", "rm a"), Deny);
    }

    #[test]
    fn a_subagent_that_would_not_ask_is_made_to_or_is_not_started() {
        let all = [profile("build", vec![]), profile("helper", vec![rule("edit", "*", Allow)])];
        assert_eq!(shortfall(&all, &all[0], &[], APART), [rule("task *", "helper", Deny)]);
        let passed_on = shortfall(&all, &all[0], &[], INHERITING);
        assert_eq!(effect(all[1].rules.iter().chain(&passed_on), "edit", "a.txt"), Ask);
        assert_eq!(shortfall(&all, &all[0], &passed_on, INHERITING), []);
    }
}
