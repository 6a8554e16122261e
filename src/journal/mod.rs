//! The append-only record of a run, and its views.

mod check;
mod event;
mod file;
mod finished;
mod glance;
pub mod goal;
pub mod graph;
mod history;
mod ledger;
mod logs;
mod mode;
mod outcome;
mod presence;
mod scoring;
pub mod spec;
mod store;
mod tail;
mod terms;
mod transcript;
mod usage;

pub use check::{Check, CheckKind, StepResult, Verdict, Verification};
pub use event::{Alert, Event, FORMAT, Record, Seat};
pub use file::Journal;
pub use finished::{Counters, Feedback, Finished, Mark, Row};
pub use glance::{Features, Glance, Step};
pub use history::{History, Span};
pub use ledger::Ledger;
pub use logs::{Log, Logs};
pub use mode::Mode;
pub use outcome::{Ending, Outcome};
pub use presence::{Holder, Presence};
pub use scoring::{Scored, Scoring};
pub use store::{Lock, Nameplate, RunId, Store};
pub use terms::{PlanKind, Subject, Terms};
pub use transcript::{Bookmark, Transcript};
pub use usage::{Cost, Tokens, Usage};
