//! wgm as a user runs it. All of these tests are one binary, which saves linking time.

// A failed `unwrap` in a helper is a failed test.
#![allow(clippy::unwrap_used)]

mod agents;
mod bad_input;
mod commands;
mod containment;
mod contract;
mod harness;
mod own_podman;
mod sandbox;
mod scenarios;
mod services;
mod stopping;
mod toolchains;
