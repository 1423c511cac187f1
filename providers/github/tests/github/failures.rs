//! Each way that GitHub says no gets the right behaviour, or a message that says what to do.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use stash_engine::provider::RemoteErrorKind::{
    self, Auth, Network, NotFound, RateLimited, Rejected,
};
use stash_engine::{Clock, Progress, SyncOptions};
use stash_testkit::github::{Access, FakeGitHub, Fault};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::machine::Machine;
use crate::rig::{Client, REPOSITORY, Rig, many_files};

const OLD: (&str, &str) = ("a.md", "old");
const NEW: (&str, &str) = ("a.md", "new");

/// Two replicas, of which the first has an edit to push.
async fn pending(rig: &Rig) -> (Machine, Machine) {
    let (a, b) = rig.pair(&[OLD]).await;
    a.write(NEW.0, NEW.1);
    (a, b)
}

/// Requires a sync to fail in this way, to say so in the status, and to keep the edit.
async fn assert_fails(machine: &Machine, kind: RemoteErrorKind, advice: &str) {
    let error = machine.sync().await.unwrap_err();
    let text = error.to_string();
    assert_eq!(error.remote_kind(), Some(kind), "{text}");
    assert!(text.contains(advice) && !text.contains(FakeGitHub::TOKEN), "{text}");
    let status = machine.stash().status().unwrap();
    assert!(status.last_error == Some(text) && status.pending > 0, "{status:?}");
    assert_eq!(machine.texts()[NEW.0], NEW.1);
}

#[tokio::test]
async fn a_limit_on_a_read_or_a_write_is_waited_out_without_another_request() {
    let pause = Duration::from_secs(1500);
    for fault in [Fault::PrimaryLimit(pause), Fault::SecondaryLimit(pause)] {
        for passed in 0..2 {
            let rig = Rig::start().await;
            let (a, b) = pending(&rig).await;
            let start = rig.clock.now();
            rig.github.inject_after(passed, fault);
            a.sync().await.unwrap();
            assert_eq!(rig.github.take_log().iter().filter(|it| it.limited).count(), 1);
            assert!((pause..pause + Duration::from_secs(5)).contains(&rig.clock.since(start)));
            rig.assert_settles([&b, &a], &[NEW]).await;
        }
    }
}

#[tokio::test]
async fn a_limit_shows_in_the_status_and_holds_back_other_processes() {
    let rig = Rig::start().await;
    let (a, _) = pending(&rig).await;
    rig.clock.hold();
    rig.github.inject(Fault::PrimaryLimit(Duration::from_secs(600)));
    for _process in 0..2 {
        let session = stash_engine::Session::new(a.home(), Default::default());
        let mut error = None;
        while !error.is_some_and(|error: String| error.contains("rate limit")) {
            error = session.query(&"notes".parse().unwrap(), |_| Ok(())).await.unwrap().sync_error;
        }
    }
    let until = rig.clock.now() + Duration::from_secs(600);
    assert_eq!((a.stash().status().unwrap().paused_until, rig.github.requests()), (Some(until), 1));
}

#[tokio::test]
async fn the_fake_refuses_writes_past_githubs_limits() {
    let (rig, store, mut head) = Rig::with_files(&[OLD]).await;
    for (gap, allowed) in [(0, 80), (2, 500)] {
        rig.clock.advance(Duration::from_secs(3600));
        for turn in 0..=allowed {
            rig.clock.advance(Duration::from_secs(gap));
            match store.publish(Some(&head), &store.batch(&[("a.md", format!("{turn}"))])).await {
                Ok(next) if turn < allowed => head = next,
                Err(error) if turn == allowed => assert!(matches!(error.kind(), RateLimited(_))),
                other => panic!("write {turn} gave {other:?}"),
            }
        }
    }
}

#[tokio::test]
async fn a_token_that_falls_short_is_named_and_a_better_one_carries_on() {
    for (access, kind) in [
        (Access::Expired, Auth),
        (Access::NoScope, NotFound),
        (Access::ReadOnly, Auth),
        (Access::Reader, Auth),
    ] {
        // A small push goes by GraphQL, and a large one starts by REST.
        for more in [0, 60] {
            let rig = Rig::start().await;
            let (a, b) = pending(&rig).await;
            a.import(&many_files(more));
            rig.github.set_token(FakeGitHub::TOKEN, access);
            assert_fails(&a, kind, "stash auth github").await;
            assert!(rig.github.writes() <= 1, "{access:?} was retried");

            rig.github.set_token(FakeGitHub::TOKEN, Access::Full);
            a.sync().await.unwrap();
            b.sync().await.unwrap();
            assert_eq!((b.texts().len(), a.stash().status().unwrap().last_error), (more + 1, None));
        }
    }
}

