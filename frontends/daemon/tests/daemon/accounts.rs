//! Requests from a second account on this machine.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use crate::rig::{Pairs, Rig, message};

const NOBODY: u32 = 65534;

/// Sends a ping as `nobody`, and returns the whole reply.
async fn ping_as_another(rig: &Rig, headers: Pairs<'_>) -> String {
    let is_root = rig.home.path().metadata().unwrap().uid() == 0;
    let mut command = Command::new(if is_root { "/bin/bash" } else { "sudo" });
    if is_root {
        command.uid(NOBODY).gid(NOBODY);
    } else {
        command.args(["-u", "nobody", "/bin/bash"]);
    }
    let body = message("ping", json!({}));
    let script = r#"exec 3<>"/dev/tcp/127.0.0.1/$0" && cat <<<"$1" >&3 && cat <&3"#;
    command.current_dir("/").args(["-c", script, &rig.address.port().to_string()]);
    // The shell adds a line feed, which counts as part of the body.
    command.arg(rig.head("POST /mcp", headers, body.len() + 1) + &body);
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    assert!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs root or sudo, to act as a second account"]
async fn another_account_is_refused_and_the_owner_is_not() {
    let rig = Rig::start(&[]).await;
    let reply = ping_as_another(&rig, &[]).await;
    assert!(reply.starts_with("HTTP/1.1 403") && reply.contains("daemon.token"), "{reply}");
    // macOS hides the sockets of other accounts.
    assert!(cfg!(target_os = "macos") || reply.contains("another account"), "{reply}");
    assert_eq!(rig.ping(&[]).await, 200);
}

#[tokio::test]
#[ignore = "needs root or sudo, to act as a second account"]
async fn the_token_admits_another_account() {
    let rig = Rig::start(&[("STASH_DAEMON__TOKEN", "sesame")]).await;
    for (token, status) in [("Bearer sesame", "HTTP/1.1 200"), ("Bearer other", "HTTP/1.1 401")] {
        let reply = ping_as_another(&rig, &[("Authorization", token)]).await;
        assert!(reply.starts_with(status), "{reply}");
    }
}
