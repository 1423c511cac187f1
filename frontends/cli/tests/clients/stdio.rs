//! How the stdio server ends, as a real process.

use std::io::Write;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::machine::Machine;

/// Starts a server that pushes only as it ends, and sends it one write.
fn begin() -> (Machine, String, Child) {
    let machine = Machine::new("ada").with("STASH_SYNC__ON_CALL", "false");
    let key = format!("dir:{}", machine.scratch().join("remote").display());
    machine.run(&["create", "notes", "--remote", &key]);
    let mut command = machine.command(&["mcp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let call = json!({
        "name": "stash_write",
        "arguments": { "path": "notes:a", "content": "last words" },
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call });
    writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
    (machine, key, server)
}

fn assert_answered_and_pushed(stdout: &[u8], key: &str) {
    let reply: Value = serde_json::from_slice(stdout).unwrap();
    assert_eq!(reply["result"]["structuredContent"]["sync"], "pending");
    let other = Machine::new("bob");
    other.run(&["join", key, "--name", "notes"]);
    assert_eq!(other.run(&["cat", "notes:a"]), "last words");
}

#[test]
fn closing_stdin_ends_it_after_the_answer_and_the_push() {
    let (_machine, key, server) = begin();
    let output = server.wait_with_output().unwrap();
    assert!(output.status.success());
    assert_answered_and_pushed(&output.stdout, &key);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_it_after_the_push() {
    use std::io::{BufRead, BufReader};

    for signal in ["TERM", "INT"] {
        let (_machine, key, mut server) = begin();
        let (_open, mut reply) = (server.stdin.take(), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        let kill = format!("kill -{signal} {}", server.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(server.wait().unwrap().success());
        assert_answered_and_pushed(reply.as_bytes(), &key);
    }
}
