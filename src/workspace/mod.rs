//! The project's files: confined access, snapshots and git.
