//! The file in a linked folder that lists the stash's conflicts, for as long as there are any.

use super::round::Round;
use crate::files;
use crate::files::{Conflict, ConflictKind};
use crate::folder::{REPORT, REPORT_MARK};
use crate::model::{At, FilePath, Mode, Remedy, Result, excerpt};

impl Round<'_> {
    /// Writes or removes the report. A file of that name that is a person's is left alone.
    pub(super) fn write_report(&self, wording: fn(&Remedy) -> String) -> Result<()> {
        let path: FilePath = REPORT.parse()?;
        let present = self.folder.read(REPORT, &path)?;
        if self.bases.files.contains_key(&path)
            || (present.is_some() && !self.folder.has_report(REPORT))
        {
            return Ok(());
        }
        let mut conflicts = self.replica.query(files::undismissed)?;
        conflicts.retain(|conflict| self.mount.local(&conflict.path).is_some());
        if conflicts.is_empty() || files::exists(self.replica, &self.mount.stashed(&path)?)? {
            let location = self.folder.location(REPORT);
            return present
                .map_or(Ok(()), |_| self.folder.system.remove_file(&location).at(location));
        }
        let mut text = format!(
            "{REPORT_MARK} It is written anew, never synced, and goes once all is settled. -->\n\n# Conflicts\n"
        );
        for conflict in &conflicts {
            let (stash, id) = (self.replica.name().clone(), conflict.id.clone());
            text +=
                &describe(conflict, &wording(&Remedy::Resolve(stash, conflict.path.clone(), id)));
        }
        if present.as_deref() == Some(text.as_bytes()) {
            return Ok(());
        }
        // Named as the mirror's other temporary files are, so that one which a crash leaves is removed.
        let suffix = format!("link-{:x}", self.replica.env().entropy.next());
        self.folder.write(REPORT, text.as_bytes(), Mode::default(), suffix)
    }
}

fn describe(conflict: &Conflict, remedy: &str) -> String {
    /// The most characters shown of a side that is a whole file.
    const PREVIEW: usize = 2000;

    let line = conflict.line.map(|line| format!(", line {line}")).unwrap_or_default();
    let mut text =
        format!("\n## {}{line}\n\n{}.\n", code(conflict.path.as_str()), conflict.kind.cause());
    for (number, side) in (1..).zip(&conflict.sides) {
        let place = if side.current { "in the file" } else { "not in the file" };
        text += &format!("\nSide {number}, by {}, is {place}", code(&side.author));
        let limit = if conflict.kind == ConflictKind::Overlap { usize::MAX } else { PREVIEW };
        text += &match excerpt(&side.text, limit) {
            none if none.is_empty() => ". It has no text.\n".to_owned(),
            shown => format!(":\n\n{}", block(&shown)),
        };
    }
    if !remedy.is_empty() {
        text += "\nEdit the file, or settle it with a side's number or `current` for SIDE:\n\n";
        text += &block(remedy);
    }
    text
}

/// People's text stays text: it goes between more backticks than it has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

fn block(text: &str) -> String {
    format!("{0}text\n{text}\n{0}\n", fence(text, 3))
}

fn code(text: &str) -> String {
    let (text, pad) = (
        text.replace(char::is_control, " "),
        if text.contains('`') || text.is_empty() { " " } else { "" },
    );
    format!("{0}{pad}{text}{pad}{0}", fence(&text, 1))
}
