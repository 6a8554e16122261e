//! The append-only record of a run, and its views.

mod mode;
mod usage;

pub use mode::Mode;
pub use usage::{Cost, Tokens, Usage};
