//! Docker and Podman, through their API.

mod kind;

pub use kind::{Kind, Preference};
