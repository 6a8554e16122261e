//! The one seam between the loop and the place where commands run.

pub mod egress;
mod forbidden;
mod mount;
mod secret;

pub use forbidden::{Exposure, refuse_forbidden};
pub use mount::Mount;
pub use secret::{RedactStream, Redactor, Secret};
