//! The process that does a background run: a foreground run, with a transcript for its terminal.

use super::supervisor_state::{Phase, ProcessRole, SupervisorState};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Store, Transcript};
use crate::sandbox::Redactor;
use crate::ui::Console;

/// The exit code of a run that was suspended. It is not recorded as an end, so that the run can resume.
const SUSPENDED: u8 = 128 + super::ControlSignal::Suspend.signal().as_raw() as u8;

/// Calls `run` with a console that prints to the transcript, and records how it ended for the supervisor. It needs
/// nothing from the supervisor, and goes on if that is killed.
pub async fn work(host: &Host, run: impl AsyncFnOnce(&Host, &Console) -> Result<u8>) -> Result<u8> {
    super::supervisor::name_process();
    let store = Store::of(host);
    let _presence = ProcessRole::Worker.take(&store)?;
    let console = Console::unattended(Transcript::of(&store));
    let mut supervisor_state = SupervisorState::read(&store).unwrap_or_else(|| SupervisorState::new(Vec::new()));
    let mut host = host.clone();
    // Lanes that ended before a crash belong with those that end after it.
    host.invocation.time = supervisor_state.began;
    let (exit_code, phase) = match run(&host, &console).await {
        Ok(SUSPENDED) => return Ok(SUSPENDED),
        Ok(exit_code) => (exit_code, Phase::Ended { exit_code }),
        Err(error) => {
            let exit_code = error.exit_code();
            let reason = Redactor::of_host(&host).redact(&error.to_string());
            console.fault(&reason, error.hints());
            (exit_code, Phase::Refused { exit_code, reason })
        }
    };
    supervisor_state.enter(phase, &store)?;
    Ok(exit_code)
}
