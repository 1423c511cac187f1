//! `prune`.

use std::time::Duration;

use clap::Args;
use jiff::{Span, Timestamp, tz::TimeZone};
use stash_engine::Home;

use super::stash;
use crate::failure::Result;
use crate::terminal::Terminal;
use crate::terminal::wording::{count, size};

#[derive(Args)]
pub(super) struct Prune {
    /// The stash
    stash: String,
    /// How long ago a file must have been deleted or replaced, such as 90d, 6 months or 1y
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Duration,
    /// List what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let (stash, age) = (stash(home, &self.stash)?, self.older_than);
        let pruned = if self.dry_run { stash.preview_prune(age) } else { stash.prune(age) }?;
        if self.dry_run {
            out.table(pruned.files.iter().map(|(path, bytes)| [path.to_string(), size(*bytes)]));
        }
        let (name, verb) = (stash.name(), if self.dry_run { "Would free" } else { "Freed" });
        let bytes = size(pruned.files.iter().map(|(_, bytes)| bytes).sum());
        match pruned.files.len() {
            0 => out.line(format_args!("Nothing to prune in {name}")),
            number => out.line(format_args!(
                "{verb} {bytes} in {name}: {}",
                count(number, "deleted or replaced file")
            )),
        }
        if pruned.unsynced > 0 {
            let kept = count(pruned.unsynced, "unsynced file");
            out.hint(format_args!("kept {kept}; run `stash sync {name}` first"));
        }
        Ok(())
    }
}

fn age(text: &str) -> Result<Duration, String> {
    let example = "give a number and a unit, such as 12h, 90d, 6 months or 1y";
    // A capital M is months to some and minutes to others.
    if text.trim_end().ends_with('M') {
        return Err(format!("M could be minutes or months; {example}"));
    }
    let span: Span = text.trim().to_lowercase().parse().map_err(|_| example)?;
    if span.is_negative() && !text.trim_end().to_lowercase().ends_with("ago") {
        return Err(format!("an age is not negative; {example}"));
    }
    let now = TimeZone::UTC.to_datetime(Timestamp::now());
    let length = span.abs().negate().to_duration(now).map_err(|_| "that is too long ago")?;
    Ok(length.unsigned_abs())
}
