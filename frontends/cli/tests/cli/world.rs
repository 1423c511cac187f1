//! Scratch machines to run the binary on, and a transcript of what it said.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::{NamedTempFile, TempDir};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_stash");

/// What Windows puts before a canonical path.
const VERBATIM: &str = r"\\?\";

/// Compares the transcript so far with the snapshot that has the test's name.
macro_rules! assert_transcript {
    ($world:expr) => {
        insta::with_settings!({ filters => $crate::world::VARYING.to_vec(), omit_expression => true }, {
            insta::assert_snapshot!($world.transcript());
        })
    };
}

/// What differs from run to run, or from system to system.
pub(crate) const VARYING: &[(&str, &str)] = &[
    (r"[0-9A-Z]{26}(\.[0-9a-f]{16})+", "[VERSION]"),
    (r"[0-9A-Z]{26}", "[ID]"),
    (r"\.[0-9a-f]{8}\.txt", ".[HASH].txt"),
    (r"conflict-[0-9A-Za-z]{8}", "conflict-[ID]"),
    (r#"(--id |are |"id": ")[0-9a-f]{8}\b"#, "$1[ID]"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[UTC]"),
    (r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "[TIME]"),
    (r#"(pid |"pid": )\d+"#, "$1[PID]"),
    (r#"(localhost:|127\.0\.0\.1:|Port |"port": |--port )\d{4,5}"#, "$1[PORT]"),
    (r#"(On disk: +|"total": )\d+(\.\d)?( [KM]B)?"#, "$1[SIZE]"),
    (r"in \d+ seconds?", "in [DELAY]"),
    (r"Passphrase: [0-9a-z-]{29}", "Passphrase: [RANDOM]"),
    (r"[A-Z][^:\n]+ \(os error \d+\)", "[OS ERROR]"),
];

/// A folder that holds every machine's home, and is the working directory of every command.
pub(crate) struct World {
    root: PathBuf,
    _folder: TempDir,
    transcript: RefCell<String>,
}

/// One user, who has no variables but these.
#[derive(Clone)]
pub(crate) struct Machine<'a> {
    world: &'a World,
    user: &'static str,
    pub(crate) binary: PathBuf,
    variables: BTreeMap<&'static str, String>,
}

impl World {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        // On macOS the temporary folder is behind a link, and on Windows it may have a short name.
        let root = folder.path().canonicalize().unwrap().to_str().unwrap().replace(VERBATIM, "");
        Self { root: root.into(), _folder: folder, transcript: RefCell::default() }
    }

    pub(crate) fn machine(&self, user: &'static str) -> Machine<'_> {
        let home = self.path(user).display().to_string();
        let system = std::env::var("SYSTEMROOT").map(|root| ("SYSTEMROOT", root));
        // With no PATH at all, programs are looked for in the system's default places.
        let own = [
            ("USER", user),
            ("TZ", "UTC"),
            ("HOME", &home),
            ("USERPROFILE", &home),
            ("PATH", &home),
        ];
        let variables = own.map(|(name, value)| (name, value.to_owned())).into_iter().chain(system);
        Machine { world: self, user, binary: BINARY.into(), variables: variables.collect() }
    }

    /// Two machines that share the stash `notes`, with these files in it.
    pub(crate) fn pair(&self, files: &[(&str, &str)]) -> (Machine<'_>, Machine<'_>) {
        let (ada, bob) = (self.machine("ada"), self.machine("bob"));
        ada.quietly("create notes --remote dir:shared/notes");
        ada.fill(files);
        ada.quietly("sync");
        bob.quietly("join dir:shared/notes");
        (ada, bob)
    }

    /// A machine with the local stash `notes`, with these files in it.
    pub(crate) fn alone(&self, files: &[(&str, &str)]) -> Machine<'_> {
        let ada = self.machine("ada");
        ada.quietly("create notes");
        ada.fill(files);
        ada
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Adds a file's content to the transcript.
    pub(crate) fn show(&self, path: &str) {
        self.record(&format!("--- {path}\n{}\n", self.read(path)));
    }

    pub(crate) fn transcript(&self) -> String {
        let root = self.root.to_str().unwrap();
        let text = self.transcript.take().replace(BINARY, "[STASH]").replace(root, "[ROOT]");
        if !cfg!(windows) {
            return text;
        }
        // JSON doubles each backslash.
        let text = text.replace(&root.replace('\\', r"\\"), "[ROOT]").replace(VERBATIM, "");
        let with_slashes = |line: &str| match line.contains("[ROOT]") {
            true => line.replace(r"\\", "/").replace('\\', "/"),
            false => line.to_owned(),
        };
        text.split_inclusive('\n').map(with_slashes).collect()
    }

    fn record(&self, text: &str) {
        self.transcript.borrow_mut().push_str(text);
    }
}

impl Machine<'_> {
    pub(crate) fn with(&self, name: &'static str, value: impl ToString) -> Self {
        let mut machine = self.clone();
        machine.variables.insert(name, value.to_string());
        machine
    }

    /// Runs `stash` with these arguments, and adds what it said to the transcript.
    pub(crate) fn run(&self, arguments: &str) {
        self.pipe("", arguments);
    }

    /// As [`run`](Self::run), with `input` on stdin.
    pub(crate) fn pipe(&self, input: &str, arguments: &str) {
        let Output { status, stdout, stderr } = self.output(input.as_bytes(), arguments);
        let mut said = format!("{}$ stash {arguments}\n", self.user);
        said += &String::from_utf8_lossy(&stdout);
        String::from_utf8_lossy(&stderr).lines().for_each(|line| said += &format!("! {line}\n"));
        if !status.success() {
            said += &format!("[exit {}]\n", status.code().unwrap());
        }
        self.world.record(&(said + "\n"));
    }

    /// Runs a command that must succeed, off the record, and returns its stdout.
    pub(crate) fn quietly(&self, arguments: &str) -> String {
        let output = self.output(b"", arguments);
        assert!(output.status.success(), "stash {arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn json(&self, arguments: &str) -> serde_json::Value {
        self.quietly(&format!("{arguments} --json")).parse().unwrap()
    }

    /// Writes files in `notes`, off the record.
    pub(crate) fn fill(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            let output = self.output(content.as_bytes(), &format!("write 'notes:{path}'"));
            assert!(output.status.success(), "{output:?}");
        }
    }

    pub(crate) fn output(&self, input: &[u8], arguments: &str) -> Output {
        if cfg!(windows) && arguments.starts_with("start") {
            return self.output_through_files(arguments);
        }
        let mut child = self.command(arguments).spawn().unwrap();
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    /// On Windows a daemon inherits the pipes of the command that starts it, so they never close.
    fn output_through_files(&self, arguments: &str) -> Output {
        let [out, err] = [(); 2].map(|()| NamedTempFile::new_in(&self.world.root).unwrap());
        let mut command = self.command(arguments);
        command.stdin(Stdio::null()).stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        let status = command.status().unwrap();
        Output { status, stdout: fs::read(out).unwrap(), stderr: fs::read(err).unwrap() }
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.world.path(""));
        command.env_clear().envs(&self.variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
