//! A phone's commands on the stashes.

use stash_engine::{Address, Edit, Error, Home, Reading, Result, Search, Session, SessionOptions};
use stash_relay::{Match, Outcome, Refusal, RefusalKind};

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
        let mut entries = self.0.query(&stash, move |it| it.list(path.as_ref())).await?.value;
        let truncated = entries.len() > MAX_ENTRIES;
        entries.truncate(MAX_ENTRIES);
        Ok(Outcome::Entries { entries, truncated })
    }

    pub(super) async fn read(&self, stash: &str, path: &str) -> Result<Outcome> {
        let file = self.0.read(&address(stash, path)?, Reading::Whole).await?.value;
        let content = file.text().filter(|text| text.len() <= MAX_CONTENT).map(str::to_owned);
        let size = file.content.len() as u64;
        Ok(Outcome::File { content, size, version: file.version.to_string() })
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
        let session =
            self.0.clone().with_author(format!("{} (phone)", self.0.home().settings().author));
        let written = match base.map(|base| base.parse()).transpose()? {
            None => session.create(&address, content.into()).await?.value,
            base => session.write(&address, Edit::Content(content.into()), base).await?.value,
        };
        Ok(Outcome::Written { version: written.version.to_string(), merged: written.merged })
    }
}

pub(super) fn refusal(error: Error) -> Refusal {
    let kind = match error {
        Error::StashNotFound(_) | Error::FileNotFound(_) => RefusalKind::NotFound,
        Error::FileExists(_) | Error::Outdated { .. } | Error::UnknownVersion(_) => {
            RefusalKind::Conflict
        }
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
