//! `auth` and `providers`, which know providers only through the registry.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use clap::Args;
use serde_json::{Value, json};
use stash_engine::Home;
use stash_engine::provider::{About, Setting};

use super::Format;
use crate::failure::{Failure, Result};
use crate::process::block_on;
use crate::terminal::{Terminal, prompt};

const MAX_SECRET: usize = 16 * 1024;

#[derive(Args)]
pub(super) struct Auth {
    /// One of those in `stash providers`
    provider: String,
    /// Read the token or secret key from stdin, and ask nothing
    #[arg(long)]
    with_token: bool,
    /// Give a setting that is not secret; an empty value removes it
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

impl Auth {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let prefix = self.provider.trim_end_matches(':').to_ascii_lowercase();
        let about = home.registry().get(&prefix)?.about();
        let values = self.gather(&about)?;
        if values.is_empty() {
            out.line(format_args!("{prefix} needs no credentials"));
            return Ok(());
        }
        let identity = out.with_progress("Checking", |_| {
            block_on(async { Ok(home.authenticate(&prefix, &values).await?) })
        })?;
        match identity {
            Some(identity) => out.line(format_args!("Signed in to {prefix} as {identity}")),
            None => out.line(format_args!("Saved the credentials for {prefix}")),
        }
        for variable in values.keys().map(|name| variable(&prefix, name)) {
            if std::env::var(&variable).is_ok_and(|value| !value.trim().is_empty()) {
                out.warn(format_args!("{variable} is set, and overrides what was saved"));
            }
        }
        Ok(())
    }

    /// The values to save: from the flags, and then from stdin or a person.
    fn gather(&self, about: &About) -> Result<BTreeMap<String, String>> {
        let given = self.set.iter().map(|pair| assignment(about, pair));
        let mut values: BTreeMap<_, _> = given.collect::<Result<_>>()?;
        let asked = about.settings.iter().filter(|it| it.asked && !values.contains_key(it.name));
        let mut asked: Vec<_> = asked.collect();
        if self.with_token {
            asked = asked.into_iter().filter(|setting| setting.secret).take(1).collect();
        } else if !prompt::is_possible() && !asked.is_empty() {
            if values.is_empty() {
                return Err(Failure::usage("There is no terminal to ask for the credentials")
                    .hint(format_args!("run `{}`", unattended(about))));
            }
            asked.clear();
        }
        for setting in asked {
            values.insert(setting.name.to_owned(), obtain(setting, !self.with_token)?);
        }
        Ok(values)
    }
}

/// Does `work` with the remote that was typed. If that wants credentials and there is someone to ask,
/// it signs in and does the work again.
pub(super) fn signing_in<T>(
    home: &Home,
    typed: &str,
    out: &mut Terminal,
    mut work: impl FnMut(&mut Terminal) -> Result<T>,
) -> Result<T> {
    let failure = match work(out) {
        Err(failure) if failure.needs_sign_in && prompt::is_possible() => failure,
        other => return other,
    };
    let provider = home.recognise(typed)?.prefix().to_owned();
    if !home.registry().get(&provider)?.about().settings.iter().any(|it| it.asked) {
        return Err(failure);
    }
    out.note(format_args!("You are not signed in to {provider}, or no longer"));
    Auth { provider, with_token: false, set: Vec::new() }.run(home, out)?;
    work(out)
}

/// What another program has for a setting, if a person wants to use it.
fn borrowed(setting: &Setting) -> Result<Option<String>> {
    let [program, arguments @ ..] = setting.command else { return Ok(None) };
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok();
    let printed =
        output.filter(|it| it.status.success()).and_then(|it| String::from_utf8(it.stdout).ok());
    let Some(value) = printed.filter(|it| !it.trim().is_empty()) else { return Ok(None) };
    let question = format!("Use the {} that `{program}` is signed in with?", setting.name);
    Ok(prompt::offer(&question)?.then_some(value))
}

fn obtain(setting: &Setting, may_borrow: bool) -> Result<String> {
    if !setting.secret {
        return prompt::text(setting.help, None);
    }
    let borrowed = if may_borrow { borrowed(setting)? } else { None };
    let secret = borrowed.map_or_else(|| prompt::secret_from_stdin(setting.help), Ok)?;
    let secret = secret.trim_start_matches('\u{feff}').trim();
    let fault = match secret.len() {
        0 => "is empty",
        1..=MAX_SECRET if !secret.contains(char::is_control) => return Ok(secret.to_owned()),
        _ => "must be one short line of text",
    };
    Err(Failure::new(format_args!("The {} {fault}; nothing was saved", setting.name)))
}

/// Parses `NAME=VALUE`. Errors quote neither part, since either may be a secret out of place.
fn assignment(about: &About, pair: &str) -> Result<(String, String)> {
    let known = pair.split_once('=').and_then(|(name, value)| {
        Some((about.settings.iter().find(|setting| setting.name == name)?, value))
    });
    match known {
        Some((setting, value)) if !setting.secret || value.is_empty() => {
            Ok((setting.name.to_owned(), value.to_owned()))
        }
        Some((Setting { name, asked, .. }, _)) => {
            let remedy = if *asked {
                format!("run `{}`", unattended(about))
            } else {
                format!("set {}, or put it in config.json", variable(about.prefix, name))
            };
            Err(Failure::usage(format_args!("{name} is secret, and others can see a command line"))
                .hint(remedy))
        }
        None => {
            let names = about.settings.iter().filter(|it| !it.secret).map(|it| it.name);
            let names = names.collect::<Vec<_>>().join(", ");
            Err(Failure::usage(match names.as_str() {
                "" => format!("{} has no setting for --set", about.prefix),
                names => format!("--set takes NAME=VALUE, where NAME is one of: {names}"),
            }))
        }
    }
}

/// The command that gives every answer without a prompt.
fn unattended(about: &About) -> String {
    let (secret, plain): (Vec<_>, Vec<_>) =
        about.settings.iter().filter(|it| it.asked).partition(|it| it.secret);
    let plain: String = plain.iter().map(|it| format!(" --set {}=VALUE", it.name)).collect();
    let secret = if secret.is_empty() { "" } else { " --with-token < FILE" };
    format!("stash auth {}{plain}{secret}", about.prefix)
}

fn variable(prefix: &str, setting: &str) -> String {
    format!("STASH_{prefix}__{setting}").to_uppercase()
}

#[derive(Args)]
pub(super) struct Providers {
    #[command(flatten)]
    format: Format,
}

impl Providers {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let providers = home.registry().offered();
        if self.format.json {
            out.json(&json!({ "providers": providers.map(provider_json).collect::<Vec<_>>() }));
        } else {
            out.table(providers.map(|it| [it.example.to_owned(), it.description.to_owned()]));
        }
        Ok(())
    }
}

fn provider_json(About { prefix, description, example, settings, .. }: About) -> Value {
    let describe = |Setting { name, help, secret, fallbacks, .. }: Setting| {
        let mut variables = vec![variable(prefix, name)];
        variables.extend(fallbacks.iter().map(ToString::to_string));
        json!({ "name": name, "help": help, "secret": secret, "variables": variables })
    };
    let settings: Vec<_> = settings.into_iter().map(describe).collect();
    json!({ "prefix": prefix, "description": description, "example": example, "settings": settings })
}
