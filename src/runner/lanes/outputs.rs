//! Each lane writes files of its own.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use crate::config::{Location, Observers};
use crate::error::{Context, Result};
use crate::ui::Console;

const MAX_LOG_BYTES: u64 = 64 << 20;

/// A console that appends to this file, which starts over when it is full.
pub fn log(path: &Path) -> Result<Console> {
    let file = File::options().append(true).create(true).open(path);
    let file = Arc::new(file.context(|| format!("cannot open {}", path.display()))?);
    Ok(Console::to(|| Log(file.clone())))
}

struct Log(Arc<File>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.metadata()?.len() > MAX_LOG_BYTES {
            self.0.set_len(0)?;
            self.0.write_all(b"[wgm: the log was full, and starts over]\n")?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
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
