//! The file in which the agent lists what it changed, one path a line.

use std::path::Path;

use super::git::as_path;
use super::{Project, ProjectPath};
use crate::error::{Error, Result};

const MAX_SIZE: u64 = 32 << 20;
const MAX_PATHS: usize = 500_000;
const PREFIX: &str = "manifest-";

/// Returns where the agent writes the manifest of this iteration.
pub(super) fn path(iteration: u64) -> ProjectPath {
    ProjectPath::child(b".wgm", format!("{PREFIX}{iteration}").as_bytes())
}

/// Lists every manifest that is there. There are none if the agent has made something else of `.wgm`.
pub(super) fn all(project: &Project) -> Vec<ProjectPath> {
    let mut files = project.list(&ProjectPath::fixed(".wgm")).unwrap_or_default();
    files.retain(|path| path.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    files.retain(|path| project.inspect(path).is_some_and(|found| !found.is_dir()));
    files
}

/// Reads a manifest, and returns the paths that each line can mean. `prefix` is the project as seen from the
/// repository's top. A line that can be read in several ways declares each.
pub(super) fn read(
    project: &Project,
    manifest: &ProjectPath,
    prefix: Option<&ProjectPath>,
) -> Result<Vec<Vec<ProjectPath>>> {
    parse(&project.read(manifest, MAX_SIZE)?.unwrap_or_default(), project.root(), prefix)
}

/// Returns the paths that each line of a manifest can mean. Blank lines and comments are skipped.
pub fn parse(content: &[u8], root: &Path, prefix: Option<&ProjectPath>) -> Result<Vec<Vec<ProjectPath>>> {
    let line_end = if content.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).split(|&byte| byte == line_end);
    let lines = lines.filter(|line| line.trim_ascii().first().is_some_and(|&first| first != b'#'));
    if lines.clone().nth(MAX_PATHS).is_some() {
        return Err(Error::failed(format!("it lists more than {MAX_PATHS} paths")));
    }
    let readings = |line: &[u8]| {
        let unquoted = unquote(line.trim_ascii());
        let spellings = [Some(line.trim_ascii()), Some(line.strip_suffix(b"\r").unwrap_or(line)), unquoted.as_deref()];
        let mut spellings: Vec<_> = spellings.into_iter().flatten().collect();
        spellings.dedup();
        let paths = spellings.into_iter().map(as_path);
        let paths = paths.flat_map(|path| [Some(path), prefix.and_then(|prefix| path.strip_prefix(prefix).ok())]);
        let inside = |path: &Path| ProjectPath::new(path).or_else(|| ProjectPath::from_user(root, path));
        paths.flatten().filter_map(inside).collect()
    };
    Ok(lines.map(readings).collect())
}

/// Git prints unusual names in quotes, with C's escapes, and agents copy what git prints.
fn unquote(line: &[u8]) -> Option<Vec<u8>> {
    let mut rest = line.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [] => return Some(name),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, tail)
            }
            [b'\\', code, tail @ ..] => {
                (b"abtnvfr".iter().zip(7..).find(|(other, _)| *other == code).map_or(*code, |(_, byte)| byte), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
        };
        name.push(byte);
        rest = tail;
    }
}
