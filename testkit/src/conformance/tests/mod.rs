//! The suite's own tests.

mod custom;
mod flaws;
