//! Which of a remote's branches holds the stash.
//!
//! A server may not say what `HEAD` names, and on a plain one it may name a branch that was never
//! made. Every replica must still settle on the same branch.

use std::collections::BTreeMap;

use stash_repository::ObjectId;

/// The branch that a stash lives on, by its full name, and the commit that it is at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub(crate) branch: String,
    pub(crate) commit: ObjectId,
}

/// What `ls-remote --symref` printed. It is no snapshot: a push can land between the reading of
/// `HEAD` and that of its branch.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Branches {
    commits: BTreeMap<String, String>,
    head_name: Option<String>,
    head_commit: Option<String>,
}

impl Branches {
    pub(crate) fn parse(listing: &str) -> Self {
        let mut parsed = Self::default();
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match (value.strip_prefix("ref: "), name) {
                (Some(target), "HEAD") => parsed.head_name = Some(target.into()),
                (None, "HEAD") => parsed.head_commit = Some(value.into()),
                (None, _) if is_branch(name) => {
                    parsed.commits.insert(name.into(), value.into());
                }
                _ => {}
            }
        }
        parsed
    }

    /// Whether a push in mid-listing could have changed which branch [`Self::tip`] gives.
    pub(crate) fn needs_confirming(&self) -> bool {
        self.clue().is_some()
    }

    /// `HEAD`'s commit, where that is all there is to choose a branch by.
    fn clue(&self) -> Option<&String> {
        self.head_commit.as_ref().filter(|_| self.head_name.is_none() && self.commits.len() > 1)
    }

    /// The default branch, unless there is no branch at all. The error says why none can be used.
    pub(crate) fn tip(&self) -> Result<Option<Tip>, &'static str> {
        if self.commits.is_empty() {
            return Ok(None);
        }
        let candidates: BTreeMap<_, _> = self
            .commits
            .iter()
            .filter(|(_, commit)| self.clue().is_none_or(|clue| clue == *commit))
            .map(|(name, commit)| (name.as_str(), commit))
            .collect();
        let only = candidates.keys().next().copied().filter(|_| candidates.len() == 1);
        let (branch, commit) =
            [self.head_name.as_deref(), Some("refs/heads/main"), Some("refs/heads/master"), only]
                .into_iter()
                .find_map(|name| candidates.get_key_value(name?))
                .ok_or("it has no default branch. Set one on the server")?;
        let commit = commit.parse().map_err(|_| "it does not name its objects by SHA-1")?;
        Ok(Some(Tip { branch: (*branch).to_owned(), commit }))
    }
}

/// Whether a name from a server means one branch, and nothing more, within a refspec.
pub(crate) fn is_branch(name: &str) -> bool {
    name.starts_with("refs/heads/") && !name.contains([':', '*'])
}

#[cfg(test)]
mod tests {
    use super::Branches;

    fn branch(listing: &str) -> Result<Option<String>, &'static str> {
        let listing = listing.replace('1', &"1".repeat(40)).replace('2', &"2".repeat(40));
        Ok(Branches::parse(&listing).tip()?.map(|tip| tip.branch.replace("refs/heads/", "")))
    }

    #[test]
    fn every_replica_settles_on_one_branch() {
        for (listing, due) in [
            ("ref: refs/heads/x\tHEAD\n1\tHEAD\n1\trefs/heads/main\n1\trefs/heads/x", "x"),
            ("2\tHEAD\n1\trefs/heads/main\n2\trefs/heads/x", "x"),
            ("1\trefs/heads/a\n2\trefs/heads/master", "master"),
            ("1\trefs/heads/a\n2\trefs/remotes/origin/HEAD", "a"),
        ] {
            assert_eq!(branch(listing), Ok(Some(due.into())));
        }
        assert_eq!(branch(""), Ok(None));
        assert!(branch("1\trefs/heads/a\n2\trefs/heads/b").is_err());
        assert!(branch("12\trefs/heads/main").unwrap_err().contains("SHA-1"));
    }

    #[test]
    fn a_push_between_the_reading_of_head_and_of_its_branch_changes_nothing() {
        let named = "ref: refs/heads/x\tHEAD\n1\tHEAD\n2\trefs/heads/x";
        for listing in [named, &format!("{named}\n1\trefs/heads/main"), "1\tHEAD\n2\trefs/heads/x"]
        {
            assert_eq!(branch(listing), Ok(Some("x".into())), "{listing}");
        }
    }
}
