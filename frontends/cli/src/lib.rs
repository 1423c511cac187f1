//! The `stash` command line, as a library.
//!
//! A binary with a provider of its own links that provider's crate and calls [`main`]. The provider
//! then appears in every prompt, listing and error, beside the ones that ship with Stash.
//!
//! ```no_run
//! # use stash_provider_memory as my_provider;
//! use my_provider as _;
//!
//! fn main() -> std::process::ExitCode {
//!     stash_sync::main()
//! }
//! ```

mod clients;
mod commands;
mod failure;
mod process;
mod remedy;
mod service;
mod shipped;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::terminal::Terminal;

/// Runs the command in the process's arguments. The code is 0 for success, 1 for failure and 2 for
/// wrong usage.
///
/// It starts its own Tokio runtime if the command needs one, so call it outside of any.
pub fn main() -> ExitCode {
    let mut terminal = Terminal::new();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return terminal.usage(&error),
    };
    let result = cli.run(&mut terminal);
    terminal.finish(result)
}
