//! Many runs in one process: a swarm or a batch. [`schedule`] decides, [`pool`] runs, and each run holds a [`Lane`].

pub mod batch;
mod batch_state;
mod lane;
mod outputs;
mod pool;
mod schedule;
mod shared_budget;
pub mod swarm;

pub use lane::Lane;
pub use outputs::named_for;

/// A swarm may have at most this many lanes.
pub const MAX_LANES: usize = 1000;
