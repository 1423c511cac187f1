//! Checks that a store gives back what one writer put in.

use stash_engine::FilePath;
use stash_engine::provider::{Listing, Objects};

use super::Fixture;
use super::handle::{Handle, STRUCTURE, doc, generation, push_of, same};
use super::verdict::{OrBroken, Verdict, equal, holds};

/// Publishes `contents` to a new remote, and reads them from another replica.
async fn round_trip(fixture: &Fixture, rule: &'static str, contents: &Objects) -> Verdict {
    let writer = Handle::create(fixture).await?;
    writer.store.push(None, &push_of(contents)).await.or_broken(rule)?;
    Handle::open(fixture)?.sees(rule, None, contents).await.map(drop)
}

/// Objects are bytes, not text, and may be empty or equal to one another.
pub async fn published_objects_come_back_exactly(fixture: &Fixture) -> Verdict {
    let contents = Objects::from([
        ("format".to_owned(), b"1\n".to_vec()),
        (STRUCTURE.to_owned(), (0..=255).collect()),
        (doc(0), Vec::new()),
        (doc(1), b"\xef\xbb\xbfone\r\ntwo\n\0".to_vec()),
        (doc(2), b"twin".to_vec()),
        (doc(3), b"twin".to_vec()),
    ]);
    round_trip(fixture, "objects come back byte for byte", &contents).await
}

/// A batch is a change, not the whole state.
pub async fn a_publish_changes_only_what_it_names(fixture: &Fixture) -> Verdict {
    let rule = "a publish replaces and adds what it names, and keeps the rest";
    let writer = Handle::create(fixture).await?;
    let mut contents = generation("first", 3);
    let first = writer.put(None, &contents).await?;
    let change = Objects::from([(doc(1), b"replaced".to_vec()), (doc(7), b"added".to_vec())]);
    let second = writer.put(Some(&first), &change).await?;
    holds("a change makes a new revision", second != first, format_args!("{first} again"))?;
    contents.extend(change.clone());

    let reader = Handle::open(fixture)?;
    let head = reader.sees(rule, None, &contents).await?;
    let rule = "read returns only what was asked for";
    let mut wanted = reader.store.list(&head).await.or_broken(rule)?;
    wanted.retain(|name, _| change.contains_key(name));
    same(rule, &reader.read(&head, wanted).await.or_broken(rule)?, &change)
}

/// Removal goes by name, even where two names have the same bytes.
pub async fn a_removed_object_is_gone_and_can_return(fixture: &Fixture) -> Verdict {
    let rule = "a publish removes what it names, and nothing else";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let mut all = generation("first", 0);
    all.extend([(doc(0), b"twin".to_vec()), (doc(1), b"twin".to_vec())]);
    let mut last = writer.put(None, &all).await?;
    let mut contents = all.clone();
    for name in [doc(0), doc(1)] {
        contents.remove(&name);
        let mut push = push_of(&Objects::new());
        push.remove.push(name);
        last = writer.push(Some(&last), &push).await?;
        reader.sees(rule, None, &contents).await?;
    }
    writer.put(Some(&last), &all).await?;
    reader.sees("a removed object can be put again", None, &all).await.map(drop)
}

/// That is how the engine mends damage.
pub async fn an_object_can_be_put_again_unchanged(fixture: &Fixture) -> Verdict {
    let rule = "an object can be put again with the bytes it has";
    let writer = Handle::create(fixture).await?;
    let contents = generation("first", 2);
    let first = writer.put(None, &contents).await?;
    let second =
        writer.store.push(Some(&first), &push_of(&contents)).await.or_broken(rule)?.revision;
    equal(rule, writer.sees(rule, Some(&second), &contents).await?, second)
}

