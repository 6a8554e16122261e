//! What the operator sees.

mod attach;
mod console;
mod narrate;

pub use attach::attach;
pub use console::{Console, Tone};
pub use narrate::{Narrator, spent};
