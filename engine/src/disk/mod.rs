//! Files that survive a crash, locks between processes, and where each is in a stash's folder.

mod boot;
mod durable;
pub(crate) mod json;
mod layout;
mod lock;
mod sql;

pub(crate) use self::boot::boot;
pub use self::durable::replace_file;
pub(crate) use self::durable::{
    Staged, Stamp, TEMPORARY, append, parent, private_directory, replace, sync_directory, truncate,
};
pub(crate) use self::layout::{Aside, Layout, file_names, remove_abandoned, remove_temporary};
pub(crate) use self::lock::Lock;
pub(crate) use self::sql::{Sql, is_out_of_room, json_at, name_at};
