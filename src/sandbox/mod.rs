//! The one seam between the loop and the place where commands run.

pub mod egress;
mod mount;
mod secret;

pub use mount::Mount;
pub use secret::Secret;
