//! `prune`.

use clap::Args;

use stash_engine::Home;

use super::{stash, time};
use crate::failure::Result;
use crate::terminal::Terminal;
use crate::terminal::wording::{count, size};

#[derive(Args)]
pub(super) struct Prune {
    /// The stash
    stash: String,
    /// How long ago a file must have been deleted or replaced, such as 90d, 6 months or 1y
    #[arg(long, value_name = "AGE")]
    older_than: String,
    /// List what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let age = time(&self.older_than)?.elapsed().unwrap_or_default();
        let stash = stash(home, &self.stash)?;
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
