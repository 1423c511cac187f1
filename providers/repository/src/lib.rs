//! How a stash is kept in a git repository, whichever way a provider reaches it.
//!
//! The documents live under `.stash/`, and each file is also rendered at its own path for people
//! to read and edit. Everything here is a pure function of trees and commits: [`plan`] turns a
//! push into changes to a [`Tree`], and [`last_published`] and [`outside`] find what people did.
//!
//! This crate exists to serve `stash-provider-git` and `stash-provider-github`, and its API may
//! change in any release. The layout does not; `docs/contributors/repository.md` specifies it.

mod history;
mod id;
pub mod layout;
mod plan;
mod tree;

pub use crate::history::{
    Commit, PLACEHOLDER_MESSAGE, baselines, edited_files, last_published, last_to_write_documents,
    message, outside,
};
pub use crate::id::{InvalidId, ObjectId, commit_id};
pub use crate::plan::{Plan, plan};
pub use crate::tree::{Changes, Entry, Mode, Tree};
