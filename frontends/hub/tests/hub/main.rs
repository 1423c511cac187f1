//! Runs a hub in this process, and plays its phones, its machines and a push service over loopback.

#![cfg(test)]

mod access;
mod app;
mod commands;
mod frames;
mod guards;
mod history;
mod hosting;
mod push;
mod push_service;
mod releases;
mod rig;
mod socket;
mod streaming;
