//! Shows that the checks can fail: each flaw in a store is caught, under the rule that it breaks.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use stash_engine::provider::RemoteErrorKind::NotFound;
use stash_engine::provider::{
    About, Batch, Changes, Context, Listing, Object, Objects, Provider, Push, Pushed, Remote,
    RemoteError, RemoteResult, Revision, Store, async_trait,
};
use stash_provider_memory::MemoryProvider;
use tokio::sync::Barrier;

use crate::conformance::races::RIVALS;
use crate::conformance::{Fixture, checks, run, unique_name};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    AlwaysExists,
    TakesMissingForEmpty,
    CreatesOnPublish,
    TrustsLast,
    IgnoresBase,
    ComparesThenWrites,
    MisclassifiesRaces,
    PublishesPiecemeal,
    IgnoresRemovals,
    DropsEmptyObjects,
    TruncatesLargeObjects,
    ListsOnePage,
    ReadsTheLatest,
    NeedsItsCache,
    LocatesAgain,
    ReportsNoFingerprints,
    SkipsUnreadableContents,
    VerifiesAnything,
    AnnouncesNothing,
}

/// The memory provider with one flaw.
struct Flawed {
    flaw: Flaw,
    /// Holds racing writers until all have compared their base.
    compared: Arc<Barrier>,
}

#[async_trait]
impl Provider for Flawed {
    fn about(&self) -> About {
        MemoryProvider.about()
    }

    fn open(&self, location: &str, context: &Context) -> RemoteResult<Remote> {
        let Remote::Store(sound) = MemoryProvider.open(location, context)? else { unreachable!() };
        let (flaw, compared, context) = (self.flaw, self.compared.clone(), context.clone());
        Ok(Remote::store(FlawedStore { flaw, compared, context, sound }))
    }

    async fn locate(&self, answer: &str, _context: &Context) -> RemoteResult<String> {
        Ok(if self.flaw == Flaw::LocatesAgain { format!("me/{answer}") } else { answer.into() })
    }
}

struct FlawedStore {
    flaw: Flaw,
    compared: Arc<Barrier>,
    context: Context,
    sound: Arc<dyn Store>,
}

impl FlawedStore {
    async fn force(&self, batch: &Batch) -> RemoteResult<Revision> {
        loop {
            let head = self.sound.head(None).await?;
            if let Ok(revision) = self.sound.publish(head.as_ref(), batch).await {
                return Ok(revision);
            }
        }
    }

    async fn revision(&self, at: &Revision) -> RemoteResult<Revision> {
        match self.flaw {
            Flaw::ReadsTheLatest => Ok(self.sound.head(None).await?.unwrap()),
            _ => Ok(at.clone()),
        }
    }
}

#[async_trait]
impl Store for FlawedStore {
    async fn exists(&self) -> RemoteResult<bool> {
        Ok(self.flaw == Flaw::AlwaysExists || self.sound.exists().await?)
    }

    async fn create(&self) -> RemoteResult<()> {
        std::fs::create_dir_all(self.context.cache()).unwrap();
        self.sound.create().await
    }

    async fn delete(&self) -> RemoteResult<()> {
        self.sound.delete().await
    }

    async fn head(&self, last: Option<&Revision>) -> RemoteResult<Option<Revision>> {
        match (self.flaw, self.sound.head(last).await) {
            (Flaw::TakesMissingForEmpty, Err(error)) if error.kind() == NotFound => Ok(None),
            (Flaw::TrustsLast, _) if last.is_some() => Ok(last.cloned()),
            (_, head) => head,
        }
    }

    async fn list(&self, at: &Revision) -> RemoteResult<Listing> {
        let page = if self.flaw == Flaw::ListsOnePage { 1000 } else { usize::MAX };
        Ok(self.sound.list(&self.revision(at).await?).await?.into_iter().take(page).collect())
    }

    async fn read(&self, at: &Revision, wanted: &Listing) -> RemoteResult<Objects> {
        self.sound.read(&self.revision(at).await?, wanted).await
    }

    async fn publish(&self, base: Option<&Revision>, batch: &Batch) -> RemoteResult<Revision> {
        let mut batch = batch.clone();
        match self.flaw {
            Flaw::CreatesOnPublish => self.sound.create().await?,
            Flaw::IgnoresBase => return self.force(&batch).await,
            Flaw::ComparesThenWrites => {
                assert_eq!(self.sound.head(None).await?.as_ref(), base);
                self.compared.wait().await;
                return self.force(&batch).await;
            }
            Flaw::MisclassifiesRaces => {
                let published = self.sound.publish(base, &batch).await;
                return published.map_err(|error| RemoteError::rejected(error.to_string()));
            }
            Flaw::PublishesPiecemeal => {
                let mut first = Batch::default();
                first.put.extend(batch.put.pop());
                self.sound.publish(base, &first).await?;
                for _ in 0..1000 {
                    tokio::task::yield_now().await;
                }
                return self.force(&batch).await;
            }
            Flaw::IgnoresRemovals => batch.remove.clear(),
            Flaw::DropsEmptyObjects => batch.put.retain(|object| !object.bytes().is_empty()),
            Flaw::TruncatesLargeObjects => {
                for object in &mut batch.put {
                    let kept = object.bytes()[..object.bytes().len().min(25 << 20)].to_vec();
                    *object = Object::new(&*self.sound, object.name(), kept);
                }
            }
            Flaw::NeedsItsCache if !self.context.cache().exists() => {
                return Err(RemoteError::corrupt("The cache is gone"));
            }
            _ => {}
        }
        self.sound.publish(base, &batch).await
    }

