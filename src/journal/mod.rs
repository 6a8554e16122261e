//! The append-only record of a run, and its views.

mod event;
mod history;
mod ledger;
mod logs;
mod mode;
mod outcome;
mod scoring;
mod store;
mod usage;

pub use event::{Counters, Event, FORMAT, Feedback, Finished, Mark, Record, Row, Seat};
pub use history::{History, Span};
pub use ledger::Ledger;
pub use logs::{Log, Logs};
pub use mode::Mode;
pub use outcome::{Ending, Outcome};
pub use scoring::{Scored, Scoring};
pub use store::{Journal, Lock, RunId, Store};
pub use usage::{Cost, Tokens, Usage};
