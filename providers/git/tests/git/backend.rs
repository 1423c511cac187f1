//! `git http-backend` on loopback, behind a password.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::rig::{Rig, plain_git};

/// Ada's password. She may push, and anyone else with it may only read.
pub(crate) const PASSWORD: &str = "s3cret";
const ADA: &str = "Basic YWRhOnMzY3JldA==";
const BOB: &str = "Basic Ym9iOnMzY3JldA==";

/// Serves the rig's folder over HTTP.
pub(crate) async fn http(rig: &Rig) -> MockServer {
    let root = rig.path("");
    let server = MockServer::start().await;
    let respond = move |request: &Request| {
        let is_push = request.url.as_str().contains("receive-pack");
        match request.headers.get("authorization").map(|value| value.to_str().unwrap()) {
            Some(BOB) if is_push => ResponseTemplate::new(403),
            Some(ADA | BOB) => backend(&root, request),
            _ => {
                ResponseTemplate::new(401).insert_header("www-authenticate", "Basic realm=\"git\"")
            }
        }
    };
    Mock::given(any()).respond_with(respond).mount(&server).await;
    server
}

fn backend(root: &Path, request: &Request) -> ResponseTemplate {
    let header = |name| request.headers.get(name).map_or("", |value| value.to_str().unwrap());
    let mut command = plain_git();
    command.arg("http-backend").env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "user"),
        ("REQUEST_METHOD", request.method.as_str()),
        ("PATH_INFO", request.url.path()),
        ("QUERY_STRING", request.url.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&request.body).unwrap();
    let output = child.wait_with_output().unwrap().stdout;
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let head = str::from_utf8(&output[..end]).unwrap();
    let field = |name| head.lines().find_map(|line| line.strip_prefix(name));
    ResponseTemplate::new(field("Status: ").map_or(200, |it| it[..3].parse::<u16>().unwrap()))
        .set_body_raw(&output[end + 4..], field("Content-Type: ").unwrap_or("text/plain"))
}
