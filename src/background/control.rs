//! Starting a background run, and telling any run to end.

use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use rustix::process::{Signal, kill_process};

use super::supervisor::{log_to_transcript, signal_child};
use super::supervisor_state::{ProcessRole, SupervisorState};
use super::{
    ControlSignal, ControlSignals, Folder, Launch, ProjectIndex, ProjectStatus, Registry, Supervisor, Whereabouts,
};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Holder, Store, Transcript};

const POLL: Duration = Duration::from_millis(40);

/// How far a background run got while [`start`] waited for it.
pub enum Start {
    /// An agent has been set to work, and the run may even have ended since.
    UnderWay,
    /// The supervisor ended before any agent was set to work.
    EndedEarly { exit_code: u8 },
}

/// Registers the project and starts its supervisor. It waits until the run is past all that could stop it at once, and
/// passes what the run prints until then to `show`.
pub async fn start(folder: Folder, launch: &Launch, fresh: bool, host: &Host, show: impl Fn(&[u8])) -> Result<Start> {
    let path = folder.path.clone();
    let store = Store::for_project(&folder.path, host);
    let is_going = ProjectIndex::take(host)?.project_status(&path, 1).state.is_alive();
    Registry::update(host, |registry| {
        // A run whose folder was moved under it still has the store of the old path.
        let before = registry.find(&folder).map(|(_, entry)| Store::for_project(&entry.folder.path, host));
        if is_going || before.iter().chain([&store]).flat_map(processes).next().is_some() {
            return Err(already_running(&path));
        }
        if let Some(before) = before
            && before.folder() != store.folder()
        {
            before.remove_project_info();
        }
        let (_, entry) = registry.adopt(folder);
        entry.launch = Some(launch.clone());
        entry.wanted = true;
        store.make()
    })?;
    log_to_transcript(&store, &format!("started in the background: {launch}"));
    let mut output = Transcript::of(&store).end();
    let began = Timestamp::now();
    let mut supervisor = Supervisor { fresh, ..Supervisor::new(&path, launch) }.spawn(launch, host)?;
    loop {
        let ended = tokio::time::timeout(POLL, supervisor.wait()).await.ok();
        let ended = ended.transpose().context(|| "cannot wait for the supervisor")?;
        if ended.is_some() && ProcessRole::Supervisor.holder(&store).is_some() {
            return Err(already_running(&path));
        }
        let has_worked = ProjectIndex::take(host)?.project_status(&path, 1).has_worked_since(began);
        let printed = output.read();
        let banner = memchr::memmem::find(&printed, b"\n=== wgm ");
        show(&printed[..banner.unwrap_or(printed.len())]);
        if has_worked {
            return Ok(Start::UnderWay);
        }
        if let Some(status) = ended
            && printed.is_empty()
        {
            return Ok(Start::EndedEarly { exit_code: status.code().map_or(1, |code| code as u8) });
        }
    }
}

fn already_running(path: &Path) -> Error {
    Error::config(format!("a run is already going in {}", path.display()))
        .hint("See it with `wgm status`, or end it with `wgm stop`.")
}

/// Returns the processes that hold a lock in the store, with the supervisor first.
fn processes(store: &Store) -> impl Iterator<Item = Holder> {
    [ProcessRole::Supervisor.holder(store), ProcessRole::Worker.holder(store), store.attendant()].into_iter().flatten()
}

impl ProjectStatus {
    /// Returns whether the run was started by `wgm start`, and is still going.
    pub fn is_in_background(&self) -> bool {
        [ProcessRole::Supervisor, ProcessRole::Worker].into_iter().any(|role| role.holder(&self.store).is_some())
    }

    /// Sends a control signal to the project's run, and does not wait. The lanes of a swarm or a batch are one process,
    /// so all of them hear it. After a stop, the service no longer resumes the run.
    pub fn tell(&self, control_signal: ControlSignal, host: &Host) -> Result<()> {
        if control_signal != ControlSignal::Suspend && self.registered {
            Registry::update(host, |registry| {
                for entry in registry.projects.values_mut() {
                    if entry.folder.path == self.path {
                        entry.wanted = false;
                    }
                }
                Ok(())
            })?;
        }
        // A supervisor passes it on. Told after its worker, it would take that one's end for a crash.
        let receivers: Box<dyn Iterator<Item = Holder>> = match ProcessRole::Supervisor.holder(&self.store) {
            Some(supervisor) => Box::new(std::iter::once(supervisor)),
            None => Box::new(self.processes()),
        };
        for Holder { pid } in receivers {
            let pid = pid.ok_or_else(|| {
                Error::failed(format!("the run of {} is in another container, or on another machine", self.name))
                    .hint("Stop it from there, or create the file STOP in the project.")
            })?;
            // Ctrl+Z may have put a foreground run to sleep.
            match kill_process(pid, control_signal.signal()).and_then(|()| kill_process(pid, Signal::CONT)) {
                Ok(()) | Err(rustix::io::Errno::SRCH) => {}
                failed => failed.context(|| format!("cannot signal the run of {}", self.name))?,
            }
        }
        if let Some(pid) = self.pid {
            for store in self.stores() {
                store.note_stopping(pid);
            }
        }
        Ok(())
    }

    /// Returns the live processes of the project and of its lanes, asking the kernel anew.
    pub fn processes(&self) -> impl Iterator<Item = Holder> {
        self.stores().flat_map(processes)
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        self.with_lanes().flat_map(|project_status| [&project_status.store, &project_status.workspace])
    }
}

/// Waits until no process of the project or of its lanes is left.
pub async fn wait_until_ended(project_status: &ProjectStatus) {
    while project_status.processes().next().is_some() {
        tokio::time::sleep(POLL).await;
    }
}

/// Takes up the background runs that a shutdown cut off, and stays until they end, as a service manager expects.
pub async fn resume_all(host: &Host, announce: impl Fn(&ProjectStatus)) -> Result<()> {
    let mut control_signals = ControlSignals::listen()?;
    let project_index = ProjectIndex::take(host)?;
    let mut supervisors = Vec::new();
    for entry in project_index.registry.projects.values().filter(|entry| entry.wanted) {
        let project_status = project_index.project_status(&entry.folder.path, 1);
        // A foreground run may have brought it to an end since.
        let is_open = |supervisor_state: &SupervisorState| {
            let has_ended = project_status.exit_code_since(supervisor_state.began).is_some()
                && !project_status.has_waiting_run(supervisor_state.began);
            supervisor_state.is_unfinished() && !has_ended
        };
        if let Some(launch) = &entry.launch
            && project_status.folder == Whereabouts::Present
            && !project_status.state.is_alive()
            && project_status.supervisor_state.as_ref().is_some_and(is_open)
        {
            announce(&project_status);
            log_to_transcript(&project_status.store, "taken up again by the service");
            let supervisor = Supervisor { again: true, ..Supervisor::new(&project_status.path, launch) };
            supervisors.push(supervisor.spawn(launch, host)?);
        }
    }
    loop {
        tokio::select! {
            _ = join_all(supervisors.iter_mut().map(|supervisor| supervisor.wait())) => return Ok(()),
            _ = control_signals.next() => for supervisor in &supervisors {
                signal_child(supervisor, ControlSignal::Suspend);
            },
        }
    }
}
