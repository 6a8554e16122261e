//! Runs that outlive the terminal, and where every run stands.

mod folder;
mod name;
mod registry;

pub use folder::{Folder, Whereabouts};
pub use name::Name;
pub use registry::{Entry, Launch, Registry};
