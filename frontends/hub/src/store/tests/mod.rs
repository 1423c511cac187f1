//! One suite, run on both databases.

#[cfg(unix)]
mod postgres;
mod suite;

/// Makes a test of each case for SQLite, and one test of them all for PostgreSQL.
macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                let folder = tempfile::TempDir::new().unwrap();
                super::suite::$case(&crate::HubOptions::new(folder.path().join("hub"))).await;
            }
        )*}

        #[cfg(unix)]
        #[tokio::test]
        #[ignore = "needs PostgreSQL and openssl"]
        async fn the_suite_passes_on_postgres() {
            let server = postgres::Server::start();
            $(suite::$case(&server.new_database().await).await;)*
        }
    };
}

on_both![
    an_invite_is_taken_once_and_only_in_time,
    a_share_is_redeemed_once_and_only_in_time,
    a_first_setting_is_kept,
    devices_and_history_are_read_back_exactly,
    messages_are_paged_by_time_then_bytes_of_id,
    removing_a_device_removes_what_is_its_and_late_changes_do_nothing,
    an_endpoint_belongs_to_one_phone,
    a_long_batch_runs_in_order,
    a_failed_batch_changes_nothing,
    an_abandoned_transaction_leaves_the_store_usable,
    migrations_run_once_each_and_a_newer_schema_is_refused,
    processes_that_start_together_all_open_it,
    a_hub_starts_on_it_and_is_managed_from_outside,
];
