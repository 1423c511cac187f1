//! Checks on several replicas that use one store at once.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use stash_engine::provider::RemoteErrorKind::LostRace;
use stash_engine::provider::{Objects, Revision};
use tokio::sync::Barrier;
use tokio::task::JoinSet;

use super::Fixture;
use super::handle::{Handle, STRUCTURE, doc, generation, push_of, same};
use super::verdict::{OrBroken, Verdict, Violation, equal, fails, holds, unless_lost};

pub(super) const RIVALS: usize = 6;
const NO_PANIC: &str = "a store does not panic";

/// Neither the cache nor the last revision may hide a peer's work.
pub async fn replicas_see_each_others_publishes(fixture: &Fixture) -> Verdict {
    let rule = "a replica sees what another has published";
    let mut active = (Handle::create(fixture).await?, None);
    let mut idle = (Handle::open(fixture)?, None);
    let mut contents = Objects::new();
    for turn in 0..6 {
        let mut change = generation(turn, 0);
        change.insert(doc(turn), vec![b'x'; turn]);
        active.1 = Some(active.0.put(active.1.as_ref(), &change).await?);
        contents.extend(change);
        idle.1 = Some(idle.0.sees(rule, idle.1.as_ref(), &contents).await?);
        std::mem::swap(&mut active, &mut idle);
    }
    Ok(())
}

/// Lets a rival publish `lead` times, then publishes on the revisions from before.
async fn fall_behind(fixture: &Fixture, lead: usize) -> Verdict {
    let (slow, rival) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let stale = slow.put(None, &generation("first", 1)).await?;
    let mut last = rival.head(None).await?;
    for turn in 1..=lead {
        last = Some(rival.put(last.as_ref(), &generation(turn, 1)).await?);
    }
    let late = generation("late", 2);
    for base in [Some(&stale), None] {
        let published = slow.store.push(base, &push_of(&late)).await;
        fails("a publish on any revision but the current one is LostRace", published, LostRace)?;
        let rule = "a refused publish changes nothing";
        let head = rival.sees(rule, last.as_ref(), &generation(lead, 1)).await?;
        equal(rule, Some(&head), last.as_ref())?;
    }
    let rule = "a refused batch can be published on the current revision";
    let head = slow.sees(rule, Some(&stale), &generation(lead, 1)).await?;
    slow.store.push(Some(&head), &push_of(&late)).await.or_broken(rule)?;
    rival.sees(rule, last.as_ref(), &late).await.map(drop)
}

/// The condition on a publish is all that keeps one replica from erasing another's work.
pub async fn a_stale_base_is_refused(fixture: &Fixture) -> Verdict {
    fall_behind(fixture, 1).await
}

/// By then a store may have discarded the revisions that followed the base.
pub async fn a_long_stale_base_is_refused(fixture: &Fixture) -> Verdict {
    fall_behind(fixture, 40).await
}

/// Has every rival publish on the current revision at once, and adds the winner's batch to
/// `contents`.
async fn race(fixture: &Fixture, round: usize, contents: &mut Objects) -> Verdict {
    let start = Arc::new(Barrier::new(RIVALS));
    let mut rivals = JoinSet::new();
    for rival in 0..RIVALS {
        let (handle, start) = (Handle::open(fixture)?, start.clone());
        let base = handle.head(None).await?;
        let mut change = generation(format_args!("rival {rival} in round {round}"), 0);
        change.insert(doc(round * RIVALS + rival), b"mine".to_vec());
        rivals.spawn(async move {
            // All of it, or its cache would be removed while the store is using that.
            let handle = handle;
            start.wait().await;
            (handle.store.push(base.as_ref(), &push_of(&change)).await, change)
        });
    }
    let mut winners = 0;
    while let Some(finished) = rivals.join_next().await {
        let (published, change) = finished.or_broken(NO_PANIC)?;
        if unless_lost(published).or_broken("the losers of a race get LostRace")?.is_some() {
            winners += 1;
            contents.extend(change);
        }
    }
    equal("of several publishes on one revision, exactly one succeeds", winners, 1)?;
    let rule = "after a race the remote has the winner's batch and nothing of the losers'";
    Handle::open(fixture)?.sees(rule, None, contents).await.map(drop)
}

/// The first publish has no revision to compare, so stores tend to handle it apart.
pub async fn the_first_publish_has_one_winner(fixture: &Fixture) -> Verdict {
    Handle::create(fixture).await?;
    race(fixture, 0, &mut Objects::new()).await
}

