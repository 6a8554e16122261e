//! The report of a run, from its journal and its snapshots.
