//! The snapshot store, and what can be asked of it without a run.

use std::fmt;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{self, Git};
use super::objects::Objects;
use super::oid::Oid;
use super::project::if_present;
use super::tree::{self, Delta};
use super::{Project, ProjectPath};
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// Names one snapshot of the project. It is written as 40 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub(super) Oid);

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::str::FromStr for SnapshotId {
    type Err = String;

    fn from_str(hex: &str) -> Result<Self, String> {
        Oid::try_from(hex.to_owned()).map(Self)
    }
}

/// How a file differs from one snapshot to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

/// A file or a symlink that differs. A rename is one deletion and one addition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: ProjectPath,
    pub kind: ChangeKind,
}

/// As `git diff --name-status` has it.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = match self.kind {
            ChangeKind::Added => 'A',
            ChangeKind::Modified => 'M',
            ChangeKind::Deleted => 'D',
        };
        write!(f, "{mark} {}", self.path)
    }
}

impl From<&Delta> for Change {
    fn from(delta: &Delta) -> Self {
        let kind = match (delta.before, delta.after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Self { path: delta.path.clone(), kind }
    }
}

/// The form in which [`Snapshots::diff`] prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffFormat {
    /// As `git diff` prints it.
    Patch,
    /// A patch with binary files too, so that `git apply` can make all of it.
    Whole,
    /// As `git diff --stat` prints it.
    Stat,
    /// As `git diff --numstat -z` prints it.
    Numbers,
}

/// What a [`SnapshotId`] names. The lists are those of [`super::walk::ScanResult`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub tree: Oid,
    /// The blob that holds the rules which the run began with.
    pub rules: Oid,
    /// The ignored files, and whether they were saved at this very moment.
    pub saved: Oid,
    pub saved_now: bool,
    pub skipped: Vec<ProjectPath>,
    pub ignored: Vec<ProjectPath>,
    pub owner_only: Vec<ProjectPath>,
}

/// The snapshots of one project. Only the holder of the project's lock may change them.
pub struct Snapshots {
    pub(super) project: Project,
    pub(super) objects: Objects,
    pub(super) dir: PathBuf,
    /// The holdout folder. It is left out of diffs, which may go into a prompt.
    pub(super) holdouts: Option<ProjectPath>,
    hidden: Vec<ProjectPath>,
}

impl Snapshots {
    /// Opens the snapshot store, and creates it if it is missing. `store` is this project's own folder in the state
    /// directory. Nothing in the project is read yet.
    pub fn open(host: &Host, store: &Path) -> Result<Self> {
        let project = Project::open(&host.cwd)?;
        let dir = host.cwd.join(store);
        let objects = Objects::open(Git::new(host, Some(project.root())), dir.join("snapshots.git"))
            .context(|| format!("cannot open the snapshot store in {}", dir.display()))?;
        Ok(Self { project, objects, dir, holdouts: None, hidden: Vec::new() })
    }

    /// Leaves these folders out of diffs.
    pub fn hiding(self, hidden: Vec<ProjectPath>) -> Self {
        Self { hidden, ..self }
    }

    /// Lists the files that differ between two snapshots, in order of path.
    pub fn changes(&self, from: SnapshotId, to: SnapshotId) -> Result<Vec<Change>> {
        Ok(self.deltas(self.record(from)?.tree, self.record(to)?.tree)?.iter().map(Change::from).collect())
    }

    /// Returns a file's first `limit` bytes, or where a symlink points. `None` when the snapshot has no such file.
    pub fn read(&self, snapshot: SnapshotId, path: &ProjectPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let tree = self.record(snapshot)?.tree;
        let read = || {
            let file = tree::find(&self.objects, tree, path)?.filter(|entry| !entry.is_folder());
            file.map(|entry| self.objects.reader().read(entry.oid, limit)).transpose()
        };
        read().context(|| format!("cannot read {path} from snapshot {snapshot}"))
    }

