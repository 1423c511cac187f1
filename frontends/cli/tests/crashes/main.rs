//! Real processes on one home, killed at random or refused by the disk. Afterwards the check must
//! pass, and every acknowledged write must be there once.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

#[cfg(unix)]
mod full_disk;
mod home;
mod kills;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod no_space;
