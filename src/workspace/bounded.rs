//! Reading what only wgm and git write. The limit is for a file or a program that has gone wrong.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The most that is read from a state file or from git.
pub(super) const MAX_BYTES: u64 = 1 << 30;

/// Reads one of wgm's own files in the state directory. A file of more than 1 GiB is an error.
pub fn read_state(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES { Err(too_large(MAX_BYTES)) } else { read_all(file, MAX_BYTES) }
}

/// Reads `source` to its end, and fails if it has more than `limit` bytes.
pub(super) fn read_all(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    source.take(limit + 1).read_to_end(&mut content)?;
    if content.len() as u64 > limit { Err(too_large(limit)) } else { Ok(content) }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_source_is_refused_and_a_full_one_is_whole() {
        assert_eq!(read_all(io::repeat(0), 1 << 20).unwrap_err().to_string(), "it is larger than 1 MiB");
        assert_eq!(read_all(&b"abc"[..], 3).unwrap(), b"abc");
    }
}
