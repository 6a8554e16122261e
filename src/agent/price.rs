//! What a model charges, for agents that report tokens and no cost.

use crate::journal::Cost;

/// Each field is the cost of a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Price {
    pub input: Cost,
    pub output: Cost,
    pub cache_read: Cost,
    pub cache_write: Cost,
}
