//! The phone app's files, which are part of the binary.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use axum::body::Bytes;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};
use serde_json::json;

use super::Problem;
use crate::secret;

static FOLDER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/app");
static APP: LazyLock<App> = LazyLock::new(|| App::new(&FOLDER));

struct App {
    /// By URL.
    files: BTreeMap<String, Bytes>,
    /// A hash of all the files.
    version: String,
}

impl App {
    /// Writes the version and the list of files into the service worker. Any change to the app is
    /// then a change to the worker, which is how a browser learns of it.
    fn new(folder: &'static Dir<'_>) -> Self {
        let (mut files, mut folders) = (BTreeMap::new(), vec![folder]);
        while let Some(folder) = folders.pop() {
            folders.extend(folder.dirs());
            for file in folder.files() {
                let path = file.path().to_string_lossy().replace('\\', "/");
                let url = if path == "index.html" { "/".to_owned() } else { format!("/{path}") };
                files.insert(url, Bytes::from_static(file.contents()));
            }
        }
        let digest =
            |content: &Bytes| hex::encode(ring::digest::digest(&ring::digest::SHA256, content));
        let listing: String =
            files.iter().map(|(url, it)| format!("{} {url}\n", digest(it))).collect();
        let version = secret::hash(&[&listing])[..16].to_owned();
        let urls = json!(files.keys().collect::<Vec<_>>()).to_string();
        if let Some(worker) = files.get_mut("/sw.js") {
            let source = String::from_utf8_lossy(worker);
            *worker = source.replace("__VERSION__", &version).replace("__FILES__", &urls).into();
        }
        Self { files, version }
    }
}

pub(super) async fn serve(
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let url = if uri.path() == "/index.html" { "/" } else { uri.path() };
    let file = APP.files.get(url).filter(|_| matches!(method, Method::GET | Method::HEAD));
    let file = file.ok_or_else(|| Problem::missing("route"))?;
    let tag = format!("\"{}\"", APP.version);
    let caching = [(ETAG, tag.as_str()), (CACHE_CONTROL, "no-cache")];
    // A proxy that compresses makes the tag a weak one.
    let held = headers.get(IF_NONE_MATCH).and_then(|held| held.to_str().ok());
    Ok(if held.is_some_and(|held| held.contains(&tag)) {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(CONTENT_TYPE, media_type(url))], file.clone()).into_response()
    })
}

fn media_type(url: &str) -> &'static str {
    match url.rsplit('.').next().unwrap_or_default() {
        "/" | "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "json" => "application/json",
        "webmanifest" => "application/manifest+json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "ico" => "image/x-icon",
        _ => "application/octet-stream",
    }
}
