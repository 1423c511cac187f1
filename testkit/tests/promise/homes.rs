//! The home: its settings, its neighbours, and the life of a stash.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use stash_engine::{Error, Home, JoinOptions, Progress, SyncOptions};
use stash_provider_memory::MemoryProvider;

use crate::damage::tamper;
use crate::peer::{Peer, files, new_key, notes, options, pair, path, settle, store};

fn with_config(
    config: &[u8],
    variables: &[(&str, &str)],
) -> Result<Arc<stash_engine::Settings>, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), config).unwrap();
    let mut options = stash_engine::HomeOptions::default();
    options.variables = files(variables);
    Home::open(&folder, options).map(|home| home.settings()).map_err(|error| error.to_string())
}

#[test]
fn variables_beat_the_file_which_beats_the_defaults() {
    let config =
        br#"{"daemon": {"port": 1, "token": null}, "sync": {"on_call": false}, "theirs": [1]}"#;
    let settings =
        with_config(config, &[("USER", "ada"), ("STASH_DAEMON__PORT", "2"), ("STASH_HOME", "x")])
            .unwrap();
    assert_eq!((settings.author.as_str(), settings.daemon.port), ("ada", 2));
    assert_eq!((settings.sync.on_call, settings.sync.interval_secs), (false, 30));
}

#[test]
fn the_settings_file_is_read_as_editors_save_it() {
    let utf16: Vec<u8> =
        "\u{feff}{\"author\": \"é\"}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for config in ["\u{feff}{\r\n\"author\": \"é\"\r\n}\r\n".as_bytes(), &utf16] {
        assert_eq!(with_config(config, &[]).unwrap().author, "é");
    }
    assert_eq!(with_config(b" \n", &[]).unwrap().daemon.port, 32847);
}

