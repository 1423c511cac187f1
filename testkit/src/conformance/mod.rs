//! The rules that every provider must keep, as tests that one line adds to its crate.
//!
//! See [`conformance!`](crate::conformance!).

mod fixture;
mod handle;
mod lifecycle;
mod objects;
mod pushes;
mod races;
mod stashes;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::fixture::{Fixture, unique_name};
#[doc(hidden)]
pub use self::verdict::{Verdict, run};

/// Every check, under the name of its test.
#[doc(hidden)]
pub mod checks {
    pub use super::lifecycle::*;
    pub use super::objects::*;
    pub use super::pushes::*;
    pub use super::races::*;
    pub use super::stashes::*;
}

/// Defines one test for each rule that a provider must keep.
///
/// The argument is a function or closure, async or not, that returns a
/// [`Fixture`](crate::conformance::Fixture). Each test calls it once, inside a Tokio runtime that
/// the test starts.
///
/// ```
/// use stash_provider_memory::MemoryProvider;
/// use stash_testkit::conformance::{Fixture, unique_name};
///
/// stash_testkit::conformance!(|| Fixture::new(MemoryProvider, unique_name()));
/// ```
///
/// | Form | Tests |
/// |---|---|
/// | `conformance!(fixture)` | All of them, for a provider that opens a `Remote::Store` |
/// | `conformance!(custom: fixture)` | Those that apply to a `Remote::Custom` |
/// | `conformance!(fixture, ignore = "needs a server")` | Either of the above, each `#[ignore]`d |
#[macro_export]
macro_rules! conformance {
    (custom: $fixture:expr $(, ignore = $reason:literal)? $(,)?) => {
        $crate::conformance_tests! { $fixture, [$(#[ignore = $reason])?],
            the_provider_describes_itself
            locate_accepts_its_own_answer
            a_remote_exists_from_create_until_delete
            a_joiner_gets_every_file
            edits_made_apart_are_merged
            a_remote_in_use_is_not_taken_over
            a_deleted_remote_takes_no_file_with_it
        }
    };
    ($fixture:expr $(, ignore = $reason:literal)? $(,)?) => {
        $crate::conformance!(custom: $fixture $(, ignore = $reason)?);
        $crate::conformance_tests! { $fixture, [$(#[ignore = $reason])?],
            a_missing_remote_is_not_found
            a_new_remote_is_empty
            a_deleted_remote_stays_deleted
            a_remote_made_again_is_not_taken_for_the_old_one
            the_cache_can_be_deleted_at_any_time
            published_objects_come_back_exactly
            a_publish_changes_only_what_it_names
            a_removed_object_is_gone_and_can_return
            an_object_can_be_put_again_unchanged
            an_idle_remote_keeps_its_revision
            a_large_document_comes_back_whole
            many_objects_fit_in_one_publish
            awkward_names_and_summaries_are_published
            a_push_reports_the_listed_fingerprints
            a_push_that_cannot_be_read_changes_nothing
            publish_does_what_push_does
            fingerprints_tell_bytes_apart
            a_peers_push_is_announced
            deltas_agree_with_whole_objects
            a_purge_leaves_the_current_revision_and_no_other
            of_rival_exclusive_writes_one_succeeds
            replicas_see_each_others_publishes
            a_stale_base_is_refused
            a_long_stale_base_is_refused
            the_first_publish_has_one_winner
            a_race_has_one_winner
            a_publish_is_seen_whole_or_not_at_all
            an_abandoned_publish_is_whole_or_absent
            an_old_revision_reads_right_or_loses_the_race
        }
    };
}

/// Defines a test for each named check.
#[doc(hidden)]
#[macro_export]
macro_rules! conformance_tests {
    (@one $fixture:expr, [$($attribute:tt)*], $check:ident) => {
        #[test]
        $($attribute)*
        fn $check() -> $crate::conformance::Verdict {
            $crate::conformance::run($fixture, $crate::conformance::checks::$check)
        }
    };
    ($fixture:expr, $attributes:tt, $($check:ident)*) => {
        $($crate::conformance_tests!(@one $fixture, $attributes, $check);)*
    };
}
