//! One use of the sandbox: a fresh container, or a fresh process tree on the host.

mod channel;
mod daemon;
mod link;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use channel::Channel;
pub use daemon::{Daemon, Unready};
use futures_util::future::try_join_all;
pub(super) use link::Link;
pub use process::{Command, Control, Output, Process, Signal, describe};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::egress::Routes;
use super::view::FileIdentities;
use crate::error::{Context, Error, Result};
use crate::guest::protocol::{Exit, Frame, Spawn};

const GUARD_POLL: Duration = Duration::from_millis(25);

/// A set of environment variables, by name.
pub type Env = BTreeMap<OsString, OsString>;

/// A place to run commands: one container, or one process tree on the host. Dropping it ends everything that runs in
/// it.
pub struct Session {
    link: Arc<Link>,
    /// The variables that every command starts with.
    pub(super) env: Env,
    cwd: PathBuf,
    routes: watch::Sender<Option<Routes>>,
    /// The ports that it listens on, for its present routes or for earlier ones.
    ports: BTreeSet<u16>,
    /// Why the link ended.
    end_cause: Arc<OnceLock<EndCause>>,
    /// The guarded paths, with the files that stood there when the session began.
    pub(super) guards: FileIdentities,
    lasting: bool,
    /// A folder of the host that belongs to this container alone.
    pub(super) scratch: Option<PathBuf>,
    released: CancellationToken,
    _release: DropGuard,
}

/// Why the link to a guest ended while its session was still in use.
pub(super) enum EndCause {
    /// The guest itself was killed, and its commands with it.
    Killed(Exit),
    /// The guest or the engine went away, for this reason.
    Lost(Error),
}

/// The sandbox's side of a session.
pub(super) struct SessionHandle {
    pub link: Arc<Link>,
    /// Is cancelled when the session is dropped.
    pub released: CancellationToken,
    end_cause: Arc<OnceLock<EndCause>>,
}

impl SessionHandle {
    /// Ends the link, and records why for the session to report.
    pub fn end(&self, end_cause: EndCause) {
        let _ = self.end_cause.set(end_cause);
        self.link.end();
    }
}

impl Session {
    /// Makes a session over `link`, and the handle by which its sandbox follows it.
    pub(super) fn new(link: Arc<Link>, env: Env, cwd: PathBuf) -> (Self, SessionHandle) {
        let released = CancellationToken::new();
        let handle = SessionHandle { link: link.clone(), released: released.clone(), end_cause: Arc::default() };
        let end_cause = handle.end_cause.clone();
        let _release = released.clone().drop_guard();
        let session = Self {
            link,
            env,
            cwd,
            routes: watch::Sender::default(),
            ports: BTreeSet::new(),
            end_cause,
            guards: FileIdentities::default(),
            lasting: false,
            scratch: None,
            released,
            _release,
        };
        (session, handle)
    }

    /// Returns a folder of the host for this container alone, which holds its private git directory.
    pub fn scratch(&self) -> Option<&Path> {
        self.scratch.as_deref()
    }

    /// Returns whether the link to the guest still works.
    pub fn is_alive(&self) -> bool {
        !self.link.has_ended()
    }

    /// Starts a command. The inner error is the command's own: it is missing, or cannot be run.
    pub async fn spawn(&self, command: Command) -> Result<io::Result<Process>> {
        let id = self.link.next_id();
        let channels = (self.link.channel(id), self.link.channel(id + 1));
        let exit = self.link.expect_exit(id);
        let ways_out = self.routes.borrow().as_ref().map(Routes::env).unwrap_or_default();
        let ways_out = ways_out.into_iter().map(|(name, value)| (name.into(), value.into()));
        let spawn = Spawn {
            argv: command.argv,
            env: self.env.clone().into_iter().chain(ways_out).chain(command.env).collect(),
            cwd: self.cwd.clone(),
            streams: command.streams,
            spare_others: command.spare_others,
        };
        let started = self.answer(self.link.request(id, &Frame::Spawn(spawn))).await?;
        if started.is_err() {
            self.link.forget_exit(id);
        }
        Ok(started.map(|_| Process::new(Control::new(self.link.clone(), id), channels, exit, self.end_cause.clone())))
    }

    /// Runs a user's command text in an image that may have bash, only `sh`, or no shell. With none, the text is split
    /// into words, and the variables of `command` are put in.
    pub async fn spawn_text(&self, text: &str, command: Command) -> Result<io::Result<Process>> {
        let expand = |word: String| {
            command.env.iter().rev().fold(word, |word, (name, value)| {
                let name = name.to_string_lossy();
                let value = value.to_string_lossy();
                word.replace(&format!("${{{name}}}"), &value).replace(&format!("${name}"), &value)
            })
        };
        for shell in ["bash", "sh"] {
            match self.spawn(Command { argv: Command::new([shell, "-c", text]).argv, ..command.clone() }).await? {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                started => return Ok(started),
            }
        }
        let argv = shlex::split(text).unwrap_or_default().into_iter().map(|word| expand(word).into()).collect();
        self.spawn(Command { argv, ..command }).await
    }

