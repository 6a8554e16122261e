//! The file that `--report` names.

use super::{Format, Outlet, RunReport, State};
use crate::config::Location;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::{Ending, Outcome, RunId, Store};
use crate::sandbox::Redactor;

/// The open file that `--report` names, with the format that its extension asks for.
pub struct ReportFile {
    outlet: Outlet,
    format: Format,
}

impl ReportFile {
    /// Opens the file. From now on it says that a run is going, so that one which is killed leaves no older `success`
    /// there.
    pub fn open(location: &Location, host: &Host) -> Result<Self> {
        let format = Format::of(&location.absolute(&host.cwd));
        let mut first = RunReport::default();
        first.summary.reason = "The run has not ended, or was killed. `wgm report` shows how far it has got.".into();
        Ok(Self { outlet: Outlet::open(location, "the report", &first.render(format)?, host)?, format })
    }

    /// Renders a report in the file's format, and puts it in place of what the file held. A device is added to.
    pub fn write(&self, report: &RunReport) -> Result<()> {
        self.outlet.write(report.render(self.format)?.as_bytes()).context(|| "cannot write the report")
    }

    /// Builds the report of a run that has ended, and writes it. `ending` counts even where the journal could not take
    /// it.
    pub fn write_run(&self, run: RunId, ending: &Ending, host: &Host, redactor: &Redactor) -> Result<()> {
        let store = Store::of(host);
        let mut report = RunReport::read(&store, run, State::Ended)?;
        report.summary.end(ending.clone());
        // After a signal, wgm may not live to read the snapshots.
        if ending.outcome == Outcome::Aborted && !self.outlet.is_device() {
            self.write(&report)?;
        }
        self.write(&report.with_changes(host, &store, redactor))
    }
}
