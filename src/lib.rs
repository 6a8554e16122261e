//! wgm runs a coding agent in a loop, in a fresh container each time, and lets only the host decide
//! that the work is done. `docs/design.md` is the map of these modules. Besides `cli`, those that are public
//! are so only for the tests, the benchmarks and the fuzz targets.

pub mod agent;
mod background;
pub mod checks;
pub mod cli;
pub mod config;
mod demo;
pub mod digest;
pub mod engine;
pub mod error;
pub mod guest;
pub mod host;
pub mod journal;
pub mod plan;
mod prompt;
mod report;
mod runner;
pub mod sandbox;
pub mod scenario;
mod telemetry;
pub mod text;
mod toolchain;
mod ui;
pub mod workspace;
