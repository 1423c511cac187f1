//! People's folders: which files in one count, and how to reach one without leaving it.

mod checkout;
mod credentials;
mod ignore_file;
mod place;
mod rules;
mod scope;
mod system;
mod walk;

use std::borrow::Cow;

pub(crate) use self::checkout::{Activity, GitUser};
pub(crate) use self::credentials::Privacy;
pub(crate) use self::ignore_file::{is_ignore_file, parse_rules};
pub(crate) use self::place::{Folder, Folders};
pub(crate) use self::rules::{Consent, Exclusion, RuleSet, Rules};
pub(crate) use self::scope::Scope;
pub(crate) use self::system::SystemFiles;
pub use self::system::{FileSystem, Node, NodeKind};
pub(crate) use self::walk::{FolderListing, Found, REPORT, REPORT_MARK, WalkOptions};

/// Text in UTF-8, or in what its byte order mark says.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
