//! What each lane of a swarm is asked to do.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::runner::lanes::MAX_LANES;

const MAX_BYTES: u64 = 1 << 20;

/// Reads the file given to `--tasks`, which has one task on each line that is neither blank nor a comment.
pub fn read(path: &Path) -> Result<Vec<String>> {
    let name = path.display();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).map_err(|cause| {
        let problem = if path.exists() { "cannot read the tasks file" } else { "tasks file not found:" };
        Error::config(format!("{problem} {name}")).caused_by(cause).hint("Check the path given to --tasks.")
    })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::config(format!("{name} is larger than {MAX_BYTES} bytes"))
            .hint("Keep each task to a line, and put its details in a spec that the line names."));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Error::not_text(&name))?;
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    let tasks: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from).collect();
    match tasks.len() {
        0 => Err(Error::config(format!("{name} has no tasks")).hint("Write one task on each line.")),
        1..=MAX_LANES => Ok(tasks),
        count => Err(Error::config(format!("{name} has {count} tasks, and a swarm has at most {MAX_LANES} lanes"))
            .hint("Split the file.")),
    }
}
