//! The dev server by itself, for a person: a process of wgm's that keeps one session and forwards its port.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::server::{self, carry};
use crate::config::Settings;
use crate::config::graph::{CONFIG_FILE, DevServer};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Presence, Store};
use crate::runner::log_file::LogFile;
use crate::runner::{EnvironmentSpec, Halt, Shell};
use crate::sandbox::describe;
use crate::text::plain;
use crate::ui::Console;
use crate::workspace::write_atomic;

const POLL: Duration = Duration::from_millis(25);
const MAX_LOG_BYTES: u64 = 16 << 20;
const LOCK: &str = "dev.lock";
const STATE: &str = "dev.json";

/// Describes a running dev server. It is believed only while the process `pid` holds the lock.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// This is the process of wgm's that keeps the server, not the server's own.
    pub pid: i32,
    pub url: String,
    pub sandboxed: bool,
    /// The server has started to answer.
    pub ready: bool,
}

/// Starts, stops and inspects the dev server of one project.
pub struct Dev {
    store: Store,
}

impl Dev {
    /// Returns the handle for the project in the host's current folder. It starts nothing.
    pub fn of(host: &Host) -> Self {
        Self { store: Store::of(host) }
    }

    /// Returns the dev server's settings, and fails if the project has none.
    pub fn keys(settings: &Settings) -> Result<&DevServer> {
        settings.plan_config.dev_server().ok_or_else(|| {
            Error::config("this project has no dev server").hint(format!(
                r#"Name one in {CONFIG_FILE}: {{"devServer": {{"command": "npm run dev", "port": 3000}}}}"#
            ))
        })
    }

    /// Returns the file that the dev server's output goes to.
    pub fn log_path(&self) -> PathBuf {
        self.store.folder().join("dev.log")
    }

    fn empty_log(&self) -> Result<File> {
        self.store.make()?;
        let log = File::options().append(true).create(true).open(self.log_path());
        let failed = || format!("cannot empty {}", self.log_path().display());
        let log = log.context(failed)?;
        log.set_len(0).context(failed)?;
        Ok(log)
    }

    /// Returns the dev server's state, or `None` if it is not running.
    pub fn state(&self) -> Option<State> {
        let pid = Presence::holder(&self.store.folder().join(LOCK))?.pid?;
        let state: State = serde_json::from_slice(&fs::read(self.store.folder().join(STATE)).ok()?).ok()?;
        if state.pid == pid.as_raw_pid() { Some(state) } else { None }
    }

    /// Starts the wgm that is to call [`Self::serve`], and returns once its server answers.
    pub async fn start(&self, arguments: impl Iterator<Item = OsString>, console: &Console) -> Result<()> {
        let log = self.empty_log()?;
        let spawn = || {
            let mut command = Command::new(Host::own_program()?);
            command.args(arguments);
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
        };
        let mut child = spawn().context(|| "cannot start the dev server's process")?;
        while !self.state().is_some_and(|state| state.ready) {
            if child.try_wait().context(|| "cannot watch the dev server's process")?.is_some() {
                let log = std::fs::read(self.log_path()).unwrap_or_default();
                console.stderr(plain(&String::from_utf8_lossy(&log)).as_bytes());
                return Err(Error::failed("the dev server did not start").hint("What it printed is above."));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(())
    }

    /// Stops the dev server and waits for its end. Returns whether it was running.
    pub async fn stop(&self) -> Result<bool> {
        let Some(pid) = self.state().and_then(|state| Pid::from_raw(state.pid)) else { return Ok(false) };
        kill_process(pid, Signal::TERM).context(|| "cannot stop the dev server")?;
        while self.state().is_some() {
            tokio::time::sleep(POLL).await;
        }
        Ok(true)
    }

    /// Runs the dev server in this process until a signal comes. It is an error for the server to end first.
    pub async fn serve(&self, settings: &Settings, host: &Host, console: &Console) -> Result<()> {
        let keys = Self::keys(settings)?;
        let sandboxed = settings.sandbox.enabled;
        self.store.make()?;
        let Some(_presence) =
            Presence::take(&self.store.folder().join(LOCK)).context(|| "cannot lock the dev server")?
        else {
            return Err(Error::config("the dev server is already running").hint("Stop it with `wgm dev down`."));
        };
        let save_state = |ready| {
            let state = State { pid: std::process::id().cast_signed(), url: server::url(keys), sandboxed, ready };
            write_atomic(&self.store.folder().join(STATE), serde_json::json!(state).to_string())
        };
        let halt = Halt::listen(console)?;
        save_state(false)?;
        // The port must be free either way, but only a sandboxed server needs it forwarded.
        let listener = server::listen(keys.port)?;
        let listener = if sandboxed {
            Some(listener)
        } else {
            drop(listener);
            None
        };
        let spec = EnvironmentSpec::new(settings, []);
        let Ok(shell) = halt.or(Shell::open(spec, host, console)).await else { return Ok(()) };
        let shell = shell?;
        let served = halt.or(self.run_server(&shell, keys, listener, || save_state(true))).await;
        shell.close().await?;
        // A signal is the normal way for this to end.
        served.unwrap_or(Ok(()))
    }

    /// Starts the server in `shell`, and forwards the connections of `listener` to it for as long as it runs.
    async fn run_server(
        &self,
        shell: &Shell,
        keys: &DevServer,
        listener: Option<std::net::TcpListener>,
        ready: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        shell.install().await?;
        let mut log = LogFile::open(&self.log_path(), MAX_LOG_BYTES)?;
        let show = move |bytes: &[u8]| {
            let _ = log.write_all(bytes);
        };
        let started = server::start(&shell.session, keys, &shell.redactor, show).await?;
        let started = started.map_err(|failure| Error::failed(failure.lines().next().unwrap_or_default()))?;
        let listener = listener.map(|listener| {
            listener.set_nonblocking(true)?;
            tokio::net::TcpListener::from_std(listener)
        });
        let listener = listener.transpose().context(|| format!("cannot listen on port {}", keys.port))?;
        ready()?;
        let mut clients = FuturesUnordered::new();
        let mut ticks = tokio::time::interval(10 * POLL);
        loop {
            tokio::select! {
                Some(Ok((client, _))) = async { Some(listener.as_ref()?.accept().await) } => {
                    clients.push(carry(client, &shell.session, keys.port));
                }
                Some(()) = clients.next() => {}
                _ = ticks.tick() => {
                    // A command that has exited may have left the server behind.
                    if let Some(exit) = started.daemon.exit() && !shell.session.accepts(keys.port).await? {
                        return Err(Error::failed(format!("The dev server {}", describe(exit))));
                    }
                }
            }
        }
    }
}
