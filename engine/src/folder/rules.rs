//! Which paths of a folder stay out of its stash.
//!
//! Ignore files travel with the stash, so anyone who shares it can change them. What leaves this
//! machine must not be theirs to decide. So each state that the ignore files have been in is kept,
//! and a path stays out if any of those leaves it out. Only a save here changes the kept states.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use super::checkout::Checkout;
use super::ignore_file::{Lines, Matcher, NAMES};
use crate::model::FilePath;

/// Secrets, and what editors and file managers keep for one machine. An ignore file can take any of
/// them back with `!`.
const BUILT_IN: &[&str] = &[
    ".env",
    ".env.*",
    "!.env.example",
    "*~",
    ".*.sw[a-p]",
    ".#*",
    "\\#*#",
    "4913",
    ".~lock.*#",
    "~$*",
    "*.crswap",
    "*___jb_tmp___",
    "*___jb_old___",
    ".goutputstream-*",
    "**/.obsidian/workspace*.json",
    ".trash/",
    ".DS_Store",
    "Thumbs.db",
];

static BUILT_IN_MATCHER: LazyLock<Matcher> = LazyLock::new(|| Matcher::new(BUILT_IN, false));

/// One state of a folder's ignore files: the rules of each that has some, by its path.
pub(crate) type RuleSet = BTreeMap<String, Lines>;

/// What has been decided on this machine about a folder's files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Consent {
    /// The states that are in force. The last is that of the files on disk.
    sets: Vec<RuleSet>,
    /// Paths that someone here has allowed, each with the rules that it was left out by.
    pub(crate) allowed: BTreeMap<String, BTreeSet<String>>,
}

/// Why rules leave a path out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exclusion {
    /// The ignore files say so.
    Ignored,
    /// They said so until they were changed elsewhere.
    Held,
}

/// The rules for one walk of a folder, which tells it what it finds.
#[derive(Debug)]
pub(crate) struct Rules {
    earlier: Vec<RuleSet>,
    current: RuleSet,
    /// The stash's ignore files that the folder does not have yet.
    incoming: RuleSet,
    allowed: BTreeMap<String, BTreeSet<String>>,
    /// Each by the directory that is its top, or that is the root and lies in it.
    pub(crate) checkouts: BTreeMap<String, Checkout>,
    /// For each directory with ignore files, the matchers under each set. See [`Self::sets`].
    /// They are compiled when a path in that directory is first matched.
    matchers: HashMap<String, OnceLock<Vec<Arc<Matcher>>>>,
}

/// The place among all sets of the one with the incoming files. See [`Rules::sets`].
const INCOMING: usize = 1;

impl Rules {
    pub(crate) fn new(Consent { sets, allowed }: Consent, incoming: RuleSet) -> Self {
        let current = sets.last().cloned().unwrap_or_default();
        let files = sets.iter().chain([&incoming]).flat_map(RuleSet::keys);
        let matchers = files.map(|it| (directory(it).to_owned(), OnceLock::new())).collect();
        Self { earlier: sets, current, incoming, allowed, checkouts: BTreeMap::new(), matchers }
    }

    /// Notes what an ignore file holds now. If it has changed, `is_saved_here` says by whom.
    pub(super) fn observe(&mut self, file: &str, lines: Lines, is_saved_here: impl Fn() -> bool) {
        if self.current.get(file).map_or(&[][..], Vec::as_slice) != lines {
            set(&mut self.current, file, lines);
            if is_saved_here() {
                self.accept(file);
            }
            self.matchers.insert(directory(file).to_owned(), OnceLock::new());
        }
    }

    /// Lets an ignore file's present rules take the place of all that it had before.
    pub(crate) fn accept(&mut self, file: &str) {
        let lines = self.current.get(file).cloned().unwrap_or_default();
        self.earlier.iter_mut().for_each(|earlier| set(earlier, file, lines.clone()));
    }

    pub(super) fn add_checkout(&mut self, path: &str, checkout: Checkout) {
        if checkout.folds_case {
            self.matchers.values_mut().for_each(|matchers| drop(matchers.take()));
        }
        self.checkouts.insert(path.to_owned(), checkout);
    }

