//! Bytes follow the change.

use stash_engine::provider::{Batch, Object};

use crate::rig::{Machine, Site};

const MOST: usize = 6 << 10;

fn prose(size: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (1..=size).map(|at| if at % 60 == 0 { '\n' } else { random.lowercase() }).collect()
}

/// Two machines with a long file and many others, so that either, or the listing, is over the limit.
async fn pair(site: &Site) -> (Machine, Machine) {
    let ada = Machine::create(site).await;
    ada.append("long.md", &prose(60_000));
    (0..300).for_each(|number| ada.append(&format!("{number}.md"), "text\n"));
    ada.sync().await;
    (ada, Machine::join(site).await)
}

async fn sync_in_few_bytes(site: &Site, machines: &[&Machine]) {
    for (turn, machine) in machines.iter().enumerate() {
        site.take_bytes();
        machine.sync().await;
        let bytes = site.take_bytes();
        assert!(bytes < MOST, "{bytes} bytes in turn {turn}");
    }
}

#[tokio::test]
async fn a_line_or_a_note_moves_few_bytes_even_from_a_new_process() {
    let site = Site::new();
    let (mut ada, mut bob) = pair(&site).await;
    for path in ["long.md", "new.md", "long.md", "other.md"] {
        ada.append(path, "A line.\n");
        sync_in_few_bytes(&site, &[&ada, &bob]).await;
        assert_eq!(bob.text(path), ada.text(path));
        (ada, bob) = (bob.restarted(), ada.restarted());
    }
}

#[tokio::test]
async fn so_do_changes_that_cross() {
    let site = Site::new();
    let (ada, bob) = pair(&site).await;
    for round in 0..3 {
        for (machine, name) in [(&ada, "ada"), (&bob, "bob")] {
            machine.append("long.md", &format!("{name} {round}\n"));
            machine.append(&format!("{name}-{round}.md"), "text\n");
        }
        sync_in_few_bytes(&site, &[&ada, &bob, &ada]).await;
    }
    let late = Machine::join(&site).await;
    assert_eq!([bob.text("long.md"), late.text("long.md")], [(); 2].map(|()| ada.text("long.md")));
    assert_eq!(late.stash().glob("**").unwrap().len(), 307);
}

#[tokio::test]
async fn an_object_stays_in_proportion_to_its_document() {
    let site = Site::new();
    let (ada, store) = (Machine::create(&site).await, &site.0.store);
    for _ in 0..700 {
        ada.append("log.md", "x");
        ada.sync().await;
    }
    let head = store.head(None).await.unwrap().unwrap();
    let objects = store.read(&head, &store.list(&head).await.unwrap()).await.unwrap();
    let size: usize = objects.values().map(Vec::len).sum();
    assert!(size < 80_000, "{size}");
    assert_eq!(Machine::join(&site).await.text("log.md"), "x".repeat(700));
}

#[tokio::test]
async fn an_object_that_has_decayed_at_the_host_is_sent_whole() {
    let site = Site::new();
    let (ada, store) = (Machine::create(&site).await, &site.0.store);
    ada.append("a.md", "one\n");
    ada.sync().await;
    let head = store.head(None).await.unwrap().unwrap();
    let name = store.list(&head).await.unwrap().into_keys().next().unwrap();
    let mut batch = Batch::default();
    batch.put.push(Object::new(&**store, name, b"decay".to_vec()));
    store.publish(Some(&head), &batch).await.unwrap();
    ada.append("a.md", "two\n");
    ada.sync().await;
    assert_eq!(Machine::join(&site).await.text("a.md"), "one\ntwo\n");
}
