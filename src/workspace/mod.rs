//! The project's files: confined access, snapshots and git.

mod atomic;
mod path;
mod project;

pub use atomic::write_atomic;
pub use path::ProjectPath;
pub use project::Project;
