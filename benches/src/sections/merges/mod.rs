//! Replaying the merges of a git repository on two replicas, beside git and the people who made them.

mod corpus;
mod judge;
mod replay;
mod syntax;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use self::corpus::Case;
use self::judge::Finding::{self, *};
use self::judge::Outcome;
use crate::Run;
use crate::table::Table;

/// How many cases share a stash and its syncs.
const BATCH: usize = 100;

/// The cases that git does not merge.
const REFUSED: &[Finding] = &[AsCommitted, UnlikeCommitted, Listed];

/// Each row's title, what it counts, and among which cases.
const ROWS: [(&str, Finding, &[Finding]); 8] = [
    ("Identical to git where git merges", SameAsGit, &[SameAsGit, UnlikeGit]),
    ("Results with a word that nobody wrote", InventedWord, CHECKED),
    ("Data files that parsed on both sides and no longer do", BrokenData, &[Data]),
    ("An edit that is in neither the file nor a listed conflict", LostEdit, CHECKED),
    ("Git's conflicts merged unaided to exactly what the people committed", AsCommitted, REFUSED),
    ("Git's conflicts merged unaided to something else", UnlikeCommitted, REFUSED),
    ("Git's conflicts that are listed", Listed, REFUSED),
    ("Data files that git merges and breaks", BrokenByGit, &[SameAsGit, UnlikeGit, BrokenByGit]),
];

/// The cases whose result is not simply git's.
const CHECKED: &[Finding] = &[AsCommitted, UnlikeCommitted, Listed, UnlikeGit, BrokenByGit];

pub(super) fn measure(run: &Run) -> Result<Table> {
    let repository = run.repo.as_ref().context("give a git repository with --repo")?;
    let (cases, unfit): (Vec<_>, Vec<_>) =
        corpus::cases(repository)?.into_iter().partition(replay::fits);
    let mut all = Vec::new();
    for batch in cases.chunks(BATCH).take(run.size(usize::MAX, 1)) {
        for (case, outcome) in batch.iter().zip(replay::outcomes(batch)?) {
            let findings = judge::findings(case, &outcome);
            if let Some(folder) = run.save.as_ref().filter(|_| findings != [SameAsGit]) {
                save(case, &outcome, &findings, folder)?;
            }
            all.push(findings);
        }
    }
    let title = format!(
        "Files that both parents of a merge changed: {} on which the two replicas agree, and {} \
         left out for their size or name",
        all.len(),
        unfit.len()
    );
    let mut table = Table::new(title, &["On real merges", "Cases"]);
    let count = |any: &[Finding]| all.iter().flatten().filter(|it| any.contains(it)).count();
    for (title, finding, among) in ROWS {
        table.row(&[&title, &format!("{} of {}", count(&[finding]), count(among))]);
    }
    Ok(table)
}

/// Writes a case to a folder of its own, which is named for its findings, commit and path.
fn save(case: &Case, outcome: &Outcome, findings: &[Finding], folder: &Path) -> Result<()> {
    let labels: Vec<_> = findings.iter().map(|finding| format!("{finding:?}")).collect();
    let folder = folder.join(labels.join("-")).join(format!("{:.8}", case.commit));
    // A repository can name any path, so it does not get to choose folders here.
    let folder = folder.join(format!("{:.200}", case.path.replace(['/', '\\', ':'], "_") + ".d"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let conflicts = outcome.conflicts.iter();
    let conflicts =
        conflicts.map(|[first, second]| format!("<<<<\n{first}\n====\n{second}\n>>>>\n"));
    let conflicts = conflicts.collect::<Vec<_>>().concat();
    let [invented, lost] = [judge::invented(case, outcome), judge::lost(case, outcome)]
        .map(|words| Vec::from_iter(words).join("\n"));
    let notes = [("conflicts", &conflicts), ("invented", &invented), ("lost", &lost)];
    let is_listed = !conflicts.is_empty();
    let files = [
        ("base", Some(&case.base)),
        ("first", Some(&case.sides[0])),
        ("second", Some(&case.sides[1])),
        ("git", case.by_git.as_ref()),
        ("committed", case.committed.as_ref()),
        ("merged", Some(&outcome.text)),
        ("settled-for-first", is_listed.then_some(&outcome.settled[0])),
        ("settled-for-second", is_listed.then_some(&outcome.settled[1])),
    ];
    let files = files.into_iter().filter_map(|(name, text)| Some((name, text?)));
    for (name, text) in files.chain(notes.into_iter().filter(|(_, text)| !text.is_empty())) {
        fs::write(folder.join(name), text)?;
    }
    Ok(())
}
