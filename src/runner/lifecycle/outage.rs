//! If the engine goes away or a disk fills up, the run stops with no outcome, and can be resumed.

use std::time::Duration;

use crate::config::Settings;
use crate::engine::Engine;
use crate::host::Host;
use crate::journal::{Ending, Event, Outcome};
use crate::runner::halt::{Cause, aborted};
use crate::runner::recorder::Recorder;
use crate::runner::{Environment, Halt};

/// How many outages one iteration may have. More would suggest that its own work brings the container down.
const MAX_OUTAGES: u32 = 3;
const POLL: Duration = Duration::from_millis(500);

/// Counts the outages of the iteration that is under way.
#[derive(Default)]
pub struct Outages {
    /// How many iterations had finished at the last outage.
    after: u64,
    count: u32,
}

/// How one attempt at a run has ended.
pub enum RunExit {
    /// The engine is back. What is left of the old containers must be removed through it.
    Resume(Engine),
    /// No outcome is recorded, so the run can still be resumed.
    Leave(Ending),
    /// The run is over, and its outcome is recorded.
    End(Ending),
}

/// Whether the machine is to blame for this ending, and not the run.
pub fn is_outage(ending: &Ending, environment: &Environment) -> bool {
    ending.outcome == Outcome::Error && (environment.sandbox.has_failed() || ending.disk_fault.is_some())
}

impl Outages {
    /// Waits for the engine, where `ending` is its doing.
    pub async fn wait_for_engine(
        &mut self,
        ending: Ending,
        environments: &[&Environment],
        settings: &Settings,
        host: &Host,
        halt: &Halt,
        recorder: &Recorder,
    ) -> RunExit {
        let Some(environment) = environments.iter().find(|environment| is_outage(&ending, environment)) else {
            return RunExit::End(ending);
        };
        let leave = |ending: Ending| {
            let reason = recorder.redactor.redact(&ending.reason);
            RunExit::Leave(Ending { reason, ..ending }.hint("The run then resumes, with its spend."))
        };
        let engine = match &environment.engine {
            Some(engine) if ending.disk_fault.is_none() => engine,
            _ => return leave(ending),
        };
        let finished = recorder.history(|history| history.last.as_ref().map_or(0, |last| last.row.iteration));
        self.count = if finished == self.after { self.count + 1 } else { 1 };
        self.after = finished;
        let text = format!("{}. The run goes on once the engine answers", ending.reason);
        if self.count > MAX_OUTAGES || recorder.record(Event::WaitingForEngine { text }).is_err() {
            return RunExit::End(ending);
        }
        let limit = settings.limits.engine_wait.unwrap_or(Duration::MAX);
        match halt.or(halt.stop_asked.run_until_cancelled(tokio::time::timeout(limit, reconnect(engine, host)))).await {
            Ok(Some(Ok(engine))) => RunExit::Resume(engine),
            Ok(_) => leave(ending),
            Err(Cause::Signal { name, number }) => RunExit::End(aborted(name, number)),
            Err(Cause::Deadline) => RunExit::End(ending),
        }
    }
}

async fn reconnect(engine: &Engine, host: &Host) -> Engine {
    loop {
        match engine.again(host).await {
            Ok(engine) => return engine,
            Err(_) => tokio::time::sleep(POLL).await,
        }
    }
}
