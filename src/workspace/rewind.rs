//! Shows a few files as the run found them, for the length of one read-only step. No snapshot hears of it.

use std::fs;

use serde::{Deserialize, Serialize};

use super::project::if_present;
use super::restore::covered_by;
use super::{ProjectPath, SnapshotId, Snapshots, Workspace, read_state, write_atomic};
use crate::error::{Context, Result};

/// The file that lists what is rewound. It is there for as long as files may be, so that after a crash the next run
/// winds them forward.
const MARKER: &str = "rewound.json";
const MAX_COMPARED: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Rewound {
    start: SnapshotId,
    latest: SnapshotId,
    paths: Vec<ProjectPath>,
}

impl Workspace {
    /// Puts these files back as the run found them. [`Self::wind_forward`] must follow before the next snapshot.
    pub fn rewind(&self, paths: &[ProjectPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let rewound = Rewound { start: self.start(), latest: self.latest(), paths: paths.to_vec() };
        let text = serde_json::to_vec(&rewound).context(|| "cannot list the files to rewind")?;
        write_atomic(&self.snapshots.dir.join(MARKER), text)?;
        self.snapshots.put_back(rewound.latest, rewound.start, Some(paths))?;
        Ok(())
    }

    /// Undoes [`Self::rewind`], and does nothing if no file is rewound.
    pub fn wind_forward(&self) -> Result<()> {
        self.snapshots.wind_forward()
    }

    /// Lists what has come into the project during the run and is in no snapshot, such as a file that a new rule
    /// ignores.
    pub fn newly_skipped(&self) -> Result<Vec<ProjectPath>> {
        let at_start = self.snapshots.record(self.start())?.skipped;
        let was_there = covered_by(&at_start);
        Ok(self.snapshotter.seen.skipped.iter().filter(|path| !was_there(path)).cloned().collect())
    }
}

impl Snapshots {
    /// Gives rewound files their latest content again. A file that someone has changed in the meantime stays as it is,
    /// for the next snapshot to find.
    pub(super) fn wind_forward(&self) -> Result<()> {
        let marker = self.dir.join(MARKER);
        let failed = || format!("cannot use {}", marker.display());
        let Some(text) = if_present(read_state(&marker)).context(failed)? else { return Ok(()) };
        let Rewound { start, latest, mut paths } = serde_json::from_slice(&text).context(failed)?;
        paths.retain(|path| {
            let link = self.project.dir().read_link_contents(path).map(|to| to.into_os_string().into_encoded_bytes());
            let now = link.map(Some).or_else(|_| self.project.read(path, MAX_COMPARED));
            now.is_ok_and(|now| self.read(start, path, MAX_COMPARED).is_ok_and(|then| then == now))
        });
        self.put_back(start, latest, Some(&paths))?;
        fs::remove_file(&marker).context(failed)
    }
}
