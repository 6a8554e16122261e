//! The one error type: what failed, why, and what to do next.

use std::fmt;
use std::sync::LazyLock;

pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The set-up is wrong, and running again unchanged cannot help.
    Config,
    /// The work was tried and failed.
    Failed,
}

/// A message, the chain of its causes, and the next steps.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
    hints: Vec<String>,
}

impl Error {
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message.into())
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message.into())
    }

    /// For a file of the user's.
    pub fn not_text(name: impl fmt::Display) -> Self {
        Self::config(format!("{name} is not UTF-8 text")).hint("Save it as UTF-8.")
    }

    fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, message, cause: None, hints: Vec::new() }
    }

    /// A cause that is itself an [`Error`] hands over its kind and its hints.
    pub fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        let mut cause = cause.into();
        if let Some(inner) = cause.downcast_mut::<Self>() {
            self.kind = inner.kind;
            self.hints.append(&mut inner.hints);
        }
        self.cause = Some(cause);
        self
    }

    /// Adds a next step, as a full sentence.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    pub fn into_config(self) -> Self {
        Self { kind: ErrorKind::Config, ..self }
    }

    /// For a failure that several callers must hear of. The causes become part of the message.
    pub fn duplicate(&self) -> Self {
        Self { hints: self.hints.clone(), ..Self::new(self.kind, self.to_string()) }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn hints(&self) -> &[String] {
        let of_the_disk = self.hints.is_empty().then(|| disk_hint(&self.to_string())).flatten();
        of_the_disk.map_or(&self.hints, std::slice::from_ref)
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::Failed => 1,
            ErrorKind::Config => 2,
        }
    }
}

/// The next step, where a message tells of a disk that takes no more. It goes by the words, since git's writes fail too.
pub fn disk_hint(message: &str) -> Option<&'static String> {
    static HINTS: LazyLock<[(&str, String); 3]> = LazyLock::new(|| {
        [
            ("No space left on device", "Free some space there, then repeat the command."),
            ("quota exceeded", "Free some space there, then repeat the command."),
            ("Read-only file system", "Make that disk writable again, then repeat the command."),
        ]
        .map(|(cause, hint)| (cause, hint.to_owned()))
    });
    HINTS.iter().find(|(cause, _)| message.contains(cause)).map(|(_, hint)| hint)
}

/// Prints the message and every cause on one line, without the hints.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.message.clone();
        let mut next = self.cause.as_deref().map(|cause| cause as &dyn std::error::Error);
        while let Some(cause) = next {
            // Many libraries repeat their source in their own message.
            let part = cause.to_string();
            if !text.ends_with(&part) {
                text = format!("{text}: {part}");
            }
            next = cause.source();
        }
        f.write_str(&text)
    }
}

impl std::error::Error for Error {}

/// Names the operation and the object of a failure: `.context(|| format!("cannot read {path}"))`.
pub trait Context<T> {
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn context<M: Into<String>>(self, message: impl FnOnce() -> M) -> Result<T> {
        self.map_err(|cause| Error::failed(message()).caused_by(cause))
    }
}
