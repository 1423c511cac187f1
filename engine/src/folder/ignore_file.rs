//! One ignore file: its rules as people save them, and the paths that they match.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::model::Result;

/// The names of ignore files. In one directory the later wins.
pub(super) const NAMES: [&str; 2] = [".gitignore", ".stashignore"];

/// The most bytes of an ignore file.
pub(super) const MAX_SIZE: u64 = 1 << 20;

/// Rules in git's syntax, without comments and blank lines.
pub(crate) type Lines = Vec<String>;

/// Whether the file at this path holds ignore rules.
pub(crate) fn is_ignore_file(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| NAMES.contains(&name))
}

/// The rules in a file's bytes, or why some of them cannot be known.
pub(crate) fn parse_rules(bytes: &[u8]) -> Result<Lines, String> {
    if bytes.len() as u64 > MAX_SIZE {
        return Err("it is larger than 1 MiB".to_owned());
    }
    let text = super::decode(bytes);
    let lines = text.split(['\r', '\n']).filter(|it| !it.trim().is_empty() && !it.starts_with('#'));
    match text.contains('\0') || lines.clone().any(|line| line.contains('\u{fffd}')) {
        true => Err("it is not UTF-8, nor UTF-16 with a byte order mark".to_owned()),
        false => Ok(lines.map(anchor).collect()),
    }
}

/// Turns `./a` and `.\a`, as shells complete a name, into `/a`.
fn anchor(line: &str) -> String {
    let (negation, pattern) = line.split_at(usize::from(line.starts_with('!')));
    let pattern = match pattern.strip_prefix('.') {
        Some(rest) if rest.starts_with('/') => rest.to_owned(),
        Some(rest) if rest.starts_with('\\') => rest.replace('\\', "/"),
        _ => pattern.to_owned(),
    };
    negation.chars().chain(pattern.nfc()).collect()
}

/// Rules that are ready to match paths from their own directory.
#[derive(Debug)]
pub(super) struct Matcher(Gitignore);

impl Matcher {
    /// As in git, a line that is no valid rule is passed over.
    pub(super) fn new(lines: &[impl AsRef<str>], folds_case: bool) -> Self {
        let mut builder = GitignoreBuilder::new(".");
        let _ = builder.case_insensitive(folds_case);
        for line in lines.iter().map(AsRef::as_ref) {
            let _ = builder.add_line(None, line);
            // The matcher takes braces for alternatives, and git takes them as they are.
            if line.contains(['{', '}']) {
                let _ = builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
            }
        }
        Self(builder.build().unwrap_or_else(|_| Gitignore::empty()))
    }

    /// The last rule that matches. One that starts with `!` takes the path in.
    pub(super) fn rule(&self, path: &str, is_directory: bool) -> Option<&str> {
        self.0.matched(Path::new(path), is_directory).inner().map(|glob| glob.original())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_save_a_file_gives_the_same_rules() {
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
        };
        for bytes in [
            "/é.txt\n!b/\n".into(),
            "\u{feff}./e\u{301}.txt\r\n\r\n!b/".into(),
            ".\\é.txt\r!b/\r".into(),
            [b"# caf\xe9\n", "/é.txt\n!b/".as_bytes()].concat(),
            utf16("/é.txt\r\n!b/\r\n", u16::to_le_bytes),
            utf16("/é.txt\n!b/", u16::to_be_bytes),
        ] {
            assert_eq!(parse_rules(&bytes).unwrap(), ["/é.txt", "!b/"], "{bytes:?}");
        }
    }

    #[test]
    fn rules_that_cannot_be_known_are_an_error() {
        for bytes in [&b"caf\xe9.txt\n"[..], b"#\0\n\0a\0", &[b'\n'; MAX_SIZE as usize + 1]] {
            assert!(parse_rules(bytes).is_err());
        }
    }

    #[test]
    fn braces_match_as_they_are_and_as_alternatives() {
        let matcher = Matcher::new(&["{{name}}.md", "*.{a,b}", "open{"], false);
        for path in ["{{name}}.md", "x.b", "open{"] {
            assert!(matcher.rule(path, false).is_some(), "{path}");
        }
    }
}