    /// Lifts, for one path, each rule that leaves it out now.
    pub(crate) fn allow(&mut self, path: &FilePath, is_directory: bool) {
        let rules = self.exclusions(path.as_str(), is_directory, true);
        let rules: Vec<String> = rules.map(|(_, rule)| rule.to_owned()).collect();
        self.allowed.entry(path.to_string()).or_default().extend(rules);
    }

    /// What is to be kept for the next walk.
    pub(crate) fn consent(&self) -> Consent {
        let mut sets = Vec::new();
        for earlier in self.earlier.iter().filter(|it| !only_adds_to(&self.current, it)) {
            if !sets.contains(earlier) {
                sets.push(earlier.clone());
            }
        }
        sets.push(self.current.clone());
        Consent { sets, allowed: self.allowed.clone() }
    }

    /// Why a path is left out, if it is.
    pub(crate) fn exclusion(&self, path: &str, is_directory: bool) -> Option<Exclusion> {
        self.verdict(path, is_directory, true)
    }

    /// As [`exclusion`](Self::exclusion), for a walk that has got as far as the path.
    pub(super) fn exclusion_in_walk(&self, path: &str, is_directory: bool) -> Option<Exclusion> {
        // It goes into a directory that is left out only for the sake of what is allowed there.
        let verdict = self.verdict(path, is_directory, !self.allowed.is_empty())?;
        let inside = format!("{path}/");
        let next = self.allowed.range(inside.clone()..).next();
        next.is_none_or(|(allowed, _)| !allowed.starts_with(&inside)).then_some(verdict)
    }

    /// Whether someone here has asked for this very file, by allowing it or by naming it after `!`.
    pub(super) fn is_asked_for(&self, path: &FilePath) -> bool {
        let names_it = |rule: &str| rule.starts_with('!') && !rule.contains(['*', '?', '[', '{']);
        let mut saved_here = (0..self.sets()).filter(|set| *set != INCOMING);
        self.allowed.contains_key(path.as_str())
            || saved_here.all(|set| self.rule(set, path.as_str(), false).is_some_and(names_it))
    }

    fn verdict(&self, path: &str, is_directory: bool, looks_up: bool) -> Option<Exclusion> {
        let (set, _) = self.exclusions(path, is_directory, looks_up).next()?;
        Some(if set <= INCOMING { Exclusion::Ignored } else { Exclusion::Held })
    }

    /// Each set and rule that leaves out the path or, if `looks_up`, a directory above it.
    fn exclusions<'a>(
        &'a self,
        path: &'a str,
        is_directory: bool,
        looks_up: bool,
    ) -> impl Iterator<Item = (usize, &'a str)> {
        let above = path.match_indices('/').filter(move |_| looks_up);
        let places = above.map(|(at, _)| (&path[..at], true)).chain([(path, is_directory)]);
        (0..self.sets()).flat_map(move |set| {
            let places = places.clone();
            places.clone().filter_map(move |(place, is_directory)| {
                let rule = self.rule(set, place, is_directory).filter(|it| !it.starts_with('!'))?;
                let within = places.clone().filter(|(it, _)| it.len() >= place.len());
                let mut lifted = within.filter_map(|(it, _)| self.allowed.get(it));
                (!lifted.any(|rules| rules.contains(rule))).then_some((set, rule))
            })
        })
    }

    /// The innermost rule for a path, in one set.
    fn rule(&self, set: usize, path: &str, is_directory: bool) -> Option<&str> {
        let splits = path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]));
        let mut splits = splits.chain([("", path)]);
        let own = |(at, rest)| {
            self.matchers.get::<str>(at)?.get_or_init(|| self.compile(at))[set]
                .rule(rest, is_directory)
        };
        let gits = |(at, rest)| self.checkouts.get::<str>(at)?.rule(rest, is_directory);
        (splits.clone().find_map(own))
            .or_else(|| splits.find_map(gits))
            .or_else(|| BUILT_IN_MATCHER.rule(path, is_directory))
    }

    /// How many sets there are: the current one, that with the incoming files, and the earlier ones.
    fn sets(&self) -> usize {
        INCOMING + 1 + self.earlier.len()
    }

    fn compile(&self, directory: &str) -> Vec<Arc<Matcher>> {
        let files =
            NAMES.map(|name| format!("{directory}/{name}").trim_start_matches('/').to_owned());
        let lines = |(place, set): (usize, &RuleSet)| -> Lines {
            let of = |file| set.get(file).or(self.current.get(file).filter(|_| place == INCOMING));
            files.iter().filter_map(of).flatten().cloned().collect()
        };
        let folds_case = self.checkouts.values().any(|checkout| checkout.folds_case);
        let mut compiled = HashMap::new();
        let sets = [&self.current, &self.incoming].into_iter().chain(&self.earlier);
        let matchers = sets.enumerate().map(lines).map(|lines| {
            let new = |lines: &Lines| Arc::new(Matcher::new(lines, folds_case));
            compiled.entry(lines).or_insert_with_key(new).clone()
        });
        matchers.collect()
    }
}

