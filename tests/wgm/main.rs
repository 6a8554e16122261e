//! wgm as a user runs it. All of these tests are one binary, which saves linking time.

// A failed `unwrap` in a helper is a failed test.
#![allow(clippy::unwrap_used)]

mod agents;
mod background;
mod bad_input;
mod cheating;
mod checks;
mod claims;
mod commands;
mod containment;
mod contract;
mod debug_log;
mod faults;
mod formats;
mod goal;
mod graph;
mod harness;
mod layout;
mod limits;
mod own_docker;
mod own_podman;
mod report;
mod sandbox;
mod scenarios;
mod scripts;
mod services;
mod spec;
mod stopping;
mod swarm;
mod tasks;
mod toolchains;
