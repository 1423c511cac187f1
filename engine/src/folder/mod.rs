//! People's folders: which files in one count, and how to reach one without leaving it.

mod place;
mod system;
mod walk;

pub(crate) use self::place::{Folder, TEMPORARY};
pub(crate) use self::system::SystemFiles;
pub use self::system::{FileSystem, Node, NodeKind};
pub(crate) use self::walk::{Found, Ignore, Survey};
