//! Tests that span the shipped stores: streamed pushes, announced changes and encryption.
#![cfg(test)]

mod changes;
mod encryption;
mod machine;
mod streaming;
mod tampering;
mod whole_files;
