//! The hub's life, from taking its port to its last save.

use std::fmt;
use std::fs::File;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::board::{Board, KEPT};
use crate::error::{Error, Result};
use crate::hosting::{Hosting, Storage};
use crate::push::{Courier, Services, Vapid};
use crate::site::Site;
use crate::store::{Records, Setting};
use crate::{Devices, HubOptions, options, routes, secret};

/// How long a stopping hub gives its connections to close, and then its database to take the rest.
const GRACE: Duration = Duration::from_secs(5);

/// A hub that has its database and its port, and is ready to [`run`](Self::run).
pub struct Hub {
    site: Arc<Site>,
    devices: Devices,
    courier: Courier,
    listener: TcpListener,
    url: String,
    lock: Option<File>,
}

impl Hub {
    /// Opens the database, bringing its schema up to date, and starts listening. Connections wait
    /// until it runs.
    pub async fn bind(options: HubOptions) -> Result<Self> {
        let public_origin = options.public_url.as_deref().map(options::origin).transpose()?;
        let services = Services::new(&options.push_hosts)?;
        let contact = options.push_contact.as_deref().map(Vapid::contact).transpose()?;
        let (records, lock) = Records::open_to_serve(&options).await?;

        let address = SocketAddr::new(options.bind, options.port);
        let refused = |cause| Error::Listen { address, cause };
        let listener = TcpListener::bind(address).await.map_err(refused)?;
        let url = local_url(listener.local_addr().map_err(refused)?);
        let origin = public_origin.clone().unwrap_or_else(|| url.clone());
        records.set(Setting::Origin, &origin).await?;

        let key = records.setting_or(Setting::VapidKey, &Vapid::generate()?).await?;
        let vapid = Vapid::new(&key, contact.or_else(|| Vapid::contact(&origin).ok()))?;
        let push_key = vapid.public_key();
        let (courier, parcels) = Courier::new(vapid);
        let board = Board::new(secret::id()?, records.load(KEPT).await?, parcels);
        let storage = Storage::new(&options);
        let hosting = Hosting::new(storage.clone());
        let site =
            Arc::new(Site::new(board, records.clone(), hosting, services, push_key, public_origin));
        Ok(Self {
            site,
            devices: Devices { records, origin, storage },
            courier,
            listener,
            url,
            lock,
        })
    }

    /// Where this machine reaches it, as in `http://127.0.0.1:3000`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Its phones and machines. The handle stays usable while the hub runs.
    pub fn devices(&self) -> Devices {
        self.devices.clone()
    }

    /// Serves until `stop` completes. Then it closes its connections and saves what is unsaved.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { site, courier, listener, lock, .. } = self;
        // The connections are tasks of their own, which must also end if this future is dropped.
        let stopping = site.stopping.clone().drop_guard();
        // Otherwise a small frame can wait 40 ms for the acknowledgement of the one before.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, routes::router(site.clone()));
        let server = server.with_graceful_shutdown(site.stopping.clone().cancelled_owned());
        let mut server = Box::pin(server.into_future());

        tokio::select! {
            () = stop => {}
            _ = &mut server => return,
            () = site.keep_saved() => {}
            () = site.follow_revocations() => {}
            () = site.keep_time() => {}
            () = courier.deliver(&site) => {}
        }
        drop(stopping);
        site.sockets.close();
        let _ = timeout(GRACE, async { tokio::join!(server, site.sockets.wait()) }).await;
        if !matches!(timeout(GRACE, site.save()).await, Ok(Ok(()))) {
            tracing::warn!("some history was not saved; the machines will report it again");
        }
        drop(lock);
    }
}

fn local_url(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hub").field(&self.url).finish()
    }
}
