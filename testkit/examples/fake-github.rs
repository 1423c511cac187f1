//! Runs the fake GitHub on loopback until it is killed, and prints the variables that reach it.
//!
//! With `--no-limits` it enforces no rate limit. Its one account is `owner`.

use std::io::{self, Write};

use stash_testkit::github::FakeGitHub;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let mut github = FakeGitHub::start().await;
    for argument in std::env::args().skip(1) {
        if argument != "--no-limits" {
            return Err(io::Error::other("the only option is --no-limits"));
        }
        github = github.without_limits();
    }
    for (name, value) in github.settings() {
        writeln!(io::stdout(), "export STASH_GITHUB__{}={value}", name.to_uppercase())?;
    }
    std::future::pending().await
}
