//! A phone's commands on the stashes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use stash_engine::{
    Address, Edit, Error, FilePath, Home, Question, Result, Session, SessionOptions, Stash, Version,
};
use stash_relay::{Keep, Match, NoteLink, Outcome, Refusal, RefusalKind};

use super::conflicts::{fitting, marked};
use crate::{Answer, digest};

const MAX_ENTRIES: usize = 2000;
const MAX_MATCHES: usize = 40;

/// The most bytes of a file. Even if JSON has to escape every one, they fit in a frame.
const MAX_CONTENT: usize = 1 << 20;

/// The most bytes of an image.
const MAX_BYTES: usize = 5 << 20;
/// How long a read waits for a change. It is well within the hub's patience.
const WAIT: Duration = Duration::from_secs(20);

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

    pub(super) async fn read(
        &self,
        stash: &str,
        path: &str,
        version: Option<String>,
        unless: Option<String>,
    ) -> Result<Outcome> {
        let address = address(stash, path)?;
        let (asked, version) = (address.file()?.clone(), version.map(|it| it.parse()).transpose()?);
        let look = move |stash: &Stash| read(stash, &asked, version.as_ref());
        let is_news = |it: &Outcome| !matches!(it, Outcome::File { stamp, .. } if *stamp == unless);
        Ok(self.0.query_until(&address.stash, WAIT, look, is_news).await?.value)
    }

    pub(super) async fn bytes(&self, stash: &str, path: &str) -> Answer {
        let address = address(stash, path).map_err(refusal)?;
        let path = address.file().map_err(refusal)?.clone();
        let file = self.0.query(&address.stash, move |it| it.read(&path)).await.map_err(refusal)?;
        match file.value.content {
            content if content.len() > MAX_BYTES => {
                Err(RefusalKind::Invalid.because("It is over 5 MiB"))
            }
            content => Ok(Outcome::Bytes { base64: BASE64_STANDARD.encode(content) }),
        }
    }

    pub(super) async fn targets(
        &self,
        stash: &str,
        path: &str,
        links: Vec<NoteLink>,
    ) -> Result<Outcome> {
        let address = address(stash, path)?;
        let source = address.file()?.clone();
        let find = move |stash: &Stash| {
            stash.link_targets(
                &source,
                &Vec::from_iter(links.iter().map(|it| (&*it.target, it.is_wiki))),
            )
        };
        let found = self.0.query(&address.stash, find).await?.value;
        let targets = found.into_iter().map(|path| path.map(|it| it.to_string())).collect();
        Ok(Outcome::Targets { targets })
    }

    /// As `stash_search`, led by the note that a wikilink with these words would open.
    pub(super) async fn search(&self, stash: &str, query: String) -> Result<Outcome> {
        let search = move |stash: &Stash| {
            let mut question = Question::new(&query);
            question.limit = MAX_MATCHES + 1;
            let passages = stash.search(&question)?;
            let named =
                stash.link_targets(&"top".parse()?, &[(query.trim(), true)])?.pop().flatten();
            let truncated = passages.len() > MAX_MATCHES;
            let first = named.map(|path| Match {
                path: path.to_string(),
                line: 1,
                text: String::new(),
                heading: None,
            });
            let others = passages.into_iter().take(MAX_MATCHES).map(|it| Match {
                path: it.path.to_string(),
                line: it.line as u64,
                text: it.text,
                heading: it.heading,
            });
            let mut matches = Vec::from_iter(others);
            if let Some(first) = first {
                let own = matches.iter().position(|it| it.path == first.path);
                let first = own.map_or(first, |at| matches.remove(at));
                matches.insert(0, first);
            }
            Ok(Outcome::Matches { matches, truncated })
        };
        Ok(self.0.query(&stash.parse()?, search).await?.value)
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
            path: (written.path != *address.file()?).then(|| written.path.to_string()),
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

fn read(stash: &Stash, asked: &FilePath, version: Option<&Version>) -> Result<Outcome> {
    let moved =
        version.map(|it| stash.whereabouts(it)).transpose()?.flatten().filter(|it| it != asked);
    let file = stash.read(moved.as_ref().unwrap_or(asked))?;
    let content = file.text().filter(|text| text.len() <= MAX_CONTENT).map(str::to_owned);
    let (size, version) = (file.content.len() as u64, file.version.to_string());
    let (conflicts, conflicts_truncated) = fitting(&file.conflicts);
    let path = moved.map(|it| it.to_string());
    let stamp = Some(digest(&json!([version, conflicts, path]).to_string()));
    Ok(Outcome::File { content, size, version, conflicts, conflicts_truncated, path, stamp })
}
