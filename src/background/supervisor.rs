//! The process that outlives the terminal. It starts a worker, and another whenever one ends without an outcome.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use super::supervisor_state::{Backoff, Phase, ProcessRole, SupervisorState};
use super::{ControlSignal, ControlSignals, Launch, ProjectIndex, ProjectStatus};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::{Store, Transcript};
use crate::sandbox::Redactor;
use crate::ui::Console;

/// The most bytes that are kept of a worker's standard error. It prints through its console, so only a panic's message
/// goes there.
const MAX_STDERR_BYTES: u64 = 16 << 10;
/// How long to wait for a worker's standard error to close, once the worker has ended.
const STDERR_TIMEOUT: Duration = Duration::from_millis(200);

/// Serves as the hidden command `wgm supervise`.
#[derive(Clone, Debug, clap::Args)]
pub struct Supervisor {
    pub project: PathBuf,
    /// Pass --fresh, until a run has begun
    #[arg(long)]
    pub fresh: bool,
    /// Nobody waits to hear of a refusal, so it is tried again
    #[arg(long)]
    pub again: bool,
    #[arg(last = true)]
    pub arguments: Vec<String>,
}

impl Supervisor {
    /// Returns the supervisor of a first attempt at `launch`, without `--fresh`.
    pub fn new(project: &Path, launch: &Launch) -> Self {
        Self { project: project.to_owned(), fresh: false, again: false, arguments: launch.arguments.clone() }
    }

    /// Starts the supervisor as a process of its own. Keys reach it through its environment, and so never touch the
    /// disk.
    pub fn spawn(&self, launch: &Launch, host: &Host) -> Result<Child> {
        let mut command = own_command(host)?;
        command.arg("supervise").arg(&self.project);
        if self.fresh {
            command.arg("--fresh");
        }
        if self.again {
            command.arg("--again");
        }
        command.arg("--").args(&self.arguments);
        // It must not keep the project's file system from being unmounted.
        command.envs(&launch.variables).current_dir("/").stderr(Stdio::null());
        command.spawn().context(|| "cannot start the supervisor")
    }

    /// Does the work of the supervisor's process. It starts workers until the run ends, a control signal comes or
    /// [`Backoff`] gives up, and returns the exit code.
    pub async fn serve(mut self, host: &Host) -> Result<u8> {
        rustix::process::setsid().context(|| "cannot leave the terminal's session")?;
        name_process();
        let mut control_signals = ControlSignals::listen()?;
        let store = Store::for_project(&self.project, host);
        let _presence = ProcessRole::Supervisor.take(&store)?;
        let goes_on = |last: &SupervisorState| last.is_unfinished() && last.arguments == self.arguments && !self.fresh;
        let mut state = SupervisorState::read(&store)
            .filter(goes_on)
            .unwrap_or_else(|| SupervisorState::new(self.arguments.clone()));
        let mut backoff = Backoff::default();
        loop {
            let began = Timestamp::now();
            // A full disk is the worker's to report, and no reason to stop looking after it.
            let _ = state.enter(Phase::Working, &store);
            let (status, was_signalled) = self.run_worker(&mut control_signals, &store, host).await;
            let project_status =
                ProjectIndex::take(host).map(|project_index| project_index.project_status(&self.project, 1)).ok();
            let runs = || project_status.iter().flat_map(ProjectStatus::runs).filter(|run| run.updated >= began);
            let phase = SupervisorState::read(&store).map(|state| state.phase);
            let (was_refused, reason) = match (phase, status) {
                (Some(Phase::Ended { .. }), _) if runs().any(|run| run.ending.is_none()) => {
                    (false, "the run was put down with no outcome".to_owned())
                }
                (Some(Phase::Ended { exit_code }), _) => return Ok(exit_code),
                (Some(Phase::Refused { exit_code, .. }), _) if !self.again => return Ok(exit_code),
                (Some(Phase::Refused { reason, .. }), _) => (true, reason),
                (_, Ok(status)) => (false, describe(status)),
                (_, Err(error)) => (false, error.to_string()),
            };
            // It may have been killed between recording its outcome and saying so.
            if let Some(exit_code) =
                project_status.as_ref().and_then(|project_status| project_status.exit_code_since(began))
            {
                state.enter(Phase::Ended { exit_code }, &store)?;
                return Ok(exit_code);
            }
            if was_signalled {
                return Ok(0);
            }
            if runs().any(|run| run.finished_iteration >= Some(began)) {
                backoff = Backoff::default();
            }
            if runs().next().is_some() {
                self.fresh = false;
            }
            self.again = true;

            let delay = match backoff.after(was_refused) {
                Some(delay) if self.project.is_dir() => delay,
                _ => {
                    log_to_transcript(&store, &format!("{reason}; giving up"));
                    state.enter(Phase::GaveUp { reason }, &store)?;
                    return Ok(1);
                }
            };
            let reason = format!("{reason}; starting it again after {}s", delay.as_secs());
            log_to_transcript(&store, &reason);
            let _ = state.enter(Phase::Waiting { reason }, &store);
            if tokio::time::timeout(delay, control_signals.next()).await.is_ok() {
                return Ok(0);
            }
            state.restarts += 1;
        }
    }

