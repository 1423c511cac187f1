//! Moving and deleting files.

use schemars::JsonSchema;
use serde::Deserialize;
use stash_engine::{Address, Error, Session, Stash};

use super::{Tool, glance};
use crate::answer::{Answer, Failure, Outcome};

/// Move or rename a file or a whole directory within one stash. History, and edits that others are
/// making, follow the file. Links in other files are not updated.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Move {
    /// STASH:PATH of a file or directory.
    from: String,
    /// Its new STASH:PATH in full: "notes:b/x" to put "notes:a/x" in b.
    to: String,
    /// Replace files that are in the way, and merge into an existing directory.
    overwrite: Option<bool>,
}

impl Tool for Move {
    async fn run(self, session: &Session) -> Outcome {
        let (from, to): (Address, Address) = (self.from.parse()?, self.to.parse()?);
        let (name, (source, target)) = (&from.stash, from.move_to(&to)?);
        let error = match session.rename(&from, &to, self.overwrite.unwrap_or(false)).await {
            Ok(reply) => {
                let answer = Answer::of_change(&reply).with("moved", reply.value.len());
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

/// Delete one file. stash_restore can bring it back. A directory goes with its last file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delete {
    /// STASH:PATH of the file.
    path: String,
}

impl Tool for Delete {
    async fn run(self, session: &Session) -> Outcome {
        Ok(Answer::of_change(&session.remove(&self.path.parse()?).await?))
    }
}
