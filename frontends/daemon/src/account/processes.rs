//! Learns who owns a socket from the processes that hold it, on systems other than Linux.

use std::io;
use std::net::SocketAddr;

use listeners::{Protocol, SocketState};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::{canonical, not_open};

/// Whether this account runs every process that has a connection from the client's address. The
/// list of sockets does not say where each leads, so none of them may be another's.
pub(super) fn is_own(client: SocketAddr, _server: SocketAddr) -> io::Result<bool> {
    let sockets = listeners::get_all().map_err(|error| io::Error::other(error.to_string()))?;
    let sockets = sockets.into_iter().filter(|it| {
        it.protocol == Protocol::TCP
            && canonical(it.socket) == client
            && !matches!(it.state, SocketState::Listen | SocketState::TimeWait)
    });
    let mut processes: Vec<_> = sockets.map(|it| Pid::from_u32(it.process.pid)).collect();
    if processes.is_empty() {
        return Err(not_open());
    }
    let daemon = Pid::from_u32(std::process::id());
    processes.push(daemon);
    // `sysinfo` may forget a process that it is asked for twice.
    processes.sort_unstable();
    processes.dedup();

    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&processes), false, wanted);
    let user = |pid| system.process(pid)?.user_id();
    let own = user(daemon).ok_or_else(|| io::Error::other("the daemon's own is not shown"))?;
    Ok(processes.iter().all(|pid| user(*pid) == Some(own)))
}
