//! The project's dev server, for the coder and the verifier.

use std::cell::OnceCell;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::checks::gate;
use crate::config::graph::DevServer;
use crate::config::{Document, Settings};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Mode, Role};
use crate::runner::context::RunContext;
use crate::runner::workspace::holdouts;
use crate::sandbox::egress::Access;
use crate::sandbox::{
    Apart, Command, Control, Daemon, Env, Original, Redactor, Scratch, Session, Signal, Unready, View, Withheld,
    describe,
};
use crate::scenario;
use crate::toolchain::Caches;
use crate::workspace::{Project, ProjectPath};

const INSTALL_TIME: Duration = Duration::from_secs(600);

/// The dev server's settings, and the folder for the verifier's copy of the project.
pub struct Server<'a> {
    keys: &'a DevServer,
    host: &'a Host,
    scratch: OnceCell<Scratch>,
}

/// A running dev server. Dropping it ends the server.
pub struct Started {
    pub daemon: Daemon,
    control: Control,
}

/// The dev server of one agent's turn, if it has one.
#[derive(Default)]
pub struct Served {
    /// Tells the agent where the server is, or why there is none.
    pub env: Env,
    _started: Option<Started>,
    apart: Option<Arc<Session>>,
}

impl Drop for Started {
    fn drop(&mut self) {
        self.control.signal(Signal::Kill);
    }
}

impl Served {
    /// Returns once nothing runs in the copy, whose folder and port the next server may need.
    pub async fn stop(self) {
        if let Some(session) = &self.apart {
            let _ = session.clear().await;
        }
    }
}

impl<'a> Server<'a> {
    /// Returns the server that a build is to run, if its plan has one.
    pub fn of(settings: &'a Settings, host: &'a Host) -> Option<Self> {
        let keys = settings.plan_config.dev_server().filter(|_| settings.mode == Mode::Build)?;
        Some(Self { keys, host, scratch: OnceCell::new() })
    }

    /// The default command is for a project that has a `dev` script, which a new one gains along the way.
    fn is_due(&self, project: &Project) -> bool {
        let manifest = || project.read_text(&ProjectPath::fixed("package.json"), Document::MAX_BYTES).ok().flatten();
        let has_script = |text: String| {
            serde_json::from_str(&text).is_ok_and(|json: serde_json::Value| json["scripts"]["dev"].is_string())
        };
        self.keys.command != DevServer::DEFAULT_COMMAND || manifest().is_some_and(has_script)
    }

    /// Starts the server for one turn. The coder's server runs beside it, and sees its edits. The verifier's runs apart, in a copy of the project:
    /// it is the coder's code, so it must reach neither the verifier nor the files that are being judged.
    pub(in crate::runner) async fn serve(
        &self,
        context: &RunContext<'_>,
        session: &Session,
        view: &View,
        iteration: u64,
        role: Role,
    ) -> Result<Served> {
        let is_served = iteration > 0 && matches!(role, Role::Main | Role::Frugal | Role::Verifier);
        if !is_served || !self.is_due(context.project) {
            return Ok(Served::default());
        }
        let keys = self.keys;
        let sandboxed = context.settings.sandbox.enabled;
        if !sandboxed {
            listen(keys.port)?;
        }
        let apart = if role == Role::Verifier { Some(Arc::new(self.open_copy(context, view).await?)) } else { None };
        if let Some(apart) = &apart
            && sandboxed
        {
            let apart = Arc::downgrade(apart);
            let port = keys.port;
            let relay = move |client| {
                let apart = apart.upgrade();
                async move {
                    if let Some(apart) = apart {
                        carry(client, &apart, port).await;
                    }
                }
            };
            session.listen(port, relay).await?;
        }
        let redactor = &context.recorder.redactor;
        let (name, value, started) = match start(apart.as_deref().unwrap_or(session), keys, redactor, |_| {}).await? {
            Ok(started) => ("WGM_DEV_URL", url(keys), Some(started)),
            Err(failure) => {
                let failure = crate::text::plain(&redactor.redact(&failure));
                context.recorder.notice(failure.lines().next().unwrap_or_default())?;
                ("WGM_DEV_FAILURE", failure, None)
            }
        };
        Ok(Served { env: Env::from([(name.into(), value.into())]), _started: started, apart })
    }

