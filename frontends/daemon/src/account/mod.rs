//! Which account on this machine is at the other end of a connection.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "processes.rs")]
mod system;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

/// The account that owns a client's socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Account {
    /// The one that runs the daemon.
    Own,
    Other,
    /// Why it cannot be learned.
    Unknown(String),
}

/// A client's connection. Clones share what has been learned of it.
#[derive(Clone)]
pub(crate) struct Connection {
    client: SocketAddr,
    server: Option<SocketAddr>,
    account: Arc<OnceCell<Account>>,
}

impl Connection {
    /// Asks the system the first time, on a thread that may block.
    pub(crate) async fn account(&self) -> &Account {
        let (client, server) = (self.client, self.server);
        let ask = async || {
            let found = tokio::task::spawn_blocking(move || {
                system::is_own(canonical(client), canonical(server.ok_or_else(not_open)?))
            });
            match found.await.unwrap_or_else(|error| Err(error.into())) {
                Ok(true) => Account::Own,
                Ok(false) => Account::Other,
                Err(cause) => Account::Unknown(cause.to_string()),
            }
        };
        self.account.get_or_init(ask).await
    }
}

impl Connected<IncomingStream<'_, TcpListener>> for Connection {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // Otherwise the end of a reply can wait 40 ms for the client's acknowledgement.
        let _ = stream.io().set_nodelay(true);
        let (client, server) = (*stream.remote_addr(), stream.io().local_addr().ok());
        Self { client, server, account: Arc::default() }
    }
}

/// An IPv6 socket that speaks IPv4 has its address in the mapped form, and its peer does not.
fn canonical(address: SocketAddr) -> SocketAddr {
    (address.ip().to_canonical(), address.port()).into()
}

fn not_open() -> io::Error {
    io::Error::other("the system shows no open socket at its address")
}

#[cfg(test)]
mod tests {
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};

    use super::*;

    const V4: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    /// The connection as its server sees it, with the client's socket and the server's.
    fn connect(listener: &TcpListener, ip: IpAddr) -> (Connection, TcpStream, TcpStream) {
        let socket = TcpStream::connect((ip, listener.local_addr().unwrap().port())).unwrap();
        let (accepted, client) = listener.accept().unwrap();
        let server = accepted.local_addr().ok();
        (Connection { client, server, account: Arc::default() }, socket, accepted)
    }

    #[tokio::test]
    async fn the_own_account_is_known_in_every_form_of_address() {
        let (v6, mapped) =
            (Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
        let mut forms = vec![(V4, V4), (v6, v6)];
        // On Windows an IPv6 socket speaks only IPv6 unless it is told otherwise.
        if cfg!(unix) {
            forms.extend([(V4, mapped), (mapped, V4)]);
        }
        for (server, client) in forms {
            let listener = match TcpListener::bind((server, 0)) {
                // A machine may have IPv6 turned off.
                Err(_) if server != V4 => break,
                bound => bound.unwrap(),
            };
            let (connection, _socket, _accepted) = connect(&listener, client);
            assert_eq!(connection.account().await, &Account::Own, "{client} to {server}");
        }
    }

    #[tokio::test]
    async fn an_account_is_learned_once_and_never_from_a_closed_socket() {
        let listener = TcpListener::bind((V4, 0)).unwrap();
        let (connection, socket, mut accepted) = connect(&listener, V4);
        let unasked = Connection { account: Arc::default(), ..connection.clone() };
        assert_eq!(connection.account().await, &Account::Own);
        drop(socket);
        assert_eq!(io::read_to_string(&mut accepted).unwrap(), "");
        assert_eq!(connection.clone().account().await, &Account::Own);
        assert!(matches!(unasked.account().await, Account::Unknown(_)));
    }

    #[tokio::test]
    async fn a_listener_on_the_port_of_a_client_does_not_stand_in_for_it() {
        let [listener, other] = [(); 2].map(|()| TcpListener::bind((V4, 0)).unwrap());
        let (connection, _socket, _accepted) = connect(&listener, V4);
        let gone = Connection { client: other.local_addr().unwrap(), ..connection };
        assert!(matches!(gone.account().await, Account::Unknown(_)));
    }
}