#[test]
fn a_bad_setting_is_named_and_its_value_is_not() {
    let error = with_config(b"", &[("STASH_DAEMON__PORT", "secret")]).unwrap_err();
    assert_eq!(
        error,
        "Bad setting in STASH_DAEMON__PORT: daemon.port must be a port number, up to 65535"
    );
    let error = with_config(br#"{"daemon": "secret"}"#, &[]).unwrap_err();
    assert!(error.ends_with("config.json: daemon must be an object"), "{error}");
    assert!(with_config(b"{\n\"a\": 1\n\"b\"}", &[]).unwrap_err().contains("line 3"));
}

#[tokio::test]
async fn another_programs_things_are_left_alone() {
    let a = Peer::local();
    let root = a.home.path();
    fs::write(root.join("config.json"), r#"{"theirs": {"a": 1}, "memory": {"kept": true}}"#)
        .unwrap();
    for (folder, meta) in [("plain", None), ("json", Some("{\"v\": 1}")), ("yaml", Some("v: 1"))] {
        fs::create_dir(root.join(folder)).unwrap();
        meta.inspect(|meta| fs::write(root.join(folder).join("meta.json"), meta).unwrap());
        let name = folder.parse().unwrap();
        assert!(matches!(a.home.create(&name), Err(Error::NameTaken(_))));
        assert!(matches!(a.home.delete(&name).await, Err(Error::StashNotFound(_))));
        assert_eq!(fs::read_dir(root.join(folder)).unwrap().count(), usize::from(meta.is_some()));
    }
    assert_eq!(a.home.names().unwrap(), [notes()]);

    a.home
        .authenticate("memory", &BTreeMap::from([("token".to_owned(), " t\n".to_owned())]))
        .await
        .unwrap();
    let saved: serde_json::Value =
        serde_json::from_slice(&fs::read(root.join("config.json")).unwrap()).unwrap();
    assert_eq!(
        saved,
        serde_json::json!({"theirs": {"a": 1}, "memory": {"kept": true, "token": "t"}})
    );
    #[cfg(unix)]
    for (path, mode) in [(root.to_owned(), 0o700), (root.join("config.json"), 0o600)] {
        assert_eq!(
            std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).unwrap()) & 0o777,
            mode
        );
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let (a, b) = pair(&[("f", "text")]).await;
    tamper(&a, &[("format", Some(b"3\n"))]).await;
    let head = store(&a.key()).head(None).await.unwrap();
    a.write("f", "changed");
    assert!(matches!(
        a.stash.sync(&SyncOptions::default()).await,
        Err(Error::NewerFormat { found: 3, .. })
    ));
    assert_eq!(store(&a.key()).head(None).await.unwrap(), head);

    let meta = b.folder().join("meta.json");
    fs::write(&meta, fs::read_to_string(&meta).unwrap().replace("\"format\": 1", "\"format\": 20"))
        .unwrap();
    assert!(matches!(b.stash.read(&path("f")), Err(Error::NewerFormat { found: 20, .. })));
}

#[tokio::test]
async fn a_failed_join_or_create_leaves_nothing_behind() {
    let (a, _) = pair(&[("f", "text")]).await;
    let (folder, missing, empty) = (tempfile::tempdir().unwrap(), new_key(), new_key());
    store(&empty).create().await.unwrap();
    let (home, join) = (Home::open(&folder, options("B")).unwrap(), JoinOptions::default());
    assert!(matches!(home.join(&notes(), &missing, &join).await, Err(Error::Remote(_))));
    assert!(matches!(home.join(&notes(), &empty, &join).await, Err(Error::RemoteEmpty(_))));
    assert!(matches!(
        home.create_with_remote(&notes(), &a.key(), &Progress::default()).await,
        Err(Error::RemoteInUse(_))
    ));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn a_stash_moves_to_another_remote_with_its_history_and_never_into_a_strangers() {
    let ((a, b), (stranger, _)) = (pair(&[("f", "one\n")]).await, pair(&[("theirs", "x")]).await);
    let (first, key, quiet) = (a.version("f"), new_key(), Progress::default());
    b.append("f", "only at the old remote\n");
    b.sync().await;
    assert!(matches!(
        a.home.connect(&notes(), &stranger.key(), &quiet).await,
        Err(Error::RemoteInUse(_))
    ));
    a.home.connect(&notes(), &key, &quiet).await.unwrap();
    let c = a.join("C").await;
    assert_eq!((c.key(), c.read("f")), (key.clone(), "one\nonly at the old remote\n".to_owned()));
    assert_eq!(c.stash.read_at(&path("f"), &first).unwrap().content, b"one\n");
    b.home.connect(&notes(), &key, &quiet).await.unwrap();
    settle(&[&a, &b, &c]).await;
}

#[cfg(unix)]
#[tokio::test]
async fn an_open_handle_notices_that_its_stash_was_deleted_and_made_again() {
    let a = Peer::local();
    a.write("old", "x");
    let other = a.reopened();
    other.home.delete(&notes()).await.unwrap();
    assert_eq!(a.stash.list(None).unwrap_err().to_string(), "Stash not found: notes");
    other.home.create(&notes()).unwrap();
    a.write("new", "y");
    assert_eq!(other.reopened().files(), files(&[("new", "y")]));
}

#[test]
fn a_prefix_belongs_to_one_provider_and_an_unknown_one_lists_them() {
    let registry =
        options("A").registry.with(std::sync::Arc::new(stash_provider_git::GitProvider)).unwrap();
    assert_eq!(
        registry.get("ftp").err().unwrap().to_string(),
        "Unknown provider \"ftp\"; keys look like git:URL"
    );
    assert!(matches!(
        registry.with(Arc::new(MemoryProvider)),
        Err(Error::DuplicateProvider("memory"))
    ));
}

#[tokio::test]
async fn another_stash_at_the_same_key_is_merged_only_on_purpose() {
    let (a, _) = pair(&[("private", "x")]).await;
    let (key, quiet) = (a.key(), Progress::default());
    store(&key).delete().await.unwrap();
    let stranger = Peer::local();
    stranger.write("theirs", "y");
    stranger.home.connect(&notes(), &key, &quiet).await.unwrap();

    let error = a.stash.sync(&SyncOptions::default()).await.unwrap_err().to_string();
    assert!(error.contains("now holds another stash"), "{error}");
    assert!(!a.folder().join(stranger.object("theirs")).exists());
    stranger.sync().await;
    assert_eq!((a.files().len(), stranger.files().len()), (1, 1));
    a.home.connect(&notes(), &key, &quiet).await.unwrap();
    assert_eq!(settle(&[&a, &stranger]).await.len(), 2);
}

#[tokio::test]
async fn a_file_named_like_a_temporary_one_survives_a_linked_folder() {
    let (a, folder) = (Peer::local(), tempfile::tempdir().unwrap());
    a.write(".stash-tmp-link-1", "x");
    a.stash.link(folder.path(), &Progress::default()).await.unwrap();
    a.sync().await;
    assert_eq!(a.read(".stash-tmp-link-1"), "x");
}

#[tokio::test]
async fn a_remote_that_holds_this_stash_is_accepted_with_no_file_in_common() {
    let (a, b) = pair(&[("old", "x")]).await;
    let (key, quiet) = (crate::peer::new_key(), Progress::default());
    a.home.connect(&notes(), &key, &quiet).await.unwrap();
    a.remove("old");
    a.write("new", "y");
    a.sync().await;
    b.home.connect(&notes(), &key, &quiet).await.unwrap();
    assert_eq!(settle(&[&a, &b]).await, crate::peer::files(&[("new", "y")]));
}
