//! Runs that outlive the terminal, and where every run stands.

mod control;
mod control_signal;
mod folder;
mod launch;
mod name;
mod project_index;
mod project_status;
mod registry;
mod removal;
mod service;
mod supervisor;
mod supervisor_state;
pub mod table;
pub mod watch;
mod worker;

pub use control::{Start, resume_all, start, wait_until_ended};
pub use control_signal::ControlSignal;
use control_signal::ControlSignals;
pub use folder::{Folder, Whereabouts};
pub use launch::Launch;
pub use name::Name;
pub use project_index::ProjectIndex;
pub use project_status::{ProjectStatus, State};
pub use registry::{Entry, Registry};
pub use removal::delete;
pub use service::{Manager, Service};
pub use supervisor::Supervisor;
pub use worker::work;
