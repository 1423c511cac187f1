//! Why a command failed, what might mend it, and the exit code.

use std::borrow::Cow;
use std::fmt::Display;

use stash_engine::Error;
use stash_engine::provider::RemoteErrorKind;

use crate::remedy::explained;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Failure {
    /// `None` if the command has already said all there is to say.
    pub(crate) message: Option<String>,
    pub(crate) hint: Option<String>,
    pub(crate) code: u8,
    /// A provider has no credentials that work.
    pub(crate) needs_sign_in: bool,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: Some(message.to_string()), hint: None, code: 1, needs_sign_in: false }
    }

    /// The command line itself is wrong, so running it again cannot help.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { code: 2, ..Self::new(message) }
    }

    /// Fails without a further word unless `succeeded`.
    pub(crate) fn unless(succeeded: bool) -> Result {
        if succeeded {
            Ok(())
        } else {
            Err(Self { message: None, hint: None, code: 1, needs_sign_in: false })
        }
    }

    pub(crate) fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    /// Says which of several things it was that failed.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self { message: self.message.map(|message| format!("{subject}: {message}")), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid { .. } | Error::UnknownProvider { .. } => Self::usage(error),
            Error::StashNotFound(_) => Self::new(error).hint("`stash list` shows your stashes"),
            Error::RemotePublic(_) => Self::new(error).hint(
                "make it private, or run this again with --public if the stash is for everyone",
            ),
            Error::PassphraseNeeded(_) => {
                Self::new(error).hint("give it on stdin, with --with-passphrase")
            }
            Error::CrossStashMove => {
                Self::new(error).hint("copy it with `stash cat FROM | stash write TO`")
            }
            _ => Self {
                needs_sign_in: error.remote_kind() == Some(RemoteErrorKind::Auth),
                ..Self::new(explained(&error, error.remedy().as_ref()))
            },
        }
    }
}

impl From<stash_daemon::Error> for Failure {
    fn from(error: stash_daemon::Error) -> Self {
        Self::new(error)
    }
}

/// A word as it must be typed in a shell, for a hint that can be pasted.
pub(crate) fn quoted(word: &str) -> Cow<'_, str> {
    if cfg!(windows) {
        for_powershell(word)
    } else {
        shlex::try_quote(word).unwrap_or(Cow::Borrowed(word))
    }
}

/// A backslash is plain there, and curly quotes count as straight ones.
fn for_powershell(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_./:\".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return Cow::Borrowed(word);
    }
    let times = |c| if matches!(c, '\'' | '\u{2018}'..='\u{201b}') { 2 } else { 1 };
    let doubled: String = word.chars().flat_map(|c| std::iter::repeat_n(c, times(c))).collect();
    Cow::Owned(format!("'{doubled}'"))
}

#[cfg(test)]
mod tests {
    use super::for_powershell;

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        assert_eq!(for_powershell(r"dir:C:\Shared\notes"), r"dir:C:\Shared\notes");
        assert_eq!(for_powershell(r"C:\Ada's $notes’"), r"'C:\Ada''s $notes’’'");
    }
}
