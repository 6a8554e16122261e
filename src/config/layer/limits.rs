//! The keys of limits and prices. The doc comments in [`LimitKeys`] are also the flags' help.

use schemars::JsonSchema;
use serde::Deserialize;

use super::present;
use crate::config::scalar::{Count, Money, Span};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Limits (0 turns one off)")]
pub struct LimitKeys {
    /// End a build after this many iterations; `N` on the command line beats it
    #[arg(skip)]
    #[serde(default, deserialize_with = "present")]
    pub max_iterations: Option<Count>,
    /// End the run after this long, even in the middle of a turn
    #[arg(long = "max-runtime-seconds", value_name = "N", value_parser = Span::seconds)]
    #[serde(default, deserialize_with = "present")]
    pub max_runtime: Option<Span>,
    /// End the run when the plan has made no progress for this long
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub idle_timeout: Option<Span>,
    /// End an attempt of the agent after this long
    #[arg(long = "agent-timeout-seconds", value_name = "N", value_parser = Span::seconds)]
    pub agent_timeout: Option<Span>,
    /// End an agent that has printed nothing for this long [default: 30m]
    #[arg(skip)]
    pub agent_silence: Option<Span>,
    /// Wait this long for a container engine that has gone away [default: 10m]
    #[arg(skip)]
    pub engine_wait: Option<Span>,
    /// Stall after this many successful iterations that leave the plan unchanged [default: 3]
    #[arg(long, value_name = "N")]
    pub max_no_progress_iterations: Option<Count>,
    /// End the run after this many failed iterations in a row [default: 3]
    #[arg(long, value_name = "N")]
    pub max_consecutive_failures: Option<Count>,
    /// End the run once it has cost this much, in dollars or the unit of the cost command
    #[arg(long, value_name = "N", value_parser = max_cost)]
    #[serde(default, deserialize_with = "present")]
    pub max_cost: Option<Money>,
    /// End the run once it has used this many tokens
    #[arg(long, value_name = "N")]
    #[serde(default, deserialize_with = "present")]
    pub max_tokens: Option<Count>,
    /// Fail an iteration that changes more files than this
    #[arg(long, value_name = "N")]
    pub max_changed_files: Option<Count>,
    /// Fail an iteration that adds and removes more lines than this
    #[arg(long, value_name = "N")]
    pub max_changed_lines: Option<Count>,
    /// Try a failed agent again this many times in one iteration [default: 2]
    #[arg(long, value_name = "N")]
    pub max_retries: Option<Count>,
    /// The longest wait before the first retry; it doubles for each further one [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub retry_base_delay: Option<Span>,
    /// The longest wait before any retry [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub retry_max_delay: Option<Span>,
    /// Iterations without progress before the main agent takes over from the frugal one [default: 2]
    #[arg(long, value_name = "N")]
    pub escalate_after: Option<Count>,
    /// Iterations with progress before the frugal agent returns [default: 5]
    #[arg(long, value_name = "N")]
    pub downgrade_after: Option<Count>,
}

fn max_cost(text: &str) -> Result<Money, String> {
    text.parse().map_err(|expected| format!("{expected} for --max-cost"))
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PriceKeys {
    /// For tokens that the model reads.
    pub input: Money,
    /// For tokens that it writes.
    pub output: Money,
    /// Defaults to `input`.
    pub cache_read: Option<Money>,
    /// Defaults to `input`.
    pub cache_write: Option<Money>,
}
