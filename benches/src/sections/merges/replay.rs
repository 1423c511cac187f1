//! Makes the two edits of each case on two replicas, and syncs them through a `dir:` remote.

use anyhow::{Context, Result, ensure};
use stash_engine::provider::Registry;
use stash_engine::{
    Conflict, Edit, FilePath, Home, HomeOptions, JoinOptions, Keep, Progress, Stash, SyncOptions,
};
use tokio::runtime::Runtime;

use super::corpus::Case;
use super::judge::Outcome;
use crate::machine::scratch;

const AUTHORS: [&str; 2] = ["first", "second"];

/// The size above which a file is stored whole, and does not merge.
const MAX_TEXT: usize = 1 << 20;

/// Whether a stash takes the file's name, and merges a text of its size.
pub(super) fn fits(case: &Case) -> bool {
    path(0, case).is_ok() && case.sides.iter().chain([&case.base]).all(|it| it.len() <= MAX_TEXT)
}

/// The file keeps its name, which decides how it merges.
fn path(number: usize, case: &Case) -> Result<FilePath> {
    Ok(format!("{number}/{}", case.path.rsplit('/').next().unwrap_or_default()).parse()?)
}

/// Merges the cases in one new stash. The first parent's edit reaches the remote first.
pub(super) fn outcomes(cases: &[Case]) -> Result<Vec<Outcome>> {
    let (runtime, folder) = (Runtime::new()?, scratch()?);
    let home = |author: &str| -> Result<Home> {
        let mut options = HomeOptions::default();
        options.registry = Registry::linked()?;
        options.variables.insert("STASH_AUTHOR".to_owned(), author.to_owned());
        Ok(Home::open(folder.path().join(author), options)?)
    };
    let paths = cases.iter().enumerate().map(|(number, case)| path(number, case));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let write_and_sync = |stash: &Stash, text: fn(&Case) -> &str| -> Result<()> {
        for (path, case) in paths.iter().zip(cases) {
            stash.write(path, &Edit::Content(text(case).into()))?;
        }
        Ok(runtime.block_on(stash.sync(&SyncOptions::default())).map(drop)?)
    };

    let (name, key) =
        ("merges".parse()?, format!("dir:{}", folder.path().join("remote").display()));
    let (homes, key) = ([home(AUTHORS[0])?, home(AUTHORS[1])?], key.parse()?);
    let first = runtime.block_on(homes[0].create_with_remote(&name, &key, &Progress::default()))?;
    write_and_sync(&first, |case| &case.base)?;
    let second = runtime.block_on(homes[1].join(&name, &key, &JoinOptions::default()))?;
    write_and_sync(&first, |case| &case.sides[0])?;
    write_and_sync(&second, |case| &case.sides[1])?;
    runtime.block_on(first.sync(&SyncOptions::default()))?;

    let views = [views(&first, &paths)?, views(&second, &paths)?];
    let outcome = |(number, case): (usize, &Case)| {
        let view = agreed([&views[0][number], &views[1][number]]);
        let outcome = view.and_then(|view| settle([&first, &second], &paths[number], view));
        outcome.with_context(|| format!("in {} of the merge {}", case.path, case.commit))
    };
    cases.iter().enumerate().map(outcome).collect()
}

/// A file's text and conflicts on one replica.
pub(super) type View = (String, Vec<Conflict>);

fn views(stash: &Stash, paths: &[FilePath]) -> Result<Vec<View>> {
    let conflicts = stash.conflicts()?;
    let own = |path: &FilePath| conflicts.iter().filter(|it| it.path == *path).cloned().collect();
    paths.iter().map(|path| Ok((text(stash, path)?, own(path)))).collect()
}

pub(super) fn agreed([first, second]: [&View; 2]) -> Result<&View> {
    ensure!(first.0 == second.0, "the replicas hold different texts");
    ensure!(first.1 == second.1, "the replicas list different conflicts");
    Ok(first)
}

/// Has each replica settle every conflict for its own side, which it knows by the author.
fn settle(stashes: [&Stash; 2], path: &FilePath, (merged, listed): &View) -> Result<Outcome> {
    let mut conflicts = vec![<[String; 2]>::default(); listed.len()];
    for (side, stash) in stashes.into_iter().enumerate() {
        for (conflict, texts) in listed.iter().zip(&mut conflicts) {
            let own = conflict.sides.iter().position(|it| it.author == AUTHORS[side]);
            let own = own.with_context(|| format!("{conflict:?} lacks an author"))?;
            texts[side].clone_from(&conflict.sides[own].text);
            stash.resolve(path, Some(&conflict.id), Keep::Side(own + 1))?;
        }
    }
    let settled = [text(stashes[0], path)?, text(stashes[1], path)?];
    Ok(Outcome { text: merged.clone(), conflicts, settled })
}

fn text(stash: &Stash, path: &FilePath) -> Result<String> {
    Ok(String::from_utf8(stash.read(path)?.content)?)
}
