//! Checks on what a store says of a push, to the writer and to other replicas.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use stash_engine::provider::RemoteErrorKind::{Corrupt, LostRace, Rejected};
use stash_engine::provider::{Batch, Content, Object, Objects, RemoteError, Tail};
use tokio::time::timeout;

use super::Fixture;
use super::handle::{Handle, STRUCTURE, doc, generation, push_of};
use super::verdict::{OrBroken, Verdict, Violation, equal, fails, holds};

/// The engine saves them, and would otherwise download what it has just sent.
pub async fn a_push_reports_the_listed_fingerprints(fixture: &Fixture) -> Verdict {
    let rule = "push reports what list gives for each object that it put, and for no other";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let mut last = None;
    // The second push repeats the first's bytes, and the third leaves a document alone.
    for contents in [generation("first", 2), generation("first", 2), generation("third", 1)] {
        let pushed = writer.store.push(last.as_ref(), &push_of(&contents)).await.or_broken(rule)?;
        for handle in [&writer, &reader] {
            let mut listed = handle.store.list(&pushed.revision).await.or_broken(rule)?;
            listed.retain(|name, _| contents.contains_key(name));
            equal(rule, &pushed.fingerprints, &listed)?;
        }
        last = Some(pushed.revision);
    }
    Ok(())
}

/// The local disk may fail when part of a push has already been sent.
pub async fn a_push_that_cannot_be_read_changes_nothing(fixture: &Fixture) -> Verdict {
    let rule =
        "a push with a content that cannot be read fails with that error and changes nothing";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let (before, after) = (generation("before", 3), generation("after", 3));
    let base = writer.put(None, &before).await?;
    // A store may read a content more than once, so each turn fails one reading later.
    for sound_reads in 0..10 {
        let (bytes, reads) = (after[&doc(2)].clone(), AtomicUsize::new(0));
        let failing = Content::new(bytes.len() as u64, move || {
            let is_sound = reads.fetch_add(1, Relaxed) < sound_reads;
            is_sound.then(|| bytes.clone()).ok_or_else(|| RemoteError::rejected("The disk failed"))
        });
        let mut push = push_of(&after);
        push.put.insert(doc(2), failing);
        let pushed = writer.store.push(Some(&base), &push).await;
        if pushed.is_ok() {
            return reader.sees(rule, None, &after).await.map(drop);
        }
        fails(rule, pushed, Rejected)?;
        equal(rule, &reader.sees(rule, None, &before).await?, &base)?;
    }
    Err(Violation::new("a store works on after a content could not be read", "every push fails"))
}

/// The other checks call `push`, as the engine does. A store that wraps this one may call either.
pub async fn publish_does_what_push_does(fixture: &Fixture) -> Verdict {
    let rule = "publish applies a batch as push does";
    let writer = Handle::create(fixture).await?;
    let first = writer.put(None, &generation("first", 1)).await?;
    let mut batch = Batch::default();
    batch.put.push(Object::new(&*writer.store, STRUCTURE, b"second".to_vec()));
    batch.remove.push(doc(0));
    let second = writer.store.publish(Some(&first), &batch).await.or_broken(rule)?;
    let stale = writer.store.publish(Some(&first), &batch).await;
    fails("a publish on any revision but the current one is LostRace", stale, LostRace)?;
    let due = Objects::from([(STRUCTURE.to_owned(), b"second".to_vec())]);
    equal(rule, writer.sees(rule, Some(&second), &due).await?, second)
}

/// By fingerprints the engine knows what to download, and whether it came whole.
pub async fn fingerprints_tell_bytes_apart(fixture: &Fixture) -> Verdict {
    let rule = "an object with other bytes is listed with another fingerprint";
    let writer = Handle::create(fixture).await?;
    let (store, old, new) = (&writer.store, generation("old", 1), generation("new", 1));
    let first = writer.put(None, &old).await?;
    let before = store.list(&first).await.or_broken(rule)?;
    let second = writer.put(Some(&first), &new).await?;
    let after = store.list(&second).await.or_broken(rule)?;
    for (name, bytes) in &new {
        let listed = after.get(name).ok_or_else(|| Violation::new(rule, "it is not listed"))?;
        holds(rule, before.get(name) != Some(listed), format_args!("{listed} again"))?;
        holds("verify accepts an object's bytes", store.verify(bytes, listed), name)?;
        // A store that lists another's fingerprints makes the check in `read`.
        if store.fingerprint(bytes) == *listed {
            holds("verify refuses other bytes", !store.verify(&old[name], listed), name)?;
        }
    }
    Ok(())
}

