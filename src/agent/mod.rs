//! Agent CLIs: how to start each one and how to read what it prints.

mod price;
mod spec;

pub use price::Price;
pub use spec::AgentSpec;