fn set(rules: &mut RuleSet, file: &str, lines: Lines) {
    rules.remove(file);
    rules.extend((!lines.is_empty()).then(|| (file.to_owned(), lines)));
}

fn directory(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// Whether `new` is `old` with more rules, none of which takes a path in.
fn only_adds_to(new: &RuleSet, old: &RuleSet) -> bool {
    new.keys().chain(old.keys()).all(|file| {
        let mut old = old.get(file).into_iter().flatten().peekable();
        let mut new = new.get(file).into_iter().flatten();
        new.all(|line| old.next_if_eq(&line).is_some() || !line.starts_with('!'))
            && old.next().is_none()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PATHS: [&str; 6] = [".env", "a.log", "b.md", "d/a.log", "d/b.md", "d/.env"];

    fn none() -> Rules {
        Rules::new(Consent::default(), RuleSet::new())
    }

    /// The rules of the next walk, which finds these lines in a file.
    fn after(rules: &Rules, file: &str, lines: &[&str], is_saved_here: bool) -> Rules {
        let mut next = Rules::new(rules.consent(), RuleSet::new());
        next.observe(file, lines.iter().map(ToString::to_string).collect(), || is_saved_here);
        next
    }

    proptest! {
        #![proptest_config(crate::model::properties::seeded(256))]

        #[test]
        fn no_change_from_elsewhere_lets_a_path_in(changes in prop::collection::vec((
            prop::sample::select(&[".gitignore", ".stashignore", "d/.gitignore"][..]),
            prop::collection::vec(prop::sample::select(&["*", "!*", "!.env", "*.log", "!a.log", "d/", "!d/"][..]), 0..4),
        ), 1..8)) {
            let mut rules = none();
            for (file, lines) in changes {
                let next = after(&rules, file, &lines, false);
                for path in PATHS.iter().filter(|path| rules.exclusion(path, false).is_some()) {
                    prop_assert!(next.exclusion(path, false).is_some(), "{path}");
                }
                rules = next;
            }
        }
    }

    #[test]
    fn a_rule_and_its_exception_can_arrive_together() {
        let rules = after(&none(), ".gitignore", &["*.log", "!a.log"], false);
        assert_eq!(rules.exclusion("a.log", false), None);
        assert_eq!(rules.exclusion("b.log", false), Some(Exclusion::Ignored));
    }

    #[test]
    fn a_save_here_lifts_the_rules_of_that_file_alone() {
        let mut rules = after(&none(), ".gitignore", &["a"], true);
        rules = after(&rules, ".stashignore", &["b"], true);
        rules = after(&after(&rules, ".gitignore", &[], false), ".stashignore", &[], false);
        rules = after(&rules, ".stashignore", &["c"], true);
        let verdicts = ["a", "b"].map(|path| rules.exclusion(path, false));
        assert_eq!(verdicts, [Some(Exclusion::Held), None]);
    }

    #[test]
    fn allowing_a_path_lifts_its_present_rules_for_it_alone() {
        let mut rules = after(&none(), ".gitignore", &["d/"], true);
        rules.allow(&"d/b.md".parse().unwrap(), false);
        let is_out =
            |rules: &Rules| ["d/b.md", "d/c.md"].map(|it| rules.exclusion(it, false).is_some());
        assert_eq!((is_out(&rules), rules.exclusion_in_walk("d", true)), ([false, true], None));
        assert_eq!(is_out(&after(&rules, ".gitignore", &["*.md"], false)), [true, true]);
    }
}
