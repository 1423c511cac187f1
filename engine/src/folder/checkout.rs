//! What a git checkout says of a folder: the rules kept outside it, and the branch that it is on.
//!
//! Git's files are read directly, because a person can have a checkout and no `git` on the path.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ignore_file::{Lines, Matcher, parse_rules};
use crate::model::{At, Result};

/// How deep git's settings may include one another.
const MAX_INCLUDES: usize = 10;

/// A lock that is older was left by a git that died.
const ABANDONED: Duration = Duration::from_secs(10 * 60);

/// Git replaces a checkout's files first, and says which branch they are of within this time.
const SETTLING: Duration = Duration::from_secs(2);

/// Where git finds a person's own settings.
#[derive(Clone, Debug, Default)]
pub(crate) struct GitUser {
    home: Option<PathBuf>,
    configs: Vec<PathBuf>,
    default_ignore: Option<PathBuf>,
}

impl GitUser {
    pub(crate) fn new(variables: &BTreeMap<String, String>) -> Self {
        let path = |name| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let home = path("HOME").or_else(|| path("USERPROFILE"));
        let xdg = path("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
        let under = |folder: &Option<PathBuf>, name| folder.as_ref().map(|it| it.join(name));
        let system = path("GIT_CONFIG_SYSTEM").or_else(|| Some("/etc/gitconfig".into()));
        let own =
            [under(&xdg, "git/config"), under(&home, ".gitconfig"), path("GIT_CONFIG_GLOBAL")];
        let configs = system.into_iter().chain(own.into_iter().flatten()).collect();
        Self { default_ignore: under(&xdg, "git/ignore"), configs, home }
    }

    /// Adds each value in a settings file, and in those that it includes on whatever condition.
    fn read_config(&self, file: &Path, depth: usize, values: &mut Vec<(String, String)>) {
        let (bytes, mut section) = (fs::read(file).unwrap_or_default(), String::new());
        for mut line in super::decode(&bytes).lines().map(str::trim) {
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|it| it.split_once(']')) {
                (section, line) = (header.trim().to_lowercase(), rest);
            }
            let Some((name, value)) = line.split_once('=') else { continue };
            let (name, value) = (name.trim().to_lowercase(), unquote(value));
            if section.starts_with("include") && name == "path" && depth < MAX_INCLUDES {
                let included = self.resolve(&value, &file.with_file_name(""));
                self.read_config(&included, depth + 1, values);
            }
            values.push((format!("{section}.{name}"), value));
        }
    }

    fn resolve(&self, path: &str, from: &Path) -> PathBuf {
        let in_home = path.strip_prefix("~/").zip(self.home.as_ref());
        in_home.map_or_else(|| from.join(path), |(rest, home)| home.join(rest))
    }
}

/// A value in git's settings, without its quotes, escapes and comment.
fn unquote(written: &str) -> String {
    let (mut value, mut is_quoted, mut chars) = (String::new(), false, written.chars());
    while let Some(c) = chars.next() {
        match c {
            '"' => is_quoted = !is_quoted,
            '\\' => value.extend(chars.next()),
            '#' | ';' if !is_quoted => break,
            c => value.push(c),
        }
    }
    value.trim().to_owned()
}

/// The checkout that a directory is in, or is the top of.
#[derive(Debug)]
pub(crate) struct Checkout {
    git: PathBuf,
    /// Rules from outside the directory, the strongest first, each with the way from it to there.
    rules: Vec<(String, Matcher)>,
    pub(super) folds_case: bool,
    /// Git ignores the directory itself, so branches do not reach into it.
    is_ignored: bool,
    /// Files of rules that could not be read, each with the reason.
    pub(super) unreadable: Vec<(PathBuf, String)>,
    /// Changes when any of its rules does.
    pub(super) fingerprint: u64,
}

/// How far git is with changing a checkout's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Activity {
    Idle,
    /// It has just finished, and may be about to name another branch.
    Settling,
    Writing,
}

