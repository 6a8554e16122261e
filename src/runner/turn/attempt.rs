//! One call of an agent, watched from its start to its end.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::agent::{Activity, Launch, Place, Reader, Report};
use crate::config::Limits;
use crate::error::{Error, Result};
use crate::journal::{Ending, Log, Usage};
use crate::runner::halt::{Cause, Halt};
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, Env, Exit, Output, Redactor, Session, Signal, Status};
use crate::ui::Narrator;

const TICK: Duration = Duration::from_millis(25);
/// An agent that has given its result may stay silent this long before it counts as hung.
const AFTER_RESULT: Duration = Duration::from_secs(10);
/// An agent that is asked to stop has this long to report what it has spent.
const STOP_GRACE: Duration = Duration::from_millis(600);
/// The login and the usage that a CLI keeps in files are read this often.
const POLL: Duration = Duration::from_secs(1);
const TALLY_TIME: Duration = Duration::from_secs(2);
const MAX_TALLY: usize = 64 * 1024;
/// The sandbox has this long to report the end of an agent that wgm has stopped.
const KILL_TIME: Duration = Duration::from_secs(30);

/// Says why wgm ended the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KillReason {
    /// A signal or the deadline halted the run.
    Halted(Cause),
    /// The call took longer than this limit.
    TimedOut(Duration),
    /// The agent printed nothing for this long.
    Silent(Duration),
    /// The agent gave its result and did not exit.
    HungAfterResult,
    /// It goes on retrying with a key that is refused.
    AuthRejected,
    /// What it has reported so far takes the run past a ceiling.
    OverBudget(Ending),
    /// The host replaced this guarded path, which took the guard away.
    Unguarded(PathBuf),
    /// A persistent container went away under the agent, with this error.
    Lost(String),
}

/// Holds the result of one call of an agent.
pub struct Attempt {
    pub exit: Exit,
    /// This is `None` if the agent ended by itself.
    pub kill_reason: Option<KillReason>,
    /// This is what was read from the agent's output: its final text, its usage and any failure.
    pub report: Report,
}

/// Runs an agent in a session, logs and shows its output, and ends it when a limit or a guard calls for that.
pub struct Watcher<'a> {
    pub session: &'a Session,
    pub place: Place,
    pub limits: &'a Limits,
    pub halt: &'a Halt,
    /// This shows what the agent does. With `None`, its output goes only to the log.
    pub narrator: Option<&'a Narrator>,
    pub redactor: &'a Redactor,
    /// Records the usage so far, and returns the run's ending if that much would take it past a ceiling.
    pub over_budget: &'a (dyn Fn(Usage) -> Option<Ending> + Sync),
}

