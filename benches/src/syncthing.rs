//! Two Syncthing devices that share a folder, at their quickest and on loopback only.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use tempfile::TempDir;

use crate::machine::{Process, output, scratch};

pub(crate) struct Syncthing {
    pub(crate) folders: [PathBuf; 2],
    _processes: Vec<Process>,
    _homes: TempDir,
}

impl Syncthing {
    /// `None` if Syncthing 2 is not on the `PATH`.
    pub(crate) fn start() -> Result<Option<Self>> {
        let version = output(Command::new("syncthing").arg("--version"));
        if !version.is_ok_and(|it| it.starts_with("syncthing v2")) {
            return Ok(None);
        }
        let homes = scratch()?;
        let syncthing = |action: &str, side: usize| {
            let mut command = Command::new("syncthing");
            command.arg(action).arg("--home").arg(homes.path().join(side.to_string()));
            command
        };
        let (mut devices, mut members, mut ports) = (String::new(), String::new(), Vec::new());
        for side in 0..2 {
            output(syncthing("generate", side).arg("--no-port-probing"))?;
            let id = output(&mut syncthing("device-id", side))?;
            let (id, port) =
                (id.trim(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port());
            devices +=
                &format!(r#"<device id="{id}"><address>tcp://127.0.0.1:{port}</address></device>"#);
            members += &format!(r#"<device id="{id}"/>"#);
            ports.push(port);
        }
        let (folders, mut processes) = (["a", "b"].map(|name| homes.path().join(name)), Vec::new());
        for (side, folder) in folders.iter().enumerate() {
            fs::create_dir_all(folder.join(".stfolder"))?;
            let config = config(&folder.to_string_lossy(), &members, &devices, ports[side]);
            fs::write(homes.path().join(format!("{side}/config.xml")), config)?;
            let mut serve = syncthing("serve", side);
            serve.args(["--no-browser", "--no-restart", "--no-upgrade", "--no-port-probing"]);
            // Without this it runs under a monitor, and would outlive being killed.
            serve.env("STMONITORED", "yes").stdout(Stdio::null()).stderr(Stdio::null());
            processes.push(Process(serve.spawn()?));
        }
        Ok(Some(Self { folders, _processes: processes, _homes: homes }))
    }
}

fn config(folder: &str, members: &str, devices: &str, port: u16) -> String {
    format!(
        r#"<configuration version="51">
<folder id="notes" path="{folder}" fsWatcherEnabled="true" fsWatcherDelayS="0.01" fsWatcherTimeoutS="0.01">
{members}<pullerDelayS>0</pullerDelayS>
</folder>
{devices}
<gui enabled="false"/>
<options>
<listenAddress>tcp://127.0.0.1:{port}</listenAddress>
<globalAnnounceEnabled>false</globalAnnounceEnabled>
<localAnnounceEnabled>false</localAnnounceEnabled>
<relaysEnabled>false</relaysEnabled>
<natEnabled>false</natEnabled>
<stunKeepaliveStartS>0</stunKeepaliveStartS>
<urAccepted>-1</urAccepted>
<crashReportingEnabled>false</crashReportingEnabled>
<autoUpgradeIntervalH>0</autoUpgradeIntervalH>
<reconnectionIntervalS>5</reconnectionIntervalS>
<setLowPriority>false</setLowPriority>
</options>
</configuration>"#
    )
}
