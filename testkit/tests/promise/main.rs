//! Tests of the promise that no acknowledged write is lost, through the engine's public API.

mod simulation;
