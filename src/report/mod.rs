//! The report of a run, from its journal and its snapshots: one model, and three renderings of it.

mod changes;
mod chart;
mod checks;
mod credentials;
mod file;
mod fold;
mod holdouts;
mod model;
mod outlet;
mod page;
mod patch;
mod render;
#[cfg(test)]
mod tests;

pub use file::ReportFile;
pub use model::{Amount, RunReport, Spend, State};
pub use outlet::Outlet;
pub use render::{Format, markdown_text};

use crate::error::Result;
use crate::host::Host;
use crate::journal::{Ending, RunId, Store};
use crate::sandbox::Redactor;

impl RunReport {
    /// Builds a run's report from its journal alone. `unended` is the state of a run whose journal has no outcome.
    pub fn read(store: &Store, run: RunId, unended: State) -> Result<Self> {
        let mut builder = fold::ReportBuilder::new(run);
        store.read(run, |record| builder.apply(record))?;
        Ok(builder.finish(unended))
    }

    /// Adds what the snapshots show. Where they cannot be read, a caveat says so.
    pub fn with_changes(mut self, host: &Host, store: &Store, redactor: &Redactor) -> Self {
        if let Err(error) = changes::add(&mut self, host, store, redactor) {
            self.summary.warnings.push(format!("What the run changed cannot be shown: {error}"));
        }
        self
    }

    /// Returns the report of a run that ended before it had a journal.
    pub fn unbegun(ending: &Ending) -> Self {
        let mut report = Self::default();
        report.summary.end(ending.clone());
        report
    }
}
