//! The ceilings on a batch's command line. They are for all items together, and each item keeps its own as well.

use std::num::NonZeroU64;
use std::time::Duration;

use crate::config::{Flags, Limits};
use crate::journal::Cost;

/// Limits what all the items of a batch may use together. `None` means no limit.
#[derive(Clone, Copy)]
pub struct BatchLimits {
    pub cost: Option<Cost>,
    pub tokens: Option<NonZeroU64>,
    pub runtime: Option<Duration>,
}

impl BatchLimits {
    /// Reads the limits from the command line, where 0 means no limit.
    pub fn of(flags: &Flags) -> Self {
        let given = &flags.limits;
        Self {
            cost: given.max_cost.as_ref().map(|money| money.0).filter(|cost| *cost != Cost::ZERO),
            tokens: given.max_tokens.as_ref().and_then(|count| NonZeroU64::new(count.0)),
            runtime: given.max_runtime.as_ref().map(|span| span.0).filter(|time| !time.is_zero()),
        }
    }

    /// Reads the limits and removes them from an item's flags, where they would replace the item's own.
    pub fn take(flags: &mut Flags) -> Self {
        let taken = Self::of(flags);
        flags.limits.max_cost = None;
        flags.limits.max_tokens = None;
        flags.limits.max_runtime = None;
        taken
    }

    /// Lowers an item's limits to these, so that whatever a limit needs of the agent is checked for the item.
    pub fn cap(self, own: &mut Limits) {
        own.max_cost = lower(own.max_cost, self.cost);
        own.max_tokens = lower(own.max_tokens, self.tokens);
        own.max_runtime = lower(own.max_runtime, self.runtime);
    }
}

fn lower<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}
