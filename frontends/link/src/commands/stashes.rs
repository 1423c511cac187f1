//! A phone's commands on the stashes.

use stash_engine::{
    Address, Edit, Error, Home, Reading, Result, Search, Session, SessionOptions, Stash,
};
use stash_relay::{Keep, Match, Outcome, Refusal, RefusalKind};

use super::conflicts::{fitting, marked};
use crate::Answer;

const MAX_ENTRIES: usize = 2000;
const MAX_MATCHES: usize = 200;

/// The most bytes of a file. Even if JSON has to escape every one, they fit in a frame.
const MAX_CONTENT: usize = 1 << 20;

/// The most bytes shown of a line that matches.
const MAX_LINE: usize = 300;

pub(super) struct Stashes(Session);

impl Stashes {
    pub(super) fn new(home: &Home) -> Self {
        Self(Session::new(home.clone(), SessionOptions::default()))
    }

    pub(super) async fn names(&self) -> Result<Outcome> {
        let stashes = self.0.names().await?.iter().map(ToString::to_string).collect();
        Ok(Outcome::Stashes { stashes })
    }

    pub(super) async fn list(&self, stash: &str, path: &str) -> Result<Outcome> {
        let Address { stash, path, .. } = address(stash, path)?;
        let list = move |stash: &Stash| {
            let mut entries = stash.list(path.as_ref())?;
            let truncated = entries.len() > MAX_ENTRIES;
            entries.truncate(MAX_ENTRIES);
            // One file that cannot be read must not hide every folder.
            let conflicts = stash
                .conflicts()
                .inspect_err(|error| tracing::warn!(%error, "cannot list conflicts"));
            let conflicted = marked(path.as_ref(), &entries, &conflicts.unwrap_or_default());
            Ok(Outcome::Entries { entries, truncated, conflicted })
        };
        Ok(self.0.query(&stash, list).await?.value)
    }

    pub(super) async fn read(&self, stash: &str, path: &str) -> Result<Outcome> {
        let file = self.0.read(&address(stash, path)?, Reading::Whole).await?.value;
        let content = file.text().filter(|text| text.len() <= MAX_CONTENT).map(str::to_owned);
        let size = file.content.len() as u64;
        let version = file.version.to_string();
        let (conflicts, conflicts_truncated) = fitting(&file.conflicts);
        Ok(Outcome::File { content, size, version, conflicts, conflicts_truncated })
    }

    pub(super) async fn search(&self, stash: &str, query: &str) -> Result<Outcome> {
        let mut search = Search::new(regex::escape(query));
        (search.ignore_case, search.limit) = (true, Some(MAX_MATCHES + 1));
        let found = self.0.query(&stash.parse()?, move |it| it.grep(&search)).await?.value;
        let matches = found.iter().take(MAX_MATCHES).map(|found| Match {
            path: found.path.to_string(),
            line: found.line as u64,
            text: excerpt(&found.text, found.start),
        });
        Ok(Outcome::Matches { matches: matches.collect(), truncated: found.len() > MAX_MATCHES })
    }

    /// With a base, what others have changed since is kept. Without one, the file must be new.
    pub(super) async fn write(
        &self,
        stash: &str,
        path: &str,
        content: String,
        base: Option<String>,
    ) -> Result<Outcome> {
        let address = address(stash, path)?;
        let session = self.writer();
        let written = match base.map(|base| base.parse()).transpose()? {
            None => session.create(&address, content.into()).await?.value,
            base => session.write(&address, Edit::Content(content.into()), base).await?.value,
        };
        Ok(Outcome::Written {
            version: written.version.to_string(),
            merged: written.merged,
            conflict_count: written.conflicts.len() as u64,
            overruled: written.is_overruled,
        })
    }

    pub(super) async fn conflicts(&self, stash: &str) -> Result<Outcome> {
        let open = self.0.query(&stash.parse()?, Stash::conflicts).await?.value;
        let (conflicts, truncated) = fitting(&open);
        Ok(Outcome::Conflicts { conflicts, truncated })
    }

    pub(super) async fn resolve(&self, stash: &str, path: &str, id: String, keep: Keep) -> Answer {
        let address = address(stash, path).map_err(refusal)?;
        address.file().map_err(refusal)?;
        let keep = match keep {
            Keep::Current => stash_engine::Keep::Current,
            Keep::Side(number) => stash_engine::Keep::Side(number.get()),
        };
        match self.writer().resolve(&address, Some(id), keep).await {
            Ok(_) => Ok(Outcome::Done),
            // The address is valid, so it is the id that the file does not have.
            Err(Error::Invalid { .. }) => {
                Err(RefusalKind::Conflict.because("That conflict is no longer open"))
            }
            Err(error) => Err(refusal(error)),
        }
    }

    fn writer(&self) -> Session {
        self.0.clone().with_author(format!("{} (phone)", self.0.home().settings().author))
    }
}

pub(super) fn refusal(error: Error) -> Refusal {
    let kind = match error {
        Error::StashNotFound(_) | Error::FileNotFound(_) => RefusalKind::NotFound,
        Error::FileExists(_)
        | Error::Outdated { .. }
        | Error::UnknownVersion(_)
        | Error::Edit(_) => RefusalKind::Conflict,
        Error::Invalid { .. }
        | Error::IsDirectory(_)
        | Error::IsFile(_)
        | Error::NotText(_)
        | Error::TooLarge { .. } => RefusalKind::Invalid,
        _ => RefusalKind::Failed,
    };
    kind.because(error)
}

/// The name is checked alone first, so that a colon in it cannot move part of it into the path.
fn address(stash: &str, path: &str) -> Result<Address> {
    format!("{}:{path}", stash.parse::<stash_engine::StashName>()?).parse()
}

/// A line from a little before the byte `focus`, if it is too long to show whole.
fn excerpt(line: &str, focus: usize) -> String {
    let start = if line.len() > MAX_LINE { focus.saturating_sub(MAX_LINE / 10) } else { 0 };
    let [start, end] = [start, start + MAX_LINE].map(|at| line.floor_char_boundary(at));
    let [before, after] = [start > 0, end < line.len()].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{before}{}{after}", &line[start..end])
}