    /// Starts a worker, and passes on every control signal until it has ended. Also returns whether there was such a
    /// signal.
    async fn run_worker(
        &self,
        control_signals: &mut ControlSignals,
        store: &Store,
        host: &Host,
    ) -> (Result<ExitStatus>, bool) {
        let mut was_signalled = false;
        let ended = async {
            let mut command = own_command(host)?;
            command.arg("work");
            if self.fresh {
                command.arg("--fresh");
            }
            command.arg("--").args(&self.arguments);
            command.current_dir(&self.project).env("PWD", &self.project).stderr(Stdio::piped());
            let mut worker =
                command.spawn().context(|| format!("cannot start a worker in {}", self.project.display()))?;
            let stderr = worker.stderr.take();
            let stderr_reader = tokio::spawn(async move {
                let mut bytes = Vec::new();
                stderr?.take(MAX_STDERR_BYTES).read_to_end(&mut bytes).await.ok()?;
                Some(bytes)
            });
            let status = loop {
                tokio::select! {
                    status = worker.wait() => break status.context(|| "cannot wait for the worker")?,
                    control_signal = control_signals.next() => {
                        was_signalled = true;
                        signal_child(&worker, control_signal);
                    }
                }
            };
            if let Ok(Ok(Some(bytes))) = tokio::time::timeout(STDERR_TIMEOUT, stderr_reader).await {
                let text = Redactor::of_host(host).redact(&String::from_utf8_lossy(&bytes));
                Console::unattended(Transcript::of(store)).stderr(text.as_bytes());
            }
            Ok(status)
        };
        let status = ended.await;
        (status, was_signalled)
    }
}

/// Sends a control signal to a child, unless that has been waited for. Until then its id cannot be another process's.
pub fn signal_child(child: &Child, control_signal: ControlSignal) {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        let _ = kill_process(pid, control_signal.signal());
    }
}

/// Returns a command that starts wgm itself, with the host's variables, no input and no standard output.
fn own_command(host: &Host) -> Result<Command> {
    let mut command = Command::new(Host::own_program().context(|| "cannot find wgm's own file")?);
    command.arg0("wgm").env_clear().envs(&host.vars).stdin(Stdio::null()).stdout(Stdio::null());
    Ok(command)
}

/// Names this process `wgm`. Linux names a process after the file that it was started through, which here is `exe`.
pub(super) fn name_process() {
    if cfg!(target_os = "linux") {
        let _ = std::fs::write("/proc/self/comm", "wgm");
    }
}

/// Adds a line, with the time, to the project's transcript. That is opened anew each time, since the worker has written
/// to it in between.
pub(super) fn log_to_transcript(store: &Store, text: &str) {
    let time = Timestamp::now().to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S");
    Console::unattended(Transcript::of(store)).line(&format!("\n[{time}] {text}"));
}

fn describe(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        (Some(signal), _) if signal == Signal::KILL.as_raw() => "the worker was killed".to_owned(),
        (Some(signal), _) => format!("the worker was ended by signal {signal}"),
        (_, code) => format!("the worker exited with {} and no outcome", code.unwrap_or_default()),
    }
}
