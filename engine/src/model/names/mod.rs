//! Names that are parsed once, at the edge, into types that cannot be wrong.

mod id;
mod key;
mod path;
mod stash;

pub(crate) use self::id::DocId;
pub use self::key::Key;
pub use self::path::FilePath;
pub(super) use self::path::without_conflict_marker;
pub use self::stash::{Address, StashName};

/// Stores a type as its text, which is validated when it is read.
macro_rules! string_type {
    ($name:ident) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use string_type;
