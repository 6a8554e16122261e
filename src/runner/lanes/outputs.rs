//! Each lane writes files of its own.

use std::path::Path;

use crate::config::{Location, Observers};
use crate::error::Result;
use crate::runner::log_file::LogFile;
use crate::ui::Console;

const MAX_LOG_BYTES: u64 = 64 << 20;

/// A console that appends to this file.
pub fn log(path: &Path) -> Result<Console> {
    LogFile::open(path, MAX_LOG_BYTES).map(|file| Console::to(|| file.clone()))
}

/// Gives the report and each trace another place.
pub fn redirect(observers: &mut Observers, place: impl Fn(&Location) -> Result<Location>) -> Result<()> {
    let otlp = observers.otlp.iter_mut().flat_map(|otlp| &mut otlp.file);
    for location in observers.report.iter_mut().chain(&mut observers.traces).chain(otlp) {
        *location = place(location)?;
    }
    Ok(())
}

/// `trace.jsonl` becomes `NAME.trace.jsonl`.
pub fn named_for(name: &str, file: &Path) -> String {
    format!("{name}.{}", file.file_name().unwrap_or_default().display())
}
