//! Tests of the `github:` provider against the fake GitHub.

mod conformance;
