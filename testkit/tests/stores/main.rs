//! Tests that span the shipped stores: streamed pushes, announced changes and wrapping.
#![cfg(test)]

mod changes;
mod machine;
mod scrambled;
mod streaming;
mod whole_files;
mod wrapping;
