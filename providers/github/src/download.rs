//! Reads blobs: a few one by one, many from an archive of the commit.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use flate2::read::GzDecoder;
use stash_engine::provider::{Listing, Objects, RemoteError, RemoteResult};
use stash_repository::{ObjectId, Tree};

use crate::api::{Reply, Request};
use crate::cache;
use crate::store::GitHubStore;

/// A read returns once it holds this much, and the engine asks again for the rest.
const MAX_BYTES_HELD: u64 = 16 << 20;
/// Above any document that Stash writes.
const MAX_MEMBER: u64 = 128 << 20;
/// An archive takes two requests, and GitHub time to build.
const FEW_BLOBS: usize = 4;
/// So many requests would dent the hourly limit, however large the archive.
const MANY_BLOBS: usize = 300;
/// Between the two, a request saved is worth downloading this much.
const BYTES_PER_REQUEST: u64 = 256 << 10;

/// What has been unpacked of a commit's tarball and not yet read.
pub(crate) struct Archive {
    commit: ObjectId,
    /// `None` when it has nothing more to give.
    members: Option<Members>,
}

/// Blobs, one after another in a file that vanishes with its handle.
struct Members {
    file: File,
    /// The start and the length of each, by the name that the engine asked by.
    places: BTreeMap<String, (u64, usize)>,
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

        if let Some(mut members) = self.members(commit, &ids, path_of).await? {
            let wanted = wanted.clone();
            let (found, members) =
                cache::blocking(move || (members.take(&wanted), members)).await?;
            // Kept only for the rest of this read, as an open file pins its folder on Windows.
            let members = (!found.is_empty()).then_some(members);
            self.pass().archive = (found.len() < ids.len()).then_some(Archive { commit, members });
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

    /// The blobs of `ids` from the commit's archive, if it is at hand or is the cheaper way to them.
    ///
    /// It is unpacked once, since a tarball can be read only from its start.
    async fn members(
        &self,
        commit: ObjectId,
        ids: &[(&String, ObjectId)],
        path_of: fn(&str) -> String,
    ) -> RemoteResult<Option<Members>> {
        if let Some(archive) = self.pass().archive.as_mut().filter(|held| held.commit == commit) {
            return Ok(archive.members.take());
        }
        let Some(tarball) = self.tarball(commit, ids.len()).await? else { return Ok(None) };
        let paths = ids.iter().map(|&(name, id)| (path_of(name), (name.clone(), id))).collect();
        let file = self.scratch_file()?;
        cache::blocking(move || Some(Members::unpack(&tarball, &paths, file))).await
    }

    fn scratch_file(&self) -> RemoteResult<File> {
        let file =
            std::fs::create_dir_all(&self.cache).and_then(|()| tempfile::tempfile_in(&self.cache));
        file.map_err(|error| self.no_room(&error))
    }

    fn no_room(&self, error: &io::Error) -> RemoteError {
        RemoteError::rejected(format!("Cannot save a download in {:?}: {error}", self.cache))
    }

    /// The commit's tarball, if it is the cheaper way to `count` blobs.
    async fn tarball(&self, commit: ObjectId, count: usize) -> RemoteResult<Option<File>> {
        if count <= FEW_BLOBS || !is_worth_an_archive(count, &self.snapshot(commit).await?.tree) {
            return Ok(None);
        }
        let (mut file, no_room) = (self.scratch_file()?, |error| self.no_room(&error));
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

impl Members {
    /// Copies into `file` the wanted members that are intact, since `.gitattributes` can drop or
    /// alter any of them.
    fn unpack(mut tarball: &File, wanted: &Wanted, mut file: File) -> Self {
        let mut places = BTreeMap::new();
        let mut scan = || -> io::Result<()> {
            tarball.rewind()?;
            let mut bytes = Vec::new();
            for member in tar::Archive::new(GzDecoder::new(tarball)).entries()? {
                let member = member?;
                let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
                let Some((name, id)) =
                    path.split_once('/').and_then(|(_top, path)| wanted.get(path))
                else {
                    continue;
                };
                bytes.clear();
                member.take(MAX_MEMBER).read_to_end(&mut bytes)?;
                if ObjectId::of_blob(&bytes) == *id {
                    let start = file.stream_position()?;
                    file.write_all(&bytes)?;
                    places.insert(name.clone(), (start, bytes.len()));
                }
                if places.len() == wanted.len() {
                    break;
                }
            }
            Ok(())
        };
        if let Err(error) = scan() {
            tracing::warn!(%error, "GitHub's archive cannot be unpacked, so the rest is fetched file by file");
        }
        Self { file, places }
    }

    /// Takes out the next few of `wanted`. One that cannot be read back is left out.
    fn take(&mut self, wanted: &Listing) -> Objects {
        let (mut found, mut held) = (Objects::new(), 0);
        for name in wanted.keys() {
            let Some((start, length)) = self.places.remove(name) else { continue };
            let mut bytes = vec![0; length];
            let sought = self.file.seek(SeekFrom::Start(start));
            if sought.and_then(|_| self.file.read_exact(&mut bytes)).is_ok() {
                held += length as u64;
                found.insert(name.clone(), bytes);
            }
            if held >= MAX_BYTES_HELD {
                break;
            }
        }
        found
    }
}
