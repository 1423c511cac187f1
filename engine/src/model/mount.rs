//! The directory of a stash that a folder stands for.

use super::error::Result;
use super::names::FilePath;

/// It translates between *local* paths, which start at the folder, and *stashed* ones. The default
/// is the stash's root, where the two are the same.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mount(pub(crate) Option<FilePath>);

impl Mount {
    /// Fails if the result would pass a limit on paths.
    pub(crate) fn stashed(&self, local: &FilePath) -> Result<FilePath> {
        self.0.as_ref().map_or_else(|| Ok(local.clone()), |_| self.scope(local.as_str()).parse())
    }

    /// The same for a file or a directory by its name. The empty one is the folder.
    pub(crate) fn scope(&self, local: &str) -> String {
        match &self.0 {
            Some(directory) if local.is_empty() => directory.to_string(),
            Some(directory) => format!("{directory}/{local}"),
            None => local.to_owned(),
        }
    }

    /// `None` if the path is outside, or would be the folder's own marker.
    pub(crate) fn local(&self, stashed: &FilePath) -> Option<FilePath> {
        let Some(directory) = &self.0 else { return Some(stashed.clone()) };
        stashed.as_str().strip_prefix(directory.as_str())?.strip_prefix('/')?.parse().ok()
    }

    /// Those of some files that are inside, by their local paths.
    pub(crate) fn localise<T, C: FromIterator<(FilePath, T)>>(
        &self,
        files: impl IntoIterator<Item = (FilePath, T)>,
    ) -> C {
        files.into_iter().filter_map(|(path, value)| Some((self.local(&path)?, value))).collect()
    }

    /// Whether all of it lies within `scope`, which is the root if it is `None`.
    pub(crate) fn is_within(&self, scope: Option<&FilePath>) -> bool {
        self.0.as_ref().map_or(scope.is_none(), |directory| directory.is_within(scope))
    }
}
