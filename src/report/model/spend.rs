//! Tokens and costs, as a report gives them.

use serde::{Serialize, Serializer};

use crate::journal::{Cost, Usage};

/// A number of calls of agents, and what they used together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub usage: Usage,
    pub calls: u64,
}

impl Spend {
    /// Counts one more call, and adds its tokens and its cost.
    pub(in crate::report) fn add_call(&mut self, usage: Usage) {
        *self = Self { usage: self.usage.and_call(usage), calls: self.calls + 1 };
    }
}

impl Serialize for Spend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            input_tokens: Option<u64>,
            output_tokens: Option<u64>,
            cache_read_tokens: Option<u64>,
            cache_write_tokens: Option<u64>,
            total_tokens: Option<u64>,
            cost_usd: Option<Amount>,
            partial: bool,
            turns: u64,
        }
        let Usage { tokens, cost, partial } = self.usage;
        let fields = Fields {
            input_tokens: tokens.map(|tokens| tokens.input),
            output_tokens: tokens.map(|tokens| tokens.output),
            cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
            cache_write_tokens: tokens.map(|tokens| tokens.cache_write),
            total_tokens: tokens.map(|tokens| tokens.total()),
            cost_usd: cost.map(Amount::from),
            partial,
            turns: self.calls,
        };
        fields.serialize(serializer)
    }
}

/// A cost as a JSON number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Amount(pub f64);

impl From<Cost> for Amount {
    fn from(cost: Cost) -> Self {
        Self(cost.to_string().parse().unwrap_or_default())
    }
}
