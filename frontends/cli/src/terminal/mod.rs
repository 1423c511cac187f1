//! All that a command shows: results on stdout, and everything else on stderr.
//!
//! Text is escaped on its way out, so no command has to remember to.

mod escape;
pub(crate) mod logging;
mod progress;
pub(crate) mod prompt;
#[cfg(any(feature = "hub", feature = "remote"))]
mod qr;
pub(crate) mod wording;

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::process::ExitCode;

use console::{Alignment, Style, measure_text_width, pad_str};
use serde_json::Value;
use stash_engine::Progress;

use crate::failure::{Failure, Result};

pub(crate) const PLAIN: Style = Style::new();

pub(crate) struct Terminal {
    stdout: BufWriter<Stdout>,
    /// The first failure to write. The command still runs to its end, since a reader that has gone
    /// is no reason to leave work half done.
    broken: Option<io::Error>,
}

impl Terminal {
    pub(crate) fn new() -> Self {
        // Left alone, `console` lets `CLICOLOR_FORCE` overrule it.
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
        }
        Self { stdout: BufWriter::new(io::stdout()), broken: None }
    }

    /// Exactly these bytes, unescaped.
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        if self.broken.is_none() {
            self.broken = self.stdout.write_all(bytes).err();
        }
    }

    /// Part of a line.
    pub(crate) fn span(&mut self, style: &Style, text: impl Display) -> &mut Self {
        self.bytes(style.apply_to(escape::line(&text.to_string())).to_string().as_bytes());
        self
    }

    /// A line, or the end of one.
    pub(crate) fn line(&mut self, text: impl Display) {
        self.span(&PLAIN, text).bytes(b"\n");
    }

    /// Rows whose columns line up.
    pub(crate) fn table<const N: usize>(&mut self, rows: impl IntoIterator<Item = [String; N]>) {
        let escaped = |row: [String; N]| row.map(|cell| escape::line(&cell).into_owned());
        let rows: Vec<_> = rows.into_iter().map(escaped).collect();
        let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max();
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
        for row in &rows {
            let pad = |column: usize| pad_str(&row[column], widths[column], Alignment::Left, None);
            self.line((0..N).map(pad).collect::<Vec<_>>().join("  ").trim_end());
        }
    }

    pub(crate) fn json(&mut self, value: &Value) {
        self.bytes(escape::json(&format!("{value:#}\n")).as_bytes());
    }

    /// As one line of a stream.
    pub(crate) fn json_line(&mut self, value: &Value) {
        self.bytes(escape::json(&format!("{value}\n")).as_bytes());
    }

    /// Whether nothing more can be written.
    pub(crate) fn is_closed(&self) -> bool {
        self.broken.is_some()
    }

    pub(crate) fn note(&mut self, text: impl Display) {
        self.aside(PLAIN, "", text);
    }

    pub(crate) fn hint(&mut self, text: impl Display) {
        self.aside(PLAIN.cyan().bold(), "hint: ", text);
    }

    pub(crate) fn warn(&mut self, text: impl Display) {
        self.aside(PLAIN.yellow().bold(), "warning: ", text);
    }

    pub(crate) fn report(&mut self, failure: &Failure) {
        if let Some(message) = &failure.message {
            self.aside(PLAIN.red().bold(), "error: ", message);
        }
        if let Some(hint) = &failure.hint {
            self.hint(hint);
        }
    }

    /// Does `work` on each item, reporting a failure and going on to the next. Fails if any did.
    pub(crate) fn each<T: Display>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut work: impl FnMut(&mut Self, &T) -> Result,
    ) -> Result {
        let mut succeeded = true;
        for item in items {
            if let Err(failure) = work(self, &item) {
                self.report(&failure.about(item));
                succeeded = false;
            }
        }
        Failure::unless(succeeded)
    }

    /// Shows how far `work` has come, for as long as it runs.
    pub(crate) fn with_progress<T>(
        &mut self,
        title: impl Display,
        work: impl FnOnce(Progress) -> T,
    ) -> T {
        self.flush();
        progress::show(&title.to_string(), work)
    }

    /// Shows help, the version, or what is wrong with the arguments.
    pub(crate) fn usage(&mut self, error: &clap::Error) -> ExitCode {
        // The message quotes the arguments as they are.
        let mut arguments = std::env::args_os();
        if error.use_stderr()
            && arguments.any(|it| it.to_string_lossy().contains(escape::is_unsafe))
        {
            error.to_string().lines().for_each(|line| self.note(line));
        } else {
            let _ = error.print();
        }
        ExitCode::from(if error.use_stderr() { 2 } else { 0 })
    }

    pub(crate) fn finish(mut self, result: Result) -> ExitCode {
        self.flush();
        let written = match &self.broken {
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::new(error).about("Cannot write the output"))
            }
            _ => Ok(()),
        };
        let Err(failure) = result.and(written) else { return ExitCode::SUCCESS };
        self.report(&failure);
        ExitCode::from(failure.code)
    }

    pub(crate) fn flush(&mut self) {
        if self.broken.is_none() {
            self.broken = self.stdout.flush().err();
        }
    }

    fn aside(&mut self, style: Style, label: &str, text: impl Display) {
        self.flush();
        aside(style, label, &text.to_string());
    }
}

/// One line on stderr, above any progress bar. If stderr is closed there is nobody to tell.
fn aside(style: Style, label: &str, text: &str) {
    let line = format!("{}{}\n", style.for_stderr().apply_to(label), escape::line(text));
    let _ = progress::suspend(|| io::stderr().write_all(line.as_bytes()));
}
