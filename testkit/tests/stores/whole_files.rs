//! A file that is stored whole goes to the store straight from its document, without the lock.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use stash_engine::provider::Provider;
use stash_engine::{Edit, Progress, ProgressEvent, SyncOptions};
use stash_provider_git::GitProvider;
use stash_provider_object::DirProvider;

use crate::machine::Machine;
use crate::machine::noise;

/// Syncs a photo and a note, and runs `event` once the push has been gathered. Returns what a
/// machine that joins then reads as the photo.
async fn photo_after(provider: Arc<dyn Provider>, event: fn(&Machine)) -> Option<Vec<u8>> {
    let (scratch, photo) = (tempfile::tempdir().unwrap(), "photo.jpg".parse().unwrap());
    let key = format!("{}:{}", provider.about().prefix, scratch.path().join("remote").display());
    let (a, b) = (Arc::new(Machine::new(provider.clone(), &[])), Machine::new(provider, &[]));
    a.create(&key).await;
    a.stash().write(&photo, &Edit::Content(noise(1, 100_000))).unwrap();
    a.write("note.md", "text");

    let (writer, once) = (a.clone(), std::sync::Once::new());
    let mut options = SyncOptions::default();
    options.progress = Progress::new(move |step| {
        if matches!(step, ProgressEvent::Step { stage: "Sending", .. }) {
            once.call_once(|| event(&writer));
        }
    });
    a.stash().sync(&options).await.unwrap();
    b.join(&key).await;
    assert_eq!(b.stash().read(&"note.md".parse().unwrap()).unwrap().content, b"text");
    b.stash().read(&photo).ok().map(|file| file.content)
}

fn document_of_photo(machine: &Machine) -> PathBuf {
    let documents = fs::read_dir(machine.home.path().join("notes/docs")).unwrap();
    documents.map(|it| it.unwrap().path()).max_by_key(|it| it.metadata().unwrap().len()).unwrap()
}

fn providers() -> [Arc<dyn Provider>; 2] {
    [Arc::new(DirProvider), Arc::new(GitProvider)]
}

#[tokio::test]
async fn a_file_that_is_replaced_during_a_push_goes_as_it_was() {
    for provider in providers() {
        let replace = |machine: &Machine| machine.write("photo.jpg", "other");
        assert_eq!(photo_after(provider, replace).await, Some(noise(1, 100_000)));
    }
}

#[tokio::test]
async fn a_document_that_decays_or_vanishes_during_a_push_is_not_sent_and_stops_no_other() {
    let decay = |machine: &Machine| {
        let path = document_of_photo(machine);
        let (mut bytes, time) = (fs::read(&path).unwrap(), path.metadata().unwrap().modified());
        bytes[50_000] ^= 1;
        fs::write(&path, bytes).unwrap();
        fs::File::options().write(true).open(path).unwrap().set_modified(time.unwrap()).unwrap();
    };
    let vanish = |machine: &Machine| fs::remove_file(document_of_photo(machine)).unwrap();
    for provider in providers() {
        assert_eq!(photo_after(provider.clone(), decay).await, None);
        assert_eq!(photo_after(provider, vanish).await, None);
    }
}
