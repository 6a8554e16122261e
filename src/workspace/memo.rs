//! What a run must remember across a crash, and is too large to repeat in its journal.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::git::split_once;
use super::project::if_present;
use super::{Workspace, read_state, write_atomic};
use crate::error::{Context, Result};

impl Workspace {
    /// Reads the value stored under `name`. Returns `None` unless this run wrote it.
    pub fn memo<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read_memo(name, |run| run == self.state.run.as_bytes())
    }

    /// Reads the value stored under `name`. Returns `None` unless an earlier run wrote it, and this one has not
    /// replaced it.
    pub fn earlier_memo<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.read_memo(name, |run| run != self.state.run.as_bytes())
    }

    fn read_memo<T: DeserializeOwned>(&self, name: &str, is_wanted: impl Fn(&[u8]) -> bool) -> Result<Option<T>> {
        let path = self.snapshots.dir.join(format!("{name}.memo"));
        let failed = || format!("cannot read {}", path.display());
        let text = if_present(read_state(&path)).context(failed)?.unwrap_or_default();
        let wanted = split_once(&text, b'\n').filter(|(run, _)| is_wanted(run));
        wanted.map(|(_, json)| serde_json::from_slice(json).context(failed)).transpose()
    }

    /// Stores a value under `name`, marked as this run's.
    pub fn write_memo(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).context(|| format!("cannot encode {name}"))?;
        write_atomic(&self.snapshots.dir.join(format!("{name}.memo")), format!("{}\n{json}", self.state.run))
    }
}
