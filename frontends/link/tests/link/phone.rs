//! A hub in this process, and a phone that is enrolled with it.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reqwest::{Client, Method};
use serde_json::{Value, json};
use stash_hub::HubOptions;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Waits until `look` gives `wanted`.
pub(crate) async fn until<T: PartialEq<W> + Debug, W: Debug>(look: impl AsyncFn() -> T, wanted: W) {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        let seen = look().await;
        if seen == wanted {
            return;
        }
        assert!(Instant::now() < deadline, "waited for {wanted:?}, and still see {seen:?}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(crate) struct Phone {
    pub(crate) url: String,
    folder: PathBuf,
    hub: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    client: Client,
    token: String,
}

impl Phone {
    pub(crate) async fn new(folder: PathBuf) -> Self {
        #[expect(deprecated, reason = "the alternative, aws-lc, is much harder to build")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
        let (url, token, client) =
            ("http://127.0.0.1:0".into(), String::new(), client.build().unwrap());
        let mut phone = Self { url, folder, hub: None, client, token };
        let code = phone.start_hub().await.invite().await.unwrap().code;
        let enrolled = phone.post("/enrol", json!({ "code": code, "name": "Phone" })).await;
        phone.token = enrolled["token"].as_str().unwrap().to_owned();
        phone
    }

    pub(crate) async fn start_hub(&mut self) -> stash_hub::Devices {
        let mut options = HubOptions::new(self.folder.clone());
        options.port = self.url.rsplit(':').next().unwrap().parse().unwrap();
        let hub = stash_hub::Hub::bind(options).await.unwrap();
        let (devices, (stop, stopped)) = (hub.devices().clone(), oneshot::channel());
        self.url = hub.url();
        self.hub = Some((stop, tokio::spawn(hub.run(async { stopped.await.unwrap_or(()) }))));
        devices
    }

    pub(crate) async fn stop_hub(&mut self) {
        let (stop, task) = self.hub.take().unwrap();
        drop(stop);
        task.await.unwrap();
    }

    /// The status and the body. Without a `key`, the request is like no other.
    pub(crate) async fn send(&self, line: &str, body: Value, key: Option<&str>) -> (u16, Value) {
        let (method, path) = line.split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        let mut request =
            self.client.request(method, self.url.clone() + path).bearer_auth(&self.token);
        if !body.is_null() {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        if let Some(key) = key {
            request = request.header("idempotency-key", key);
        }
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap().parse().unwrap())
    }

    pub(crate) async fn succeed(&self, line: &str, body: Value) -> Value {
        let (status, body) = self.send(line, body, None).await;
        assert_eq!(status, 200, "{line}: {body}");
        body
    }

    /// The status and the error of a request that must fail.
    pub(crate) async fn refusal(&self, line: &str, body: Value) -> String {
        let (status, body) = self.send(line, body, None).await;
        format!("{status} {}", body["error"].as_str().unwrap_or_else(|| panic!("{line}: {body}")))
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.succeed(&format!("GET {path}"), Value::Null).await
    }

    pub(crate) async fn post(&self, path: &str, body: Value) -> Value {
        self.succeed(&format!("POST {path}"), body).await
    }

    pub(crate) async fn machine(&self) -> Value {
        self.get("/machines").await["machines"][0].clone()
    }

    pub(crate) async fn sessions(&self) -> Vec<Value> {
        self.get("/sessions").await["sessions"].as_array().unwrap().clone()
    }

    pub(crate) async fn requests(&self) -> Vec<Value> {
        self.get("/sessions").await["requests"].as_array().unwrap().clone()
    }

    /// Waits until exactly these requests are open.
    pub(crate) async fn sees_requests(&self, ids: &[&str]) {
        let open =
            async || self.requests().await.iter().map(|it| it["id"].clone()).collect::<Vec<_>>();
        until(open, ids).await;
    }

    /// Waits for a session to read as in `hello | Hi [running] (busy)`: its messages, with the
    /// states of their tools, and then its own. A note on why a turn ended is `!`.
    pub(crate) async fn sees(&self, session: &str, wanted: &str) {
        let part = |part: &Value| match part["text"].as_str() {
            Some(text) => text.to_owned(),
            None => format!("[{}]", part["state"].as_str().unwrap()),
        };
        let message = |it: &Value| match it["note"].as_str() {
            Some(_) => "!".to_owned(),
            None => it["parts"].as_array().unwrap().iter().map(part).collect::<Vec<_>>().join(" "),
        };
        let chat = async || {
            let status = self.get(session).await["session"]["status"].take();
            let page = self.get(&format!("{session}/messages")).await;
            let messages: Vec<_> =
                page["messages"].as_array().unwrap().iter().map(message).collect();
            format!("{} ({})", messages.join(" | "), status.as_str().unwrap())
        };
        until(chat, wanted).await;
    }
}
