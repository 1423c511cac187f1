//! Questions for a person. Each caller checks [`is_possible`] first, and has a flag for the answer.

use std::io::{self, IsTerminal, Read};

use inquire::list_option::ListOption;
use inquire::{Confirm, InquireError, MultiSelect, Password, PasswordDisplayMode, Select, Text};

use crate::failure::{Failure, Result};

pub(crate) fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Enter alone means no.
pub(crate) fn confirm(question: &str) -> Result<bool> {
    Ok(Confirm::new(&super::escape::line(question)).with_default(false).prompt()?)
}

/// Enter alone means yes.
pub(crate) fn offer(question: &str) -> Result<bool> {
    Ok(Confirm::new(&super::escape::line(question)).with_default(true).prompt()?)
}

/// Those of the options that a person leaves ticked.
pub(crate) fn pick<T: std::fmt::Display>(question: &str, options: Vec<T>) -> Result<Vec<T>> {
    Ok(MultiSelect::new(question, options).with_all_selected_by_default().prompt()?)
}

/// Fails unless a person agrees. `unasked` says why that matters, if there is no terminal.
pub(crate) fn require_consent(question: &str, unasked: &str) -> Result {
    if !is_possible() {
        return Err(Failure::usage(format_args!("{unasked}, and there is no terminal to ask"))
            .hint("see what it would do with --dry-run, and confirm it with --yes"));
    }
    if confirm(question)? { Ok(()) } else { Err(cancelled()) }
}

/// What is piped in or, at a terminal, typed unseen.
pub(crate) fn secret_from_stdin(question: &str) -> Result<String> {
    /// Above the limit of every kind of secret, so that each can say that one is too long.
    const MOST: u64 = 1 << 20;

    if is_possible() {
        return secret(question);
    }
    io::read_to_string(io::stdin().take(MOST))
        .map_err(|error| Failure::new(error).about("Cannot read stdin"))
}

/// The index of the option chosen. Each has a name and a description.
pub(crate) fn choose(question: &str, options: &[(&str, &str)]) -> Result<usize> {
    let lines = options.iter().map(|(name, description)| format!("{name:8} {description}"));
    let name = |chosen: ListOption<&String>| options[chosen.index].0.to_owned();
    Ok(Select::new(question, lines.collect()).with_formatter(&name).raw_prompt()?.index)
}

pub(crate) fn text(question: &str, example: Option<&str>) -> Result<String> {
    let question = format!("{question}:");
    Ok(Text { help_message: example, ..Text::new(&question) }.prompt()?)
}

pub(crate) fn secret(question: &str) -> Result<String> {
    let question = format!("{question}:");
    let prompt = Password::new(&question).with_display_mode(PasswordDisplayMode::Masked);
    Ok(prompt.without_confirmation().prompt()?)
}

pub(crate) fn cancelled() -> Failure {
    Failure::new("Cancelled; nothing was changed")
}

impl From<InquireError> for Failure {
    fn from(error: InquireError) -> Self {
        match error {
            InquireError::OperationCanceled | InquireError::OperationInterrupted => cancelled(),
            other => Self::new(other).about("Cannot ask"),
        }
    }
}
