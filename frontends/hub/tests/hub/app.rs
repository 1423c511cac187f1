//! The app's files, and the headers on everything.

use std::path::Path;

use crate::rig::Rig;

#[tokio::test]
async fn the_worker_lists_every_file_and_each_is_served_as_it_is() {
    let rig = Rig::start().await;
    let get = |url: &str| rig.stranger.request(&format!("GET {url}"));
    let worker = get("/sw.js").send().await.unwrap().text().await.unwrap();
    assert!(!worker.contains("__VERSION__"));

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("app");
    let mut paths = vec![root.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        let url = format!("/{}", name.trim_end_matches("index.html"));
        assert!(worker.contains(&format!("\"{url}\"")), "{url}");
        let response = get(&url).send().await.unwrap();
        assert_ne!(response.headers()["content-type"], "application/octet-stream", "{url}");
        let again = get(&url).header("if-none-match", &response.headers()["etag"]);
        assert_eq!(again.send().await.unwrap().status(), 304);
        let is_same = response.bytes().await.unwrap() == std::fs::read(&path).unwrap();
        assert_eq!(is_same, url != "/sw.js", "{url}");
    }
    for outside in ["GET /..%2FCargo.toml", "GET /js", "POST /sw.js"] {
        assert_eq!(rig.stranger.status(outside).await, 404);
    }
}

#[tokio::test]
async fn every_response_is_locked_down() {
    let rig = Rig::start_with(|it| it.public_url = Some("https://hub.example".to_owned())).await;
    for route in ["GET /", "GET /health", "GET /sessions", "GET /nothing", "POST /enrol"] {
        let request = rig.stranger.request(route).header("origin", "https://other.example");
        let response = request.send().await.unwrap();
        let header = |name| response.headers().get(name).map_or("", |it| it.to_str().unwrap());
        let policy = header("content-security-policy");
        assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{route}");
        assert!(policy.contains("frame-ancestors 'none'"));
        assert_eq!(header("x-content-type-options"), "nosniff");
        assert_eq!(header("referrer-policy"), "no-referrer");
        assert_eq!(header("strict-transport-security"), "max-age=31536000");
        assert_eq!(header("access-control-allow-origin"), "");
        assert_eq!(header("cache-control"), if route == "GET /" { "no-cache" } else { "no-store" });
    }
}