    /// Visits the first `limit` bytes of each wanted file that differs, before and after. A missing file has none.
    pub fn read_changes(
        &self,
        [from, to]: [SnapshotId; 2],
        limit: u64,
        is_wanted: &dyn Fn(&ProjectPath) -> bool,
        visit: &mut dyn FnMut(&[u8], &[u8]),
    ) -> Result<()> {
        let mut reader = self.objects.reader();
        for delta in self.deltas(self.record(from)?.tree, self.record(to)?.tree)? {
            let mut read = |side: Option<tree::Entry>| {
                let content = side.map_or(Ok(Vec::new()), |entry| reader.read(entry.oid, limit));
                content.context(|| format!("cannot read {} from a snapshot", delta.path))
            };
            if is_wanted(&delta.path) {
                visit(&read(delta.before)?, &read(delta.after)?);
            }
        }
        Ok(())
    }

    /// Streams at most `limit` bytes of the diff between two snapshots, and says whether that was all. They are the
    /// agent's bytes, not yet safe to print.
    pub fn diff(
        &self,
        from: SnapshotId,
        to: SnapshotId,
        format: DiffFormat,
        limit: u64,
        out: &mut dyn Write,
    ) -> Result<bool> {
        let trees = [self.record(from)?.tree, self.record(to)?.tree].map(String::from);
        let format = match format {
            DiffFormat::Patch => &["--patch"][..],
            DiffFormat::Whole => &["--patch", "--binary"],
            DiffFormat::Stat => &["--stat=100"],
            DiffFormat::Numbers => &["--numstat", "-z"],
        };
        let call = self.objects.git().config("core.bigFileThreshold=8m").config("core.quotePath=false");
        let mut call = call.args(["diff-tree", "-r", "-M"]).args(format).args(trees).args(["--"]);
        for secret in self.holdouts.iter().chain(&self.hidden) {
            let pathspec = [b":(exclude,literal)", secret.as_bytes()].concat();
            call = call.env("GIT_LITERAL_PATHSPECS", "0").args([git::as_path(&pathspec)]);
        }
        let mut child = call.spawn()?;
        let copied = child.stdout.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe)).and_then(|mut text| {
            io::copy(&mut (&mut text).take(limit), out)?;
            Ok(text.read(&mut [0])? == 0)
        });
        let output = git::finish(child).context(|| "cannot read from git")?;
        let is_whole = copied.context(|| "cannot write the diff")?;
        if is_whole {
            git::succeeded("diff-tree", output)?;
        }
        Ok(is_whole)
    }

    /// Lists the files and symlinks that differ between two trees.
    pub(super) fn deltas(&self, from: Oid, to: Oid) -> Result<Vec<Delta>> {
        let mut deltas = tree::diff(&self.objects, Some(from), Some(to)).context(|| "cannot compare two snapshots")?;
        deltas.retain(|delta| !delta.is_folder());
        Ok(deltas)
    }

    /// Reads a snapshot's record, and fails if it has been pruned.
    pub(super) fn record(&self, snapshot: SnapshotId) -> Result<Record> {
        let record =
            if_present(self.objects.get_json(snapshot.0)).context(|| format!("cannot read snapshot {snapshot}"))?;
        record.ok_or_else(|| {
            Error::failed(format!("snapshot {snapshot} is no longer kept"))
                .hint("The oldest snapshots are dropped when the store is full. Choose a later iteration.")
        })
    }

    /// Stores a record and lists it among those to keep.
    pub(super) fn keep(&self, record: &Record) -> io::Result<SnapshotId> {
        let id = SnapshotId(self.objects.put_json(record)?);
        // The line break comes first, so that a line torn by a crash spoils no other.
        let mut log = std::fs::File::options().append(true).create(true).open(self.log_path())?;
        log.write_all(format!("\n{id}").as_bytes())?;
        Ok(id)
    }

    /// Returns the path of the file that lists the snapshots, oldest first.
    pub(super) fn log_path(&self) -> PathBuf {
        self.dir.join("snapshots.log")
    }
}
