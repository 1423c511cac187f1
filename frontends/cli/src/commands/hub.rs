//! `hub serve`, `invite`, `share`, `devices` and `revoke`.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr};

use std::path::Path;
use std::sync::Arc;

use clap::{Args, Subcommand};
use serde_json::json;
use stash_engine::Home;
use stash_hub::{Device, DeviceKind, Devices, Error, HubOptions, Invite, Share, Stores};

use super::Format;
use crate::failure::{Failure, Result};
use crate::process::{block_on, serve_on_threads};
use crate::terminal::{Terminal, wording};

/// No stash's name starts with a dot.
const FOLDER: &str = ".hub";

#[derive(Args)]
pub(super) struct Hub {
    #[command(subcommand)]
    action: Action,
    /// Use this PostgreSQL database [default: the hub.database_url setting, or SQLite in the home]
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Serve the phone app and the hosted stashes, until Ctrl-C
    Serve(Serve),
    /// Print a link that enrols one more phone
    Invite(Format),
    /// Print an invitation that lets one machine sync a stash through the hub
    Share {
        /// The hosted stash, which is made if it is missing
        name: String,
        /// Let that machine read the stash, and never change it
        #[arg(long)]
        read_only: bool,
        #[command(flatten)]
        format: Format,
    },
    /// List the phones, the machines and the replicas of hosted stashes
    Devices(Format),
    /// Shut out a device, and delete the hub's copy of a machine's sessions
    Revoke {
        /// The device, as `stash hub devices` shows it
        id: String,
    },
}

#[derive(Args)]
struct Serve {
    /// Listen on this port; 0 takes any that is free [default: $PORT, or 3000]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Listen on this IP address
    #[arg(long, value_name = "ADDR", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// Where phones reach the hub through a proxy [default: the hub.public_url setting]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
}

impl Hub {
    pub(super) fn is_serve(&self) -> bool {
        matches!(self.action, Action::Serve(_))
    }

    pub(super) fn run(self, home: &Home, out: &mut Terminal) -> Result {
        let mut options = HubOptions::new(home.path().join(FOLDER));
        options.database_url = or_setting(self.database_url, home, "hub.database_url")?;
        options.stores = home.setting("hub.store")?.map(|key| stores(home, &key)).transpose()?;
        let devices = Devices::open(&options);
        match self.action {
            Action::Serve(serve) => serve_on_threads(serve.run(options.clone(), home, out)),
            Action::Invite(Format { json }) => block_on(async {
                let invite = devices.await?.invite().await?;
                if json {
                    let Invite { code, link, expires_in, .. } = invite;
                    let seconds = expires_in.as_secs();
                    out.json(&json!({ "code": code, "link": link, "expires_in_secs": seconds }));
                } else {
                    show_invite(&invite, out);
                }
                Ok(())
            }),
            Action::Share { name, read_only, format } => block_on(async {
                show_share(&devices.await?.share(&name, read_only).await?, format.json, out);
                Ok(())
            }),
            Action::Devices(Format { json }) => block_on(async {
                show_devices(&devices.await?.list().await?, json, out);
                Ok(())
            }),
            Action::Revoke { id } => block_on(async {
                let Device { kind, name, .. } = devices.await?.revoke(&id).await?;
                out.line(format_args!("Revoked the {kind} {name}"));
                Ok(())
            }),
        }
    }
}

impl Serve {
    async fn run(self, mut options: HubOptions, home: &Home, out: &mut Terminal) -> Result {
        options.port = self.port.map_or_else(|| port_variable(options.port), Ok)?;
        options.bind = self.bind;
        options.public_url = or_setting(self.public_url, home, "hub.public_url")?;
        options.push_contact = home.setting("hub.push_contact")?;
        let hosts = home.setting("hub.push_hosts")?.unwrap_or_default();
        options.push_hosts =
            hosts.replace(',', " ").split_whitespace().map(str::to_owned).collect();
        let is_proxied = options.public_url.is_some();

        let stop = stash_mcp::termination().map_err(Failure::new)?;
        let hub = stash_hub::Hub::bind(options).await?;
        out.line(format_args!("Listening at {}", hub.url()));
        let devices = hub.devices();
        if !devices.list().await?.iter().any(|device| device.kind == DeviceKind::Phone) {
            show_invite(&devices.invite().await?, out);
            out.hint("`stash hub invite` prints another link");
        }
        if !is_proxied && self.bind.is_loopback() {
            out.hint(
                "for a phone to reach the hub, put HTTPS in front of it and give --public-url",
            );
        } else if !is_proxied {
            out.warn("the hub speaks plain HTTP; put HTTPS in front of it and give --public-url");
        }
        out.flush();
        hub.run(stop).await;
        Ok(())
    }
}

