//! People's folders: which files in one count, and how to reach one without leaving it.

mod place;
mod walk;

pub(crate) use self::place::{read, target, write};
pub(crate) use self::walk::{Found, Ignore, walk};
