//! Plain files coming in and going out, whether they are in a folder or on a remote's website.

mod planner;
mod transfer;

pub(crate) use self::planner::{Brake, Changed, Edits, plan};
pub(crate) use self::transfer::{Import, export, ignore_files, import_held};
pub use self::transfer::{Preview, Transfer, TransferOptions};