/// An idle sync ends when the head is the revision it saw last.
pub async fn an_idle_remote_keeps_its_revision(fixture: &Fixture) -> Verdict {
    let rule = "head returns the revision that publish did, until the next publish";
    let writer = Handle::create(fixture).await?;
    let last = writer.put(None, &generation("first", 1)).await?;
    for handle in [writer.restart(fixture)?, writer] {
        for hint in [Some(&last), None, Some(&last)] {
            equal(rule, handle.head(hint).await?.as_ref(), Some(&last))?;
        }
    }
    Ok(())
}

/// The largest file, with room for the document around it.
pub async fn a_large_document_comes_back_whole(fixture: &Fixture) -> Verdict {
    // Xorshift noise, so that compression cannot make the object small.
    let mut state = 1_u64;
    let mut noise = vec![0; (25 << 20) + 4096];
    for word in noise.chunks_exact_mut(8) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        word.copy_from_slice(&state.to_le_bytes());
    }
    let mut contents = generation("small", 1);
    contents.insert(doc(1), noise);
    round_trip(fixture, "a document of 25 MiB comes back whole", &contents).await
}

/// More than the thousand at which services tend to cut a listing.
pub async fn many_objects_fit_in_one_publish(fixture: &Fixture) -> Verdict {
    round_trip(fixture, "every one of 1,100 objects comes back", &generation("many", 1100)).await
}

pub(super) const AWKWARD_PATHS: [&str; 12] = [
    "with space.md",
    "RE: why?.md",
    "100% #1 & a+b=c.md",
    "%2e%2e/x%20y.md",
    "-rf",
    "\"quoted\" 'twice' $(and) `more`*.md",
    "caf\u{e9}/\u{65e5}\u{672c}\u{8a9e} \u{1f600}.md",
    "Case.md",
    "case.md",
    "format",
    "docs/structure.automerge",
    "swap",
];

/// Paths and summaries are users' text. Only a store with a rendering is given the paths.
pub async fn awkward_names_and_summaries_are_published(fixture: &Fixture) -> Verdict {
    let rule = "any valid path and any summary can be published, and neither becomes an object";
    let (writer, reader) = (Handle::create(fixture).await?, Handle::open(fixture)?);
    let mut last = None;
    // The second round puts a directory where a file was, and the third undoes that.
    let rounds: [(&[&str], &[&str]); 3] = [
        (&AWKWARD_PATHS, &[]),
        (&["swap/inner.md"], &["swap", "RE: why?.md", "never rendered.md"]),
        (&["swap"], &["swap/inner.md"]),
    ];
    for (round, (render, unrender)) in rounds.into_iter().enumerate() {
        let contents = generation(round, 1);
        let files: Objects =
            render.iter().map(|&path| (path.into(), format!("{path}\r\n{round}").into())).collect();
        let mut push = push_of(&contents);
        push.summary = "--force \"Zo\u{eb}\" <a@b> changed $(x) & 100% of `y`".to_owned();
        if writer.store.rendering().is_some() {
            for (path, bytes) in &files {
                push.render.insert(path.parse::<FilePath>().or_broken(rule)?, bytes.clone().into());
            }
            push.unrender = unrender.iter().map(|&path| path.to_owned()).collect();
        }
        last = Some(writer.store.push(last.as_ref(), &push).await.or_broken(rule)?.revision);
        let head = reader.sees(rule, None, &contents).await?;

        let Some(rendering) = reader.store.rendering() else { continue };
        let rule = "what Stash rendered is not reported as an outside edit";
        let changes = rendering.outside(&head).await.or_broken(rule)?.changes;
        holds(rule, changes.is_empty(), format_args!("{changes:?}"))?;
        let rule = "rendered files come back byte for byte";
        for (path, bytes) in files {
            let wanted = Listing::from([(path.clone(), reader.store.fingerprint(&bytes))]);
            let found = rendering.read_files(&head, &wanted).await.or_broken(rule)?;
            same(rule, &found, &Objects::from([(path, bytes)]))?;
        }
    }
    Ok(())
}
