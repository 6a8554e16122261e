//! One session like an agent's, outside any run: for `wgm devcontainer run` and `wgm doctor`.

use tempfile::TempDir;

use super::install::Installer;
use super::workspace::workspace_options;
use super::{Needs, Site};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, Redactor, Session, View};
use crate::toolchain::Shelf;
use crate::ui::{Console, Tone};
use crate::workspace::{Author, Fences, Options, Workspace};

pub struct Shell {
    pub session: Session,
    site: Site,
    workspace: Workspace,
    fences: Fences,
    console: Console,
    /// A store of its own, so that it takes no lock and can be used beside a run.
    _store: TempDir,
}

impl Shell {
    pub async fn open(needs: Needs<'_>, host: &Host, console: &Console) -> Result<Self> {
        let options = workspace_options(needs.settings, &Store::of(host), String::new());
        let refusals = console.clone();
        let site = Site::open(needs, host, console, move |refusal| refusals.warn(&refusal.to_string())).await?;
        let opened = async {
            // With the sandbox off, nothing may have made the folder yet.
            let made = std::fs::create_dir_all(&host.state_dir);
            let store = made.and_then(|()| tempfile::Builder::new().prefix("shell-").tempdir_in(&host.state_dir));
            let store = store.context(|| format!("cannot write to {}", host.state_dir.display()))?;
            let (mut workspace, _) =
                Workspace::open(host, &Options { store: store.path().into(), commit: false, ..options })?;
            let view = View { fences: workspace.fences(), writable: true, mounts: site.mounts() };
            let session = site.session(&view, 0, Access::default()).await?;
            session.scratch().map_or(Ok(()), |scratch| workspace.fill(scratch))?;
            Ok((session, workspace, view.fences, store))
        };
        match opened.await {
            Ok((session, workspace, fences, _store)) => {
                Ok(Self { session, site, workspace, fences, console: console.clone(), _store })
            }
            Err(error) => Err((site.sandbox.close().await, error).1),
        }
    }

    /// Installs the dependencies that are out of date. It prints on standard error only, and a failure stops nothing.
    pub async fn install(&self) -> Result<()> {
        self.set_up(None).await
    }

    /// Like [`Self::install`], and then runs `setup`, as a build does before its checks.
    pub async fn set_up(&self, setup: Option<&str>) -> Result<()> {
        let Some(equipment) = &self.site.equipment else { return Ok(()) };
        equipment.kit().stack.notes.iter().for_each(|note| self.console.warn(note));
        let mut installer = Installer {
            equipment,
            session: &self.session,
            redactor: &Redactor::default(),
            announce: &|text| {
                self.console.aside(Tone::Normal, text);
                Ok(())
            },
            show: &mut |bytes| self.console.stderr(bytes),
        };
        for (part, _) in equipment.outdated()? {
            installer.install(&part, Shelf::Kept).await?;
        }
        if let Some(setup) = setup {
            installer.run("Setting up", &format!("`{setup}`"), Command::bash(setup).merged()).await?;
        }
        Ok(())
    }

    /// Ends the session, and disarms what it has left for the host's git.
    pub async fn close(mut self) -> Result<()> {
        drop(self.session);
        let closed = self.site.sandbox.close().await;
        let turn = self.workspace.observe(Author::Operator, Some(&self.fences))?;
        for moved in turn.set_aside.into_iter().chain(self.workspace.close()?) {
            self.console.warn(&format!(
                "renamed {} to {}, so that nothing on this machine runs code from it",
                moved.from, moved.to
            ));
        }
        closed
    }
}
