//! Getting a key from a hub, keeping it, and giving it up.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stash_engine::Home;
use stash_relay::PairOffer;
use tokio::time::{sleep, timeout};

use crate::hub::Hub;
use crate::{Error, blocking, folder, random_text};
use stash_http::Server;

const FILE: &str = "pairing.json";

/// How often the hub is asked whether a phone has confirmed.
const POLL: Duration = Duration::from_millis(500);

/// A home's key to a hub, and the folders that phones may have the agent work in.
#[derive(Clone, PartialEq, Eq)]
pub struct Pairing(pub(crate) Terms);

/// A pairing as it is stored. It is a type apart so that no other crate can serialise the key.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Terms {
    /// New with each change, so that a status can say which pairing it is about.
    pub(crate) id: String,
    pub(crate) hub: Server,
    pub(crate) key: String,
    pub(crate) projects: Vec<String>,
}

impl Pairing {
    /// The pairing of `home`, if it has one. It blocks.
    pub fn of(home: &Home) -> Result<Option<Self>, Error> {
        Ok(folder::read(home, FILE)?.map(Self))
    }

    /// The hub's URL.
    pub fn hub(&self) -> String {
        self.0.hub.to_string()
    }

    /// Whether `url` names its hub.
    pub fn is_with(&self, url: &str) -> Result<bool, Error> {
        Ok(self.0.hub == url.parse()?)
    }

    /// The projects, as absolute paths.
    pub fn projects(&self) -> &[String] {
        &self.0.projects
    }

    /// Asks the hub whether it still takes the key.
    pub async fn is_accepted(&self) -> Result<bool, Error> {
        match Hub::at(&self.0.hub).await?.is_paired(&self.0.key).await {
            Err(Error::Revoked) => Ok(false),
            other => other,
        }
    }

    /// Replaces the projects. A running link starts over if they differ.
    pub async fn with_projects(self, home: &Home, folders: &[PathBuf]) -> Result<Self, Error> {
        let projects = resolve(folders).await?;
        if projects == self.0.projects {
            return Ok(self);
        }
        Self::save(home, self.0.hub, self.0.key, projects).await
    }

    /// Deletes the key, which ends a running link. It blocks. The hub still lists the machine until
    /// the key is [surrendered](Self::surrender).
    pub fn forget(&self, home: &Home) -> Result<(), Error> {
        folder::remove(home, FILE)?;
        folder::sync(home)
    }

    /// Has the hub revoke the key and drop the machine.
    pub async fn surrender(self) -> Result<(), Error> {
        match Hub::at(&self.0.hub).await?.unpair(&self.0.key).await {
            Err(Error::Revoked) => Ok(()),
            other => other,
        }
    }

    async fn save(
        home: &Home,
        hub: Server,
        key: String,
        projects: Vec<String>,
    ) -> Result<Self, Error> {
        let terms = Terms { id: random_text().map_err(Error::System)?, hub, key, projects };
        let home = home.clone();
        blocking(move || {
            folder::write(&home, FILE, &terms)?;
            folder::sync(&home)?;
            Ok(Self(terms))
        })
        .await
    }
}

impl fmt::Debug for Pairing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pairing").field("hub", &self.hub()).finish_non_exhaustive()
    }
}

/// A pairing that waits for a phone to confirm its code.
#[derive(Debug)]
pub struct Offer {
    hub: Hub,
    offer: PairOffer,
    projects: Vec<String>,
}

impl Offer {
    /// Asks the hub at `url` for a code, under this machine's host name.
    pub async fn request(url: &str, projects: &[PathBuf]) -> Result<Self, Error> {
        let hub = Hub::at(&url.parse()?).await?;
        let projects = resolve(projects).await?;
        let name = whoami::hostname().unwrap_or_else(|_| "machine".to_owned());
        let name = name.trim_end_matches(".local").chars().take(60).collect();
        Ok(Self { offer: hub.offer(name).await?, hub, projects })
    }

    /// Six digits to type into the app.
    pub fn code(&self) -> &str {
        &self.offer.code
    }

    /// A URL that opens the app with the code filled in.
    pub fn link(&self) -> &str {
        &self.offer.link
    }

    /// The projects, as absolute paths.
    pub fn projects(&self) -> &[String] {
        &self.projects
    }

    /// Waits for a phone to confirm, and then makes this the pairing of `home`.
    pub async fn confirmed(self, home: &Home) -> Result<Pairing, Error> {
        self.confirmed_unless(home, std::future::pending()).await
    }

    /// As [`confirmed`](Self::confirmed), but gives the code up if `interrupted` completes first, so
    /// that no phone is told that it has paired a machine which will never connect.
    pub async fn confirmed_unless(
        self,
        home: &Home,
        interrupted: impl Future<Output = ()>,
    ) -> Result<Pairing, Error> {
        let mut trouble = None;
        let confirmation = async {
            loop {
                trouble = match self.hub.is_paired(&self.offer.key).await {
                    Ok(true) => return Ok(()),
                    Err(Error::Revoked) => return Err(Error::Lapsed),
                    // The network may be back before the code lapses.
                    other => other.err(),
                };
                sleep(POLL).await;
            }
        };
        // The margin lets the hub have the last word on a code confirmed at the last moment.
        let life = Duration::from_secs(self.offer.expires_in_secs.min(3600) + 10);
        let outcome = tokio::select! {
            outcome = timeout(life, confirmation) => outcome,
            () = interrupted => {
                timeout(POLL * 4, self.hub.unpair(&self.offer.key)).await.ok();
                return Err(Error::Interrupted);
            }
        };
        outcome.map_err(|_| trouble.unwrap_or(Error::Lapsed))??;
        Pairing::save(home, self.hub.server, self.offer.key, self.projects).await
    }
}

async fn resolve(folders: &[PathBuf]) -> Result<Vec<String>, Error> {
    let folders = folders.to_vec();
    blocking(move || {
        let mut projects = Vec::new();
        for folder in folders {
            let project =
                real_path(&folder).map_err(|reason| Error::Project { path: folder, reason })?;
            if !projects.contains(&project) {
                projects.push(project);
            }
        }
        Ok(projects)
    })
    .await
}

/// A folder as OpenCode names it: with no symbolic links, and none of Windows' verbatim prefixes.
fn real_path(folder: &Path) -> Result<String, String> {
    let path = folder.canonicalize().map_err(|error| error.to_string())?;
    if !path.is_dir() {
        return Err("it is not a folder".to_owned());
    }
    let text = path.to_str().ok_or("its path is not Unicode")?;
    Ok(match text.strip_prefix(r"\\?\UNC\") {
        Some(share) => format!(r"\\{share}"),
        None => text.strip_prefix(r"\\?\").unwrap_or(text).to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::releases;

    #[test]
    fn a_pairing_of_the_first_release_is_read_and_written_alike() {
        let (_folder, home) = releases::home("0.1.0");
        let pairing = Pairing::of(&home).unwrap().unwrap();
        assert_eq!(pairing.hub(), "https://hub.example");
        assert_eq!(pairing.0.key, "0123456789abcdef".repeat(4));
        assert_eq!(pairing.projects(), ["/code/app", "/code/café"]);
        releases::assert_rewritten_alike::<Terms>(&home, FILE);
    }
}
