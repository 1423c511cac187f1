//! What a caller has seen of a file, and how each call changes that.

use serde::{Deserialize, Serialize};

use crate::files::Base;
use crate::model::Version;

/// The most versions of one file that are remembered for callers with no name.
const MAX_VIEWS: usize = 256;

/// What a caller knows of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Memory {
    /// This version, and nothing later.
    Whole(Version),
    /// An older version, and parts of this newer one. A rewrite could be based on neither.
    Mixed(Version),
    /// The caller is really several, and each may hold any of these. The latest is last.
    Shared(Vec<View>),
}

/// A version that callers with no name were shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct View {
    version: Version,
    /// How many of them may yet rewrite it.
    holders: usize,
    /// How many of them read it and may yet add to it.
    readers: usize,
}

/// Something that a caller did with a file.
pub(super) enum Access<'a> {
    /// It read all of this version.
    Read(&'a Version),
    /// It read or edited a part of the text, which was at `from` and is now at `to`.
    Touched { from: &'a Version, to: &'a Version },
    /// It made all of `version`, by rewriting `from` if that was the latest that it was shown.
    Wrote { from: Option<&'a Version>, version: &'a Version },
}

impl Memory {
    /// What one caller knows after an event.
    pub(super) fn of_one(before: Option<Self>, access: &Access<'_>) -> Self {
        match (before, access) {
            (_, Access::Read(version) | Access::Wrote { version, .. }) => {
                Self::Whole((*version).clone())
            }
            (None, Access::Touched { to, .. }) => Self::Whole((*to).clone()),
            (Some(Self::Whole(seen)), Access::Touched { from, to }) if seen == **from => {
                Self::Whole((*to).clone())
            }
            (Some(_), Access::Touched { to, .. }) => Self::Mixed((*to).clone()),
        }
    }

    /// What callers with no name know after an event of one of them.
    pub(super) fn of_several(before: Option<Self>, access: &Access<'_>) -> Self {
        let mut views = if let Some(Self::Shared(views)) = before { views } else { Vec::new() };
        let (Access::Read(version)
        | Access::Touched { to: version, .. }
        | Access::Wrote { version, .. }) = access;
        if let Access::Wrote { from: Some(from), .. } = access {
            views.iter_mut().filter(|it| it.version == **from).for_each(|it| it.holders -= 1);
            views.retain(|view| view.holders > 0);
        }
        let known = views.extract_if(.., |it| it.version == **version).next();
        let mut view =
            known.unwrap_or(View { version: (*version).clone(), holders: 0, readers: 0 });
        view.holders += 1;
        view.readers += usize::from(matches!(access, Access::Read(_)));
        views.push(view);
        views.drain(..views.len().saturating_sub(MAX_VIEWS));
        Self::Shared(views)
    }

    /// Numbers a caller that adds to `base`. Each read of it stands for one, and any further
    /// addition is taken for the last one's repeat.
    pub(super) fn next_reader(&mut self, base: &Version) -> usize {
        let Self::Shared(views) = self else { return 0 };
        views.iter_mut().find(|view| view.version == *base).map_or(0, |view| {
            view.readers = view.readers.saturating_sub(1);
            view.readers
        })
    }

    /// The base of a rewrite. `None` if no version will do.
    pub(super) fn base(&self) -> Option<Base> {
        match self {
            Self::Whole(version) => Some(Base::Remembered(version.clone())),
            Self::Mixed(_) => None,
            Self::Shared(views) => {
                Some(Base::Shown(views.iter().map(|it| it.version.clone()).collect()))
            }
        }
    }
}
