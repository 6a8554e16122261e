//! A log of something that may print for days.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use crate::error::{Context, Result};

/// Appends to a file, and empties it to start over when it has grown past its limit.
#[derive(Clone)]
pub struct LogFile {
    file: Arc<File>,
    max_bytes: u64,
}

impl LogFile {
    /// Opens the file for appending, and creates it if it is missing.
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let file = file.context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { file: file.into(), max_bytes })
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file.metadata()?.len() > self.max_bytes {
            self.file.set_len(0)?;
            self.file.write_all(b"[wgm: the log was full, and starts over]\n")?;
        }
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_starts_over_only_past_its_own_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut log = LogFile::open(file.path(), 4).unwrap();
        let mut after = |text: &str| {
            log.write_all(text.as_bytes()).unwrap();
            std::fs::read_to_string(file.path()).unwrap()
        };
        assert_eq!(after("1234"), "1234");
        assert_eq!(after("5"), "12345");
        assert_eq!(after("6"), "[wgm: the log was full, and starts over]\n6");
    }
}
