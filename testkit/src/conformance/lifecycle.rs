//! Checks on naming, creating and deleting a remote, and on what a replica remembers of it.

use stash_engine::Key;
use stash_engine::provider::RemoteErrorKind::{LostRace, NotFound};
use stash_engine::provider::{Remote, RemoteError, RemoteResult};

use super::Fixture;
use super::handle::{Handle, generation, open, push_of, scratch};
use super::verdict::{OrBroken, Verdict, equal, fails, holds};

/// Listings, prompts and settings are all built from the description.
pub async fn the_provider_describes_itself(fixture: &Fixture) -> Verdict {
    let about = fixture.provider.about();
    let rule = "the example is a key with the provider's prefix, in lower case";
    equal(rule, about.example.parse::<Key>().or_broken(rule)?.prefix(), about.prefix)?;
    holds("the provider has a description", !about.description.is_empty(), "none")?;
    for setting in &about.settings {
        let rule = "settings are named in lower case";
        equal(rule, setting.name, &setting.name.to_lowercase())?;
    }
    for name in fixture.settings.keys() {
        let declared = about.settings.iter().any(|setting| setting.name == name);
        holds("every setting is declared in `about`", declared, format_args!("{name} is not"))?;
    }
    Ok(())
}

/// A key that one user passes to another must mean the same remote.
pub async fn locate_accepts_its_own_answer(fixture: &Fixture) -> Verdict {
    let rule = "locate returns its own answer unchanged";
    let scratch = scratch()?;
    let context = fixture.context(scratch.path());
    let once = fixture.provider.locate(&fixture.location, &context).await.or_broken(rule)?;
    let twice = fixture.provider.locate(&once, &context).await.or_broken(rule)?;
    equal(rule, &twice, &once)?;
    fixture.provider.open(&once, &context).map(drop).or_broken("open accepts what locate returns")
}

/// Makes the same call at either level of remote.
macro_rules! either {
    ($remote:expr, $method:ident) => {
        match $remote {
            Remote::Store(store) => store.$method().await,
            Remote::Custom(custom) => custom.$method().await,
            other => RemoteResult::Err(RemoteError::rejected(format!("Unknown kind {other:?}"))),
        }
    };
}

/// Absent and empty are different answers, for every replica.
pub async fn a_remote_exists_from_create_until_delete(fixture: &Fixture) -> Verdict {
    let (here, there) = (scratch()?, scratch()?);
    let (owner, other) = (open(fixture, &here)?, open(fixture, &there)?);
    let exists = async |rule, due| {
        equal(rule, either!(&owner, exists).or_broken(rule)?, due)?;
        equal(rule, either!(&other, exists).or_broken(rule)?, due)
    };
    exists("a remote does not exist before create", false).await?;
    either!(&owner, create).or_broken("create makes a remote that is missing")?;
    exists("an empty remote exists", true).await?;
    either!(&owner, delete).or_broken("delete removes an empty remote")?;
    exists("a remote does not exist after delete", false).await
}

/// The engine would fill an empty remote, so a mistyped key must not look like one.
pub async fn a_missing_remote_is_not_found(fixture: &Fixture) -> Verdict {
    let handle = Handle::open(fixture)?;
    fails("the head of a missing remote is NotFound", handle.store.head(None).await, NotFound)?;
    let published = handle.store.push(None, &push_of(&generation("stray", 1))).await;
    fails("a publish to a missing remote is NotFound", published, NotFound)?;
    let rule = "only create makes a remote";
    equal(rule, handle.store.exists().await.or_broken(rule)?, false)
}

/// Creating publishes nothing.
pub async fn a_new_remote_is_empty(fixture: &Fixture) -> Verdict {
    let rule = "a remote has no revision until the first publish";
    equal(rule, Handle::create(fixture).await?.head(None).await?, None)?;
    equal(rule, Handle::open(fixture)?.head(None).await?, None)
}

/// A replica that has not heard of the deletion must not undo it.
pub async fn a_deleted_remote_stays_deleted(fixture: &Fixture) -> Verdict {
    let handle = Handle::create(fixture).await?;
    let last = handle.put(None, &generation("old", 2)).await?;
    Handle::open(fixture)?.store.delete().await.or_broken("delete removes a remote in use")?;

    let rule = "the head of a deleted remote is NotFound, whatever the replica remembers";
    fails(rule, handle.store.head(Some(&last)).await, NotFound)?;
    let rule = "a publish does not bring a deleted remote back";
    let published = handle.store.push(Some(&last), &push_of(&generation("new", 2))).await;
    holds(rule, published.is_err(), "the publish succeeded")?;
    equal(rule, handle.store.exists().await.or_broken(rule)?, false)
}

/// A revision that merely counts publishes would come round again.
pub async fn a_remote_made_again_is_not_taken_for_the_old_one(fixture: &Fixture) -> Verdict {
    let old = Handle::create(fixture).await?;
    let last = old.put(None, &generation("old", 3)).await?;
    old.sees("what was published can be read", Some(&last), &generation("old", 3)).await?;
    old.store.delete().await.or_broken("delete removes a remote in use")?;

    let new = Handle::create(fixture).await?;
    equal("a remote made again is empty", old.head(Some(&last)).await?, None)?;
    let contents = generation("new", 2);
    new.put(None, &contents).await?;

    let rule = "a remote made again repeats no revision of the old one";
    for old in [old.restart(fixture)?, old] {
        fails(rule, old.store.push(Some(&last), &push_of(&generation(0, 1))).await, LostRace)?;
        let head = old.sees(rule, Some(&last), &contents).await?;
        holds(rule, head != last, format_args!("{head} again"))?;
    }
    Ok(())
}

/// The cache only saves requests.
pub async fn the_cache_can_be_deleted_at_any_time(fixture: &Fixture) -> Verdict {
    let rule = "a store works on when its cache is deleted";
    let mut handle = Handle::create(fixture).await?;
    let mut contents = generation("first", 3);
    let mut last = handle.put(None, &contents).await?;
    for restarted in [false, true] {
        let forget = |handle: &Handle| {
            handle.delete_cache()?;
            if restarted { handle.restart(fixture) } else { Ok(handle.clone()) }
        };
        handle = forget(&handle)?;
        let change = generation(restarted, 1);
        last = handle.store.push(Some(&last), &push_of(&change)).await.or_broken(rule)?.revision;
        contents.extend(change);
        handle = forget(&handle)?;
        equal(rule, &handle.sees(rule, Some(&last), &contents).await?, &last)?;
    }
    Ok(())
}