    /// Connects to a port on the session's loopback.
    pub async fn connect(&self, port: u16) -> Result<io::Result<Channel>> {
        let id = self.link.next_id();
        let channel = self.link.channel(id);
        Ok(self.answer(self.link.request(id, &Frame::Connect(port))).await?.map(|_| channel))
    }

    /// Listens on the session's loopback. Each connection is served until the session ends.
    pub async fn listen<F>(&self, port: u16, serve: impl Fn(Channel) -> F + Send + Sync + 'static) -> Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let released = self.released.clone();
        let accept = move |channel| {
            tokio::spawn(released.clone().run_until_cancelled_owned(serve(channel)));
        };
        self.link.accept_on(port, Arc::new(accept));
        let listening = self.ask(&Frame::Listen(port)).await?;
        listening.context(|| format!("cannot listen on port {port} in the sandbox"))?;
        Ok(())
    }

    /// Opens these ways out to the commands that follow, in place of any that it had.
    pub async fn connect_to(&mut self, routes: &Routes) -> Result<()> {
        if let Some(earlier) = self.routes.send_replace(Some(routes.clone())) {
            earlier.withdraw_keys();
        }
        let new: Vec<_> = routes.ports().into_iter().filter(|port| self.ports.insert(*port)).collect();
        let listening = new.into_iter().map(|port| {
            let current = self.routes.subscribe();
            self.listen(port, move |channel| {
                let routes = current.borrow().clone();
                async move {
                    if let Some(routes) = routes {
                        routes.serve(port, channel).await;
                    }
                }
            })
        });
        try_join_all(listening).await?;
        Ok(())
    }

    /// Writes a file as the session sees it.
    pub async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        let written = self.ask(&Frame::WriteFile(path.to_owned(), content)).await?;
        written.context(|| format!("cannot write {} in the sandbox", path.display()))?;
        Ok(())
    }

    /// Reads a file as the session sees it. The inner error is the file's own, and the outer one a lost session.
    pub async fn read_file(&self, path: &Path) -> Result<io::Result<Vec<u8>>> {
        self.ask(&Frame::ReadFile(path.to_owned())).await
    }

    /// Ends every process, and returns once none is left.
    pub async fn clear(&self) -> Result<()> {
        let _ = self.ask(&Frame::Clear).await?;
        Ok(())
    }

    /// Suspends every process, and returns the id and the command of each.
    pub async fn hold(&self) -> Result<Vec<String>> {
        let lines = self.ask(&Frame::Hold).await?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&lines).lines().map(str::to_owned).collect())
    }

    /// Resumes the processes that [`Self::hold`] suspended.
    pub async fn release(&self) -> Result<()> {
        let _ = self.ask(&Frame::Release).await?;
        Ok(())
    }

    /// Returns whether it is to serve many turns, and so keeps the jobs that they leave.
    pub fn is_lasting(&self) -> bool {
        self.lasting
    }

    /// Marks the session as one that serves many turns. From now on every process is ended as soon as a guard breaks,
    /// whether or not a command is being watched.
    pub fn make_lasting(&mut self) {
        self.lasting = true;
        let link = self.link.clone();
        let guards = self.guards.clone();
        tokio::spawn(self.released.clone().run_until_cancelled_owned(async move {
            first_moved(&guards).await;
            link.request(link.next_id(), &Frame::Clear).await
        }));
    }

    /// Returns how the guest was killed, when it was.
    pub fn killed(&self) -> Option<Exit> {
        match self.end_cause.get()? {
            EndCause::Killed(exit) => Some(*exit),
            EndCause::Lost(_) => None,
        }
    }

    /// Returns a guarded path that the host has replaced since the session began, which takes its guard away.
    pub fn broken_guard(&self) -> Option<&Path> {
        self.guards.moved()
    }

    /// Returns once [`Self::broken_guard`] finds one.
    pub async fn guard_breaks(&self) -> &Path {
        first_moved(&self.guards).await
    }

    async fn ask(&self, frame: &Frame<'_>) -> Result<io::Result<Vec<u8>>> {
        self.answer(self.link.request(self.link.next_id(), frame)).await
    }

    async fn answer<T>(&self, request: impl Future<Output = Option<T>>) -> Result<T> {
        request.await.ok_or_else(|| lost(&self.end_cause))
    }
}

async fn first_moved(guards: &FileIdentities) -> &Path {
    loop {
        tokio::time::sleep(GUARD_POLL).await;
        if let Some(path) = guards.moved() {
            return path;
        }
    }
}

fn lost(end_cause: &OnceLock<EndCause>) -> Error {
    match end_cause.get() {
        Some(EndCause::Lost(error)) => error.duplicate(),
        Some(EndCause::Killed(exit)) => Error::failed(format!("the sandbox {}", describe(*exit))),
        None => Error::failed("the sandbox has been closed"),
    }
}
