//! What can be done with a stash's files, as functions over a replica. They block, and never touch
//! the network.

mod attributes;
mod base;
mod conflicts;
mod create;
mod forget;
mod grep;
mod history;
mod links;
mod long_text;
mod organise;
mod proposal;
mod read;
mod resolve;
mod revert;
mod search;
mod write;

pub(crate) use self::attributes::{attributes, set_modes};
pub(crate) use self::base::Base;
pub use self::conflicts::{Conflict, ConflictKind, ConflictSide};
pub(crate) use self::conflicts::{conflicts, dismiss, undismissed};
pub(crate) use self::create::{NewFile, create_all};
pub use self::forget::{Forget, Forgotten};
pub(crate) use self::forget::{
    Forgetting, arriving, expect_news, follow_forgetting, forget, note_joined, rescue,
    without_secrets,
};
pub use self::grep::{Match, Search};
pub(crate) use self::grep::{glob, grep};
pub use self::history::{Change, Diff, History, HistoryQuery};
pub(crate) use self::history::{diff, history, restore};
pub(crate) use self::links::{backlinks, targets};
pub use self::organise::{MoveOptions, Moved};
pub(crate) use self::organise::{delete_as_seen, place_all, remove, remove_all, rename};
pub(crate) use self::proposal::{Expected, Proposal, propose};
pub use self::read::File;
pub(crate) use self::read::{exists, has_content, list, read, read_at, spelling, whereabouts};
pub use self::resolve::Keep;
pub(crate) use self::resolve::{Snapshot, resolve};
pub use self::revert::{FileDiff, Revert, Reverted, RevertedFile};
pub(crate) use self::revert::{diff_since, revert};
pub(crate) use self::search::search;
pub use self::search::{Passage, Question};
pub use self::write::Written;
pub(crate) use self::write::{describe_write, find_write, write};
