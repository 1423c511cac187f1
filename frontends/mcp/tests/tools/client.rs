//! A client that speaks JSON-RPC lines, and checks the form of every result.

use rmcp::ServiceExt;
use serde_json::{Value, json};
use stash_mcp::Server;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};

pub(crate) struct Client {
    requests: DuplexStream,
    replies: Lines<BufReader<DuplexStream>>,
    sent: u64,
    /// What the server answered to `initialize`.
    pub(crate) greeting: Value,
}

impl Client {
    /// Connects to a server that `serve` runs on the two streams it is given.
    pub(crate) async fn over(serve: impl FnOnce(DuplexStream, DuplexStream)) -> Self {
        let ((requests, input), (output, replies)) = (duplex(1 << 16), duplex(1 << 16));
        serve(input, output);
        let replies = BufReader::new(replies).lines();
        let mut client = Self { requests, replies, sent: 0, greeting: Value::Null };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": { "name": "robot", "version": "1" },
        });
        client.greeting = client.request("initialize", hello).await;
        client
    }

    /// Connects to the tools alone, so that nothing syncs but the calls.
    pub(crate) async fn of(server: Server) -> Self {
        Self::over(|input, output| {
            tokio::spawn(async { server.serve((input, output)).await.unwrap().waiting().await });
        })
        .await
    }

    pub(crate) async fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        let line = json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params });
        self.requests.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub(crate) async fn hang_up(&mut self) {
        self.requests.shutdown().await.unwrap();
    }

    pub(crate) async fn reply(&mut self) -> Value {
        serde_json::from_str(&self.replies.next_line().await.unwrap().unwrap()).unwrap()
    }

    /// The result in the next reply.
    pub(crate) async fn receive(&mut self) -> Value {
        let mut reply = self.reply().await;
        assert!(reply.get("result").is_some(), "{reply}");
        reply["result"].take()
    }

    pub(crate) async fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params).await;
        self.receive().await
    }

    pub(crate) async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// The object that a call gives, which must be the same as text and as structured content.
    pub(crate) async fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments).await;
        assert_eq!(result["isError"], false, "{result}");
        let object = only_block(&result);
        assert_eq!(object, result["structuredContent"]);
        object
    }

    /// The message of a call that fails.
    pub(crate) async fn error(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments).await;
        assert_eq!(result["isError"], true, "{result}");
        assert_eq!(result.get("structuredContent"), None);
        let object = only_block(&result);
        assert_eq!(object.as_object().unwrap().len(), 1);
        object["error"].as_str().unwrap().to_owned()
    }

    pub(crate) async fn write(&mut self, path: &str, content: &str) -> Value {
        self.ok("stash_write", json!({ "path": path, "content": content })).await
    }

    pub(crate) async fn append(&mut self, path: &str, text: &str) -> Value {
        self.ok("stash_write", json!({ "path": path, "append": text })).await
    }

    pub(crate) async fn edit(&mut self, path: &str, old: &str, new: &str) -> Value {
        let edits = json!([{ "old_text": old, "new_text": new }]);
        self.ok("stash_edit", json!({ "path": path, "edits": edits })).await
    }

    pub(crate) async fn read(&mut self, path: &str) -> Value {
        self.ok("stash_read", json!({ "path": path })).await
    }

    pub(crate) async fn text(&mut self, path: &str) -> Value {
        self.read(path).await["content"].take()
    }
}

fn only_block(result: &Value) -> Value {
    let [block] = result["content"].as_array().unwrap().as_slice() else { panic!("{result}") };
    serde_json::from_str(block["text"].as_str().unwrap()).unwrap()
}