    async fn open_copy(&self, context: &RunContext<'_>, view: &View) -> Result<Session> {
        let scratch = match self.scratch.get() {
            Some(scratch) => scratch,
            None => Scratch::new(self.host).map(|scratch| self.scratch.get_or_init(|| scratch))?,
        };
        let project = context.project;
        let replica = scratch.replica("dev")?;
        let mounts = view.mounts.clone();
        let withheld = Withheld::new(project, holdouts(context.settings).as_ref(), Some(&view.fences));
        let (cache, env) = Caches::for_scenario(&mounts);
        let original = Original::new(project.root().to_owned(), withheld, mounts, cache);
        replica.renew(&original).await?;
        let copy = Apart::Copy { image: None, mounts: replica.mounts(&original), env };
        let mut session = context.environment.sandbox.open_apart(copy, true).await?;
        context.environment.connect(&mut session, Access::default()).await?;
        Ok(session)
    }
}

/// Returns the address at which an agent finds the server.
pub fn url(keys: &DevServer) -> String {
    format!("http://localhost:{}", keys.port)
}

/// Binds the port, so that whatever already listens on this machine is not taken for the project's server.
pub fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
        Error::config(format!("the dev server cannot use port {port} of this machine"))
            .caused_by(cause)
            .hint("Stop whatever listens there (`wgm dev down`, if it is wgm's), or change devServer.port.")
    })
}

/// Joins a connection to a port in the session, until either side ends it.
pub async fn carry(mut client: impl AsyncRead + AsyncWrite + Unpin, session: &Session, port: u16) {
    if let Ok(Ok(mut server)) = session.connect(port).await {
        let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
    }
}

/// Starts the server and waits until it answers. The inner error says why it did not, and then what it printed.
pub async fn start(
    session: &Session,
    keys: &DevServer,
    redactor: &Redactor,
    mut show: impl FnMut(&[u8]) + Send + 'static,
) -> Result<Result<Started, String>> {
    let ports = ["PORT", "DEV_PORT"].map(|name| (name.to_owned(), keys.port.to_string()));
    let env: Env = keys.env.clone().into_iter().chain(ports).map(|(name, value)| (name.into(), value.into())).collect();
    let command = |text| Command { env: env.clone(), spare_others: true, ..Command::bash(text).merged() };
    if let Some(install) = &keys.install {
        let ran = gate::run(session, command(install), Some(INSTALL_TIME), redactor, |bytes, _| show(bytes)).await?;
        if let Some(failure) = ran.failure() {
            return Ok(Err(format!("The dev server's installCommand {failure}\n{}", ran.output)));
        }
    }
    let process = match session.spawn(command(&keys.command)).await? {
        Ok(process) => process,
        Err(cause) => return Ok(Err(format!("The dev server cannot be started: {cause}"))),
    };
    let mut stream = redactor.stream();
    let show = move |bytes: &[u8]| show(&stream.push(bytes));
    let started = Started { control: process.control.clone(), daemon: Daemon::watch(process, show) };
    let is_ready = || async {
        Ok(scenario::status(session, keys.port, &keys.ready_path).await?.is_some_and(|status| status < 500))
    };
    let why = match started.daemon.until(keys.timeout, is_ready).await? {
        Ok(()) => return Ok(Ok(started)),
        Err(Unready::Ended(exit)) => describe(exit),
        Err(Unready::TimedOut) => {
            format!("gave no status under 500 at {} on port {} within {:?}", keys.ready_path, keys.port, keys.timeout)
        }
    };
    Ok(Err(format!("The dev server {why}\n{}", started.daemon.log())))
}
