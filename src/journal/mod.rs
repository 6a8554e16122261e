//! The append-only record of a run, and its views.

mod check;
mod event;
pub mod goal;
pub mod graph;
mod history;
mod ledger;
mod logs;
mod mode;
mod outcome;
mod scoring;
pub mod spec;
mod store;
mod terms;
mod usage;

pub use check::{Check, CheckKind, StepResult, Verdict, Verification};
pub use event::{Alert, Counters, Event, FORMAT, Feedback, Finished, Mark, Record, Row, Seat};
pub use history::{History, Span};
pub use ledger::Ledger;
pub use logs::{Log, Logs};
pub use mode::Mode;
pub use outcome::{Ending, Outcome};
pub use scoring::{Scored, Scoring};
pub use store::{Journal, Lock, RunId, Store};
pub use terms::{PlanKind, Subject, Terms};
pub use usage::{Cost, Tokens, Usage};