impl Checkout {
    pub(super) fn around(directory: &Path, user: &GitUser) -> Option<Self> {
        let directory =
            directory.canonicalize().or_else(|_| std::path::absolute(directory)).ok()?;
        let top = directory.ancestors().find(|it| it.join(".git").exists())?;
        // In a worktree or a submodule, files point to where git keeps its own.
        let follow = |from: &Path, file: &str, label: &str| {
            let text = fs::read_to_string(from.join(file)).ok()?;
            Some(from.join(text.strip_prefix(label)?.trim()))
        };
        let git = follow(top, ".git", "gitdir:").unwrap_or_else(|| top.join(".git"));
        let common = follow(&git, "commondir", "").unwrap_or_else(|| git.clone());
        let mut settings = Vec::new();
        for file in user.configs.iter().chain([&common.join("config")]) {
            user.read_config(file, 0, &mut settings);
        }
        let values = |name| settings.iter().rev().filter(move |it| it.0 == name).map(|it| &it.1);
        let folds_case = values("core.ignorecase").next().is_some_and(|it| it == "true");
        let global = values("core.excludesfile").map(|path| user.resolve(path, top));
        let mut global: Vec<PathBuf> = global.collect();
        global.extend(user.default_ignore.clone().filter(|_| global.is_empty()));

        let above = directory.ancestors().skip(1).take_while(|it| it.starts_with(top));
        let above = above.map(|it| (it, it.join(".gitignore")));
        let outside = [common.join("info/exclude")].into_iter().chain(global).map(|it| (top, it));
        let (mut files, mut unreadable) = (Vec::new(), Vec::new());
        for (from, file) in above.chain(outside) {
            let parts = directory.strip_prefix(from).into_iter().flatten();
            let way: String = parts.map(|part| format!("{}/", part.to_string_lossy())).collect();
            match read_rules(&file) {
                Ok(lines) => files.push((way, lines)),
                Err(why) => unreadable.push((file, why)),
            }
        }
        let compile = |files: &[(String, Lines)]| -> Vec<_> {
            let matchers = files.iter().map(|(_, lines)| Matcher::new(lines, folds_case));
            files.iter().map(|(way, _)| way.clone()).zip(matchers).collect()
        };
        let mut rules = compile(&files);
        let is_ignored = ignores_directory(&rules);
        if is_ignored {
            // Someone linked it even so. Rules that pick out files still count, and `*` does not.
            for (way, lines) in &mut files {
                let any = format!("{way}\u{1}");
                lines.retain(|line| Matcher::new(&[line], folds_case).rule(&any, false).is_none());
            }
            rules = compile(&files);
        }
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let fingerprint = hasher.hash_one((&files, folds_case));
        Some(Self { git, rules, folds_case, is_ignored, unreadable, fingerprint })
    }

    /// The strongest rule for a path within the directory.
    pub(super) fn rule(&self, path: &str, is_directory: bool) -> Option<&str> {
        self.rules.iter().find_map(|(way, rules)| rules.rule(&format!("{way}{path}"), is_directory))
    }

    /// The branch or commit that the directory's files are of.
    pub(crate) fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git.join("HEAD")).ok().filter(|_| !self.is_ignored)?;
        let head = match head.trim().trim_start_matches("ref: ") {
            "refs/heads/.invalid" => reftable_head(&self.git.join("reftable"))?,
            head => head.to_owned(),
        };
        Some(head.trim_start_matches("refs/heads/").to_owned())
    }

    pub(crate) fn activity(&self) -> Activity {
        let look = |name| {
            let file = self.git.join(name).metadata().ok().filter(|_| !self.is_ignored)?;
            Some((file.len(), file.modified().ok()?.elapsed().unwrap_or_default()))
        };
        // The lock stays empty until the files are written. A commit that waits for its message
        // holds it for long, but has filled it.
        match look("index.lock").or_else(|| look("index")) {
            Some((0, age)) if age < ABANDONED => Activity::Writing,
            Some((_, age)) if age < SETTLING => Activity::Settling,
            _ => Activity::Idle,
        }
    }
}

fn read_rules(file: &Path) -> Result<Lines, String> {
    let bytes = fs::read(file).if_at(file).map_err(|error| error.to_string())?;
    parse_rules(&bytes.unwrap_or_default())
}

/// Whether the rules leave out the directory that their ways lead to, or one on the way.
fn ignores_directory(rules: &[(String, Matcher)]) -> bool {
    let depth = rules.last().map_or(0, |(way, _)| way.matches('/').count());
    (0..depth).any(|up| {
        let above = |way: &str| Some(way[..way.rmatch_indices('/').nth(up)?.0].to_owned());
        let rule = rules.iter().find_map(|(way, rules)| rules.rule(&above(way)?, true));
        rule.is_some_and(|rule| !rule.starts_with('!'))
    })
}

/// `HEAD` in a repository that keeps its references in tables, of which the newest counts.
fn reftable_head(folder: &Path) -> Option<String> {
    let list = fs::read_to_string(folder.join("tables.list")).ok()?;
    list.lines().rev().find_map(|name| head_record(&fs::read(folder.join(name)).ok()?))
}

/// A record is a zero, four times eight plus its type, the name, a number and the value.
fn head_record(table: &[u8]) -> Option<String> {
    let is_head = |it: &[u8]| matches!(it, [0, 0x21 | 0x23, b'H', b'E', b'A', b'D']);
    let start = table.windows(6).position(is_head)?;
    let after_number =
        |bytes: &[u8]| bytes.iter().position(|byte| byte & 0x80 == 0).map(|at| at + 1);
    let value = &table[start + 6 + after_number(&table[start + 6..])?..];
    if table[start + 1] == 0x21 {
        return value.get(..20).map(hex::encode);
    }
    let (length, name) = value.split_at(after_number(value)?);
    let length = length.iter().fold(0usize, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    Some(String::from_utf8_lossy(name.get(..length)?).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_loses_its_quotes_and_its_comment() {
        assert_eq!(unquote(r#" "C:\\My #1\\ignore" ; mine"#), r"C:\My #1\ignore");
    }

    #[test]
    fn a_table_gives_the_branch_or_the_commit() {
        let symbolic = b"REFT\x01r\0\0\x38\0\x23HEAD\0\x0frefs/heads/main\0\0";
        assert_eq!(head_record(symbolic).unwrap(), "refs/heads/main");
        let detached = [&b"REFT\0\x21HEAD\x80\x01"[..], &[0xab; 24]].concat();
        assert_eq!(head_record(&detached).unwrap(), "ab".repeat(20));
        assert_eq!(head_record(&symbolic[..20]), None);
    }
}
