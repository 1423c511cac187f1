//! The server between phones and the machines whose coding agents they direct.
//!
//! Phones and machines both connect to a [`Hub`], so neither needs an open port. It serves the
//! phone app, relays commands and conversations, keeps the history, and sends push notifications. It
//! also hosts stashes, for the `hub:` provider.
//! [`Devices`] enrols and revokes, from the hub's process or from any other.
//!
//! This crate exists to serve the `stash` program, as `stash hub`.
//!
//! ```no_run
//! # async fn serve() -> Result<(), stash_hub::Error> {
//! let hub = stash_hub::Hub::bind(stash_hub::HubOptions::new("hub-data")).await?;
//! println!("Open {} on your phone", hub.devices().invite().await?.link);
//! hub.run(std::future::pending()).await;
//! # Ok(())
//! # }
//! ```

mod admission;
mod blocking;
mod board;
mod devices;
mod error;
mod feed;
mod hosting;
mod hub;
mod line;
mod markdown;
mod note;
mod options;
mod push;
mod routes;
mod secret;
mod site;
mod socket;
mod store;
mod tls;
mod view;

pub use crate::devices::{Device, DeviceKind, Devices, Invite, Share};
pub use crate::error::Error;
pub use crate::hosting::Stores;
pub use crate::hub::Hub;
pub use crate::options::HubOptions;
