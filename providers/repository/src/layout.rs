//! Which paths of a repository are Stash's, which are rendered files, and which it leaves alone.

use stash_engine::provider::Listing;

use crate::Tree;

/// The directory that holds a store's objects.
pub const DIRECTORY: &str = ".stash";

/// A file for a host that needs a first commit before it takes a whole batch. It is no object, so
/// the repository still reads as an empty store, and the next push removes it.
pub const PLACEHOLDER: &str = ".stash/.keep";

/// Where the object with this name is kept.
pub fn object_path(name: &str) -> String {
    format!("{DIRECTORY}/{name}")
}

/// The objects in a tree, with their blob ids as fingerprints.
pub fn listing(tree: &Tree) -> Listing {
    let files =
        tree.under(DIRECTORY).filter(|(path, it)| it.mode.is_file() && *path != PLACEHOLDER);
    let objects = files.map(|(path, entry)| (&path[DIRECTORY.len() + 1..], entry));
    objects.map(|(name, entry)| (name.to_owned(), entry.id.to_string())).collect()
}

/// Whether Stash never writes to this path, because the host or git would act on it.
///
/// A rendered workflow would let whoever can write to a stash run code with the repository's
/// secrets, and `.gitmodules` says where submodules come from.
pub fn is_off_limits(path: &str) -> bool {
    is_within(path, ".github/workflows") || is_within(path, ".gitmodules")
}

/// Whether a file of the stash at this path is shown in the repository, and the reverse.
pub fn is_rendered(path: &str) -> bool {
    !is_off_limits(path) && !is_within(path, DIRECTORY)
}

fn is_within(path: &str, top: &str) -> bool {
    path.split_at_checked(top.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(top) && (rest.is_empty() || rest.starts_with('/'))
    })
}