#[tokio::test]
async fn a_token_without_single_sign_on_is_not_taken_for_a_protected_branch() {
    let (rig, store, head) = Rig::with_files(&[OLD]).await;
    rig.github.set_token(FakeGitHub::TOKEN, Access::NoSingleSignOn);
    let by_graphql = store.publish(Some(&head), &store.batch(&[NEW])).await.unwrap_err();
    for error in [store.head(None).await.unwrap_err(), by_graphql] {
        assert!(
            error.kind() == Auth && error.to_string().contains("Authorise the token"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_new_repository_or_branch_is_given_time_to_appear() {
    let rig = Rig::on(FakeGitHub::start().await.without_limits());
    rig.github.delay_creations(Duration::from_secs(8));
    let (a, b) = rig.pair(&[OLD]).await;
    a.import(&many_files(60));
    a.sync().await.unwrap();
    b.sync().await.unwrap();
    assert_eq!((b.texts().len(), rig.repository().branches()), (61, vec!["main".to_owned()]));
}

#[tokio::test]
async fn a_repository_that_never_appears_is_reported_within_a_minute() {
    let rig = Rig::start().await;
    rig.github.delay_creations(Duration::from_secs(3600));
    let start = rig.clock.now();
    let error = rig.machine("a").create(REPOSITORY).await.unwrap_err().to_string();
    assert!(error.contains("no repository owner/notes"), "{error}");
    assert!(rig.clock.since(start) < Duration::from_secs(60));
}

#[tokio::test]
async fn a_hidden_repository_is_never_taken_for_an_empty_one() {
    let rig = Rig::start().await;
    rig.pair(&[OLD]).await;
    rig.github.set_token(FakeGitHub::TOKEN, Access::NoScope);
    let c = rig.machine("c");
    let error = c.join(REPOSITORY, true).await.unwrap_err().to_string();
    assert!(error.contains("no repository owner/notes that the token can see"), "{error}");
    let error = c.create(REPOSITORY).await.unwrap_err().to_string();
    assert!(error.contains("may not create owner/notes"), "{error}");
    assert_eq!(c.home().names().unwrap(), []);
}

#[tokio::test]
async fn read_access_is_enough_to_join_and_pull() {
    let rig = Rig::start().await;
    let (a, _) = pending(&rig).await;
    rig.github.set_token("reader", Access::Reader);
    let c = rig.machine("c").with_setting("token", "reader");
    c.join(REPOSITORY, false).await.unwrap();
    rig.assert_settles([&a, &c], &[NEW]).await;
}

#[tokio::test]
async fn a_protected_branch_is_named_and_not_taken_for_a_lost_race() {
    for more in [0, 60] {
        let rig = Rig::start().await;
        let (a, _) = pending(&rig).await;
        a.import(&many_files(more));
        rig.repository().set_protected(true);
        assert_fails(&a, Rejected, "is protected").await;

        rig.repository().set_protected(false);
        a.sync().await.unwrap();
        assert_eq!(rig.repository().text(NEW.0).unwrap(), NEW.1);
        assert_eq!(rig.repository().branches(), ["main"]);
    }
}

#[tokio::test]
async fn a_blocked_secret_is_named_and_deleting_the_file_clears_it() {
    let rig = Rig::start().await;
    let (a, b) = pending(&rig).await;
    rig.repository().block_secret("hunter2");
    a.write("keys.md", "hunter2");
    assert_fails(&a, Rejected, "holds a secret").await;
    a.stash().remove(&"keys.md".parse().unwrap()).unwrap();
    rig.assert_settles([&a, &b], &[NEW]).await;
}

#[tokio::test]
async fn a_renamed_repository_is_followed_at_no_lasting_cost() {
    let rig = Rig::start().await;
    let (a, b) = pending(&rig).await;
    rig.repository().rename("team/Journal");
    rig.assert_settles([&a, &b], &[NEW]).await;

    // Once more, between a replica's read of the head and its push.
    let repository = rig.repository();
    rig.github.before_each_request(move |request| {
        if request.contains("graphql") {
            repository.rename("team/diary");
        }
    });
    b.write(OLD.0, OLD.1);
    rig.assert_settles([&b, &a], &[OLD]).await;
}

#[tokio::test]
async fn a_deleted_repository_stops_only_its_own_stash_and_can_be_made_again() {
    let rig = Rig::start().await;
    let (a, b) = pending(&rig).await;
    let (home, progress) = (a.home(), Progress::default());
    let key = "github:owner/other".parse().unwrap();
    let other = home.create_with_remote(&"other".parse().unwrap(), &key, &progress).await.unwrap();
    rig.repository().delete();
    assert_fails(&a, NotFound, "deleted").await;
    other.sync(&SyncOptions::default()).await.unwrap();

    let key = a.stash().key().unwrap().unwrap();
    home.connect(&"notes".parse().unwrap(), &key, &progress).await.unwrap();
    rig.assert_settles([&b, &a], &[NEW]).await;
}

#[tokio::test]
async fn deleting_the_remote_says_which_scope_it_needs() {
    let rig = Rig::start().await;
    let (a, _) = rig.pair(&[OLD]).await;
    let name = "notes".parse().unwrap();
    rig.github.set_token(FakeGitHub::TOKEN, Access::NoDelete);
    let error = a.home().delete_with_remote(&name).await.unwrap_err().to_string();
    assert!(error.contains("delete_repo"), "{error}");

    rig.github.set_token(FakeGitHub::TOKEN, Access::Full);
    a.home().delete_with_remote(&name).await.unwrap();
    assert!(rig.github.repository(REPOSITORY).is_none());
}

#[tokio::test]
async fn a_repository_is_created_in_an_organisation_and_never_under_the_wrong_owner() {
    let rig = Rig::start().await;
    let error = rig.machine("a").create("team/notes").await.unwrap_err().to_string();
    assert!(error.contains("organisation"), "{error}");

    rig.github.add_organisation("team");
    rig.machine("a").create("Team/Notes").await.unwrap();
    assert!(rig.github.repository("team/notes").unwrap().is_private());
    assert!(rig.github.repository(REPOSITORY).is_none());
}

#[tokio::test]
async fn enterprise_server_works_with_its_own_paths_and_no_limit_headers() {
    let rig = Rig::on(FakeGitHub::start().await.enterprise());
    let (a, b) = pending(&rig).await;
    rig.github.inject_after_writes(0, Fault::SecondaryLimit(Duration::from_secs(100)));
    a.sync().await.unwrap();
    let refused: Vec<_> = rig.github.take_log().into_iter().filter(|it| it.limited).collect();
    assert_eq!((refused.len(), &*refused[0].path), (2, "/api/graphql"));
    rig.assert_settles([&a, &b], &[NEW]).await;
}

#[tokio::test]
async fn a_hung_connection_times_out_and_the_next_sync_carries_on() {
    let rig = Rig::start().await;
    let (a, b) = pending(&rig).await;
    (0..3).for_each(|_| rig.github.inject(Fault::Hang));
    assert_fails(&rig.machine("a").with_setting("timeout_secs", "0.2"), Network, "timeout_secs")
        .await;
    rig.github.clear_faults();
    rig.assert_settles([&a, &b], &[NEW]).await;
}

#[tokio::test]
async fn a_proxy_is_asked_for_a_tunnel_and_never_sees_the_token() {
    let rig = Rig::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let proxy = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n").unwrap();
        request.join("\n")
    });
    let server = rig.github.url().replace("http://", "");
    let context = rig.context("a").with_setting("proxy", format!("http://me:secret@{address}"));
    let context = context.with_setting("api_url", format!("https://{server}"));

    let error = Client::open(REPOSITORY, &context).head(None).await.unwrap_err().to_string();
    assert!(error.contains("through the proxy") && !error.contains("secret"), "{error}");
    let request = proxy.join().unwrap();
    assert!(request.starts_with(&format!("CONNECT {server} ")), "{request}");
    assert!(request.contains("Basic bWU6c2VjcmV0") && !request.contains(FakeGitHub::TOKEN));
}

/// The error from publishing to a server that has one answer to everything.
async fn error_from(rig: &Rig, answer: ResponseTemplate) -> stash_engine::provider::RemoteError {
    let server = MockServer::start().await;
    Mock::given(any()).respond_with(answer).mount(&server).await;
    let store = Client::open(REPOSITORY, &rig.context("a").with_setting("api_url", server.uri()));
    let base = rig.repository().head();
    store.publish(base.as_ref(), &store.batch(&[NEW])).await.unwrap_err()
}

#[tokio::test]
async fn a_write_is_not_redirected_to_another_host() {
    let (rig, ..) = Rig::with_files(&[OLD]).await;
    let elsewhere = format!("{}/graphql", rig.github.url());
    let error =
        error_from(&rig, ResponseTemplate::new(307).insert_header("location", elsewhere)).await;
    assert_eq!((error.kind(), rig.github.requests()), (Rejected, 0));
}

#[tokio::test]
async fn a_strange_reply_is_an_error_that_quotes_neither_the_token_nor_an_escape() {
    let (rig, ..) = Rig::with_files(&[OLD]).await;
    let portal = ResponseTemplate::new(200).set_body_string("<html>Sign in to the Wi-Fi</html>");
    assert_eq!(error_from(&rig, portal).await.kind(), Network);

    let message = format!("\u{1b}[2J Bad header: {}", FakeGitHub::TOKEN);
    let echo = ResponseTemplate::new(400).set_body_json(serde_json::json!({ "message": message }));
    assert!(error_from(&rig, echo).await.to_string().ends_with("400 [2J Bad header: [token]"));

    let endless = ResponseTemplate::new(429).insert_header("retry-after", u64::MAX.to_string());
    let kind = error_from(&rig, endless).await.kind();
    assert!(matches!(kind, RateLimited(Some(pause)) if pause < Duration::from_secs(4000)));
}
