//! What the host checks after a turn.

pub mod artifact;
mod excerpt;
pub mod gate;

pub use excerpt::Excerpt;
