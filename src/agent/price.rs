//! What a model charges, for agents that report tokens and no cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::journal::{Cost, Tokens};

/// Holds what a model charges. Each field is the cost of a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub input: Cost,
    pub output: Cost,
    pub cache_read: Cost,
    pub cache_write: Cost,
}

impl Price {
    /// Returns the cost of these tokens at this price.
    pub(super) fn of(self, tokens: Tokens) -> Cost {
        self.input.per_million(tokens.input)
            + self.output.per_million(tokens.output)
            + self.cache_read.per_million(tokens.cache_read)
            + self.cache_write.per_million(tokens.cache_write)
    }
}

/// Holds the prices that apply to one agent.
#[derive(Clone, Debug)]
pub(super) enum Pricing {
    /// The model is on the user's own machine, or there is none.
    Free,
    /// The user's price list applies. `model` is the one that was asked for, and stands in where the stream names none.
    Listed { prices: BTreeMap<String, Price>, model: Option<String> },
}

impl Pricing {
    /// Returns whether the agent costs nothing, whatever it uses.
    pub fn is_free(&self) -> bool {
        matches!(self, Self::Free)
    }

    /// Returns the price of the model that the CLI reported, or else of the one that was asked for. `provider/model`
    /// also matches a price that is listed under `model`.
    pub fn price(&self, reported: Option<&str>) -> Option<Price> {
        let Self::Listed { prices, model } = self else { return Some(Price::default()) };
        let model = reported.or(model.as_deref())?;
        prices.get(model).or_else(|| prices.get(model.split_once('/')?.1)).copied()
    }
}
