//! The `stash` binary against the official MCP clients, and with a phone and a coding agent.
//!
//! The ignored tests need `npm ci` in this folder, and on the `PATH` Node 22 and a `python3` that
//! has `requirements.txt`. `STASH_TEST_BINARY` names another build to test, and `STASH_TEST_FOLDER`
//! a folder for the two machines to share; both are absolute paths.
#![allow(clippy::unwrap_used)]

mod conformance;
mod machine;
mod official;
#[cfg(all(target_os = "linux", feature = "hub", feature = "remote"))]
mod phone;
mod sharing;
mod stdio;
mod tour;
