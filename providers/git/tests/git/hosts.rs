//! Servers on loopback: `git daemon`, and ones that refuse or say nothing.

use stash_engine::provider::RemoteErrorKind::{Auth, Network, NotFound, RateLimited};
use stash_engine::provider::{Context, RemoteErrorKind};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::rig::{Rig, open};

/// Serves the rig's folder at the returned `git://` address until the test ends. Each connection is
/// handed to a daemon of its own, so no port is guessed and no process stays behind.
#[cfg(unix)]
async fn daemon(rig: &Rig) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, root) = (listener.local_addr().unwrap(), rig.path(""));
    tokio::spawn(async move {
        loop {
            let socket = listener.accept().await.unwrap().0.into_std().unwrap();
            socket.set_nonblocking(false).unwrap();
            let socket = std::os::fd::OwnedFd::from(socket);
            let mut command = tokio::process::Command::from(crate::rig::plain_git());
            command.args(["daemon", "--inetd", "--export-all", "--log-destination=none"]);
            command.arg(format!("--base-path={}", root.display()));
            command.stdin(socket.try_clone().unwrap()).stdout(socket).spawn().unwrap();
        }
    });
    format!("git://{address}")
}

#[cfg(unix)]
#[tokio::test]
async fn a_stash_lives_on_a_daemon_and_stays_readable_when_pushes_are_turned_off() {
    let rig = Rig::new();
    let key = format!("git:{}/notes.git", daemon(&rig).await);
    let error = rig.machine("a").create(&key).await.unwrap_err();
    assert!(error.to_string().contains("Create an empty private repository"), "{error}");

    rig.init("trunk");
    rig.git(&["config", "daemon.receivepack", "true"]);
    let (a, b) = rig.pair(&key, &[("a.md", "one\ntwo\n")]).await;
    a.write("a.md", "ONE\ntwo\n");
    b.write("a.md", "one\nTWO\n");
    tokio::try_join!(a.sync(), b.sync()).unwrap();
    crate::rig::assert_settles([&a, &b], &[("a.md", "ONE\nTWO\n")]).await;
    assert_eq!(rig.git(&["show", "trunk:a.md"]), "ONE\nTWO");

    rig.git(&["config", "daemon.receivepack", "false"]);
    rig.machine("c").join(&key, false).await.unwrap();
    a.write("b.md", "b");
    assert_eq!(a.sync().await.unwrap_err().remote_kind(), Some(Auth));
    let error = a.0.delete_with_remote(&"notes".parse().unwrap()).await.unwrap_err();
    assert!(error.to_string().contains("Delete the repository on the host"), "{error}");
}

async fn failure(rig: &Rig, url: &str) -> RemoteErrorKind {
    rig.store(&format!("{url}/notes.git")).head(None).await.unwrap_err().kind()
}

#[tokio::test]
async fn http_statuses_are_told_apart() {
    let rig = Rig::new();
    for (status, kind) in [(403, Auth), (404, NotFound), (429, RateLimited(None)), (503, Network)] {
        let server = MockServer::start().await;
        Mock::given(any()).respond_with(ResponseTemplate::new(status)).mount(&server).await;
        assert_eq!(failure(&rig, &server.uri()).await, kind);
    }
}

/// What an old server says of its references, which does not include the branch that `HEAD` names.
fn advertisement(head: char, main: char, other: char) -> ResponseTemplate {
    let packet = |text: String| format!("{:04x}{text}", text.len() + 4);
    let references = [(head, "HEAD\0"), (main, "refs/heads/main"), (other, "refs/heads/other")]
        .map(|(digit, name)| packet(format!("{} {name}\n", digit.to_string().repeat(40))));
    let service = packet("# service=git-upload-pack\n".into());
    let body = format!("{service}0000{}0000", references.concat());
    ResponseTemplate::new(200).set_body_raw(body, "application/x-git-upload-pack-advertisement")
}

#[tokio::test]
async fn a_branch_is_not_inferred_from_a_listing_that_a_push_tore() {
    let (rig, server) = (Rig::new(), MockServer::start().await);
    let torn = Mock::given(any()).respond_with(advertisement('1', '2', '1'));
    torn.up_to_n_times(1).mount(&server).await;
    Mock::given(any()).respond_with(advertisement('2', '2', '1')).mount(&server).await;
    let head = rig.store(&format!("{}/notes.git", server.uri())).head(None).await.unwrap();
    assert_eq!(head.as_deref(), Some("2".repeat(40).as_str()));
}

#[tokio::test]
async fn a_silent_server_is_given_up_on_and_a_dropped_call_hangs_up() {
    let rig = Rig::new();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("git://{}/notes.git", listener.local_addr().unwrap());

    let store = rig.store(&url);
    let mut connection = tokio::select! {
        accepted = listener.accept() => accepted.unwrap().0,
        answer = store.head(None) => panic!("{answer:?}"),
    };
    // Only git's death ends this, with or without a reset.
    connection.read_to_end(&mut Vec::new()).await.ok();

    let context = Context::new(rig.path("cache")).with_setting("timeout_secs", "1");
    let error = open(&url, &context).head(None).await.unwrap_err();
    assert!(error.kind() == Network && error.to_string().contains("timeout_secs"), "{error}");
}
