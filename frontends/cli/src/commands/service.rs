//! `service install` and `service remove`.

use std::fs;

use clap::Subcommand;
use stash_engine::Home;

use crate::failure::{Failure, Result};
use crate::process::{Launch, block_on};
use crate::service::Manager;
use crate::terminal::Terminal;

#[derive(Subcommand)]
pub(super) enum Service {
    /// Start the daemon now and at every login, as a systemd user unit or a launchd agent
    Install {
        /// Print the unit or the agent and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Stop that daemon, and no longer start it at login
    Remove {
        /// Print the path of the file that would be removed and change nothing
        #[arg(long)]
        print: bool,
    },
}

/// Whether the service starts this very program, on this home.
pub(super) fn is_installed(home: &Home) -> bool {
    let check = || -> Result<bool> {
        let (manager, launch) = (Manager::of_system()?, Launch::of(home)?);
        Ok(fs::read_to_string(manager.file()?).is_ok_and(|it| it == manager.definition(&launch)))
    };
    check().unwrap_or(false)
}

impl Service {
    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let manager = Manager::of_system()?;
        let file = manager.file()?;
        let (shown, unusable) = (file.display(), |error| Failure::new(error).about(file.display()));
        match self {
            Self::Install { print: true } => {
                out.note(&shown);
                manager.definition(&Launch::of(home)?).lines().for_each(|line| out.line(line));
            }
            Self::Install { print: false } => {
                let definition = manager.definition(&Launch::of(home)?);
                file.parent().map_or(Ok(()), fs::create_dir_all).map_err(unusable)?;
                fs::write(&file, definition).map_err(unusable)?;
                let otherwise = |failure: Failure| {
                    failure.hint(format_args!(
                        "{shown} is in place; run this again in a login session, or use `stash start`"
                    ))
                };
                manager.enable().map_err(otherwise)?;
                // A home has one daemon, so one that was started by hand must make way.
                block_on(async { Ok(stash_daemon::stop(home).await?) })?;
                manager.start(&file).map_err(otherwise)?;
                out.line(format_args!(
                    "Installed {shown}; the daemon starts now and at every login"
                ));
            }
            Self::Remove { .. } if !file.exists() => out.note("The service is not installed"),
            Self::Remove { print: true } => out.line(shown),
            Self::Remove { print: false } => {
                // The file goes in any case, which is enough to keep it from starting again.
                let stopped = manager.disable();
                fs::remove_file(&file).map_err(unusable)?;
                out.line(format_args!("Removed {shown}"));
                stopped.map_err(|failure| {
                    failure.hint("`stash stop` ends a daemon that still runs")
                })?;
            }
        }
        Ok(())
    }
}
