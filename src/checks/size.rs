//! The bound on an iteration's changes.
