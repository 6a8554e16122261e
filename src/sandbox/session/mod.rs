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
use super::view::Anchors;
use crate::error::{Context, Error, Result};
use crate::guest::protocol::{Exit, Frame, Spawn};

const GUARD_POLL: Duration = Duration::from_millis(25);

pub type Env = BTreeMap<OsString, OsString>;

/// Dropping it ends everything that runs in it.
pub struct Session {
    link: Arc<Link>,
    /// What every command starts with.
    pub(super) env: Env,
    cwd: PathBuf,
    routes: watch::Sender<Option<Routes>>,
    /// Those that any of its routes have had.
    ports: BTreeSet<u16>,
    /// Why the link ended.
    fate: Arc<OnceLock<Fate>>,
    pub(super) anchors: Anchors,
    lasting: bool,
    /// A folder of the host that belongs to this container alone.
    pub(super) scratch: Option<PathBuf>,
    released: CancellationToken,
    _release: DropGuard,
}

pub(super) enum Fate {
    /// The guest itself was killed, and its commands with it.
    Killed(Exit),
    Lost(Error),
}

/// The sandbox's side of a session.
pub(super) struct Keeper {
    pub link: Arc<Link>,
    pub released: CancellationToken,
    fate: Arc<OnceLock<Fate>>,
}

impl Keeper {
    pub fn end(&self, fate: Fate) {
        let _ = self.fate.set(fate);
        self.link.end();
    }
}

impl Session {
    pub(super) fn new(link: Arc<Link>, env: Env, cwd: PathBuf) -> (Self, Keeper) {
        let released = CancellationToken::new();
        let keeper = Keeper { link: link.clone(), released: released.clone(), fate: Arc::default() };
        let (fate, _release) = (keeper.fate.clone(), released.clone().drop_guard());
        let (routes, ports, anchors, lasting) = Default::default();
        (Self { link, env, cwd, routes, ports, fate, anchors, lasting, scratch: None, released, _release }, keeper)
    }

    /// A folder of the host for this container alone, which holds its private git directory.
    pub fn scratch(&self) -> Option<&Path> {
        self.scratch.as_deref()
    }

    pub fn is_alive(&self) -> bool {
        !self.link.has_ended()
    }

    /// The inner error is the command's own: it is missing, or cannot be run.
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
        Ok(started.map(|_| Process::new(Control::new(self.link.clone(), id), channels, exit, self.fate.clone())))
    }

    /// Runs a user's command text in an image that may have bash, only `sh`, or no shell. With none, the text is split
    /// into words, and the variables of `command` are put in.
    pub async fn spawn_text(&self, text: &str, command: Command) -> Result<io::Result<Process>> {
        let expand = |word: String| {
            command.env.iter().rev().fold(word, |word, (name, value)| {
                let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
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
        let accept = move |channel| drop(tokio::spawn(released.clone().run_until_cancelled_owned(serve(channel))));
        self.link.accept_on(port, Arc::new(accept));
        self.ask(&Frame::Listen(port))
            .await?
            .map(drop)
            .context(|| format!("cannot listen on port {port} in the sandbox"))
    }

    /// Opens these ways out to the commands that follow, in place of any that it had.
    pub async fn connect_to(&mut self, routes: &Routes) -> Result<()> {
        self.routes.send_replace(Some(routes.clone())).iter().for_each(Routes::withdraw_keys);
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
        try_join_all(listening).await.map(drop)
    }

    pub async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        let written = self.ask(&Frame::WriteFile(path.to_owned(), content)).await?;
        written.map(drop).context(|| format!("cannot write {} in the sandbox", path.display()))
    }

    pub async fn read_file(&self, path: &Path) -> Result<io::Result<Vec<u8>>> {
        self.ask(&Frame::ReadFile(path.to_owned())).await
    }

    /// Ends every process, and returns once none is left.
    pub async fn clear(&self) -> Result<()> {
        self.ask(&Frame::Clear).await.map(drop)
    }

    /// Suspends every process, and returns the id and the command of each.
    pub async fn hold(&self) -> Result<Vec<String>> {
        let lines = self.ask(&Frame::Hold).await?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&lines).lines().map(str::to_owned).collect())
    }

    pub async fn release(&self) -> Result<()> {
        self.ask(&Frame::Release).await.map(drop)
    }

    /// Whether it is to serve many turns, and so keeps the jobs that they leave.
    pub fn is_lasting(&self) -> bool {
        self.lasting
    }

    /// From now on every process is ended as soon as a guard breaks, whether or not a command is being watched.
    pub fn make_lasting(&mut self) {
        self.lasting = true;
        let (link, anchors) = (self.link.clone(), self.anchors.clone());
        tokio::spawn(self.released.clone().run_until_cancelled_owned(async move {
            first_moved(&anchors).await;
            link.request(link.next_id(), &Frame::Clear).await
        }));
    }

    /// How the guest was killed, when it was.
    pub fn killed(&self) -> Option<Exit> {
        match self.fate.get()? {
            Fate::Killed(exit) => Some(*exit),
            Fate::Lost(_) => None,
        }
    }

    /// A guarded path that the host has replaced since the session began, which takes its guard away.
    pub fn broken_guard(&self) -> Option<&Path> {
        self.anchors.moved()
    }

    /// Returns once [`Self::broken_guard`] finds one.
    pub async fn guard_breaks(&self) -> &Path {
        first_moved(&self.anchors).await
    }

    async fn ask(&self, frame: &Frame<'_>) -> Result<io::Result<Vec<u8>>> {
        self.answer(self.link.request(self.link.next_id(), frame)).await
    }

    async fn answer<T>(&self, request: impl Future<Output = Option<T>>) -> Result<T> {
        request.await.ok_or_else(|| lost(&self.fate))
    }
}

async fn first_moved(anchors: &Anchors) -> &Path {
    loop {
        tokio::time::sleep(GUARD_POLL).await;
        if let Some(path) = anchors.moved() {
            return path;
        }
    }
}

fn lost(fate: &OnceLock<Fate>) -> Error {
    match fate.get() {
        Some(Fate::Lost(error)) => error.duplicate(),
        Some(Fate::Killed(exit)) => Error::failed(format!("the sandbox {}", describe(*exit))),
        None => Error::failed("the sandbox has been closed"),
    }
}
