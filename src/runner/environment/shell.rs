//! One session like an agent's, outside any run: for `wgm devcontainer run` and `wgm doctor`.

use super::install::Installer;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Store;
use crate::runner::workspace::{set_aside_notice, workspace_options};
use crate::runner::{Environment, EnvironmentSpec, secrets};
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, Redactor, Scratch, Session, View};
use crate::toolchain::CacheSet;
use crate::ui::{Console, Tone};
use crate::workspace::{Author, Fences, Options, Workspace};

/// Holds one open session with the guards of an agent's, and the environment that it runs in.
pub struct Shell {
    pub session: Session,
    /// This knows the secrets that the session is given.
    pub redactor: Redactor,
    environment: Environment,
    workspace: Workspace,
    fences: Fences,
    console: Console,
    /// A store of its own, so that it takes no lock and can be used beside a run.
    _store: Scratch,
}

impl Shell {
    /// Opens the environment, and a session that can write to the project and has no model's key.
    pub async fn open(spec: EnvironmentSpec<'_>, host: &Host, console: &Console) -> Result<Self> {
        let options = workspace_options(spec.settings, &Store::of(host), String::new());
        let redactor = secrets::redactor(spec.settings, host);
        let environment = Environment::open(spec, host, console).await?;
        let opened = async {
            let store = Scratch::new(host)?;
            let (mut workspace, _) =
                Workspace::open(host, &Options { store: store.folder("store")?, commit: false, ..options })?;
            let view = View { fences: workspace.fences(), writable: true, mounts: environment.mounts() };
            let session = environment.session(&view, 0, Access::default()).await?;
            if let Some(scratch) = session.scratch() {
                workspace.fill(scratch)?;
            }
            Ok((session, workspace, view.fences, store))
        };
        match opened.await {
            Ok((session, workspace, fences, _store)) => {
                Ok(Self { session, redactor, environment, workspace, fences, console: console.clone(), _store })
            }
            Err(error) => {
                let _ = environment.sandbox.close().await;
                Err(error)
            }
        }
    }

    /// Installs the dependencies that are out of date. It prints on standard error only, and a failure stops nothing.
    pub async fn install(&self) -> Result<()> {
        self.set_up(None).await
    }

    /// Does the same as [`Self::install`], and then runs `setup`, as a build does before its checks.
    pub async fn set_up(&self, setup: Option<&str>) -> Result<()> {
        let Some(toolchains) = &self.environment.toolchains else { return Ok(()) };
        for note in &toolchains.build_env().stack.notes {
            self.console.warn(note);
        }
        let mut installer = Installer {
            toolchains,
            session: &self.session,
            redactor: &self.redactor,
            announce: &|text| {
                self.console.aside(Tone::Normal, text);
                Ok(())
            },
            show: &mut |bytes| self.console.stderr(bytes),
        };
        for (part, _) in toolchains.outdated()? {
            installer.install(&part, CacheSet::Kept).await?;
        }
        if let Some(setup) = setup {
            installer.run("Setting up", &format!("`{setup}`"), Command::check(setup).merged()).await?;
        }
        Ok(())
    }

    /// Ends the session, and disarms what it has left for the host's git.
    pub async fn close(mut self) -> Result<()> {
        drop(self.session);
        let closed = self.environment.sandbox.close().await;
        let turn = self.workspace.observe(Author::Operator, Some(&self.fences))?;
        if let Some(text) = set_aside_notice(&[turn.set_aside, self.workspace.close()?].concat()) {
            self.console.warn(&text);
        }
        closed
    }
}