/// Comparing the base and writing must be one step.
pub async fn a_race_has_one_winner(fixture: &Fixture) -> Verdict {
    let mut contents = generation("first", 0);
    Handle::create(fixture).await?.put(None, &contents).await?;
    for round in 0..4 {
        race(fixture, round, &mut contents).await?;
    }
    Ok(())
}

/// How many documents each batch changes in the checks of atomicity.
const WIDTH: usize = 5;

/// Requires `found` to be one of the generations up to `newest`, unmixed.
fn one_generation(rule: &'static str, found: &Objects, newest: usize) -> Verdict {
    let mut generations = (0..=newest).map(|turn| generation(turn, WIDTH));
    match generations.find(|due| due.get(STRUCTURE) == found.get(STRUCTURE)) {
        Some(due) => same(rule, found, &due),
        None => Err(Violation::new(rule, "a structure that nobody published")),
    }
}

/// A structure must never be seen without the documents that it names.
pub async fn a_publish_is_seen_whole_or_not_at_all(fixture: &Fixture) -> Verdict {
    const TURNS: usize = 12;
    let rule = "a reader sees all of a batch or none of it";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let mut last = writer.put(None, &generation(0, WIDTH)).await?;
    let writing = tokio::spawn(async move {
        for turn in 1..=TURNS {
            last = writer.put(Some(&last), &generation(turn, WIDTH)).await?;
        }
        Verdict::Ok(())
    });
    while !writing.is_finished() {
        let head = unless_lost(reader.store.head(None).await).or_broken(rule)?;
        let Some(head) = head else { continue };
        let head = head.ok_or_else(|| Violation::new(rule, "no revision"))?;
        if let Some(found) = unless_lost(reader.fetch(&head).await).or_broken(rule)? {
            one_generation(rule, &found, TURNS)?;
        }
        tokio::task::yield_now().await;
    }
    writing.await.or_broken(NO_PANIC)??;
    reader.sees(rule, None, &generation(TURNS, WIDTH)).await.map(drop)
}

/// Drives `future` through at most `waits` of its waits, then drops it.
async fn abandon_after<F: Future + Unpin>(mut waits: usize, mut future: F) -> Option<F::Output> {
    poll_fn(|context| match std::pin::Pin::new(&mut future).poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if waits == 0 => Poll::Ready(None),
        Poll::Pending => {
            waits -= 1;
            Poll::Pending
        }
    })
    .await
}

/// A sync may be cancelled at any await. Each turn lets the publish get further.
pub async fn an_abandoned_publish_is_whole_or_absent(fixture: &Fixture) -> Verdict {
    let rule = "a publish that is dropped midway leaves all of its batch or none of it";
    let writer = Handle::create(fixture).await?;
    let mut last = writer.put(None, &generation(0, WIDTH)).await?;
    let (mut turn, mut waits) = (0, 0);
    loop {
        turn += 1;
        let push = push_of(&generation(turn, WIDTH));
        let outcome = abandon_after(waits, writer.store.push(Some(&last), &push)).await;
        // A request that was dropped can still land later, and win against the next one.
        let outcome = unless_lost(outcome.transpose());
        if outcome.or_broken("a store works on after a dropped call")?.flatten().is_some() {
            return Handle::open(fixture)?
                .sees(rule, None, &generation(turn, WIDTH))
                .await
                .map(drop);
        }
        last = writer.head(Some(&last)).await?.unwrap_or(last);
        if let Some(found) = unless_lost(writer.fetch(&last).await).or_broken(rule)? {
            one_generation(rule, &found, turn)?;
        }
        holds("a store works on after a dropped call", turn < 80, "every publish loses a race")?;
        waits += 1 + waits / 8;
    }
}

/// A slow reader may be told to start again, but never given another revision's objects.
pub async fn an_old_revision_reads_right_or_loses_the_race(fixture: &Fixture) -> Verdict {
    let rule = "an old revision gives what it held, or LostRace";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let contents = generation("old", 3);
    let first = writer.put(None, &contents).await?;
    let old: Revision =
        reader.head(None).await?.ok_or_else(|| Violation::new(rule, "no revision"))?;
    let listing = reader.store.list(&old).await.or_broken(rule)?;

    let mut push = push_of(&generation("new", 1));
    push.remove.push(doc(2));
    writer.push(Some(&first), &push).await?;

    let listed_before = reader.read(&old, listing).await;
    reader.delete_cache()?;
    let listed_after = reader.restart(fixture)?.fetch(&old).await;
    for found in [listed_before, listed_after] {
        if let Some(found) = unless_lost(found).or_broken(rule)? {
            same(rule, &found, &contents)?;
        }
    }
    Ok(())
}
