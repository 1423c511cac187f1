//! Which files a caller may see and change.

use std::sync::Arc;

use super::error::Result;
use super::glob::{Glob, SPECIAL};
use super::names::{StashName, without_conflict_marker};

/// Limits on the files that a [`Session`](crate::Session) reaches. The default has none.
///
/// A glob holds in every stash, or in one if it starts with `STASH:`. What holds for a file holds
/// for its conflict copies too.
#[derive(Clone, Debug, Default)]
pub struct Access {
    writable: Arc<[Rule]>,
    hidden: Arc<[Rule]>,
}

#[derive(Debug)]
struct Rule {
    stash: Option<StashName>,
    globs: Vec<Glob>,
}

impl Access {
    /// Each list is read in the way that allows less.
    ///
    /// Unless `writable` is empty, only the files that it matches from the root may be changed. A
    /// plain name, or a glob that ends in `/`, stands for all that is under it too.
    ///
    /// What `hidden` matches is absent, with all that is under it. Case is ignored, and a glob with
    /// no `/` before its end applies at any depth.
    pub fn new(writable: &[String], hidden: &[String]) -> Result<Self> {
        let allow = |glob: &str| {
            let (is_directory, glob) = (glob.ends_with('/'), glob.trim_end_matches('/'));
            let below = (is_directory || !glob.contains(SPECIAL)).then(|| format!("{glob}/**"));
            let all = (!is_directory).then(|| glob.to_owned()).into_iter().chain(below);
            all.map(|glob| Glob::new(&glob)).collect()
        };
        let hide = |glob: &str| {
            Glob::new(glob)?;
            let glob = glob.trim_end_matches('/');
            let start = if glob.contains('/') { "" } else { "**/" };
            let top = glob.strip_suffix("/**").filter(|top| !top.is_empty()).unwrap_or(glob);
            let all = [format!("{start}{top}"), format!("{start}{top}/**")];
            all.iter().map(|glob| Glob::with_case(glob, true)).collect()
        };
        Ok(Self { writable: rules(writable, allow)?, hidden: rules(hidden, hide)? })
    }

    /// The stashes that its globs name.
    pub fn stashes(&self) -> impl Iterator<Item = &StashName> {
        self.writable.iter().chain(&*self.hidden).filter_map(|rule| rule.stash.as_ref())
    }

    pub(crate) fn hides_any(&self, stash: &StashName) -> bool {
        self.hidden.iter().any(|rule| rule.holds_in(stash))
    }

    pub(crate) fn hides(&self, stash: &StashName, path: &str) -> bool {
        self.hidden.iter().any(|rule| rule.covers(stash, path))
    }

    pub(crate) fn may_change(&self, stash: &StashName, path: &str) -> bool {
        let is_listed = self.writable.iter().any(|rule| rule.covers(stash, path));
        (is_listed || self.writable.is_empty()) && !self.hides(stash, path)
    }
}

impl Rule {
    fn holds_in(&self, stash: &StashName) -> bool {
        self.stash.as_ref().is_none_or(|own| own == stash)
    }

    fn covers(&self, stash: &StashName, path: &str) -> bool {
        let matches = |path: &str| self.globs.iter().any(|glob| glob.matches(path));
        self.holds_in(stash)
            && (matches(path) || without_conflict_marker(path).is_some_and(|it| matches(&it)))
    }
}

fn rules(texts: &[String], expand: impl Fn(&str) -> Result<Vec<Glob>>) -> Result<Arc<[Rule]>> {
    let rule = |text: &String| {
        let text = text.trim();
        let named = text.split_once(':').and_then(|(name, glob)| Some((name.parse().ok()?, glob)));
        Ok(match named {
            Some((stash, "")) => Rule { stash: Some(stash), globs: expand("**")? },
            Some((stash, glob)) => Rule { stash: Some(stash), globs: expand(glob)? },
            None => Rule { stash: None, globs: expand(text)? },
        })
    };
    texts.iter().map(rule).collect()
}

#[cfg(test)]
mod tests {
    use super::Access;

    const PATHS: [&str; 6] =
        ["a.md", "a.conflict-01234567.md", "d/a.md", "d/e/b.txt", "D/c.txt", "x/d/c.txt"];

    fn matched(glob: &str) -> [String; 2] {
        let (globs, notes) = ([glob.to_owned()], "notes".parse().unwrap());
        let (writable, hidden) =
            (Access::new(&globs, &[]).unwrap(), Access::new(&[], &globs).unwrap());
        let marks = |is: &dyn Fn(&str) -> bool| {
            PATHS.iter().map(|path| if is(path) { 'x' } else { '.' }).collect()
        };
        [marks(&|it| writable.may_change(&notes, it)), marks(&|it| hidden.hides(&notes, it))]
    }

    #[test]
    fn a_glob_allows_little_and_hides_much() {
        assert_eq!(matched("a.md"), ["xx....", "xxx..."]);
        assert_eq!(matched("*.md"), ["xx....", "xxx..."]);
        assert_eq!(matched("d"), ["..xx..", "..xxxx"]);
        assert_eq!(matched("d/"), ["..xx..", "..xxxx"]);
        assert_eq!(matched("./d"), ["..xx..", "..xxx."]);
        assert_eq!(matched("d/*"), ["..x...", "..xxx."]);
        assert_eq!(matched("notes:d/**"), ["..xx..", "..xxx."]);
        assert_eq!(matched("other:d/**"), ["......", "......"]);
        assert_eq!(matched("notes:"), ["xxxxxx", "xxxxxx"]);
    }

    #[test]
    fn an_empty_or_broken_glob_is_refused() {
        for glob in ["", " ", "a{b"].map(|it| [it.to_owned()]) {
            assert!(Access::new(&glob, &[]).is_err() && Access::new(&[], &glob).is_err());
        }
    }
}
