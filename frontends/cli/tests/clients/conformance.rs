//! The protocol's own conformance scenarios, those that apply to any server.

use std::process::Command;

use crate::machine::Machine;
use crate::official::FOLDER;

#[test]
#[ignore = "needs Node 22 and npm ci"]
fn the_daemon_passes_the_official_scenarios() {
    let machine = Machine::with_notes();
    let url = machine.start();
    for scenario in ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"] {
        let output = Command::new("node")
            .arg(format!("{FOLDER}/node_modules/@modelcontextprotocol/conformance/dist/index.js"))
            .args(["server", "--url", url.as_str().unwrap(), "--scenario", scenario])
            .current_dir(machine.scratch())
            .output()
            .unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success(), "{scenario}: {output:?}");
        assert!(report.contains(" 0 failed") && !report.contains("Passed: 0/"), "{report}");
    }
}
