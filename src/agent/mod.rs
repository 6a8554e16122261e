//! Agent CLIs: how to start each one and how to read what it prints. Nothing here touches a container or the terminal.
//!
//! Once for a run: [`Agent::resolve`], [`Agent::check`] and, for the sandbox, [`Agent::install`].
//! For each turn: [`Agent::launch`], then feed the output to the [`Launch`]'s [`Reader`] and take its [`Report`].

mod adapters;
mod command;
mod conversation;
mod install;
mod launch;
mod learned_prices;
mod local;
mod log_filter;
mod login;
mod mock;
mod price;
mod reader;
mod replies;
mod report;
mod resolve;
mod spec;
mod stream;
#[cfg(test)]
mod tests;
mod tuning;

pub use command::words_of;
pub use conversation::{Conversation, Thread};
pub use install::Install;
pub use launch::{Launch, Place, Tier, Turn};
pub use local::may_be_local;
pub use log_filter::LogFilter;
pub use login::{KeyCommands, Renewal, TokenSetup};
pub use mock::{Mock, MockStep};
pub use price::Price;
pub use reader::Reader;
pub use report::{Activity, Failure, FailureKind, Report};
pub use resolve::{Agent, Options};
pub use spec::AgentSpec;
pub use tuning::{Tuning, has_option};

/// Returns whether a text is an adapter's bare name, and so no command.
pub fn is_adapter(text: &str) -> bool {
    adapters::named(text).is_ok()
}
