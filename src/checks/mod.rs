//! What the host checks after a turn.

pub mod artifact;
pub mod block;
pub mod evaluator;
mod excerpt;
pub mod gate;
pub mod lint;
pub mod reasons;
pub mod relative;
pub mod size;
pub mod testless;
pub mod validation;
pub mod verdict;

pub use excerpt::Excerpt;
