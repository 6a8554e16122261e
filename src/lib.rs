//! wgm runs a coding agent in a loop, in a fresh container each time, and lets only the host decide
//! that the work is done. `docs/design.md` is the map of these modules.

pub mod agent;
pub mod background;
pub mod checks;
pub mod cli;
pub mod config;
pub mod demo;
pub mod digest;
pub mod engine;
pub mod error;
pub mod guest;
pub mod host;
pub mod journal;
pub mod plan;
pub mod prompt;
pub mod report;
pub mod runner;
pub mod sandbox;
pub mod scenario;
pub mod telemetry;
pub mod text;
pub mod toolchain;
pub mod ui;
pub mod workspace;
