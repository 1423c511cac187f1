//! An agent's process that a test plays by hand: the program only joins its pipes to the test's.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe::{Receiver, Sender};

use crate::phone::until;
use crate::rig::Rig;

/// It ends when the test's side closes, and takes no notice when the link's does.
const PROGRAM: &str = r#"#!/bin/sh
mkfifo "$0.$$.in" "$0.$$.out"
exec 3<&0
cat <&3 >"$0.$$.in" &
echo $$ >>"$0.starts"
cat "$0.$$.out"
echo 'out of memory' >&2
exit 3
"#;

pub(super) struct Program {
    path: PathBuf,
    starts: usize,
}

pub(super) struct Process {
    id: String,
    heard: Lines<BufReader<Receiver>>,
    mouth: Sender,
}

impl Program {
    pub(super) fn install(rig: &Rig, name: &str) -> Self {
        let path = rig.folder.path().join("bin").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path.with_extension("new"), PROGRAM).unwrap();
        fs::set_permissions(path.with_extension("new"), PermissionsExt::from_mode(0o700)).unwrap();
        fs::rename(path.with_extension("new"), &path).unwrap();
        Self { path, starts: 0 }
    }

    /// Waits for its next start, and greets the link after a line that is no message.
    pub(super) async fn started(&mut self, capabilities: Value) -> Process {
        let starts = || fs::read_to_string(self.path.with_extension("starts")).unwrap_or_default();
        until(async || starts().lines().count() > self.starts, true).await;
        let id = starts().lines().nth(self.starts).unwrap().to_owned();
        self.starts += 1;
        let [input, output] =
            ["in", "out"].map(|end| self.path.with_extension(format!("{id}.{end}")));
        let open = move || (fs::File::open(input).unwrap(), fs::File::create(output).unwrap());
        let (input, output) = tokio::task::spawn_blocking(open).await.unwrap();
        let heard = BufReader::new(Receiver::from_file(input).unwrap()).lines();
        let mut process = Process { id, heard, mouth: Sender::from_file(output).unwrap() };
        process.print(b"Welcome! \xff\n{\"not\": 1}\n").await;
        let info = json!({ "name": "fake", "version": "1.2" });
        let greeting =
            json!({ "protocolVersion": 1, "agentCapabilities": capabilities, "agentInfo": info });
        process.answer("initialize", greeting).await;
        process
    }
}

impl Process {
    /// Says whether it was read.
    pub(super) async fn print(&mut self, bytes: &[u8]) -> bool {
        self.mouth.write_all(bytes).await.is_ok()
    }

    pub(super) async fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        assert!(self.print(format!("{message}\n").as_bytes()).await);
    }

    pub(super) async fn next(&mut self) -> Value {
        let line = tokio::time::timeout(Duration::from_secs(60), self.heard.next_line()).await;
        line.unwrap().unwrap().unwrap().parse().unwrap()
    }

    /// The next message, which must be of this method.
    pub(super) async fn expect(&mut self, method: &str) -> Value {
        let message = self.next().await;
        assert_eq!(message["method"], method, "{message}");
        message
    }

    pub(super) async fn reply(&mut self, request: &Value, result: Value) {
        self.send(json!({ "id": request["id"], "result": result })).await;
    }

    /// Answers the next request, and gives its parameters.
    pub(super) async fn answer(&mut self, method: &str, result: Value) -> Value {
        let mut request = self.expect(method).await;
        self.reply(&request, result).await;
        request["params"].take()
    }

    pub(super) async fn update(&mut self, update: Value) {
        self.send(
            json!({ "method": "session/update", "params": { "sessionId": "s", "update": update } }),
        )
        .await;
    }

    /// `who` is `user` or `agent`.
    pub(super) async fn say(&mut self, who: &str, text: &str) {
        let content = json!({ "type": "text", "text": text });
        self.update(json!({ "sessionUpdate": format!("{who}_message_chunk"), "content": content }))
            .await;
    }

    pub(super) async fn ends(&self) {
        let args = ["-c", r#"kill -0 "$0" 2>/dev/null"#, &self.id];
        until(async || Command::new("/bin/sh").args(args).status().unwrap().success(), false).await;
    }
}
