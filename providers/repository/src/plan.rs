//! Turns a push into changes that leave a valid tree and touch only what Stash manages.

use std::collections::HashMap;

use stash_engine::MAX_FILE_SIZE;
use stash_engine::provider::{Content, Listing, Push, RemoteError, RemoteResult};

use crate::{Changes, Entry, Mode, ObjectId, Tree, layout};

/// What one commit does to its parent's tree.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The changes. Every path that they remove is in the parent.
    pub changes: Changes,
    /// The content of every blob that the changes put.
    pub blobs: HashMap<ObjectId, Content>,
    /// The fingerprint of each object that is put.
    pub fingerprints: Listing,
}

/// The commit that publishes `push` on top of `base`. It reads one content at a time, to hash
/// it, and so may wait for the disk.
///
/// A file is not rendered where it would displace something that stays: a symlink, a submodule or
/// a person's file that no document holds. Its document is published all the same. An executable
/// file stays so when it is edited or moved.
pub fn plan(base: &Tree, push: &Push) -> RemoteResult<Plan> {
    let mut plan = Plan::default();
    let mut executables = Vec::new();

    // A file over the limit stays even if it is not listed, since Stash cannot have rendered it.
    let stays = |path: &str| {
        base.get(path).is_some_and(|entry| {
            entry.size > Some(MAX_FILE_SIZE)
                || push.keep.get(path).is_some_and(|id| *id == entry.id.to_string())
        })
    };
    let objects = push.remove.iter().map(|name| layout::object_path(name));
    let files = push.unrender.iter().filter(|it| layout::is_rendered(it) && !stays(it)).cloned();
    for path in objects.chain(files).chain([layout::PLACEHOLDER.to_owned()]) {
        if let Some(entry) = base.get(&path).filter(|entry| entry.mode.is_file()) {
            executables.extend((entry.mode == Mode::Executable).then_some(entry.id));
            plan.changes.insert(path, None);
        }
    }

    for (name, content) in &push.put {
        let path = layout::object_path(name);
        if let Some(obstacle) = plan.obstacle(base, &path) {
            return Err(RemoteError::rejected(format!(
                "Stash cannot write {path}, because the repository has {obstacle:?} in the way. \
                 Remove that from the repository"
            )));
        }
        let id = ObjectId::of_blob(&content.read()?);
        plan.fingerprints.insert(name.clone(), id.into());
        plan.put(path, Mode::File, id, content);
    }

    for (path, content) in &push.render {
        let path = path.as_str();
        if !layout::is_rendered(path) || stays(path) || plan.obstacle(base, path).is_some() {
            continue;
        }
        let id = ObjectId::of_blob(&content.read()?);
        let mode = match base.get(path) {
            Some(entry) if entry.id == id || !entry.mode.is_file() => continue,
            Some(entry) => entry.mode,
            None if executables.contains(&id) => Mode::Executable,
            None => Mode::File,
        };
        plan.put(path.to_owned(), mode, id, content);
    }
    Ok(plan)
}

impl Plan {
    fn put(&mut self, path: String, mode: Mode, id: ObjectId, content: &Content) {
        self.changes.insert(path, Some(Entry::new(mode, id, Some(content.size()))));
        self.blobs.insert(id, content.clone());
    }

    /// Something in the way of `path` once the changes so far are made. Paths are put in order,
    /// so among those only an ancestor can be.
    fn obstacle<'t>(&self, base: &'t Tree, path: &'t str) -> Option<&'t str> {
        let mut ancestors = path.match_indices('/').map(|(at, _)| &path[..at]);
        let put = ancestors.find(|ancestor| matches!(self.changes.get(*ancestor), Some(Some(_))));
        put.or_else(|| base.obstacles(path).find(|other| self.changes.get(*other) != Some(&None)))
    }
}
