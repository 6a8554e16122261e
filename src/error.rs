//! The one error type: what failed, why, and what to do next.

use std::sync::LazyLock;
use std::{fmt, io};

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

/// The way in which a disk has refused a write. The machine is to blame for it, and not the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// The disk has no space left, or the user is over their quota.
    Full,
    ReadOnly,
}

impl DiskFault {
    /// Finds the fault in what another program said, such as an engine. Call it once, where the words arrive.
    ///
    /// The system's text for the fault must be a whole clause, as in `write /x: no space left on device: exit 1`.
    /// A name that holds the text does not count, unless it has such punctuation of its own.
    pub fn reported_in(words: &str) -> Option<Self> {
        words.lines().flat_map(clauses).find_map(Self::named_by)
    }

    /// Does what [`Self::reported_in`] does, but reads only the last clause of each line. That is where git puts the
    /// system's text, and an earlier clause may be a file's bare name.
    pub fn reported_by_git(stderr: &str) -> Option<Self> {
        stderr.lines().filter_map(|line| clauses(line).last()).find_map(Self::named_by)
    }

    fn named_by(clause: &str) -> Option<Self> {
        match clause {
            // Programs in Go, which both engines are, begin the system's texts in lower case.
            "No space left on device" | "no space left on device" => Some(Self::Full),
            "Disk quota exceeded" | "disk quota exceeded" | "Disc quota exceeded" => Some(Self::Full),
            // The lower-case form is left out: it may be about a container's image, which is read-only by design.
            "Read-only file system" => Some(Self::ReadOnly),
            _ => None,
        }
    }

    /// Finds the fault in an error or its causes, by their types alone.
    fn behind(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        if let Some(own) = error.downcast_ref::<Error>() {
            return own.disk_fault;
        }
        if let Some(error) = error.downcast_ref::<io::Error>() {
            // Its `source` would skip the error that it wraps.
            return Self::of_kind(error.kind()).or_else(|| Self::behind(error.get_ref()?));
        }
        if let Some(errno) = error.downcast_ref::<rustix::io::Errno>() {
            return Self::of_kind(errno.kind());
        }
        if let Some(error) = error.downcast_ref::<serde_json::Error>() {
            return Self::of_kind(error.io_error_kind()?);
        }
        Self::behind(error.source()?)
    }

    fn of_kind(kind: io::ErrorKind) -> Option<Self> {
        match kind {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Some(Self::Full),
            io::ErrorKind::ReadOnlyFilesystem => Some(Self::ReadOnly),
            _ => None,
        }
    }

    fn hints(self) -> &'static [String] {
        static FULL: LazyLock<[String; 1]> =
            LazyLock::new(|| ["Free some space there, then repeat the command.".to_owned()]);
        static READ_ONLY: LazyLock<[String; 1]> =
            LazyLock::new(|| ["Make that disk writable again, then repeat the command.".to_owned()]);
        match self {
            Self::Full => &*FULL,
            Self::ReadOnly => &*READ_ONLY,
        }
    }
}

/// Splits a line at the punctuation that programs put around the system's text for an error.
fn clauses(line: &str) -> impl Iterator<Item = &str> {
    let parts = line.split([':', ';', ',', '(', ')', ']']);
    parts.map(|part| part.trim().trim_end_matches(['.', '"'])).filter(|part| !part.is_empty())
}

