//! What is particular to a remote in a folder.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use stash_engine::provider::RemoteErrorKind::{NotFound, Rejected};
use stash_engine::provider::{Context, Provider, Store};
use stash_provider_object::DirProvider;
use stash_testkit::conformance::Fixture;
use tempfile::{TempDir, tempdir};

use crate::{batch, open};

stash_testkit::conformance!(fixture);

pub(crate) fn fixture() -> Fixture {
    let scratch = tempdir().unwrap();
    let folder = scratch.path().join("not yet/100%20 caf\u{e9} #1");
    Fixture::new(DirProvider, folder.to_str().unwrap()).keep(scratch)
}

/// A store in the folder `remote` of `scratch`.
fn store_in(scratch: &TempDir) -> Arc<dyn Store> {
    let context = Context::new(scratch.path().join("cache"));
    open(DirProvider, scratch.path().join("remote").to_str().unwrap(), &context)
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

async fn locate(answer: &str) -> String {
    DirProvider.locate(answer, &Context::new("unused")).await.unwrap()
}

#[tokio::test]
async fn a_typed_path_is_made_absolute_and_tidy() {
    let (here, home) = (std::env::current_dir().unwrap(), std::env::home_dir().unwrap());
    assert_eq!(Path::new(&locate("./a//b/").await).as_os_str(), here.join("a").join("b"));
    assert_eq!(Path::new(&locate("missing/../a").await), here.join("a"));
    assert_eq!(Path::new(&locate("~/a").await), home.join("a"));
    assert_eq!(Path::new(&locate("a/~").await), here.join("a/~"));
}

#[tokio::test]
async fn a_path_that_could_mean_several_folders_is_refused() {
    let context = Context::new("unused");
    assert_eq!(DirProvider.locate("~someone/a", &context).await.unwrap_err().kind(), Rejected);
    assert_eq!(DirProvider.open("relative", &context).unwrap_err().kind(), Rejected);
}

#[cfg(windows)]
#[test]
fn a_share_without_a_drive_letter_is_refused() {
    let error = DirProvider.open(r"\\server.invalid\share\notes", &Context::new("unused"));
    assert!(error.unwrap_err().to_string().contains("drive letter"));
}

#[tokio::test]
async fn a_bare_mount_point_is_not_found_and_is_left_bare() {
    let scratch = tempdir().unwrap();
    let (store, remote) = (store_in(&scratch), scratch.path().join("remote"));
    store.create().await.unwrap();
    let last = store.publish(None, &batch(&*store, "first")).await.unwrap();

    fs::rename(&remote, scratch.path().join("unplugged")).unwrap();
    fs::create_dir(&remote).unwrap();
    let error = store.head(Some(&last)).await.unwrap_err();
    assert_eq!(error.kind(), NotFound);
    assert!(error.to_string().contains("mounted"), "{error}");
    let published = store.publish(Some(&last), &batch(&*store, "second")).await;
    assert_eq!(published.unwrap_err().kind(), NotFound);

    fs::remove_dir(&remote).unwrap();
    fs::rename(scratch.path().join("unplugged"), &remote).unwrap();
    assert_eq!(store.head(Some(&last)).await.unwrap(), Some(last));
}

#[tokio::test]
async fn delete_removes_only_what_stash_put_there() {
    let scratch = tempdir().unwrap();
    let (store, remote) = (store_in(&scratch), scratch.path().join("remote"));
    store.create().await.unwrap();
    for theirs in ["notes.txt", "manifests/1", "objects/chair.obj", "objects/take#2"] {
        fs::create_dir_all(remote.join(theirs).parent().unwrap()).unwrap();
        fs::write(remote.join(theirs), "theirs").unwrap();
    }
    store.publish(None, &batch(&*store, "first")).await.unwrap();
    store.delete().await.unwrap();

    assert_eq!(names(&remote), ["manifests", "notes.txt", "objects"]);
    assert_eq!(names(&remote.join("manifests")), ["1"]);
    assert_eq!(names(&remote.join("objects")), ["chair.obj", "take#2"]);
}

#[tokio::test]
async fn a_folder_of_peoples_files_is_refused_and_left_as_it_is() {
    let scratch = tempdir().unwrap();
    let (store, remote) = (store_in(&scratch), scratch.path().join("remote"));
    fs::create_dir_all(remote.join("lost+found")).unwrap();
    for name in [".DS_Store", "letter.txt"] {
        fs::write(remote.join(name), "theirs").unwrap();
    }
    let error = store.create().await.unwrap_err();
    assert!(error.kind() == Rejected && error.to_string().contains("stash link"), "{error}");
    assert_eq!(names(&remote), [".DS_Store", "letter.txt", "lost+found"]);
    fs::remove_file(remote.join("letter.txt")).unwrap();
    store.create().await.unwrap();
}

#[tokio::test]
async fn delete_leaves_no_trace_of_a_folder_of_its_own() {
    let scratch = tempdir().unwrap();
    let (store, remote) = (store_in(&scratch), scratch.path().join("remote"));
    store.create().await.unwrap();
    store.publish(None, &batch(&*store, "first")).await.unwrap();
    fs::write(remote.join(format!("objects/{}.0#1", "a".repeat(64))), "half writ").unwrap();
    store.delete().await.unwrap();
    assert!(!remote.exists());
}

#[tokio::test]
async fn a_file_in_place_of_the_folder_is_refused_and_kept() {
    let scratch = tempdir().unwrap();
    fs::write(scratch.path().join("remote"), "theirs").unwrap();
    assert_eq!(store_in(&scratch).create().await.unwrap_err().kind(), Rejected);
    assert_eq!(fs::read(scratch.path().join("remote")).unwrap(), b"theirs");
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_folder_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = tempdir().unwrap();
    store_in(&scratch).create().await.unwrap();
    let mode = fs::metadata(scratch.path().join("remote")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_clients_write_at_once_with_nothing_lost_and_none_starved() {
    let scratch = tempdir().unwrap();
    crate::crowd::writes_at_once(8, &format!("dir:{}", scratch.path().display()), [].into()).await;
}
