//! Agent CLIs: how to start each one and how to read what it prints.

mod spec;

pub use spec::AgentSpec;
