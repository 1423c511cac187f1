//! The comparison with the peers, in its short form.

use std::process::Command;

#[test]
#[ignore = "needs Node, ripgrep and `npm ci` in benches, and the `stash` that --workspace builds"]
fn every_section_gets_right_answers() {
    let output = Command::new(env!("CARGO_BIN_EXE_stash-benches")).arg("--short").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tables = String::from_utf8(output.stdout).unwrap();
    assert_eq!(tables.lines().filter(|line| line.starts_with("|---")).count(), 13, "{tables}");
}