impl Watcher<'_> {
    /// Starts the agent and watches it until it has ended. An agent that fails or is killed is an [`Attempt`], not an
    /// error.
    pub async fn run(&self, launch: Launch, mut env: Env, log: &mut Log<'_>) -> Result<Attempt> {
        let Launch { argv, stdin, mut reader, .. } = launch;
        let keys = launch.credentials.iter().map(|credential| credential.key());
        for secret in keys.chain(&launch.secrets) {
            self.redactor.add(secret);
        }
        for (path, content) in &launch.files {
            self.session.write_file(path, content).await?;
        }
        env.extend(launch.env.into_iter().map(|(name, value)| (name.into(), value.into())));
        let lasting = self.session.is_lasting();
        let started = self.session.spawn(Command { env, spare_others: lasting, ..Command::new(&argv) }).await?;
        let mut process = started.map_err(|cause| self.cannot_start(argv.first().map_or("", String::as_str), cause))?;
        process.leaves_jobs = lasting;
        process.feed(stdin);
        let control = process.control.clone();

        let mut streams = [self.redactor.stream(), self.redactor.stream()];
        let mut log_filter = reader.log_filter();
        let mut show = |reader: &mut Reader, bytes: Vec<u8>, on_stderr: bool| {
            if on_stderr {
                log.write(&bytes);
            } else {
                log.write(&log_filter.push(&bytes));
            }
            let activity = if on_stderr { reader.stderr(bytes.into()) } else { reader.stdout(bytes.into()) };
            self.narrate(&activity, on_stderr);
        };
        let began = Instant::now();
        let mut heard = began;
        let mut polled = began;
        let mut kill_reason: Option<(KillReason, Instant)> = None;
        let mut ticks = tokio::time::interval_at((began + TICK).into(), TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let exit = loop {
            tokio::select! {
                output = process.next() => {
                    match output {
                        Ok(Output::Stdout(bytes)) => show(&mut reader, streams[0].push(bytes), false),
                        Ok(Output::Stderr(bytes)) => show(&mut reader, streams[1].push(bytes), true),
                        Ok(Output::Exited(exit)) => break exit,
                        Err(error) if lasting => {
                            kill_reason.get_or_insert((KillReason::Lost(error.to_string()), heard));
                            break Exit { status: Status::Signal(Signal::Kill as u8), limit: None };
                        }
                        Err(error) => return Err(error),
                    }
                    heard = Instant::now();
                }
                _ = ticks.tick() => match &kill_reason {
                    Some((_, since)) if since.elapsed() > KILL_TIME => {
                        return Err(Error::failed("the sandbox did not end the agent").hint("Restart the container engine."));
                    }
                    Some((_, since)) if since.elapsed() > STOP_GRACE => control.signal(Signal::Kill),
                    // The usage still goes to the journal, since a halted run may not wait for the agent's end.
                    Some(_) => {
                        (self.over_budget)(reader.usage());
                    }
                    None => {
                        kill_reason = self.reason_to_kill(&reader, began, heard).map(|kill_reason| (kill_reason, Instant::now()));
                        match &kill_reason {
                            Some((KillReason::Unguarded(_), _)) => control.signal(Signal::Kill),
                            Some(_) if launch.stop_signal == rustix::process::Signal::INT => control.signal(Signal::Interrupt),
                            Some(_) => control.signal(Signal::Terminate),
                            None if polled.elapsed() > POLL => {
                                if let Some(path) = &launch.poll {
                                    self.sync_login(path, &mut reader).await?;
                                }
                                self.tally(&mut reader).await;
                                polled = Instant::now();
                            }
                            None => {}
                        }
                    }
                },
            }
        };
        for ((stream, last), on_stderr) in streams.iter_mut().zip(process.last_output().await).zip([false, true]) {
            show(&mut reader, [stream.push(&last), stream.finish()].concat(), on_stderr);
        }
        let mut kill_reason = kill_reason.map(|(kill_reason, _)| kill_reason);
        // A persistent session watches its own guards, and may have ended the agent first.
        if let Some(path) = self.session.broken_guard()
            && lasting
            && kill_reason.is_none()
        {
            kill_reason = Some(KillReason::Unguarded(path.to_owned()));
        }

        self.tally(&mut reader).await;
        let mut files = BTreeMap::new();
        for path in launch.read_back {
            // The container may have been killed along with the agent.
            if let Ok(Ok(content)) = self.session.read_file(&path).await {
                files.insert(path, content);
            }
        }
        if lasting && let Some(login) = launch.poll {
            // The next turn brings the login again, and until then no job has a use for it.
            let _ = self.session.write_file(&login, b"{}").await;
        }
        let code = match exit.status {
            Status::Code(code) if kill_reason.is_none() => Some(code.into()),
            _ => None,
        };
        Ok(Attempt { exit, kill_reason, report: reader.finish(code, &files) })
    }

    fn reason_to_kill(&self, reader: &Reader, began: Instant, heard: Instant) -> Option<KillReason> {
        let past = |limit: Option<Duration>, since: Instant| limit.filter(|limit| since.elapsed() >= *limit);
        if let Some(cause) = self.halt.cause() {
            return Some(KillReason::Halted(cause));
        }
        if let Some(path) = self.session.broken_guard() {
            return Some(KillReason::Unguarded(path.to_owned()));
        }
        if reader.finished() && heard.elapsed() >= AFTER_RESULT {
            return Some(KillReason::HungAfterResult);
        }
        if reader.auth_rejected() {
            return Some(KillReason::AuthRejected);
        }
        // This call also records the usage, so it is made even for an agent that has finished.
        if let Some(ending) = (self.over_budget)(reader.usage())
            && !reader.finished()
        {
            return Some(KillReason::OverBudget(ending));
        }
        if let Some(limit) = past(self.limits.agent_timeout, began) {
            return Some(KillReason::TimedOut(limit));
        }
        past(self.limits.agent_silence, heard).map(KillReason::Silent)
    }

    /// Passes a renewed login between the agent's file and the host. A fault is not final here, since the login is
    /// saved once more when the turn ends.
    async fn sync_login(&self, path: &Path, reader: &mut Reader) -> Result<()> {
        let Ok(Ok(content)) = self.session.read_file(path).await else { return Ok(()) };
        let Ok(renewal) = reader.sync_login(&content) else { return Ok(()) };
        for secret in &renewal.secrets {
            self.redactor.add(secret);
        }
        match renewal.write {
            Some(content) => self.session.write_file(path, &content).await,
            None => Ok(()),
        }
    }

    /// Runs the agent's command for reading its usage, if it has one. When that fails, the usage stays as it was last
    /// seen.
    async fn tally(&self, reader: &mut Reader) {
        let Some(argv) = reader.tally_command() else { return };
        let command = Command { spare_others: true, ..Command::new(argv) };
        let Ok(Ok(mut process)) = self.session.spawn(command).await else { return };
        process.feed(Vec::new());
        let mut output = Vec::new();
        let deadline = (Instant::now() + TALLY_TIME).into();
        loop {
            match tokio::time::timeout_at(deadline, process.next()).await {
                Ok(Ok(Output::Stdout(bytes))) if output.len() < MAX_TALLY => output.extend_from_slice(bytes),
                Ok(Ok(Output::Stderr(_))) => {}
                Ok(Ok(Output::Exited(_))) => break,
                _ => return process.control.signal(Signal::Kill),
            }
        }
        self.narrate(&reader.tally(&output), false);
    }

    fn narrate(&self, activities: &[Activity], on_stderr: bool) {
        if let Some(narrator) = self.narrator {
            for activity in activities {
                narrator.activity(activity, on_stderr);
            }
        }
    }

    fn cannot_start(&self, program: &str, cause: io::Error) -> Error {
        let missing = cause.kind() == io::ErrorKind::NotFound;
        let inside = if self.place == Place::Host { "" } else { " in the sandbox" };
        let error = Error::config(format!("cannot start the agent `{program}`{inside}")).caused_by(cause);
        error.hint(if missing { missing_agent_hint(self.place) } else { "Check that it is an executable program." })
    }
}

/// Returns the hosts and the keys that the session of this call needs.
pub fn access(launch: &Launch) -> Access {
    Access { hosts: launch.hosts.clone(), credentials: launch.credentials.clone(), ..Access::default() }
}

/// Returns the advice for an agent's program that cannot be found in `place`.
pub fn missing_agent_hint(place: Place) -> &'static str {
    match place {
        Place::Host => "Install it, or add its folder to PATH.",
        Place::Sandbox { .. } => {
            "The agent must be in the image or in the project. Mount it with --devcontainer-mount PATH:ro, \
             or name an image that has it with --devcontainer-image."
        }
    }
}
