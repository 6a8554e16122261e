//! Runs that outlive the terminal, and where every run stands.

mod control;
mod folder;
mod launch;
mod name;
mod order;
mod registry;
mod removal;
mod service;
mod shift;
mod standing;
mod supervisor;
mod survey;
pub mod table;
pub mod watch;
mod worker;

pub use control::{Start, resume_all, start, wait_until_ended};
pub use folder::{Folder, Whereabouts};
pub use launch::Launch;
pub use name::Name;
pub use order::Order;
use order::Orders;
pub use registry::{Entry, Registry};
pub use removal::delete;
pub use service::{Manager, Service};
pub use standing::{Standing, State};
pub use supervisor::Supervisor;
pub use survey::Survey;
pub use worker::work;
