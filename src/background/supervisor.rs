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

/// Of what a worker writes past its console, which is a panic's message.
const MAX_LAST_WORDS: u64 = 16 << 10;
const LAST_WORDS_TIME: Duration = Duration::from_millis(200);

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
    pub fn new(project: &Path, launch: &Launch) -> Self {
        Self { project: project.to_owned(), fresh: false, again: false, arguments: launch.arguments.clone() }
    }

    /// Keys reach it through its environment, and so never touch the disk.
    pub fn spawn(&self, launch: &Launch, host: &Host) -> Result<Child> {
        let flags = [("--fresh", self.fresh), ("--again", self.again)].into_iter().filter(|(_, on)| *on);
        let mut command = own_command(host)?;
        command.arg("supervise").arg(&self.project).args(flags.map(|(flag, _)| flag)).arg("--").args(&self.arguments);
        // It must not keep the project's file system from being unmounted.
        command.envs(&launch.variables).current_dir("/").stderr(Stdio::null());
        command.spawn().context(|| "cannot start the supervisor")
    }

    pub async fn serve(mut self, host: &Host) -> Result<u8> {
        rustix::process::setsid().context(|| "cannot leave the terminal's session")?;
        name_process();
        let mut control_signals = ControlSignals::listen()?;
        let store = Store::for_project(&self.project, host);
        let _presence = ProcessRole::Supervisor.take(&store)?;
        let goes_on = |last: &SupervisorState| last.is_unfinished() && last.arguments == self.arguments && !self.fresh;
        let mut supervisor_state = SupervisorState::read(&store)
            .filter(goes_on)
            .unwrap_or_else(|| SupervisorState::new(self.arguments.clone()));
        let mut backoff = Backoff::default();
        loop {
            let began = Timestamp::now();
            // A full disk is the worker's to report, and no reason to stop looking after it.
            let _ = supervisor_state.enter(Phase::Working, &store);
            let (status, was_told) = self.look_after_worker(&mut control_signals, &store, host).await;
            let project_status =
                ProjectIndex::take(host).map(|project_index| project_index.project_status(&self.project, 1)).ok();
            let runs = || project_status.iter().flat_map(ProjectStatus::runs).filter(|run| run.updated >= began);
            let (was_refused, reason) =
                match (SupervisorState::read(&store).map(|supervisor_state| supervisor_state.phase), status) {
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
                return supervisor_state.enter(Phase::Ended { exit_code }, &store).map(|()| exit_code);
            }
            if was_told {
                return Ok(0);
            }
            if runs().any(|run| run.finished_iteration >= Some(began)) {
                backoff = Backoff::default();
            }
            self.fresh &= runs().next().is_none();
            self.again = true;

            let Some(delay) = backoff.after(was_refused).filter(|_| self.project.is_dir()) else {
                say(&store, &format!("{reason}; giving up"));
                return supervisor_state.enter(Phase::GaveUp { reason }, &store).map(|()| 1);
            };
            let reason = format!("{reason}; starting it again after {}s", delay.as_secs());
            say(&store, &reason);
            let _ = supervisor_state.enter(Phase::Waiting { reason }, &store);
            if tokio::time::timeout(delay, control_signals.next()).await.is_ok() {
                return Ok(0);
            }
            supervisor_state.restarts += 1;
        }
    }

    /// Passes on every order until the worker has ended. Also returns whether there was one.
    async fn look_after_worker(
        &self,
        control_signals: &mut ControlSignals,
        store: &Store,
        host: &Host,
    ) -> (Result<ExitStatus>, bool) {
        let mut was_told = false;
        let ended = async {
            let mut command = own_command(host)?;
            command.arg("work").args(self.fresh.then_some("--fresh")).arg("--").args(&self.arguments);
            command.current_dir(&self.project).env("PWD", &self.project).stderr(Stdio::piped());
            let mut worker =
                command.spawn().context(|| format!("cannot start a worker in {}", self.project.display()))?;
            let stderr = worker.stderr.take();
            let last_words = tokio::spawn(async move {
                let mut bytes = Vec::new();
                stderr?.take(MAX_LAST_WORDS).read_to_end(&mut bytes).await.ok().map(|_| bytes)
            });
            let status = loop {
                tokio::select! {
                    status = worker.wait() => break status.context(|| "cannot wait for the worker")?,
                    control_signal = control_signals.next() => (was_told = true, tell(&worker, control_signal)).1,
                }
            };
            if let Ok(Ok(Some(bytes))) = tokio::time::timeout(LAST_WORDS_TIME, last_words).await {
                let text = Redactor::of_host(host).redact(&String::from_utf8_lossy(&bytes));
                Console::unattended(Transcript::of(store)).stderr(text.as_bytes());
            }
            Ok(status)
        };
        (ended.await, was_told)
    }
}

/// A child that has not been waited for still has its id.
pub fn tell(child: &Child, control_signal: ControlSignal) {
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
        let _ = kill_process(pid, control_signal.signal());
    }
}

fn own_command(host: &Host) -> Result<Command> {
    let mut command = Command::new(Host::own_program().context(|| "cannot find wgm's own file")?);
    command.arg0("wgm").env_clear().envs(&host.vars).stdin(Stdio::null()).stdout(Stdio::null());
    Ok(command)
}

/// Linux names a process after the file that it was started through, which here is `exe`.
pub(super) fn name_process() {
    if cfg!(target_os = "linux") {
        let _ = std::fs::write("/proc/self/comm", "wgm");
    }
}

/// The transcript is opened anew each time, since the worker has written to it in between.
pub(super) fn say(store: &Store, text: &str) {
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
