//! Many runs in one process: a swarm or a batch. [`schedule`] decides, [`pool`] runs, and each run holds a [`Lane`].

pub mod batch;
mod lane;
mod outputs;
mod pool;
mod purse;
mod roll;
mod schedule;
pub mod swarm;

pub use lane::Lane;
pub use outputs::named_for;

pub const MAX_LANES: usize = 1000;
