//! The most memory that a command and the programs that it starts have held, on Linux.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::machine::{Process, memory};

const INTERVAL: Duration = Duration::from_millis(5);

/// Resident bytes, each absent where the system does not tell.
#[derive(Default)]
pub(crate) struct Peak {
    pub(crate) own: Option<u64>,
    /// Of all its descendants at one moment.
    pub(crate) children: Option<u64>,
    pub(crate) together: Option<u64>,
}

impl Peak {
    /// Runs a command that must succeed.
    pub(crate) fn of(command: &mut Command) -> Result<Self> {
        let mut process = Process(command.stdout(Stdio::null()).spawn()?);
        let (id, mut peak) = (process.0.id(), Self::default());
        loop {
            let own = memory(id, "VmRSS:");
            let children = descendants(id).into_iter().filter_map(|id| memory(id, "VmRSS:")).sum();
            peak.own = peak.own.max(memory(id, "VmHWM:"));
            peak.children = peak.children.max(own.map(|_| children));
            peak.together = peak.together.max(peak.own).max(own.map(|own| own + children));
            if let Some(status) = process.0.try_wait()? {
                ensure!(status.success(), "{command:?} ended with {status}");
                return Ok(peak);
            }
            std::thread::sleep(INTERVAL);
        }
    }
}

fn descendants(id: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    let lists: String = lists.collect();
    let children = lists.split_whitespace().filter_map(|id| id.parse().ok());
    // Until it has started its program, a child shares its parent's memory.
    let program = |id| fs::read(format!("/proc/{id}/cmdline")).ok();
    let children = children.filter(|child| program(*child) != program(id));
    children.flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}