    async fn push(&self, base: Option<&Revision>, push: &Push) -> RemoteResult<Pushed> {
        let (mut batch, mut fingerprints) = (Batch::default(), Listing::new());
        batch.remove.clone_from(&push.remove);
        for (name, content) in &push.put {
            let object = match content.read() {
                Err(_) if self.flaw == Flaw::SkipsUnreadableContents => continue,
                bytes => Object::new(self, name, bytes?),
            };
            if self.flaw != Flaw::ReportsNoFingerprints {
                fingerprints.insert(name.clone(), object.fingerprint().to_owned());
            }
            batch.put.push(object);
        }
        Ok(Pushed::new(self.publish(base, &batch).await?, fingerprints))
    }

    fn verify(&self, bytes: &[u8], fingerprint: &str) -> bool {
        self.flaw == Flaw::VerifiesAnything || self.sound.verify(bytes, fingerprint)
    }

    fn changes(&self) -> Option<Changes> {
        (self.flaw == Flaw::AnnouncesNothing).then(|| stream::empty().boxed())
    }
}

macro_rules! caught {
    ($($test:ident: $flaw:ident, $check:ident, $rule:literal;)*) => {$(
        #[test]
        fn $test() {
            let compared = Arc::new(Barrier::new(RIVALS));
            let fixture = || Fixture::new(Flawed { flaw: Flaw::$flaw, compared }, unique_name());
            let violation = run(fixture, checks::$check).unwrap_err();
            assert!(violation.rule.contains($rule), "{violation:?}");
        }
    )*};
}

caught! {
    catches_a_remote_that_always_exists:
        AlwaysExists, a_remote_exists_from_create_until_delete, "before create";
    catches_missing_taken_for_empty:
        TakesMissingForEmpty, a_missing_remote_is_not_found, "head of a missing remote";
    catches_a_publish_that_creates:
        CreatesOnPublish, a_deleted_remote_stays_deleted, "bring a deleted remote back";
    catches_a_head_that_hides_a_peer:
        TrustsLast, replicas_see_each_others_publishes, "sees what another";
    catches_a_head_that_outlives_its_remote:
        TrustsLast, a_remote_made_again_is_not_taken_for_the_old_one, "made again";
    catches_an_ignored_base:
        IgnoresBase, a_stale_base_is_refused, "is LostRace";
    catches_several_winners:
        IgnoresBase, a_race_has_one_winner, "exactly one";
    catches_a_gap_between_comparing_and_writing:
        ComparesThenWrites, the_first_publish_has_one_winner, "exactly one";
    catches_a_misclassified_race:
        MisclassifiesRaces, a_race_has_one_winner, "get LostRace";
    catches_half_a_batch_shown_to_a_reader:
        PublishesPiecemeal, a_publish_is_seen_whole_or_not_at_all, "all of a batch";
    catches_half_a_batch_left_behind:
        PublishesPiecemeal, an_abandoned_publish_is_whole_or_absent, "dropped midway";
    catches_ignored_removals:
        IgnoresRemovals, a_removed_object_is_gone_and_can_return, "removes what it names";
    catches_a_dropped_empty_object:
        DropsEmptyObjects, published_objects_come_back_exactly, "byte for byte";
    catches_a_truncated_document:
        TruncatesLargeObjects, a_large_document_comes_back_whole, "25 MiB";
    catches_a_listing_cut_short:
        ListsOnePage, many_objects_fit_in_one_publish, "1,100 objects";
    catches_new_objects_at_an_old_revision:
        ReadsTheLatest, an_old_revision_reads_right_or_loses_the_race, "old revision";
    catches_reliance_on_the_cache:
        NeedsItsCache, the_cache_can_be_deleted_at_any_time, "cache is deleted";
    catches_a_location_that_keeps_changing:
        LocatesAgain, locate_accepts_its_own_answer, "unchanged";
    catches_unreported_fingerprints:
        ReportsNoFingerprints, a_push_reports_the_listed_fingerprints, "push reports";
    catches_a_push_that_skips_a_content:
        SkipsUnreadableContents, a_push_that_cannot_be_read_changes_nothing, "cannot be read";
    catches_a_publish_that_ignores_its_base:
        IgnoresBase, publish_does_what_push_does, "is LostRace";
    catches_a_verify_that_accepts_anything:
        VerifiesAnything, fingerprints_tell_bytes_apart, "verify refuses";
    catches_changes_that_never_come:
        AnnouncesNothing, a_peers_push_is_announced, "is announced";
}