/// For a store that has `changes`. It may miss one, as while it connects, but not all.
pub async fn a_peers_push_is_announced(fixture: &Fixture) -> Verdict {
    const PUSHES: usize = 10;
    const WAIT: Duration = Duration::from_secs(3);
    let (writer, listener) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let mut last = writer.put(None, &generation("first", 0)).await?;
    let mut stream = listener.store.changes().map(StreamExt::fuse);
    for turn in 0..PUSHES {
        let Some(changes) = &mut stream else { return Ok(()) };
        // An item that is there already says nothing of the push to come.
        changes.next().now_or_never();
        last = writer.put(Some(&last), &generation(turn, 0)).await?;
        match timeout(WAIT, changes.next()).await {
            Ok(Some(())) => return Ok(()),
            Ok(None) => stream = listener.store.changes().map(StreamExt::fuse),
            Err(_) => {}
        }
    }
    Err(Violation::new("a peer's push is announced", format_args!("none of {PUSHES} was")))
}

/// For a store that has `deltas`.
pub async fn deltas_agree_with_whole_objects(fixture: &Fixture) -> Verdict {
    let rule = "an object that is appended to holds both parts, and gives the second as its tail";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let Some(deltas) = reader.store.deltas() else { return Ok(()) };
    let mut due = generation("first", 3);
    let first = writer.put(None, &due).await?;
    let before = reader.store.list(&first).await.or_broken(rule)?;

    let mut push = push_of(&[0, 1].map(|n| (doc(n), b"more".to_vec())).into());
    push.append_to.insert(doc(0), before[&doc(0)].clone());
    push.remove.push(doc(2));
    let second = writer.push(Some(&first), &push).await?;
    let offset = due[&doc(0)].len() as u64;
    due.entry(doc(0)).or_default().extend(b"more");
    due.insert(doc(1), b"more".to_vec());
    due.remove(&doc(2));
    reader.sees(rule, None, &due).await?;

    let after = reader.store.list(&second).await.or_broken(rule)?;
    let tail = |name: String| {
        (name.clone(), Tail::new(after[&name].clone(), before[&name].clone(), offset))
    };
    let tails = deltas.read_tails(&second, &[doc(0), doc(1)].map(tail).into()).await;
    equal(rule, tails.or_broken(rule)?, [(doc(0), b"more".to_vec())].into())?;

    let rule = "list_since gives what changed";
    let changed = [0, 1, 2].map(|n| (doc(n), after.get(&doc(n)).cloned()));
    equal(rule, deltas.list_since(&first, &second).await.or_broken(rule)?, Some(changed.into()))?;

    push = push_of(&[(STRUCTURE.to_owned(), b"more".to_vec())].into());
    push.append_to.insert(STRUCTURE.to_owned(), writer.store.fingerprint(b"other"));
    fails(
        "to append to other bytes is Corrupt",
        writer.store.push(Some(&second), &push).await,
        Corrupt,
    )
}

/// What is gone is checked only for a store that says `can_purge`.
pub async fn a_purge_leaves_the_current_revision_and_no_other(fixture: &Fixture) -> Verdict {
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    writer.store.purge().await.or_broken("an empty remote can be purged")?;
    let (first, due) = (writer.put(None, &generation("first", 3)).await?, generation("second", 3));
    let old = reader.store.list(&first).await.or_broken("the current revision can be listed")?;
    writer.put(Some(&first), &due).await?;
    writer.store.purge().await.or_broken("a remote can be purged")?;

    let head = reader.sees("a purge changes no object", Some(&first), &due).await?;
    let left = reader.store.read(&first, &old).await.unwrap_or_default();
    let is_gone = !left.values().any(|bytes| bytes.ends_with(b"first"));
    equal(
        "a purge leaves nothing of an earlier revision",
        is_gone || !writer.store.can_purge(),
        true,
    )?;
    reader.put(Some(&head), &generation("third", 1)).await.map(drop)
}
