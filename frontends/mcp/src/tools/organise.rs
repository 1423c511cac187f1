//! Moving and deleting files.

use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::{Error, MoveOptions, Moved, Session, Stash};

use super::{Tool, glance};
use crate::answer::{Answer, Failure, Outcome};
use crate::schema::address;

/// Move or rename a file or a whole directory within one stash. History, and edits that others are
/// making, follow the file.  The result counts any links that broke.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    /// STASH:PATH of a file or directory.
    from: String,
    /// Its new STASH:PATH in full: "notes:b/x" to put "notes:a/x" in b.
    to: String,
    /// Replace files that are in the way, and merge into an existing directory.
    overwrite: Option<bool>,
    /// Rewrite the wikilinks and Markdown links that would break.
    update_links: Option<bool>,
}

impl Tool for Move {
    async fn run(self, session: &Session) -> Outcome {
        let (from, mut to) =
            (address(session, &self.from).await?, address(session, &self.to).await?);
        // Such a move is meant to make the name a plain one.
        if to.path == from.path {
            to = self.to.parse()?;
        }
        let mut how = MoveOptions::default();
        (how.overwrite, how.update_links) =
            (self.overwrite == Some(true), self.update_links == Some(true));
        let (name, (source, target)) = (&from.stash, from.move_to(&to)?);
        let error = match session.relocate(&from, &to, how).await {
            Ok(reply) => {
                let Moved { ref files, links_updated, links_broken, .. } = reply.value;
                let answer = Answer::of_change(&reply)
                    .with("moved", files.len())
                    .with_some("links_updated", how.update_links.then_some(links_updated))
                    .with_some("links_broken", (links_broken > 0).then_some(links_broken));
                let landed = to.is_directory.then(|| format!("{name}:{target}"));
                return Ok(answer.with_some("path", landed));
            }
            Err(error) => error,
        };
        // The usual remedy, to overwrite, would empty one directory into the other.
        let inside = format!(
            "{target} is a directory. To put {source} inside it, move it to {name}:{target}/{}",
            source.name()
        );
        match &error {
            Error::IsDirectory(path) if *path == target => Err(Failure::new(inside)),
            Error::FileExists(path) if *path == target => {
                // The listing of a file is its own name.
                let listing =
                    move |stash: &Stash| Ok(stash.list(Some(&target))? != [target.name()]);
                Err(match glance(session, name, listing).await {
                    Some(true) => {
                        Failure::new(format!("{inside}. To merge the two, set overwrite"))
                    }
                    _ => error.into(),
                })
            }
            _ => Err(error.into()),
        }
    }
}

/// Delete a file or, with recursive, a directory. stash_restore can bring them back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    /// STASH:PATH of the file or directory.
    path: String,
    /// Delete every file in a directory.
    recursive: Option<bool>,
}

impl Tool for Delete {
    async fn run(self, session: &Session) -> Outcome {
        let address = address(session, &self.path).await?;
        if self.recursive == Some(true) {
            let reply = session.remove_all(&address).await?;
            return Ok(Answer::of_change(&reply).with("deleted", reply.value));
        }
        match session.remove(&address).await {
            Err(error @ Error::IsDirectory(_)) => {
                Err(Failure::new(format!("{error}; set recursive to delete all its files")))
            }
            other => Ok(Answer::of_change(&other?)),
        }
    }
}
