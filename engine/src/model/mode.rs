//! The part of a file's permissions that travels.

use serde::{Deserialize, Serialize};

/// The default is that of a file which nothing is said of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mode {
    pub(crate) executable: bool,
    /// Only its owner has access.
    pub(crate) private: bool,
}

impl Mode {
    /// Of Unix permissions.
    pub(crate) fn of(bits: u32) -> Self {
        Self { executable: bits & 0o100 != 0, private: bits & 0o077 == 0 }
    }

    /// Unix permissions, changed no more than it takes. Nobody gets to read who could not before.
    pub(crate) fn applied_to(self, bits: u32) -> u32 {
        let bits = if self.private { bits & 0o700 } else { bits };
        match (self.executable, Self::of(bits).executable) {
            (true, false) => bits | (bits & 0o444) >> 2,
            (false, true) => bits & !0o111,
            _ => bits,
        }
    }

    /// This one, with whatever has changed from `old` to `new`.
    pub(crate) fn following(self, old: Self, new: Self) -> Self {
        let pick = |own, old, new| if old == new { own } else { new };
        Self {
            executable: pick(self.executable, old.executable, new.executable),
            private: pick(self.private, old.private, new.private),
        }
    }

    /// The one that concurrent modes amount to, whatever their order.
    pub(crate) fn combine(self, other: Self) -> Self {
        Self {
            executable: self.executable || other.executable,
            private: self.private || other.private,
        }
    }
}
