//! What a turn spent.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// A non-negative amount, summed exactly. Adapters report dollars; `--cost-cmd` may use any unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cost(Decimal);

/// The error for text that is not a valid [`Cost`].
#[derive(Debug, thiserror::Error)]
#[error("not a non-negative number")]
pub struct BadCost;

impl Cost {
    /// This is a cost known to be nothing, as opposed to an unknown one.
    pub const ZERO: Self = Self(Decimal::ZERO);

    /// Makes an amount from hundredths of the unit.
    pub const fn cents(cents: u32) -> Self {
        Self(Decimal::from_parts(cents, 0, 0, false, 2))
    }

    /// Returns the cost of `tokens`, taking this amount as the price of a million.
    pub fn per_million(self, tokens: u64) -> Self {
        Self(self.0.saturating_mul(Decimal::from(tokens) / Decimal::from(1_000_000)))
    }

    /// Converts the amount to a float. That is not exact, so it is for display only.
    pub fn to_f64(self) -> f64 {
        self.0.try_into().unwrap_or(f64::MAX)
    }

    /// Subtracts `other`, and stops at zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self((self.0 - other.0).max(Decimal::ZERO))
    }
}

impl FromStr for Cost {
    type Err = BadCost;

    fn from_str(text: &str) -> Result<Self, BadCost> {
        let text = text.trim();
        let text = text.strip_prefix('$').unwrap_or(text);
        let amount = if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str(text) };
        amount.ok().filter(|amount| !amount.is_sign_negative()).map(Self).ok_or(BadCost)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalize().fmt(f)
    }
}

/// The tokens that an agent used, by kind. No token is counted twice: `input` leaves out what was read from or written
/// to the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// Adds up all four kinds.
    pub fn total(self) -> u64 {
        [self.output, self.cache_read, self.cache_write].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

/// The tokens and the cost of one call of an agent, or of several. `None` is unknown, which is not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub tokens: Option<Tokens>,
    pub cost: Option<Cost>,
    /// Part of the cost is unknown, so `cost` is only a lower bound.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

impl Usage {
    /// Returns whether all that is known of it is zero.
    pub fn is_nothing(self) -> bool {
        self.tokens.unwrap_or_default().total() == 0 && self.cost.unwrap_or_default() == Cost::ZERO
    }

    /// Adds one call of an agent. Unlike `+`, it remembers a cost that is missing.
    pub fn and_call(self, call: Self) -> Self {
        self + Self { partial: call.partial || call.cost.is_none(), ..call }
    }
}

/// Sums what is known.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.into_iter().chain(other.tokens).reduce(Add::add),
            cost: self.cost.into_iter().chain(other.cost).reduce(Add::add),
            partial: self.partial || other.partial,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_are_read_as_people_print_them_and_summed_exactly() {
        let costs = ["$0.50", " 5", "5\r", ".5", "1e3", "0.1", "0.2"].map(|text| text.parse::<Cost>().unwrap());
        assert_eq!(costs.into_iter().fold(Cost::ZERO, Add::add).to_string(), "1011.3");
    }

    #[test]
    fn other_text_is_no_cost() {
        for text in ["", "-1", "five", "1,5", "NaN", "1 2", "1e999"] {
            assert!(text.parse::<Cost>().is_err(), "{text:?}");
        }
    }
}
