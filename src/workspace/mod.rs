//! The project's files: confined access, snapshots and git.
//!
//! [`Project`] reads and writes single files, [`Workspace`] serves a run, and [`Snapshots`] serves `wgm diff` and
//! `wgm undo`. Every call blocks.

mod atomic;
mod autorun;
mod baseline;
mod bounded;
mod checkpoint;
mod commit;
mod fences;
mod git;
mod ignore_file;
mod init;
mod land;
mod lending;
pub mod manifest;
mod memo;
mod mirror;
mod objects;
mod oid;
mod open;
mod options;
mod ownership;
mod pack;
mod path;
mod patterns;
mod private_git;
mod project;
mod prune;
mod quarantine;
mod removal;
mod repo;
mod restore;
mod rewind;
mod rules;
mod run;
mod saved;
mod snapshots;
mod snapshotter;
mod stage;
mod start;
mod state;
#[cfg(test)]
mod tests;
mod tracked;
mod tree;
mod turn;
mod waiting;
mod walk;
pub mod worktree;

pub use atomic::write_atomic;
pub use bounded::read_state;
pub use commit::{Commit, CommitStyle};
pub use fences::Fences;
pub use init::init_repository;
pub use open::Opened;
pub use options::Options;
pub use ownership::Refusal;
pub use path::ProjectPath;
pub use private_git::GitLayout;
pub use project::Project;
pub use removal::remove_folder;
pub use restore::{Restored, SetAside};
pub use run::Workspace;
pub use snapshots::{Change, ChangeKind, DiffFormat, SnapshotId, Snapshots};
pub use tracked::is_tracked;
pub use turn::{Author, Turn};
pub use waiting::OthersChanges;
pub use walk::FileStat;
