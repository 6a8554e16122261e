//! Takes snapshots under one run's rules.

use std::collections::HashSet;
use std::io;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::ignore_file::refusal;
use super::rules::{Rules, StartRules};
use super::saved::{self, Saved};
use super::snapshots::Record;
use super::walk::{Folder, ScanResult, StatCache, Walk};
use super::{ProjectPath, SnapshotId, Snapshots, tree};
use crate::error::{Context, Result};

/// More threads than this only contend in the kernel.
const MAX_THREADS: usize = 8;
/// The walk recurses, and a waiting thread takes on other folders.
const STACK: usize = 64 << 20;

/// Walks the project and stores snapshots of it. It remembers the last walk, which makes the next one quick.
pub(super) struct Snapshotter {
    pub rules: Rules,
    /// The record of the last walk, which [`Self::keep`] stores.
    pub record: Record,
    /// What the last walk saw besides content.
    pub seen: ScanResult,
    top: Folder,
    has_walked: bool,
    threads: ThreadPool,
}

impl Snapshotter {
    /// Makes a snapshotter for a new run, whose first walk completes the rules.
    pub fn new(start: StartRules) -> Result<Self> {
        Self::with(Rules::new(start, false)?, Record::default())
    }

    /// Goes on under the rules of an earlier snapshot, whose files no ignore rule will hide.
    pub fn after(snapshots: &Snapshots, snapshot: SnapshotId) -> Result<Self> {
        let record = snapshots.record(snapshot)?;
        let start = snapshots.objects.get_json(record.rules).context(|| format!("cannot read snapshot {snapshot}"))?;
        let mut snapshotter = Self::with(Rules::new(start, true)?, record)?;
        snapshotter.track_all(snapshots).context(|| format!("cannot read snapshot {snapshot}"))?;
        Ok(snapshotter)
    }

    /// Returns a snapshotter that sees what the next run will, if the ignore files have changed since this one began.
    pub fn for_next_run(&self) -> Result<Option<Self>> {
        let then = &self.rules.start.inner;
        let now = &self.seen.ignore_files;
        if then.len() == now.len() && now.iter().all(|(path, text)| then.get(path) == Some(text)) {
            return Ok(None);
        }
        let mut next = Self::new(self.rules.start.clone())?;
        next.rules.tracked = self.rules.tracked.clone();
        Ok(Some(next))
    }

    fn with(rules: Rules, record: Record) -> Result<Self> {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let threads = ThreadPoolBuilder::new().num_threads(count).stack_size(STACK).build();
        let threads = threads.context(|| "cannot start threads")?;
        Ok(Self { rules, record, seen: ScanResult::default(), top: Folder::default(), has_walked: false, threads })
    }

    /// Looks at the project. [`Self::keep`] then makes a snapshot of what was seen.
    pub fn walk(&mut self, snapshots: &Snapshots) -> Result<()> {
        let is_first = !self.has_walked;
        self.has_walked = true;
        let cache = if is_first { StatCache::read(&snapshots.dir) } else { StatCache::default() };
        let walk = Walk::new(&snapshots.objects, &self.rules, &cache);
        let walked = self.threads.install(|| walk.run(snapshots.project.dir(), &mut self.top));
        let (tree, seen) = walked.context(|| "cannot take a snapshot of the project")?;
        if is_first && cache.is_outdated() {
            StatCache::write(&snapshots.dir, &self.top);
        }
        let skipped = seen.skipped.clone();
        let ignored = seen.ignored.clone();
        let owner_only = seen.owner_only.clone();
        self.record = Record { tree, skipped, ignored, owner_only, saved_now: false, ..self.record };
        self.seen = seen;
        Ok(())
    }

    /// Fails if the last walk saw an ignore file that is past a limit. No run starts or goes on with one.
    pub fn refuse_unusable(&self) -> Result<()> {
        match self.seen.unusable.first() {
            Some((_, fault)) => Err(refusal(fault)),
            None => Ok(()),
        }
    }

    /// Saves the small ignored files that the last walk skipped, as part of its record.
    pub fn save_ignored(&mut self, snapshots: &Snapshots) -> Result<Saved> {
        let mut save = || -> io::Result<_> {
            let saved = saved::save(&snapshots.project, &snapshots.objects, &self.rules, &self.seen.skipped)?;
            self.record.saved = snapshots.objects.put_json(&saved)?;
            self.record.saved_now = true;
            Ok(saved)
        };
        save().context(|| "cannot save the project's ignored files")
    }

    /// Stores the last walk as a snapshot. A run's first snapshot also fixes its rules.
    pub fn keep(&mut self, snapshots: &Snapshots) -> Result<SnapshotId> {
        let mut keep = || {
            if !self.rules.settled {
                self.rules.start.inner = self.seen.ignore_files.drain(..).collect();
                self.rules.settled = true;
                self.record.rules = snapshots.objects.put_json(&self.rules.start)?;
                self.track_all(snapshots)?;
            }
            snapshots.keep(&self.record)
        };
        keep().context(|| format!("cannot write to the snapshot store in {}", snapshots.dir.display()))
    }

    /// Marks these paths as tracked, so that no ignore rule hides them.
    pub fn track(&mut self, paths: impl IntoIterator<Item = ProjectPath>) {
        self.rules.tracked.extend(paths.into_iter().map(|path| path.as_bytes().to_vec()));
    }

    fn track_all(&mut self, snapshots: &Snapshots) -> io::Result<()> {
        let ignored: HashSet<_> = self.record.ignored.iter().cloned().collect();
        let all = tree::diff(&snapshots.objects, None, Some(self.record.tree))?;
        self.track(
            all.into_iter()
                .filter(|delta| !delta.is_folder() && !ignored.contains(&delta.path))
                .map(|delta| delta.path),
        );
        Ok(())
    }
}
