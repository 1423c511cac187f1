//! The commands for what the engine says that a person can do.

use std::fmt::Display;

use stash_engine::Remedy;

use crate::failure::quoted;

/// A cause, followed by what to do about it.
pub(crate) fn explained(cause: impl Display, remedy: Option<&Remedy>) -> String {
    format!("{cause}{}", remedy.map(advice).unwrap_or_default())
}

pub(crate) fn advice(remedy: &Remedy) -> String {
    let [accept, restore] = ["accept", "restore"]
        .map(|verb| move |name| format!("`stash sync {name} --{verb}-deletes`"));
    match remedy {
        Remedy::Join(key) => format!("; `stash join {key}` makes a copy of it here"),
        Remedy::Create(key) => format!("; `stash create NAME --remote {key}` starts one there"),
        Remedy::Adopt(key) => format!("; `stash join {key} --adopt` makes them one"),
        Remedy::DecideDeletions(name) => {
            format!(". Run {} to delete them, or {} to put them back", accept(name), restore(name))
        }
        Remedy::FindFolder(name) => format!(
            ". If it has moved, run `stash unlink {name}` and link it again. Otherwise bring it \
             back, or run {} to fill it again, or {} to delete from the stash what it lacks",
            restore(name),
            accept(name)
        ),
        Remedy::DecideBranch(name) => format!(
            ". Switch back, or run {} to take in this branch, or {} to take it in and put back the \
             files that it lacks",
            accept(name),
            restore(name)
        ),
        Remedy::Unlink(name) => format!("; run `stash unlink {name}` first"),
        Remedy::UnlinkDirectory(name, path) => {
            format!("; run `stash unlink {}` first", quoted(&format!("{name}:{path}")))
        }
        Remedy::SeparateRemote(name) => {
            format!(". Connect another remote, or run `stash unlink {name}`")
        }
        Remedy::Reconnect(name) => format!(
            ". Run `stash connect {name} KEY` with a new key to sync elsewhere, or with the same \
             one to merge the two"
        ),
        Remedy::Unlock(name, key) => {
            format!("; `stash connect {name} {}` asks for it", quoted(key.as_ref()))
        }
        Remedy::Verify(name) => {
            let name = name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            format!("; run `stash sync{name} --verify` on a replica that has it whole")
        }
        Remedy::Resolve(name, path, id) => {
            format!("stash resolve {} --id {id} --keep SIDE", quoted(&format!("{name}:{path}")))
        }
        Remedy::Allow(name, path) => {
            format!("; `stash allow {}` takes it in", quoted(&format!("{name}:{path}")))
        }
    }
}
