//! What a host can do to an encrypted remote, and what a wrong key does.

use std::path::Path;
use std::sync::Arc;

use stash_engine::provider::{Context, Objects, Provider, Push, Remote, Revision, Store};
use stash_engine::{Error, Progress, SyncOptions};
use stash_provider_git::GitProvider;
use stash_provider_memory::MemoryProvider;
use stash_testkit::conformance::unique_name;

use crate::machine::Machine;

const HEADER: &str = "encryption.json";

fn plain() -> Machine {
    Machine::new(Arc::new(MemoryProvider), &[])
}

/// A remote as its host has it.
struct Host {
    key: String,
    store: Arc<dyn Store>,
}

impl Host {
    fn new() -> Self {
        let name = unique_name();
        let Ok(Remote::Store(store)) = MemoryProvider.open(&name, &Context::new(Path::new("")))
        else {
            panic!("not a store")
        };
        Self { key: format!("memory:{name}"), store }
    }

    async fn head(&self) -> Revision {
        self.store.head(None).await.unwrap().unwrap()
    }

    async fn objects(&self) -> Objects {
        let head = self.head().await;
        self.store.read(&head, &self.store.list(&head).await.unwrap()).await.unwrap()
    }

    async fn set(&self, objects: Objects) {
        let mut push = Push::default();
        push.remove =
            self.objects().await.into_keys().filter(|it| !objects.contains_key(it)).collect();
        push.put = objects.into_iter().map(|(name, bytes)| (name, bytes.into())).collect();
        self.store.push(Some(&self.head().await), &push).await.unwrap();
    }
}

#[tokio::test]
async fn a_changed_swapped_or_stripped_object_is_an_error_that_changes_nothing() {
    type Tamper = fn(&mut Objects, &[String], &Objects);
    let tampers: [(&str, Tamper); 8] = [
        ("changed", |now, docs, _| now.get_mut(&docs[0]).unwrap()[30] ^= 1),
        ("swapped", |now, docs, _| {
            let [first, second] = [0, 1].map(|it| now[&docs[it]].clone());
            now.extend([(docs[0].clone(), second), (docs[1].clone(), first)]);
        }),
        ("older", |now, docs, old| drop(now.insert(docs[0].clone(), old[&docs[0]].clone()))),
        ("removed", |now, docs, _| drop(now.remove(&docs[0]))),
        ("no structure", |now, _, _| drop(now.remove("structure.automerge"))),
        ("no header", |now, _, _| drop(now.remove(HEADER))),
        ("old header", |now, _, old| drop(now.insert(HEADER.into(), old[HEADER].clone()))),
        ("format 1", |now, _, _| drop(now.insert("format".into(), b"1\n".into()))),
    ];
    for (what, tamper) in tampers {
        let (host, [ann, bob, cat]) = (Host::new(), [(); 3].map(|()| plain().encrypting()));
        ann.create(&host.key).await;
        ["a", "b"].iter().for_each(|path| ann.write(path, "old"));
        ann.sync().await;
        bob.join(&host.key).await;
        let old = host.objects().await;
        ["a", "b"].iter().for_each(|path| ann.write(path, "new"));
        ann.sync().await;

        let mut now = host.objects().await;
        let docs: Vec<_> = now.keys().filter(|it| it.starts_with("docs/")).cloned().collect();
        tamper(&mut now, &docs, &old);
        host.set(now).await;
        let head = host.head().await;
        bob.write("c", "unsent");
        let refusal = bob.stash().sync(&SyncOptions::default()).await.unwrap_err().to_string();
        assert!(refusal.contains("Nothing was taken"), "{what}: {refusal}");
        assert!(bob.has(&[("a", "old"), ("b", "old"), ("c", "unsent")]), "{what}");
        assert!(cat.try_join(&host.key).await.is_err() && cat.home.names().unwrap().is_empty());
        assert_eq!(host.head().await, head, "{what}");

        let mut verify = SyncOptions::default();
        verify.verify = true;
        ann.stash().sync(&verify).await.unwrap();
        bob.sync().await;
        cat.join(&host.key).await;
        assert!(cat.has(&[("a", "new"), ("b", "new"), ("c", "unsent")]), "{what}");
    }
}

