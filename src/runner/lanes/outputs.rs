//! Each lane writes files of its own.

use std::path::Path;

use crate::config::{Location, Observers};
use crate::error::Result;
use crate::runner::log_file::LogFile;
use crate::ui::Console;

const MAX_LOG_BYTES: u64 = 64 << 20;

/// Opens a console that appends to the file at `path`.
pub fn log(path: &Path) -> Result<Console> {
    let file = LogFile::open(path, MAX_LOG_BYTES)?;
    Ok(Console::to(|| file.clone()))
}

/// Moves the report and each trace to the location that `place` gives for it.
pub fn redirect(observers: &mut Observers, place: impl Fn(&Location) -> Result<Location>) -> Result<()> {
    let otlp = observers.otlp.iter_mut().flat_map(|otlp| &mut otlp.file);
    for location in observers.report.iter_mut().chain(&mut observers.traces).chain(otlp) {
        *location = place(location)?;
    }
    Ok(())
}

/// Returns a lane's own name for a file: `trace.jsonl` becomes `NAME.trace.jsonl`.
pub fn named_for(name: &str, file: &Path) -> String {
    format!("{name}.{}", file.file_name().unwrap_or_default().display())
}
