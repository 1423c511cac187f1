//! The `dir:` and `s3:` providers, through their public interface.
#![cfg(test)]

mod credentials;
mod crowd;
mod dir;
mod hasty;
mod minio;
mod s3;
mod simulation;

use std::sync::Arc;

use stash_engine::provider::{Batch, Context, Object, Provider, Remote, Store};

fn open(provider: impl Provider, location: &str, context: &Context) -> Arc<dyn Store> {
    match provider.open(location, context).unwrap() {
        Remote::Store(store) => store,
        other => panic!("{other:?}"),
    }
}

fn batch(store: &dyn Store, text: &str) -> Batch {
    let mut batch = Batch::default();
    batch.put.push(Object::new(store, "structure.automerge", text.into()));
    batch
}
