//! Running the official clients, through `calls.py` and `calls.js`.
//!
//! A job is `{server, calls}`: a URL or `{command, args, env}`, and pairs of a tool's name and its
//! arguments. The answer is `{tools, results}`: the names listed, and each call's result as the
//! client parsed it. Python adds the `protocol` it agreed on.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub(crate) const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Client {
    /// Python, in the protocol that has no handshake.
    PythonAuto,
    PythonLegacy,
    TypeScript,
}

impl Client {
    pub(crate) fn run(self, server: &Value, calls: Value) -> Value {
        let (program, arguments): (_, &[_]) = match self {
            Self::PythonAuto => ("python3", &["calls.py", "auto"]),
            Self::PythonLegacy => ("python3", &["calls.py", "legacy"]),
            Self::TypeScript => ("node", &["calls.js"]),
        };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(FOLDER).env("no_proxy", "localhost");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let job = json!({ "server": server, "calls": calls }).to_string();
        child.stdin.take().unwrap().write_all(job.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{self:?} failed");
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        let is_new = answer["protocol"].as_str().is_some_and(|date| date >= "2026-07-28");
        assert_eq!(is_new, self == Self::PythonAuto, "{}", answer["protocol"]);
        answer
    }

    /// The structured results of calls that succeed.
    pub(crate) fn call(self, server: &Value, calls: Value) -> Vec<Value> {
        let answer = self.run(server, calls);
        let results = answer["results"].as_array().unwrap().iter();
        results
            .inspect(|result| assert_eq!(result["isError"], false, "{result}"))
            .map(|result| result["structuredContent"].clone())
            .collect()
    }
}
