//! The ledger: a tab-separated view of the journal, with one row for each iteration.

use std::fs;
use std::path::Path;

use super::Row;
use crate::error::{Context, Error, Result};
use crate::workspace::{Project, ProjectPath};

const HEADER: &str =
    "start_timestamp\tend_timestamp\titer\tmode\tagent\tduration_s\tplan_changed\tresult\tcost\tparent\n";
/// How much of the end is searched for a row. It is enough even where several projects share one ledger.
const TAIL_BYTES: u64 = 1 << 20;
/// The most that is read of a ledger, which is millions of rows.
const MAX_BYTES: u64 = 256 << 20;

/// The ledger's file, to which a row is appended after each iteration.
pub struct Ledger {
    folder: Project,
    path: ProjectPath,
}

impl Ledger {
    /// Opens the ledger at `path` in `folder`. It writes the header if that is due, and so proves that rows can be
    /// written.
    pub fn open(folder: Project, path: ProjectPath) -> Result<Self> {
        let ledger = Self { folder, path };
        ledger.write("").map_err(unwritable)?;
        Ok(ledger)
    }

    /// Opens a ledger outside the project, and creates its folder if need be. The path is the operator's own, so its
    /// symlinks are followed.
    pub fn open_outside(path: &Path) -> Result<Self> {
        let create = || {
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent)?;
            }
            fs::File::options().append(true).create(true).open(path)?;
            path.canonicalize()
        };
        let real = create().context(|| path.display().to_string()).map_err(unwritable)?;
        let (folder, name) = real
            .parent()
            .zip(real.file_name().and_then(ProjectPath::new))
            .ok_or_else(|| unwritable(Error::config("it has no name")))?;
        Self::open(Project::open(folder)?, name)
    }

    /// Adds a row at the end, after the header if the file is empty.
    pub fn append(&self, row: &Row) -> Result<()> {
        self.write(&line(row)).context(|| "cannot write the ledger")
    }

    /// Appends a row that a crash may have kept out, unless it is there.
    pub fn complete(&self, row: &Row) -> Result<()> {
        let tail = self.folder.read_tail(&self.path, TAIL_BYTES)?;
        let line = line(row);
        if String::from_utf8_lossy(&tail).lines().any(|old| old == line.trim_end()) { Ok(()) } else { self.append(row) }
    }

    /// Returns the whole file, or `None` if it is missing or cannot be read.
    pub fn content(&self) -> Option<Vec<u8>> {
        self.folder.read(&self.path, MAX_BYTES).ok().flatten()
    }

    /// Replaces the file with what [`Self::content`] returned earlier.
    pub fn put_back(&self, content: &[u8]) -> Result<()> {
        self.folder.write(&self.path, content)
    }

    fn write(&self, text: &str) -> Result<()> {
        let lead = match self.folder.read_tail(&self.path, 1)?[..] {
            [] => HEADER,
            [b'\n'] => "",
            // An editor has dropped the final line break.
            _ => "\n",
        };
        self.folder.append(&self.path, format!("{lead}{text}"))
    }
}

fn unwritable(cause: Error) -> Error {
    let error = Error::config("the ledger is not writable").caused_by(cause).into_config();
    error.hint("Name another file with --metrics FILE, or pass --metrics off.")
}

fn line(row: &Row) -> String {
    let [started, ended] = [row.started, row.ended].map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ"));
    let Row { iteration, mode, role, result, .. } = row;
    let seconds = row.duration_ms / 1000;
    let changed = u8::from(row.plan_changed);
    let cost = row.cost.map(|cost| cost.to_string()).unwrap_or_default();
    let parent = row.parent.as_deref().map_or_else(|| "none".to_owned(), cell);
    format!("{started}\t{ended}\t{iteration}\t{mode}\t{role}\t{seconds}\t{changed}\t{result}\t{cost}\t{parent}\n")
}

/// Text that stays in its cell, and that a spreadsheet takes for neither a formula nor a quoted field.
fn cell(text: &str) -> String {
    let flat = text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}'), " ");
    let flat = flat.trim();
    if flat.starts_with(['=', '+', '-', '@', '"']) { format!("'{flat}") } else { flat.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::{Mark, Mode, Role};

    fn row(iteration: u64, parent: Option<&str>) -> Row {
        Row {
            started: "2026-08-20T17:31:05.9Z".parse().unwrap(),
            ended: "2026-08-20T17:31:07Z".parse().unwrap(),
            iteration,
            mode: Mode::Build,
            role: Role::Frugal,
            duration_ms: 1999,
            plan_changed: true,
            result: Mark::Ok,
            cost: None,
            parent: parent.map(str::to_owned),
        }
    }

    #[test]
    fn a_row_has_the_ten_cells() {
        assert_eq!(
            line(&row(3, None)),
            "2026-08-20T17:31:05Z\t2026-08-20T17:31:07Z\t3\tbuild\tfrugal\t1\t1\tok\t\tnone\n"
        );
    }

    #[test]
    fn text_stays_text() {
        for (text, expected) in
            [("a\tb\r\nc", "a b  c"), ("=1+1", "'=1+1"), ("\t @x", "'@x"), ("\"=1", "'\"=1"), ("é-", "é-")]
        {
            assert_eq!(cell(text), expected);
        }
    }

    #[test]
    fn the_header_and_each_row_are_written_once() {
        let root = tempfile::tempdir().unwrap();
        let open = || Ledger::open(Project::open(root.path()).unwrap(), ProjectPath::fixed("a/ledger.tsv")).unwrap();
        open().append(&row(1, None)).unwrap();
        open().complete(&row(1, None)).unwrap();
        open().complete(&row(2, None)).unwrap();
        let text = std::fs::read_to_string(root.path().join("a/ledger.tsv")).unwrap();
        assert_eq!(text, [HEADER, &line(&row(1, None)), &line(&row(2, None))].concat());
    }
}
