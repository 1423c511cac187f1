//! The journeys in `tests/phone`: Chromium, the hub, the daemon and the agents, all real.
//!
//! They need `npm ci` in that folder, and `chromium`, `openssl`, `ssh`, `rg`, `ip` and `unshare`.

use std::process::{Command, Stdio};

use crate::machine::binary;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/phone");

#[expect(clippy::print_stdout, reason = "the harness shows the report on failure or when asked")]
fn travel_with(agent: &str) {
    let mut command = Command::new(format!("{FOLDER}/isolated"));
    command.args(["node", "--test-reporter=spec", "main.js", agent]).current_dir(FOLDER);
    let output = command.env("STASH_TEST_BINARY", binary()).stdin(Stdio::null()).output().unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|out| String::from_utf8_lossy(out));
    println!("{report}{errors}");
    assert!(output.status.success(), "the journeys of `main.js {agent}` failed");
}

#[test]
#[ignore = "needs Node, Chromium and OpenCode"]
fn a_phone_directs_opencode_1() {
    travel_with("1");
}

#[test]
#[ignore = "needs Node, Chromium and OpenCode"]
fn a_phone_directs_opencode_2() {
    travel_with("2");
}

#[test]
#[ignore = "needs Node, Chromium, Claude Code, Codex and Gemini CLI"]
fn a_phone_directs_claude_code_codex_and_gemini_cli() {
    travel_with("agents");
}
