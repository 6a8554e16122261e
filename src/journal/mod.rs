//! The append-only record of a run, and its views.

mod usage;

pub use usage::{Cost, Tokens, Usage};
