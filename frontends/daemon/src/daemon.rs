//! The daemon's life, from taking its port to its last push.

use std::fmt;
use std::net::TcpListener;
use std::time::Duration;

use futures_core::future::BoxFuture;
use notify::RecommendedWatcher;
use stash_engine::{Home, Session, SessionOptions};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::account::Connection;
use crate::guard::Guard;
use crate::listen::listen;
use crate::presence::Presence;
use crate::routes::{Site, router};
use crate::watcher::Watcher;
use crate::{Error, log, mirror};

/// How long requests in flight get to finish, so that a stalled client cannot prevent a stop.
const GRACE: Duration = Duration::from_secs(15);

/// What overrides the settings for one daemon.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DaemonOptions {
    /// The port, in place of `daemon.port`. 0 picks a free one.
    pub port: Option<u16>,
}

/// A daemon that has its home and its port, and is ready to [`run`](Self::run).
pub struct Daemon {
    home: Home,
    guard: Guard,
    listeners: Vec<TcpListener>,
    presence: Presence,
}

impl Daemon {
    /// Becomes the daemon of `home` and starts listening. Connections wait until it runs.
    pub async fn bind(home: Home, options: DaemonOptions) -> Result<Self, Error> {
        let bind = move || {
            let settings = home.settings().daemon.clone();
            let token = settings.token.map(|token| token.trim().to_owned());
            let exposed = settings.bind.filter(|ip| !ip.is_loopback());
            if let (Some(ip), None) = (exposed, &token) {
                return Err(Error::TokenRequired(ip));
            }
            let port = options.port.unwrap_or(settings.port);
            let (presence, listeners) = Presence::claim(&home, || listen(settings.bind, port))?;
            let guard = Guard { token, is_exposed: exposed.is_some() };
            Ok(Self { home, guard, listeners, presence })
        };
        tokio::task::spawn_blocking(bind).await.map_err(|error| Error::System(error.into()))?
    }

    /// The URL of its MCP endpoint.
    pub fn url(&self) -> String {
        self.presence.record.url()
    }

    /// Serves and syncs until SIGTERM, Ctrl-C or [`stop`](crate::stop). Then it answers the calls
    /// in flight, pushes what is pending, and lets go of the home.
    pub fn run(self) -> BoxFuture<'static, Result<(), Error>> {
        // Boxed, so that it is compiled in this crate and not in the less optimised caller.
        Box::pin(self.serve())
    }

    async fn serve(self) -> Result<(), Error> {
        let Self { home, guard, listeners, presence } = self;
        let termination = stash_mcp::termination().map_err(Error::System)?;
        let session = Session::new(home.clone(), SessionOptions::default());
        let (secret, stopping) = (presence.record.secret.clone(), CancellationToken::new());
        let router =
            router(Site { session: session.clone(), guard, secret, stopping: stopping.clone() });

        let mut servers = JoinSet::new();
        for listener in listeners {
            let listener = tokio::net::TcpListener::from_std(listener).map_err(Error::System)?;
            let service = router.clone().into_make_service_with_connect_info::<Connection>();
            let server = axum::serve(listener, service);
            servers.spawn(
                server.with_graceful_shutdown(stopping.clone().cancelled_owned()).into_future(),
            );
        }
        tracing::info!(url = presence.record.url(), pid = std::process::id(), "listening");

        tokio::select! {
            () = termination => stopping.cancel(),
            () = stopping.cancelled() => {}
            () = session.keep_synced() => {}
            () = mirror::keep_mirrored(&session, Watcher::start::<RecommendedWatcher>()) => {}
            () = log::keep_small(&home) => {}
        }
        session.end_waits();
        if tokio::time::timeout(GRACE, servers.join_all()).await.is_err() {
            tracing::warn!("gave up waiting for requests in flight");
        }
        if !session.flush().await {
            tracing::warn!("some changes were not pushed; they are on disk for the next sync");
        }
        tracing::info!("stopped");
        drop(presence);
        Ok(())
    }
}

impl fmt::Debug for Daemon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Daemon").field(&self.url()).finish()
    }
}
