//! `start` and `stop`.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use clap::Args;
use stash_daemon::{Daemon, DaemonOptions, Running, is_healthy, log_path, open_log, running};
use stash_engine::{Error, Home};

use super::stash_name;
use crate::failure::{Failure, Result};
use crate::process::{HOME_VARIABLE, block_on, executable, serve_on_threads};
use crate::terminal::{Terminal, logging};

/// How long a new daemon gets to answer.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args, Default)]
pub(super) struct Start {
    /// Stay in this process, until Ctrl-C or `stash stop`
    #[arg(long)]
    pub(super) foreground: bool,
    /// Listen on this port; 0 takes any that is free [default: the daemon.port setting]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// First create this local stash, if it is missing
    #[arg(long, value_name = "NAME")]
    create: Option<String>,
    /// This is the process that `start` leaves behind. Its stderr is the log, and its stdout tells
    /// its parent why it could not start.
    #[arg(long, hide = true, requires = "foreground")]
    detached: bool,
}

impl Start {
    pub(super) fn run(self, home: Home, out: &mut Terminal) -> Result {
        if let Some(name) = &self.create {
            create_if_missing(&home, name, out)?;
        }
        if self.foreground {
            logging::to_file(open_log(&home)?, !self.detached);
            serve_on_threads(self.serve(home, out))
        } else {
            block_on(self.launch(&home, out))
        }
    }

    async fn serve(&self, home: Home, out: &mut Terminal) -> Result {
        let mut options = DaemonOptions::default();
        options.port = self.port;
        let daemon = Daemon::bind(home.clone(), options).await.inspect_err(|error| {
            if self.detached {
                out.line(error);
            }
        })?;
        if !self.detached {
            out.line(format_args!("Listening at {}", daemon.url()));
            out.flush();
        }
        #[cfg(feature = "remote")]
        return super::remote::run_linked(daemon, home).await;
        #[cfg(not(feature = "remote"))]
        Ok(daemon.run().await?)
    }

    pub(super) async fn launch(&self, home: &Home, out: &mut Terminal) -> Result {
        if self.is_running_as_asked(home, out).await? {
            return Ok(());
        }
        let mut child = self.spawn(home)?;
        let deadline = Instant::now() + PATIENCE;
        let see_log = format!("its log is {}", log_path(home).display());
        while Instant::now() < deadline {
            if let Some(daemon) = running(home)?.filter(|daemon| daemon.pid == child.id())
                && is_healthy(&daemon).await
            {
                out.line(format_args!("Started the daemon at {} (pid {})", daemon.url, daemon.pid));
                return Ok(());
            }
            if let Ok(Some(status)) = child.try_wait() {
                // Another `start` may have got there first.
                if self.is_running_as_asked(home, out).await? {
                    return Ok(());
                }
                return Err(last_words(&mut child).map_or_else(
                    || {
                        Failure::new(format_args!("The daemon ended at once ({status})"))
                            .hint(see_log)
                    },
                    Failure::new,
                ));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let _ = child.kill();
        Err(Failure::new("The daemon did not answer, and was ended").hint(see_log))
    }

    async fn is_running_as_asked(&self, home: &Home, out: &mut Terminal) -> Result<bool> {
        let fits = |daemon: &Running| self.port.is_none_or(|port| [0, daemon.port].contains(&port));
        match running(home)?.filter(fits) {
            Some(daemon) if is_healthy(&daemon).await => {
                let Running { url, pid, .. } = daemon;
                out.line(format_args!("The daemon is already running at {url} (pid {pid})"));
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Starts a process that holds none of this one's streams, nor its folder, and that the
    /// terminal's Ctrl-C does not reach.
    fn spawn(&self, home: &Home) -> Result<Child> {
        let mut command = Command::new(executable()?);
        command.args(["start", "--foreground", "--detached"]);
        command.args(self.port.map(|port| format!("--port={port}")));
        command.env(HOME_VARIABLE, home.path()).env("NO_COLOR", "1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(open_log(home)?);
        command.current_dir(home.path());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const DETACHED_PROCESS: u32 = 0x8;
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            let flags = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP;
            std::os::windows::process::CommandExt::creation_flags(&mut command, flags);
        }
        command.spawn().map_err(|error| Failure::new(error).about("Cannot start the daemon"))
    }
}

pub(super) fn stop(home: &Home, out: &mut Terminal) -> Result {
    let stop = |_| block_on(async { Ok(stash_daemon::stop(home).await?) });
    let stopped = out.with_progress("Stopping", stop)?;
    out.line(if stopped { "Stopped the daemon" } else { "The daemon is not running" });
    for name in home.names()?.into_iter().filter(|_| stopped) {
        if home.stash(&name).and_then(|stash| stash.status()).is_ok_and(|it| it.pending > 0) {
            out.warn(format_args!("{name} has changes still to send; run `stash sync {name}`"));
        }
    }
    Ok(())
}

fn create_if_missing(home: &Home, name: &str, out: &mut Terminal) -> Result {
    let name = stash_name(name)?;
    match home.create(&name) {
        Ok(_) => out.note(format_args!("Created {name}, on this machine only")),
        Err(Error::NameTaken(_)) if home.stash(&name).is_ok() => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn last_words(child: &mut Child) -> Option<String> {
    let words = io::read_to_string(child.stdout.take()?).ok()?;
    Some(words.trim().to_owned()).filter(|words| !words.is_empty())
}
