//! Values that must not be printed, and their removal from text that will be.

mod redact;
mod variables;

use std::fmt;
use std::sync::Arc;

pub use redact::{RedactStream, Redactor};

/// A key or a token. It has no `Display` and no `Serialize`, so every use of its text is a call to [`Secret::expose`].
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Wraps a text so that it cannot be printed by accident.
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        Self(text.into())
    }

    /// Returns the text itself, which the caller must keep out of logs and messages.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}