/// A message, the chain of its causes, and the next steps.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Cause>,
    hints: Vec<String>,
    disk_fault: Option<DiskFault>,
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
        Self { kind, message, cause: None, hints: Vec::new(), disk_fault: None }
    }

    /// Sets the cause, and takes on any disk fault in its chain. A cause that is itself an [`Error`] also hands over
    /// its kind and its hints.
    pub fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        let mut cause = cause.into();
        if let Some(inner) = cause.downcast_mut::<Self>() {
            self.kind = inner.kind;
            self.hints.append(&mut inner.hints);
        }
        let disk_fault = DiskFault::behind(&*cause);
        self.cause = Some(cause);
        self.with_disk_fault(disk_fault)
    }

    /// Records a disk fault whose cause this error holds only as text. A fault that it has already stays.
    pub fn with_disk_fault(mut self, disk_fault: Option<DiskFault>) -> Self {
        self.disk_fault = self.disk_fault.or(disk_fault);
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
        Self { hints: self.hints.clone(), disk_fault: self.disk_fault, ..Self::new(self.kind, self.to_string()) }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Returns how a disk refused a write, if that caused this error.
    pub fn disk_fault(&self) -> Option<DiskFault> {
        self.disk_fault
    }

    /// Returns the next steps. An error with none of its own has the one for its disk fault.
    pub fn hints(&self) -> &[String] {
        match self.disk_fault {
            Some(disk_fault) if self.hints.is_empty() => disk_fault.hints(),
            _ => &self.hints,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::Failed => 1,
            ErrorKind::Config => 2,
        }
    }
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

#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;

    const FULL: &str = "No space left on device";

    fn caused_by(cause: impl Into<Cause>) -> Error {
        Error::failed("cannot write").caused_by(cause)
    }

    #[test]
    fn a_disk_fault_is_found_by_type_and_survives_wrapping() {
        let faults = [
            (Errno::NOSPC, DiskFault::Full, "Free some space"),
            (Errno::DQUOT, DiskFault::Full, "Free some space"),
            (Errno::ROFS, DiskFault::ReadOnly, "Make that disk writable"),
        ];
        for (errno, fault, hint) in faults {
            let errors = [
                caused_by(errno),
                caused_by(io::Error::from(errno)),
                caused_by(serde_json::Error::io(errno.into())),
                caused_by(caused_by(errno)).into_config(),
                caused_by(io::Error::other(caused_by(errno))),
                caused_by(errno).duplicate(),
            ];
            for error in errors {
                assert_eq!(error.disk_fault(), Some(fault), "{error:?}");
                assert!(error.hints()[0].starts_with(hint), "{error:?}");
            }
        }
        assert_eq!(caused_by(Errno::NOSPC).hint("Do this.").hints(), ["Do this."]);
    }

    #[test]
    fn an_agents_or_a_files_own_words_are_no_disk_fault() {
        let errors = [
            Error::failed(format!("the agent failed: {FULL}")),
            Error::failed(format!("cannot read {FULL}")).caused_by(io::Error::from(Errno::ACCESS)),
            caused_by(FULL),
            caused_by(io::Error::other(FULL)),
            caused_by(Error::failed("Read-only file system")).duplicate(),
        ];
        for error in errors {
            assert_eq!(error.disk_fault(), None, "{error:?}");
            assert!(error.hints().is_empty(), "{error:?}");
        }
        for said in [
            format!("fatal: pathspec '{FULL}' did not match any files"),
            format!("error: {FULL}: failed to insert into database"),
            format!("error: open(\"{FULL}\"): Permission denied"),
            format!("fatal: Unable to process path {FULL}"),
        ] {
            assert_eq!(DiskFault::reported_by_git(&said), None, "{said}");
        }
        for said in [
            "The command '/bin/sh -c echo no space left on device; false' returned a non-zero code: 1",
            "stat /context/no space left on device: no such file or directory",
            "toomanyrequests: pull quota exceeded",
        ] {
            assert_eq!(DiskFault::reported_in(said), None, "{said}");
        }
    }

    #[test]
    fn a_disk_fault_is_read_from_another_programs_words() {
        let git = format!("error: unable to create temporary file: {FULL}\nfatal: adding files failed\n");
        assert_eq!(DiskFault::reported_by_git(&git), Some(DiskFault::Full));
        let git = "fatal: Unable to create '/p/.git/index.lock': Read-only file system\n";
        assert_eq!(DiskFault::reported_by_git(git), Some(DiskFault::ReadOnly));
        for said in [
            "write /var/lib/docker/tmp/x: no space left on device",
            "writing blob: write /x: disk quota exceeded: exit status 1",
            "E: Write error - write (28: No space left on device)",
            "No space left on device (os error 28)",
        ] {
            assert_eq!(DiskFault::reported_in(said), Some(DiskFault::Full), "{said}");
        }
    }
}
