//! Serving one client over a pair of byte streams, and leaving nothing undone when it goes.

use std::io;

use futures_util::future::BoxFuture;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleServer, ServiceExt};
use stash_engine::Session;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::{MAX_MESSAGE_SIZE, Server, termination};

/// Runs [`serve`] on stdin and stdout, until stdin closes or the process gets SIGTERM or Ctrl-C.
///
/// After a signal, a thread may still be blocked reading stdin, so end the runtime with
/// `shutdown_background` or leave through `std::process::exit`.
pub fn serve_stdio(session: Session, author: Option<String>) -> BoxFuture<'static, io::Result<()>> {
    // Boxed, so that it is compiled in this crate and not in the less optimised caller.
    Box::pin(async move {
        let stop = termination()?;
        #[cfg(unix)]
        if let Some((input, output)) = sockets() {
            return serve(session, author, input, output, stop).await;
        }
        let (input, output) = rmcp::transport::io::stdio_pipes();
        serve(session, author, input, output, stop).await
    })
}

/// Serves one client, which is one caller, and syncs in the background meanwhile. Changes are
/// credited as [`Server::with_author`] says.
///
/// When `input` ends or `stop` completes, it answers the calls it has received, pushes what is
/// pending, and returns.
pub async fn serve(
    session: Session,
    author: Option<String>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) -> io::Result<()> {
    // Two agents of one kind have the same author, and must not be taken for one that repeats itself.
    let claim =
        (!session.options().read_only).then(|| session.home().claim_number().ok()).flatten();
    let caller = match &claim {
        Some((number, _)) => format!("stdio {number}"),
        None => format!("process {}", std::process::id()),
    };
    let server = Server::new(session.clone().with_caller(caller)).with_author(author);
    let ended = CancellationToken::new();
    let transport = Draining {
        inner: AsyncRwTransport::new(input, output).with_max_line_length(MAX_MESSAGE_SIZE),
        requests: TaskTracker::new(),
        ended: ended.clone(),
    };
    let conversation = async {
        match server.serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let background = async {
        tokio::select! {
                    () = stop => ended.cancel(),
                    () = session.keep_synced() => {}
        }
        session.end_waits();
        std::future::pending().await
    };
    let result = tokio::select! {
        biased;
        result = conversation => result,
        never = background => never,
    };
    session.flush().await;
    result
}

/// The standard streams, if both are sockets, as Node makes them. Polling them directly spares
/// each message a trip through a blocking thread.
#[cfg(unix)]
fn sockets() -> Option<(tokio::net::UnixStream, tokio::net::UnixStream)> {
    use std::os::fd::{AsFd, BorrowedFd};
    use std::os::unix::net::UnixStream;

    let socket = |fd: BorrowedFd<'_>| {
        let socket = UnixStream::from(fd.try_clone_to_owned().ok()?);
        socket.local_addr().is_ok().then_some(socket)
    };
    let register = |socket: UnixStream| {
        socket.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(socket)).ok()
    };
    let (input, output) = (socket(io::stdin().as_fd())?, socket(io::stdout().as_fd())?);
    Some((register(input)?, register(output)?))
}

/// Holds back the end of the input until every request has been handled. Left alone, `rmcp` gives
/// them five seconds, which is less than a write may wait for its two syncs.
struct Draining<T> {
    inner: T,
    requests: TaskTracker,
    ended: CancellationToken,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Draining<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut message = self.ended.run_until_cancelled(self.inner.receive()).await.flatten();
        match &mut message {
            // The token travels in the request's context, and is dropped with it.
            Some(ClientJsonRpcMessage::Request(request)) => {
                request.request.extensions_mut().insert(self.requests.token());
            }
            Some(_) => {}
            None => {
                self.ended.cancel();
                self.requests.close();
                self.requests.wait().await;
            }
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}
