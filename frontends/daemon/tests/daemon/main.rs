//! The daemon, on loopback ports of its own choosing.
#![allow(clippy::unwrap_used)]

#[cfg(unix)]
mod accounts;
mod calls;
mod guards;
mod lifecycle;
mod rig;
