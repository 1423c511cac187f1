//! Asks Linux who owns one socket, which takes the same time however many are open.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

use super::not_open;

/// Naming the loopback interface finds a socket that is bound to it, as well as one that is not.
const LOOPBACK: u32 = 1;

const ANY_COOKIE: [u8; 8] = [0xff; 8];

/// Whether the client's end of a connection has the same owner as the server's.
pub(super) fn is_own(client: SocketAddr, server: SocketAddr) -> io::Result<bool> {
    let kernel = Socket::new(NETLINK_SOCK_DIAG)?;
    kernel.connect(&netlink_sys::SocketAddr::new(0, 0))?;
    Ok(owner(&kernel, client, server)? == owner(&kernel, server, client)?)
}

fn owner(kernel: &Socket, local: SocketAddr, remote: SocketAddr) -> io::Result<u32> {
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if local.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id: SocketId {
            source_address: local.ip(),
            source_port: local.port(),
            destination_address: remote.ip(),
            destination_port: remote.port(),
            interface_id: LOOPBACK,
            cookie: ANY_COOKIE,
        },
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    kernel.send(&bytes, 0)?;

    let (reply, _) = kernel.recv_from_full()?;
    match NetlinkMessage::deserialize(&reply).map_err(io::Error::other)?.payload {
        // A closed socket has no inode, and may show root as its owner. Once it is gone, the
        // kernel answers with any listener on its port.
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found))
            if found.header.inode != 0
                && found.header.socket_id.destination_port == remote.port() =>
        {
            Ok(found.header.uid)
        }
        NetlinkPayload::Error(error) if error.to_io().kind() != ErrorKind::NotFound => {
            Err(error.to_io())
        }
        _ => Err(not_open()),
    }
}
