//! A store reads a content when it is about to send it, and so holds only a few at a time.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use stash_engine::provider::RemoteErrorKind::Rejected;
use stash_engine::provider::{Content, Context, Provider, Push, Remote, Store};
use stash_provider_git::GitProvider;
use stash_provider_github::GitHubProvider;
use stash_provider_object::DirProvider;
use stash_testkit::github::FakeGitHub;

use crate::machine::noise;

const MIB: usize = 1 << 20;

async fn create(provider: impl Provider, location: &str, context: &Context) -> Arc<dyn Store> {
    let Remote::Store(store) = provider.open(location, context).unwrap() else { panic!() };
    store.create().await.unwrap();
    store
}

/// Pushes `count` contents of `size` bytes, and returns the most that were held at once. A content
/// counts as held from its last reading until it is among the `sent` that have left the store.
async fn most_held(
    store: &dyn Store,
    count: usize,
    size: usize,
    sent: impl Fn() -> usize + Send + Sync + 'static,
) -> usize {
    let (sent, sent_at_reading) = (Arc::new(sent), Arc::new(Mutex::new(vec![0; count])));
    let mut push = Push::default();
    for n in 0..count {
        let (sent, sent_at_reading) = (sent.clone(), sent_at_reading.clone());
        let content = Content::new(size as u64, move || {
            sent_at_reading.lock().unwrap()[n] = sent();
            // Only the start is noise, which spares time where the rest is not compressed.
            let mut bytes = noise(n, size.min(MIB));
            bytes.extend_from_slice(&vec![0; size - bytes.len()]);
            Ok(bytes)
        });
        push.put.insert(format!("docs/{n:026}.automerge"), content);
    }
    let pushed = store.push(None, &push).await.unwrap();
    assert_eq!(store.list(&pushed.revision).await.unwrap().len(), count);

    let mut sent = sent_at_reading.lock().unwrap().clone();
    sent.sort_unstable();
    (1_usize..).zip(sent).map(|(read, sent)| read.saturating_sub(sent)).max().unwrap()
}

/// The size of all files at any depth. One that vanishes meanwhile has none.
fn bytes_under(path: &Path) -> usize {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len() as usize),
    }
}

/// `s3:` is the same store over another bucket.
#[tokio::test]
async fn dir_holds_sixteen_small_contents_or_two_large_ones() {
    for (count, size, most) in [(64, 64 << 10, 16), (5, 12 * MIB, 2)] {
        let scratch = tempfile::tempdir().unwrap();
        let (remote, cache) = (scratch.path().join("remote"), scratch.path().join("cache"));
        let store = create(DirProvider, remote.to_str().unwrap(), &Context::new(cache)).await;
        let objects = remote.join("objects");
        let sent = move || fs::read_dir(&objects).map_or(0, Iterator::count);
        let held = most_held(&*store, count, size, sent).await;
        assert!(held <= most, "{held} of {count}");
    }
}

#[tokio::test]
async fn git_feeds_its_import_as_it_reads() {
    let scratch = tempfile::tempdir().unwrap();
    let (remote, cache) = (scratch.path().join("remote"), scratch.path().join("cache"));
    let store = create(GitProvider, remote.to_str().unwrap(), &Context::new(&cache)).await;
    let held = most_held(&*store, 16, MIB, move || bytes_under(&cache) / MIB).await;
    // The rest are in the channel, the pipe, and git's own buffers.
    assert!(held <= 6, "{held} of 16");
}

#[tokio::test]
async fn github_holds_what_one_call_carries() {
    let (github, cache) = (Arc::new(FakeGitHub::start().await), tempfile::tempdir().unwrap());
    let store = create(GitHubProvider, "owner/notes", &github.context(cache.path())).await;
    github.keep_bodies();
    let total = Mutex::new(0);
    let sent = move || {
        let mut total = total.lock().unwrap();
        for body in github.take_log().into_iter().filter_map(|exchange| exchange.request) {
            let additions = &body["variables"]["input"]["fileChanges"]["additions"];
            *total += additions.as_array().map_or(0, Vec::len);
        }
        *total
    };
    assert_eq!(most_held(&*store, 8, MIB, sent).await, 2);
}

#[tokio::test]
async fn dir_refuses_a_content_that_changes_between_readings() {
    let scratch = tempfile::tempdir().unwrap();
    let (remote, cache) = (scratch.path().join("remote"), scratch.path().join("cache"));
    let store = create(DirProvider, remote.to_str().unwrap(), &Context::new(cache)).await;
    let (mut push, reads) = (Push::default(), AtomicUsize::new(0));
    let content = Content::new(100, move || Ok(noise(reads.fetch_add(1, Relaxed), 100)));
    push.put.insert("structure.automerge".into(), content);
    assert_eq!(store.push(None, &push).await.unwrap_err().kind(), Rejected);
    assert_eq!(store.head(None).await.unwrap(), None);
}
