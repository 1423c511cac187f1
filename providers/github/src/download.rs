//! Reads blobs: a few one by one, many from an archive of the commit.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};

use flate2::read::GzDecoder;
use stash_engine::provider::{Listing, Objects, RemoteError, RemoteResult};
use stash_repository::{ObjectId, Tree};

use crate::api::{Reply, Request};
use crate::cache;
use crate::store::GitHubStore;

/// A read returns once it holds this much, and the engine asks again for the rest.
const MAX_BYTES_HELD: u64 = 128 << 20;
/// An archive takes two requests, and GitHub time to build.
const FEW_BLOBS: usize = 4;
/// So many requests would dent the hourly limit, however large the archive.
const MANY_BLOBS: usize = 300;
/// Between the two, a request saved is worth downloading this much.
const BYTES_PER_REQUEST: u64 = 256 << 10;

/// A commit's tarball, in a file that vanishes with its handle.
pub(crate) struct Archive {
    commit: ObjectId,
    /// `None` when it has nothing more to give.
    file: Option<File>,
}

/// The name that the engine asked by and the expected blob, for each path.
type Wanted = HashMap<String, (String, ObjectId)>;

impl GitHubStore {
    /// Reads what `wanted` names, at the paths that `path_of` gives. Bytes that do not match their
    /// id are left out.
    pub(crate) async fn download(
        &self,
        commit: ObjectId,
        wanted: &Listing,
        path_of: fn(&str) -> String,
    ) -> RemoteResult<Objects> {
        if let Some(error) = self.pass().interruption.take() {
            return Err(error);
        }
        let ids = wanted.iter().filter_map(|(name, id)| Some((name, id.parse().ok()?)));
        let ids: Vec<(&String, ObjectId)> = ids.collect();

        if let Some(file) = self.archive(commit, ids.len()).await? {
            let paths = ids.iter().map(|&(name, id)| (path_of(name), (name.clone(), id))).collect();
            let (found, file) = cache::blocking(move || (extract(&file, &paths), file)).await?;
            // Kept only for the rest of this read, as an open file pins its folder on Windows.
            let file = (!found.is_empty()).then_some(file);
            self.pass().archive = (found.len() < ids.len()).then_some(Archive { commit, file });
            if !found.is_empty() {
                return Ok(found);
            }
        }

        let (mut found, mut held) = (Objects::new(), 0);
        for (name, id) in ids {
            let request = Request::get(self.route(&format!("git/blobs/{id}")));
            match self.fetch(&request.accept("application/vnd.github.raw+json")).await {
                Ok(Reply { body, .. }) if ObjectId::of_blob(&body) == id => {
                    held += body.len() as u64;
                    found.insert(name.clone(), body);
                }
                Ok(_) => tracing::warn!(name, "GitHub sent bytes that do not match their id"),
                Err(error) if found.is_empty() => return Err(error),
                Err(error) => {
                    self.pass().interruption = Some(error);
                    break;
                }
            }
            if held >= MAX_BYTES_HELD {
                break;
            }
        }
        Ok(found)
    }

    /// The commit's archive, if it is at hand or is the cheaper way to `count` blobs.
    async fn archive(&self, commit: ObjectId, count: usize) -> RemoteResult<Option<File>> {
        if let Some(archive) = self.pass().archive.as_mut().filter(|held| held.commit == commit) {
            return Ok(archive.file.take());
        }
        if count <= FEW_BLOBS || !is_worth_an_archive(count, &self.snapshot(commit).await?.tree) {
            return Ok(None);
        }
        let no_room = |error: io::Error| {
            RemoteError::rejected(format!("Cannot save a download in {:?}: {error}", self.cache))
        };
        std::fs::create_dir_all(&self.cache).map_err(no_room)?;
        let mut file = tempfile::tempfile_in(&self.cache).map_err(no_room)?;
        let request = Request::get(self.route(&format!("tarball/{commit}")));
        let save = |chunk: &[u8]| file.write_all(chunk).map_err(no_room);
        let mut reply = self.client.stream(&request, save).await?;
        match reply.status.as_u16() {
            200 => Ok(Some(file)),
            // The blobs may be there all the same.
            404 => Ok(None),
            _ => {
                file.rewind().map_err(no_room)?;
                file.take(64 << 10).read_to_end(&mut reply.body).map_err(no_room)?;
                Err(self.error(&reply))
            }
        }
    }
}

fn is_worth_an_archive(count: usize, tree: &Tree) -> bool {
    let sizes = tree.iter().filter_map(|(_, entry)| entry.size);
    count >= MANY_BLOBS || sizes.fold(0, u64::saturating_add) <= count as u64 * BYTES_PER_REQUEST
}

/// The wanted members that are intact, since `.gitattributes` can drop or alter any of them.
fn extract(mut file: &File, wanted: &Wanted) -> Objects {
    let mut found = Objects::new();
    let mut scan = || -> io::Result<()> {
        file.rewind()?;
        let mut held = 0;
        for member in tar::Archive::new(GzDecoder::new(file)).entries()? {
            let member = member?;
            let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let Some((name, id)) = path.split_once('/').and_then(|(_top, path)| wanted.get(path))
            else {
                continue;
            };
            let mut bytes = Vec::new();
            held += member.take(MAX_BYTES_HELD).read_to_end(&mut bytes)? as u64;
            if ObjectId::of_blob(&bytes) == *id {
                found.insert(name.clone(), bytes);
            }
            if found.len() == wanted.len() || held >= MAX_BYTES_HELD && !found.is_empty() {
                break;
            }
        }
        Ok(())
    };
    if let Err(error) = scan() {
        tracing::warn!(%error, "GitHub's archive is damaged, so the rest is fetched file by file");
    }
    found
}
