//! A hub on a scratch folder, and clients for its routes.

use std::time::Duration;

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use stash_hub::{Devices, Hub, HubOptions};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::socket::{Socket, hello, in_time};

pub(crate) struct Rig {
    pub(crate) options: HubOptions,
    pub(crate) devices: Devices,
    /// Has no credential.
    pub(crate) stranger: Device,
    running: (CancellationToken, JoinHandle<()>),
    _folder: TempDir,
}

/// Whoever holds one credential.
#[derive(Clone)]
pub(crate) struct Device {
    pub(crate) id: String,
    pub(crate) token: String,
    pub(crate) url: String,
    client: Client,
}

impl Rig {
    pub(crate) async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    pub(crate) async fn start_with(adjust: impl FnOnce(&mut HubOptions)) -> Self {
        let folder = TempDir::new().unwrap();
        let mut options = HubOptions::new(folder.path());
        options.port = 0;
        adjust(&mut options);
        Self::run(options, folder).await
    }

    /// Stops the hub and starts another on its folder. [`Self::holder`] follows it to its new port.
    pub(crate) async fn restart(self) -> Self {
        let Self { options, running: (stop, task), _folder, .. } = self;
        stop.cancel();
        task.await.unwrap();
        Self::run(options, _folder).await
    }

    async fn run(options: HubOptions, _folder: TempDir) -> Self {
        let hub = Hub::bind(options.clone()).await.unwrap();
        #[expect(deprecated, reason = "it is the provider that the hub is built with")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
        let client = client.build().unwrap();
        let stranger = Device { id: String::new(), token: String::new(), url: hub.url(), client };
        let (devices, stop) = (hub.devices(), CancellationToken::new());
        let task = tokio::spawn(hub.run(stop.clone().cancelled_owned()));
        Self { options, devices, stranger, running: (stop, task), _folder }
    }

    pub(crate) fn holder(&self, token: &str) -> Device {
        Device { token: token.to_owned(), ..self.stranger.clone() }
    }

    pub(crate) async fn enrol(&self, code: &str) -> (u16, Value) {
        self.stranger.call("POST /enrol", json!({ "code": code, "name": "Pixel" })).await
    }

    pub(crate) async fn phone(&self) -> Device {
        let (_, enrolled) = self.enrol(&self.devices.invite().await.unwrap().code).await;
        Device { id: text(&enrolled["id"]), ..self.holder(&text(&enrolled["token"])) }
    }

    pub(crate) async fn start_pairing(&self) -> (u16, Value) {
        let request = json!({ "protocol": stash_relay::PROTOCOL, "name": "desk" });
        self.stranger.call("POST /pair/start", request).await
    }

    pub(crate) async fn machine(&self, phone: &Device) -> Device {
        let (_, offer) = self.start_pairing().await;
        let (_, paired) = phone.call("POST /pair/verify", json!({ "code": offer["code"] })).await;
        Device { id: text(&paired["machine"]["id"]), ..self.holder(&text(&offer["key"])) }
    }

    /// A connection to the hub's database, as another process would have.
    pub(crate) fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.options.folder.join("hub.sqlite")).unwrap();
        database.busy_timeout(Duration::from_secs(60)).unwrap();
        database
    }

    /// Waits until a table has this many rows.
    pub(crate) async fn until_stored(&self, table: &str, rows: i64) {
        let (database, count) = (self.database(), format!("SELECT COUNT(*) FROM {table}"));
        let stored = || database.query_row(&count, [], |row| row.get::<_, i64>(0)).unwrap();
        in_time(async {
            while stored() != rows {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
        .await;
    }
}

impl Device {
    /// `route` is a method and a path, as in `GET /health`.
    pub(crate) fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self.client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    /// A null `body` is none.
    pub(crate) async fn call(&self, route: &str, body: Value) -> (u16, Value) {
        let request = self.request(route).header("content-type", "application/json");
        answer(if body.is_null() { request } else { request.body(body.to_string()) }).await
    }

    pub(crate) async fn status(&self, route: &str) -> u16 {
        self.call(route, Value::Null).await.0
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        let (status, body) = self.call(&format!("GET {path}"), Value::Null).await;
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    pub(crate) async fn socket(&self, path: &str) -> Result<Socket, u16> {
        let bearer = format!("Bearer {}", self.token);
        Socket::open(&format!("{}{path}", self.url), ("authorization", &bearer)).await
    }

    /// A phone's socket, after its hello.
    pub(crate) async fn follow(&self) -> Socket {
        let mut socket = self.socket("/ws").await.unwrap();
        socket.until("hello").await;
        socket
    }

    /// A machine's socket, and the `known` of its welcome.
    pub(crate) async fn connect(&self) -> (Socket, Value) {
        let mut socket = self.socket("/daemon").await.unwrap();
        socket.send(hello()).await;
        let known = socket.until("welcome").await["known"].take();
        (socket, known)
    }
}

/// A hub with a phone that follows it, and a machine whose session `s` is busy.
pub(crate) struct Scene {
    pub(crate) rig: Rig,
    pub(crate) phone: Device,
    pub(crate) events: Socket,
    pub(crate) machine: Device,
    pub(crate) link: Socket,
    /// The hub's id for `s`.
    pub(crate) id: String,
}

impl Scene {
    pub(crate) async fn new() -> Self {
        Self::on(Rig::start().await).await
    }

    pub(crate) async fn on(rig: Rig) -> Self {
        let phone = rig.phone().await;
        let machine = rig.machine(&phone).await;
        let (mut link, _) = machine.connect().await;
        let mut events = phone.follow().await;
        link.session("s", "busy").await;
        let id = text(&events.until("session").await["session"]["id"]);
        Self { rig, phone, events, machine, link, id }
    }
}

/// Sends a request. Every error must be in the one form.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = in_time(request.send()).await.unwrap();
    let status = response.status().as_u16();
    let body: Value = response.text().await.unwrap().parse().unwrap();
    assert_eq!(body["error"].as_str().is_some_and(|it| !it.is_empty()), status >= 400, "{body}");
    (status, body)
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

/// Moves the clock on. It is not left paused, since it would then run on during any real I/O.
pub(crate) async fn leap(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