#[tokio::test]
async fn nothing_is_published_in_the_clear_whatever_the_remote_says() {
    let (host, other, ann, eve) = (Host::new(), Host::new(), plain().encrypting(), plain());
    ann.create(&host.key).await;
    eve.create(&other.key).await;
    eve.write("a", "plain");
    eve.sync().await;
    host.set(other.objects().await).await;
    ann.write("b", "secret");
    let (head, mut options) = (host.head().await, SyncOptions::default());
    for verify in [false, true] {
        options.verify = verify;
        assert!(ann.stash().sync(&options).await.is_err());
    }
    assert_eq!(host.head().await, head);
    assert!(matches!(plain().encrypting().try_join(&host.key).await, Err(Error::Encryption(_))));

    // An emptied remote is filled again, and so is a new one that was given without a word.
    host.set(Objects::new()).await;
    ann.sync().await;
    let (new, name) = (Host::new(), "notes".parse().unwrap());
    ann.home.connect(&name, &new.key.parse().unwrap(), &Progress::default()).await.unwrap();
    for remote in [&host, &new] {
        assert_eq!(remote.objects().await["format"], b"2\n");
        assert!(matches!(plain().try_join(&remote.key).await, Err(Error::PassphraseNeeded(_))));
        let bob = plain().encrypting();
        bob.join(&remote.key).await;
        assert!(bob.has(&[("b", "secret")]));
    }
}

#[tokio::test]
async fn a_plain_replica_does_not_mend_ciphertext_that_has_lost_its_header() {
    let (old, new, [ann, bob]) = (Host::new(), Host::new(), [(); 2].map(|()| plain()));
    ann.create(&old.key).await;
    ann.write("a", "secret");
    ann.sync().await;
    bob.join(&old.key).await;
    let (ann, name, key) = (ann.encrypting(), "notes".parse().unwrap(), new.key.parse().unwrap());
    ann.home.connect(&name, &key, ann.connect_options()).await.unwrap();
    let mut objects = new.objects().await;
    objects.remove(HEADER);
    new.set(objects).await;
    let head = new.head().await;
    let refusal = bob.home.connect(&name, &key, &Progress::default()).await;
    assert!(matches!(refusal, Err(Error::Encryption(_))) && new.head().await == head);
}

#[tokio::test]
async fn a_new_passphrase_replaces_the_old_for_joiners_and_stops_no_replica() {
    let (host, [ann, bob, mut cat]) = (Host::new(), [(); 3].map(|()| plain().encrypting()));
    ann.create(&host.key).await;
    bob.join(&host.key).await;
    let (name, new) = ("notes".parse().unwrap(), "a new passphrase".parse().unwrap());
    ann.home.change_passphrase(&name, &new, &Progress::default()).await.unwrap();
    bob.write("a", "text");
    bob.sync().await;
    // Bob never typed the new one, and yet it is what he puts back.
    host.set(Objects::new()).await;
    bob.sync().await;
    assert!(matches!(cat.try_join(&host.key).await, Err(Error::WrongPassphrase(_))));
    cat.passphrase = Some(new);
    cat.join(&host.key).await;
    assert!(cat.has(&[("a", "text")]));
}

#[tokio::test]
async fn a_repository_that_has_held_the_plain_text_is_not_encrypted() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("notes.git");
    let (key, ann) = (format!("git:{}", path.display()), Machine::new(Arc::new(GitProvider), &[]));
    ann.create(&key).await;
    ann.write("a", "plain");
    ann.sync().await;
    let context = Context::new(scratch.path().join("cache"));
    let Ok(Remote::Store(store)) = GitProvider.open(path.to_str().unwrap(), &context) else {
        panic!("not a store")
    };
    let (head, mut empty) = (store.head(None).await.unwrap(), Push::default());
    empty.remove = store.list(head.as_ref().unwrap()).await.unwrap().into_keys().collect();
    empty.unrender = vec!["a".to_owned()];

    let (ann, name) = (ann.encrypting(), "notes".parse().unwrap());
    for push in [Some(empty), None] {
        let refusal = ann.home.connect(&name, &key.parse().unwrap(), ann.connect_options()).await;
        assert!(refusal.unwrap_err().to_string().contains("plain text"));
        if let Some(push) = push {
            store.push(head.as_ref(), &push).await.unwrap();
        }
    }
}
