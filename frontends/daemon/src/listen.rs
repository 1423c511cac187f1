//! Opening the daemon's sockets, and saying where they are.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};

use crate::Error;

/// How many free IPv4 ports are tried in search of one that is free in IPv6 too.
const ATTEMPTS: usize = 10;

/// Listens on `bind`, or else on both loopback addresses. Also returns an address at which this
/// machine reaches the sockets.
pub(crate) fn listen(
    bind: Option<IpAddr>,
    port: u16,
) -> Result<(Vec<TcpListener>, SocketAddr), Error> {
    if let Some(ip) = bind {
        let (listener, port) = open(ip, port)?;
        return Ok((vec![listener], local_address(bind, port)));
    }
    let mut attempt = 1;
    loop {
        let (v4, chosen) = open(Ipv4Addr::LOCALHOST.into(), port)?;
        let address = local_address(None, chosen);
        match open(Ipv6Addr::LOCALHOST.into(), chosen) {
            Ok((v6, _)) => return Ok((vec![v4, v6], address)),
            Err(Error::PortTaken(_)) if port == 0 && attempt < ATTEMPTS => attempt += 1,
            // Clients that take `localhost` for `::1` would reach the other program.
            Err(taken @ Error::PortTaken(_)) => return Err(taken),
            Err(error) => {
                tracing::debug!(%error, "listening on IPv4 only");
                return Ok((vec![v4], address));
            }
        }
    }
}

/// Where this machine reaches a daemon that has these settings.
pub(crate) fn local_address(bind: Option<IpAddr>, port: u16) -> SocketAddr {
    match bind {
        None | Some(IpAddr::V4(Ipv4Addr::UNSPECIFIED)) => (Ipv4Addr::LOCALHOST, port).into(),
        Some(IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => (Ipv6Addr::LOCALHOST, port).into(),
        Some(ip) => (ip, port).into(),
    }
}

/// The MCP endpoint at an address.
pub(crate) fn url(address: SocketAddr) -> String {
    if address.ip() == Ipv4Addr::LOCALHOST {
        format!("http://localhost:{}/mcp", address.port())
    } else {
        format!("http://{address}/mcp")
    }
}

fn open(ip: IpAddr, port: u16) -> Result<(TcpListener, u16), Error> {
    let address = SocketAddr::new(ip, port);
    let opened = TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        Ok((listener, port))
    });
    opened.map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => Error::PortTaken(port),
        _ => Error::Listen { address, cause },
    })
}
