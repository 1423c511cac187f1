//! Everything that can go wrong, in words for the person or agent who asked.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::names::{FilePath, Key, StashName};
use super::remedy::Remedy;
use super::remote_error::{RemoteError, RemoteErrorKind};
use super::version::Version;

/// The result of an engine operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed operation.
///
/// Its message is whole: it names the cause, and [`remedy`](Self::remedy) says what a person can
/// do. The wording is for people and may change, so a program matches on the variant.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Some input does not have the form it must.
    #[error("Invalid {what} {value:?}: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// The kind of input, such as `path` or `pattern`.
        what: &'static str,
        /// The start of the input.
        value: String,
        /// What is wrong with it.
        reason: String,
    },

    /// The home has no stash of this name.
    #[error("Stash not found: {0}")]
    StashNotFound(StashName),

    /// The name is taken, by a stash or by something else in the home.
    #[error("The name {0} is already in use in this home")]
    NameTaken(StashName),

    /// The stash has no file at this path.
    #[error("File not found: {0}")]
    FileNotFound(FilePath),

    /// A move would replace this file.
    #[error("File already exists: {0}")]
    FileExists(FilePath),

    /// A file is wanted where there is a directory.
    #[error("{0} is a directory")]
    IsDirectory(FilePath),

    /// A directory is wanted where there is a file.
    #[error("{0} is a file, not a directory")]
    IsFile(FilePath),

    /// A move names two stashes.
    #[error("Cross-stash moves not supported")]
    CrossStashMove,

    /// The file is over the size limit.
    #[error("{path} is too large: {size} bytes, and the limit is 25 MiB")]
    #[non_exhaustive]
    TooLarge {
        /// The file.
        path: FilePath,
        /// Its size in bytes.
        size: u64,
    },

    /// A text operation was asked of a binary file.
    #[error("{0} is not UTF-8 text; it can only be replaced whole")]
    NotText(FilePath),

    /// An edit does not fit the text. The message says why and what would.
    #[error("{0}")]
    Edit(String),

    /// A write cannot be placed, because the file is not what the writer last saw.
    #[error("{path} {reason}; read it again before writing")]
    #[non_exhaustive]
    Outdated {
        /// The file.
        path: FilePath,
        /// What happened to it.
        reason: String,
    },

    /// An exclusive write was not made.
    #[error("{path} was not changed: {reason}")]
    #[non_exhaustive]
    Contested {
        /// The file.
        path: FilePath,
        /// Why not, and what is there now.
        reason: String,
    },

    /// An exclusive write was sent, and the remote could not be asked what became of it.
    #[error(
        "The change to {path} was sent, but whether it was published is not known: {cause}. \
         Read the file once the remote answers again"
    )]
    #[non_exhaustive]
    InDoubt {
        /// The file.
        path: FilePath,
        /// The last failure.
        cause: String,
    },

    /// The version is well formed, but not one this replica has for the file.
    #[error("Unknown version {0}: it is not in the history of this file")]
    UnknownVersion(Version),

    /// The file is listed, but its document is on no disk that this replica has synced with.
    #[error("The content of {0} has not arrived yet; sync the replica that wrote it")]
    NotArrived(FilePath),

    /// The file's document could not be loaded and was set aside.
    #[error("{0} is damaged and was set aside; a sync restores it if the remote has it whole")]
    Damaged(FilePath),

    /// A stash or a remote was written by a later version.
    #[error("{place} has format {found}, which is newer than this version of Stash; upgrade it")]
    #[non_exhaustive]
    NewerFormat {
        /// The stash or the remote.
        place: String,
        /// Its format number.
        found: u64,
    },

    /// A settings file or variable cannot be used.
    #[error("Bad setting in {place}: {reason}")]
    #[non_exhaustive]
    Settings {
        /// The file or variable.
        place: String,
        /// What is wrong.
        reason: String,
    },

    /// No provider has this prefix.
    #[error("Unknown provider {prefix:?}; keys look like {}", known.join(", "))]
    #[non_exhaustive]
    UnknownProvider {
        /// The prefix that was given.
        prefix: String,
        /// An example key of each provider.
        known: Vec<&'static str>,
    },

    /// Two providers claim this prefix.
    #[error("Two providers claim the prefix {0:?}")]
    DuplicateProvider(&'static str),

    /// A new stash was to be created on a remote that has one.
    #[error("{0} already holds another stash")]
    RemoteInUse(Key),

    /// There is nothing to join at the remote.
    #[error("{0} holds no stash")]
    RemoteEmpty(Key),

    /// The remote has plain files that were never part of a stash.
    #[error("{0} holds files but no stash")]
    RemoteForeign(Key),

    /// A stash was to be put on a remote that anyone may read.
    #[error("{0} is public, so anyone could read the stash's files and their history")]
    RemotePublic(Key),

    /// So many files were deleted outside Stash that it may have been an accident.
    #[error("Paused: {count} of {total} files were deleted in {place}")]
    #[non_exhaustive]
    MassDeletion {
        /// The stash.
        stash: StashName,
        /// Where they were deleted.
        place: String,
        /// How many were.
        count: usize,
        /// How many there were before.
        total: usize,
    },

    /// Nothing more is done until a person has acted.
    #[error("{0}")]
    Blocked(String, Remedy),

    /// Another process has a lock of the stash, and is not going to let go soon.
    #[error("{}", match process {
        Some(id) => format!("Process {id} was stopped while it held the stash's lock; resume it or end it"),
        None => "Another program holds the stash's lock, and has not let go of it".to_owned(),
    })]
    #[non_exhaustive]
    Busy {
        /// Its id, if that is known.
        process: Option<u32>,
    },

    /// One of the stash's databases could not be written for lack of room.
    #[error("No space left on the disk that holds Stash's home")]
    NoSpace,

    /// A folder cannot be linked or mirrored. The message says why, and what to do.
    #[error("{0}")]
    Link(String),

    /// A call to the remote failed.
    #[error(transparent)]
    Remote(#[from] RemoteError),

    /// A file or folder could not be read or written.
    #[error("Cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },

    /// The index could not be read or written.
    #[error("Cannot use the stash's index: {0}")]
    Index(String),

    /// The index was damaged. It has been discarded, and the next operation rebuilds it.
    #[error("The stash's index was damaged and will be rebuilt; try again")]
    IndexDamaged,

    /// A session that may only read was asked to write.
    #[error("This session is read-only")]
    ReadOnly,

    /// A replica that only follows its remote was asked to write.
    #[error("{0} was joined read-only, so it cannot be changed on this machine")]
    ReadOnlyReplica(StashName),

    /// A session's [`Access`](crate::Access) does not let it change this path.
    #[error("{0} is not among the paths that this session may change")]
    NotWritable(FilePath),

    /// The remote is encrypted, with a key that this replica does not have.
    #[error("{0} is encrypted, and needs its passphrase")]
    PassphraseNeeded(Key),

    /// The passphrase does not open the remote's key.
    #[error("That is not the passphrase of {0}")]
    WrongPassphrase(Key),

    /// What was asked does not fit the remote's or the stash's encryption. The message says why.
    #[error("{0}")]
    Encryption(String),

    /// Something that should be impossible happened.
    #[error("Internal error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn invalid(what: &'static str, value: &str, reason: impl Into<String>) -> Self {
        Self::Invalid { what, value: excerpt(value, 120), reason: reason.into() }
    }

    pub(crate) fn changed_since_read(path: &FilePath) -> Self {
        let reason = "has changed since it was last read whole".to_owned();
        Self::Outdated { path: path.clone(), reason }
    }

    /// Whether the disk or the database under the stash failed, and not the operation itself.
    pub(crate) fn is_storage(&self) -> bool {
        matches!(self, Self::Index(_) | Self::NoSpace | Self::Io { .. })
    }

    /// What a person can do about it, if that takes a command.
    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::RemoteInUse(key) => Some(Remedy::Join(key.clone())),
            Self::RemoteEmpty(key) => Some(Remedy::Create(key.clone())),
            Self::RemoteForeign(key) => Some(Remedy::Adopt(key.clone())),
            Self::MassDeletion { stash, .. } => Some(Remedy::DecideDeletions(stash.clone())),
            Self::Blocked(_, remedy) => Some(remedy.clone()),
            _ => None,
        }
    }

    /// The class of the failure, if it was the remote's.
    pub fn remote_kind(&self) -> Option<RemoteErrorKind> {
        match self {
            Self::Remote(error) => Some(error.kind()),
            _ => None,
        }
    }
}

/// The first `limit` characters of `text`, with an ellipsis if there are more.
pub(crate) fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text.to_owned(),
    }
}

/// Attaches the path to an I/O failure.
pub(crate) trait At<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T>;

    /// The same, but that nothing is at the path is no failure.
    fn if_at(self, path: impl Into<PathBuf>) -> Result<Option<T>>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl Into<PathBuf>) -> Result<T> {
        self.map_err(|cause| Error::Io { path: path.into(), cause })
    }

    fn if_at(self, path: impl Into<PathBuf>) -> Result<Option<T>> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            other => other.map(Some).at(path),
        }
    }
}

/// A value as JSON, which cannot fail for any type of the engine's.
pub(crate) fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::Internal(error.to_string()))
}
