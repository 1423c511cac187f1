//! The parts of a push, as a client sends them. They wait in spools, so that one who never
//! finishes holds little memory.

use std::io;
use std::path::Path;

use stash_engine::provider::{Content, Push, RemoteError, RemoteResult};

use super::spool::{IN_MEMORY, Spool};
use crate::protocol::{MAX_OBJECT, Request};
use crate::wire::{Wire, malformed};

/// The most uploads, and the most names, in one push.
const MAX_NAMES: usize = 500_000;

/// The most bytes in a name or a fingerprint.
const MAX_NAME: usize = 128;

/// The uploads since the last publish that succeeded.
pub(super) struct Uploads {
    bytes: Spool,
    /// Where each starts, and where the last ends.
    bounds: Vec<u64>,
}

impl Uploads {
    pub(super) fn new(scratch: &Path) -> Self {
        Self { bytes: Spool::new(scratch), bounds: vec![0] }
    }

    pub(super) async fn receive(&mut self, wire: &mut Wire, size: u64) -> io::Result<()> {
        if size > MAX_OBJECT || self.bounds.len() > MAX_NAMES {
            return Err(malformed("a push is too large"));
        }
        let end = self.bytes.len() + size;
        while self.bytes.len() < end {
            let piece = wire.receive_bytes((end - self.bytes.len()).min(IN_MEMORY as u64)).await?;
            self.bytes.append(piece).await.map_err(io::Error::other)?;
        }
        self.bounds.push(end);
        Ok(())
    }

    pub(super) fn contents(&self) -> Vec<Content> {
        self.bounds.windows(2).map(|it| self.bytes.content(it[0]..it[1])).collect()
    }
}

/// The `Put` and `Remove` requests for the next publish, as JSON.
pub(super) struct Steps {
    json: Spool,
    count: usize,
}

impl Steps {
    pub(super) fn new(scratch: &Path) -> Self {
        Self { json: Spool::new(scratch), count: 0 }
    }

    pub(super) async fn add(&mut self, step: &Request, uploads: &Uploads) -> io::Result<()> {
        let is_short = |text: &String| text.len() <= MAX_NAME;
        let is_valid = match step {
            Request::Put { name, upload, after } => {
                *upload < uploads.bounds.len() - 1 && after.iter().chain([name]).all(is_short)
            }
            Request::Remove { name } => is_short(name),
            _ => false,
        };
        self.count += 1;
        if !is_valid || self.count > MAX_NAMES {
            return Err(malformed("a push is too large, or names no upload"));
        }
        self.json.append(serde_json::to_vec(step)?).await.map_err(io::Error::other)
    }

    /// It may wait for the disk.
    pub(super) fn into_push(self, uploads: &[Content]) -> RemoteResult<Push> {
        let (json, mut push) = (self.json.content(0..self.json.len()).read()?, Push::default());
        let lost = || RemoteError::network("The hub lost a part of the push");
        for step in serde_json::Deserializer::from_slice(&json).into_iter() {
            match step.map_err(|_| lost())? {
                Request::Put { name, upload, after } => {
                    push.append_to.extend(after.map(|after| (name.clone(), after)));
                    push.put.insert(name, uploads.get(upload).ok_or_else(lost)?.clone());
                }
                Request::Remove { name } => push.remove.push(name),
                _ => return Err(lost()),
            }
        }
        Ok(push)
    }
}
