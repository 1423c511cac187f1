//! An MCP client that does as little as it can, so that what is timed is the server.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stash_benches::{path, status};

use crate::machine::Process;

/// Something that calls tools.
pub(crate) trait Client {
    /// Sends a message, and returns the reply.
    fn exchange(&mut self, message: String) -> Result<Value>;

    fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let mut message = json!({ "jsonrpc": "2.0", "id": 1, "method": method });
        message["params"] = params;
        let mut reply = self.exchange(message.to_string())?;
        ensure!(reply["result"].is_object(), "{method} was answered with {reply}");
        Ok(reply["result"].take())
    }

    /// A tool's structured result. Its failure is an error.
    fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let mut params = json!({ "name": tool });
        params["arguments"] = arguments;
        let mut result = self.request("tools/call", params)?;
        ensure!(result["isError"] != true, "{tool} failed: {}", result["content"][0]["text"]);
        Ok(result["structuredContent"].take())
    }

    /// The `content` of a tool's result.
    fn content(&mut self, tool: &str, arguments: Value) -> Result<String> {
        Ok(serde_json::from_value(self.call(tool, arguments)?["content"].take())?)
    }

    fn read(&mut self, path: &str) -> Result<String> {
        self.content("stash_read", json!({ "path": format!("notes:{path}") }))
    }

    /// Writes with the argument `how`, which is `content` or `append`.
    fn write(&mut self, path: &str, how: &str, text: &str) -> Result<()> {
        self.call("stash_write", json!({ "path": format!("notes:{path}"), how: text })).map(drop)
    }

    /// Edits a note that has been edited so many times.
    fn revise(&mut self, note: usize, edits: usize) -> Result<()> {
        let edits = json!([{ "old_text": status(edits), "new_text": status(edits + 1) }]);
        let arguments = json!({ "path": format!("notes:{}", path(note)), "edits": edits });
        self.call("stash_edit", arguments).map(drop)
    }
}

/// A server on stdio that has answered `initialize`.
pub(crate) struct Server {
    pub(crate) process: Process,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
}

impl Server {
    pub(crate) fn start(mut command: Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = Process(child.spawn().with_context(|| format!("cannot run {child:?}"))?);
        let pipes = process.0.stdin.take().zip(process.0.stdout.take());
        let (input, output) = pipes.context("the server has no pipes")?;
        let mut server = Self { process, input, output: BufReader::with_capacity(1 << 16, output) };
        let client = json!({ "name": "bench", "version": "1" });
        server.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        )?;
        server
            .send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string())?;
        Ok(server)
    }

    fn send(&mut self, message: String) -> Result<()> {
        Ok(self.input.write_all((message + "\n").as_bytes())?)
    }
}

impl Client for Server {
    fn exchange(&mut self, message: String) -> Result<Value> {
        self.send(message)?;
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "the server has ended");
        Ok(serde_json::from_str(&line)?)
    }
}
