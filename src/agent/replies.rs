//! The model's replies in a turn, for a CLI that reports each one's tokens several times as they grow.

use std::collections::{BTreeMap, VecDeque};

use super::learned_prices::LearnedPrices;
use super::report::one_line;
use super::stream::subtract;
use crate::journal::{Cost, Tokens};

/// How many replies are remembered. Subagents work side by side, so their reports are interleaved.
const MAX_RECENT: usize = 256;
const MAX_MODELS: usize = 64;

/// Tracks the tokens of recent replies, so that each token is counted once.
#[derive(Default)]
pub(super) struct Replies {
    recent: VecDeque<Reply>,
    /// The tokens that the CLI has given no cost for yet, by model.
    unbilled: BTreeMap<String, Tokens>,
}

struct Reply {
    id: String,
    model: Option<String>,
    tokens: Tokens,
}

impl Replies {
    /// Takes a reply's totals so far. Returns its model, and the tokens that had not been reported before.
    pub fn report(&mut self, id: &str, model: Option<&str>, totals: Tokens) -> (Option<String>, Tokens) {
        let id = one_line(id);
        let position = self.recent.iter().rposition(|reply| reply.id == id);
        let known = position.and_then(|position| self.recent.remove(position));
        let mut reply = known.unwrap_or_else(|| Reply { id, model: model.map(one_line), tokens: Tokens::default() });
        let new = subtract(totals, reply.tokens);
        reply.tokens = reply.tokens + new;

        let model = reply.model.clone();
        let name = model.clone().unwrap_or_default();
        if self.unbilled.len() < MAX_MODELS || self.unbilled.contains_key(&name) {
            let sum = self.unbilled.entry(name).or_default();
            *sum = *sum + new;
        }
        self.recent.push_back(reply);
        if self.recent.len() > MAX_RECENT {
            self.recent.pop_front();
        }
        (model, new)
    }

    /// Notes that the CLI has given the cost of all replies so far.
    pub fn mark_billed(&mut self) {
        self.unbilled.clear();
    }

    /// Returns whether a reply has come since the CLI last gave a cost.
    pub fn has_unbilled(&self) -> bool {
        !self.unbilled.is_empty()
    }

    /// Returns the cost of the replies that the CLI has not billed yet, as far as their models have a price.
    pub fn unbilled_cost(&self, prices: &LearnedPrices) -> Option<Cost> {
        let costs = self.unbilled.iter().filter_map(|(model, tokens)| prices.cost(model, *tokens));
        costs.reduce(|sum, cost| sum + cost)
    }
}
