//! Where `tracing` events go: to stderr as warnings, or for the daemon to its log.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::Write as _;
use std::time::SystemTime;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{PLAIN, aside, escape, wording};

pub(crate) fn to_stderr(default: LevelFilter) {
    install(Sink::Stderr, default);
}

/// `echo` repeats each line on stderr.
pub(crate) fn to_file(file: File, echo: bool) {
    install(Sink::File { file, echo }, LevelFilter::INFO);
}

fn install(sink: Sink, default: LevelFilter) {
    let asked = std::env::var("STASH_LOG").ok().filter(|level| !level.is_empty());
    let level = asked.and_then(|level| level.parse().ok()).unwrap_or(default);
    // Other crates stay at errors, since what they say of a request can include its credentials.
    let filter = Targets::new().with_target("stash", level).with_default(LevelFilter::ERROR);
    let subscriber = tracing_subscriber::registry().with(filter).with(sink);
    // A custom binary may have set its own.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

enum Sink {
    Stderr,
    File { file: File, echo: bool },
}

impl<S: Subscriber> Layer<S> for Sink {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let (level, text) = (*event.metadata().level(), fields.message + &fields.rest);
        match self {
            Self::Stderr if level <= Level::WARN => {
                aside(PLAIN.yellow().bold(), "warning: ", text.trim_start());
            }
            Self::Stderr => aside(PLAIN.dim(), "log: ", text.trim_start()),
            Self::File { file, echo } => {
                let now = wording::json_time(SystemTime::now());
                let line = format!("{now} {level:5} {}", escape::line(text.trim_start()));
                // A full disk must not take the daemon down with its log.
                let _ = { file }.write_all(format!("{line}\n").as_bytes());
                if *echo {
                    aside(PLAIN, "", &line);
                }
            }
        }
    }
}

#[derive(Default)]
struct Fields {
    message: String,
    rest: String,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _ = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.rest, " {name}={value:?}"),
        };
    }
}
