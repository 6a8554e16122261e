//! A log of something that may print for days.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use crate::error::{Context, Result};

const MAX_BYTES: u64 = 64 << 20;

/// It starts over when it is full.
#[derive(Clone)]
pub struct LogFile(Arc<File>);

impl LogFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        file.context(|| format!("cannot open {}", path.display())).map(|file| Self(file.into()))
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.metadata()?.len() > MAX_BYTES {
            self.0.set_len(0)?;
            self.0.write_all(b"[wgm: the log was full, and starts over]\n")?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