/// Keeps each hosted stash under the key in the setting.
fn stores(home: &Home, setting: &str) -> Result<Stores> {
    // Each command has a working directory of its own, so a relative path would name many folders.
    let is_usable = setting.split_once(':').is_some_and(|(prefix, place)| {
        let is_absolute = Path::new(place).is_absolute() || place.starts_with('~');
        prefix.eq_ignore_ascii_case("s3") || (prefix.eq_ignore_ascii_case("dir") && is_absolute)
    });
    if !is_usable {
        return Err(Failure::usage(
            "hub.store must be s3:BUCKET/PREFIX, or dir: and an absolute path",
        ));
    }
    let (home, key) = (home.clone(), block_on(async { Ok(home.locate(setting).await?) })?);
    Ok(Arc::new(move |name| {
        let store = format!("{key}/{name}").parse().and_then(|key| home.open_store(&key));
        store.map_err(|error| error.to_string())
    }))
}

fn show_share(Share { invitation, expires_in, .. }: &Share, json: bool, out: &mut Terminal) {
    if json {
        return out
            .json(&json!({ "invitation": invitation, "expires_in_secs": expires_in.as_secs() }));
    }
    out.line(invitation);

    let hours = wording::count(expires_in.as_secs() as usize / 3600, "hour");
    out.note(format_args!("One machine can use this, within {hours}, as the key for `stash join`, `create` or `connect`"));
}

fn or_setting(flag: Option<String>, home: &Home, name: &str) -> Result<Option<String>> {
    Ok(if flag.is_some() { flag } else { home.setting(name)? })
}

/// Hosting services name the port in `PORT`.
fn port_variable(default: u16) -> Result<u16> {
    match std::env::var_os("PORT").unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(default),
        port => port.parse().map_err(|_| Failure::usage("PORT must be a port number, up to 65535")),
    }
}

fn show_invite(invite: &Invite, out: &mut Terminal) {
    let minutes = wording::count(invite.expires_in.as_secs() as usize / 60, "minute");
    out.line(format_args!("Open this link on your phone within {minutes}. It works once."));
    out.line(&invite.link);
    out.qr(&invite.link);
    out.line(format_args!("Or type this code in the app: {}", invite.code));
}

fn show_devices(devices: &[Device], json: bool, out: &mut Terminal) {
    if json {
        let object = |device: &Device| {
            json!({
                "id": device.id,
                "kind": device.kind.to_string(),
                "name": device.name,
            "stash": device.stash,
            "read_only": device.read_only,
                "created": wording::json_time(device.created),
                "last_seen": wording::json_time(device.last_seen),
            })
        };
        out.json(&json!({ "devices": devices.iter().map(object).collect::<Vec<_>>() }));
    } else if devices.is_empty() {
        out.note("No devices yet; `stash hub invite` enrols a phone");
    } else {
        out.table(devices.iter().map(
            |Device { id, kind, name, last_seen, stash, read_only, .. }| {
                let limit = if *read_only { ", read-only" } else { "" };
                let kind =
                    stash.as_ref().map_or(kind.to_string(), |it| format!("{kind} of {it}{limit}"));
                let seen = format!("last seen {}", wording::local_time(*last_seen));
                [id.clone(), kind, name.clone(), seen]
            },
        ));
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint = match &error {
            Error::Invalid { .. } => return Self::usage(error),
            Error::Listen { cause, .. } if cause.kind() == ErrorKind::AddrInUse => {
                "choose another port with --port"
            }
            Error::NeverServed => "run `stash hub serve` first, or give its --database-url",
            Error::UnknownDevice(_) => "`stash hub devices` shows the ids",
            _ => return Self::new(error),
        };
        Self::new(error).hint(hint)
    }
}
