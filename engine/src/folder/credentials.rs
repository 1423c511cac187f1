//! Tells which new files look like credentials, and so wait until someone allows them.

use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use regex::bytes::Regex;

use crate::model::FilePath;

/// Where well-known programs keep passwords, tokens and keys.
const NAMES: &[&str] = &[
    "{.credentials,credentials,application_default_credentials,client_secret*}.json",
    "id_{rsa,dsa,ecdsa,ed25519}{,_sk}",
    "{.netrc,_netrc,.npmrc,.pypirc,.pgpass,.my.cnf,.htpasswd,.git-credentials,.vault-token,.s3cfg}",
    "{.aws/credentials,.cargo/credentials{,.toml},.docker/config.json,.kube/config,gh/hosts.yml}",
    "{.codex/auth.json,opencode/auth.json,oauth_creds.json}",
    "*.{p12,pfx,ppk,jks,keystore}",
];

/// The start of a private key in PEM, OpenPGP, PuTTY or age form. A note that only quotes the first
/// line of one has no key after it.
const KEY: &str = r"(?x-u)
    -----BEGIN\ [A-Z0-9\ ]*PRIVATE\ KEY(\ BLOCK)?-----
    (\s|\\[rn]|[A-Za-z-]+:\ [^\n]*\n)*[A-Za-z0-9+/]{4}
    | PuTTY-User-Key-File-\d:\ [a-z]
    | AGE-SECRET-KEY-1[A-Z0-9]{58}";

static NAMED: LazyLock<GlobSet> = LazyLock::new(|| {
    let globs = NAMES.iter().flat_map(|name| {
        let name = format!("**/{name}");
        let mut glob = GlobBuilder::new(&name);
        glob.case_insensitive(true).literal_separator(true).empty_alternates(true).build()
    });
    GlobSet::new(globs).unwrap_or_default()
});

static KEYED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(KEY).ok());

/// Why a file looks like a credential, if it does. `is_private` says that it is closed to other
/// users in a folder where that is unusual.
pub(super) fn suspicion(path: &FilePath, content: &[u8], is_private: bool) -> Option<&'static str> {
    let holds_key = |bytes: &[u8]| KEYED.as_ref().is_some_and(|key| key.is_match(bytes));
    let is_utf16 = encoding_rs::Encoding::for_bom(content).is_some();
    if NAMED.is_match(path.as_str()) {
        Some("it has the name of a credentials file")
    } else if holds_key(content) || (is_utf16 && holds_key(super::decode(content).as_bytes())) {
        Some("it holds a private key")
    } else {
        is_private.then_some("only its owner can read it, unlike the folder's other files")
    }
}

pub(super) fn is_owner_only(mode: u32) -> bool {
    mode & 0o077 == 0
}

/// Whether an owner-only file stands out in a folder. It does not where they are the norm, as under
/// a strict umask.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Privacy {
    pub(super) is_unusual: bool,
    /// It takes at least this many files that come, go or change their modes to alter that.
    margin: usize,
}

impl Privacy {
    pub(super) fn among(modes: impl Iterator<Item = u32>) -> Self {
        let (private, open): (Vec<u32>, Vec<u32>) = modes.partition(|mode| is_owner_only(*mode));
        let (private, most) = (private.len(), 5 * open.len());
        Self { is_unusual: most > 0 && private <= most, margin: private.abs_diff(most) / 6 }
    }

    /// Notes that so many files may have changed since they were counted.
    pub(crate) fn allow_for(&mut self, changes: usize) {
        self.margin = self.margin.saturating_sub(changes);
    }

    /// Whether counting again would give the same answer.
    pub(crate) fn is_sure(self) -> bool {
        self.margin > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_suspect(path: &str, content: impl AsRef<[u8]>) -> bool {
        suspicion(&path.parse().unwrap(), content.as_ref(), false).is_some()
    }

    fn privacy(private: usize, open: usize) -> Privacy {
        Privacy::among([vec![0o600; private], vec![0o644; open]].into_iter().flatten())
    }

    #[test]
    fn well_known_names_are_suspect_at_any_depth_and_in_any_case() {
        assert_eq!(NAMED.len(), NAMES.len());
        for path in [".credentials.json", "a/id_ed25519", ".NetRC", "x/.aws/credentials", "me.P12"]
        {
            assert!(is_suspect(path, ""), "{path}");
        }
        for path in ["id_ed25519.pub", "credentials.md", "config.json", "talk.key", "netrc"] {
            assert!(!is_suspect(path, ""), "{path}");
        }
    }

    #[test]
    fn a_key_is_found_however_it_is_stored_and_a_mention_of_one_is_not() {
        let begin = |kind| format!("-----BEGIN {kind}PRIVATE KEY-----");
        let key = format!("notes\r\n{}\r\nAAAAB3Nz\r\n", begin("OPENSSH "));
        let utf16 = format!("\u{feff}{key}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let in_json = format!(r#"{{"key": "{}\nMIIEvQ"}}"#, begin(""));
        let locked = format!("{}\nProc-Type: 4,ENCRYPTED\n\nMIIEvQ", begin("RSA "));
        for content in [key.into_bytes(), utf16, in_json.into(), locked.into()] {
            assert!(is_suspect("a.txt", &content), "{content:?}");
        }
        assert!(!is_suspect("a.md", format!("It starts with `{}`, and so on", begin(""))));
        assert!(!is_suspect("a.md", "-----BEGIN PUBLIC KEY-----\nMIIEvQ"));
    }

    #[test]
    fn privacy_is_unusual_unless_nearly_every_file_has_it() {
        let verdicts = [(2, 1), (1, 0), (20, 1)].map(|(private, open)| privacy(private, open));
        assert_eq!(verdicts.map(|it| it.is_unusual), [true, false, false]);
    }

    #[test]
    fn a_verdict_that_is_sure_is_that_of_a_new_count() {
        let folders = || (0..24).flat_map(|private| (0..8).map(move |open| (private, open)));
        for (was, now) in folders().flat_map(|was| folders().map(move |now| (was, now))) {
            let mut verdict = privacy(was.0, was.1);
            verdict.allow_for(was.0.abs_diff(now.0).max(was.1.abs_diff(now.1)));
            assert!(!verdict.is_sure() || verdict.is_unusual == privacy(now.0, now.1).is_unusual);
        }
    }
}
