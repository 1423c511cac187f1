//! Each limit, just under it and ten times over, in a daemon whose memory is capped.

use std::fs::File;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use stash_benches::note;

use crate::Run;
use crate::http::Daemon;
use crate::machine::{Machine, output};
use crate::stdio::Client;
use crate::table::{Figure, Table};
use crate::timing::timed;

const CAP: u64 = 512;
const MIB: usize = 1 << 20;

struct Limit {
    name: &'static str,
    value: usize,
    /// Does something of this size, and checks its effect.
    attempt: fn(&Machine, &Daemon, usize) -> Result<()>,
    /// What the error past the limit says. Without one, nothing is refused.
    refusal: Option<&'static str>,
    is_slow: bool,
}

const LIMITS: [Limit; 7] = [
    Limit {
        name: "Text that merges, 1 MiB",
        value: MIB,
        attempt: text,
        refusal: None,
        is_slow: true,
    },
    Limit {
        name: "File, 25 MiB",
        value: 25 * MIB,
        attempt: file,
        refusal: Some("too large"),
        is_slow: true,
    },
    Limit {
        name: "HTTP body, 32 MiB",
        value: 32 * MIB,
        attempt: body,
        refusal: Some("413"),
        is_slow: true,
    },
    Limit {
        name: "Path, 1,024 bytes",
        value: 1024,
        attempt: |_, daemon, size| create(daemon, &nested(size / 128, 127)),
        refusal: Some("1,024"),
        is_slow: false,
    },
    Limit {
        name: "Name, 255 bytes",
        value: 255,
        attempt: |_, daemon, size| create(daemon, &nested(1, size)),
        // Ten times over is past the limit on a path too, which is looked at first.
        refusal: Some("1,024"),
        is_slow: false,
    },
    Limit {
        name: "Depth, 50",
        value: 50,
        attempt: |_, daemon, size| create(daemon, &nested(size, 1)),
        refusal: Some("50"),
        is_slow: false,
    },
    Limit {
        name: "Pattern, 4 KiB",
        value: 4096,
        attempt: pattern,
        refusal: Some("4 KiB"),
        is_slow: false,
    },
];

pub(super) fn measure(run: &Run) -> Result<Table> {
    let left_out = run.size("", "; the short form leaves out the large ones");
    let title = format!("Limits, with {CAP} MiB of memory allowed{left_out}");
    let mut table = Table::new(title, &["Limit", "Just under", "Ten times over", "Daemon's peak"]);
    for limit in LIMITS.iter().filter(|limit| !(run.short && limit.is_slow)) {
        let machine = Machine::with_notes(run, 1, 100)?.capped(CAP);
        let daemon = Daemon::start(&machine)?;
        let attempt = |size| timed(|| Ok((limit.attempt)(&machine, &daemon, size)));
        let (below, above) = (attempt(limit.value)?, attempt(10 * limit.value)?);
        below.0?;
        let outcome = match (above.0, limit.refusal) {
            (Ok(()), None) => "stored whole",
            (Err(error), Some(words)) if error.to_string().contains(words) => "refused",
            (other, _) => bail!("past the limit ({}) came {other:?}", limit.name),
        };
        create(&daemon, "afterwards.md")?;
        let above = format!("{outcome} in {}", Figure::Time(above.1));
        table.row(&[&limit.name, &Figure::Time(below.1), &above, &daemon.process.peak_memory()]);
    }
    Ok(table)
}

/// Writes a text, edits it and reads it.
fn text(_: &Machine, daemon: &Daemon, size: usize) -> Result<()> {
    let (mut client, name, text) = (daemon.connect()?, format!("{size}.md"), note(0, size - 100));
    client.write(&name, "content", &text)?;
    client.write(&name, "append", "more")?;
    ensure!(client.read(&name)? == text + "more", "the text came back changed");
    Ok(())
}

/// Writes a binary file from the command line, since no call can carry one, and reads it.
fn file(machine: &Machine, daemon: &Daemon, size: usize) -> Result<()> {
    let mut bytes = vec![0; size.min(25 * MIB)];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let input = machine.path("input");
    std::fs::write(&input, &bytes)?;
    File::options().write(true).open(&input)?.set_len(size as u64)?;
    output(machine.command(["write", "notes:file.bin"]).stdin(File::open(input)?))?;
    let described = daemon.connect()?.call("stash_read", json!({ "path": "notes:file.bin" }))?;
    let printed = machine.command(["cat", "notes:file.bin"]).output()?.stdout;
    ensure!(described["size"] == size && printed == bytes, "the file came back changed");
    Ok(())
}

/// Writes a text whose line feeds, escaped, bring the request to this size.
fn body(_: &Machine, daemon: &Daemon, size: usize) -> Result<()> {
    let path = "notes:body.md";
    let arguments = json!({ "name": "stash_write", "arguments": { "path": path, "content": "@" } });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments });
    let message = message.to_string().replace('@', &r"li\n\n\n".repeat(size / 8 - 100));
    let reply = daemon.connect()?.exchange(message)?;
    ensure!(reply["result"]["structuredContent"]["success"] == true, "the reply was {reply}");
    Ok(())
}

fn pattern(_: &Machine, daemon: &Daemon, size: usize) -> Result<()> {
    let words = |separator: &str| -> String {
        (0..size / 6 - 3).map(|number| format!("{number:05}{separator}")).collect()
    };
    let mut client = daemon.connect()?;
    let search = json!({ "stash": "notes", "pattern": format!("{}tag0x", words("|")) });
    ensure!(client.call("stash_grep", search)?["matches"][0]["line"] == 1, "grep found nothing");
    let search = json!({ "stash": "notes", "pattern": format!("**/{{{}note-0}}.md", words(",")) });
    ensure!(client.call("stash_glob", search)?["files"][0].is_string(), "glob found nothing");
    Ok(())
}

fn nested(depth: usize, width: usize) -> String {
    vec!["n".repeat(width); depth].join("/")
}

fn create(daemon: &Daemon, path: &str) -> Result<()> {
    let mut client = daemon.connect()?;
    client.write(path, "content", "text")?;
    ensure!(client.read(path)? == "text", "the file came back changed");
    Ok(())
}
