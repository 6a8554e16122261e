//! The one seam between the loop and the place where commands run.

pub mod egress;
mod mount;

pub use mount::Mount;
