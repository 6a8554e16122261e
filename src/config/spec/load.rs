//! From a spec to the settings of its run.

use std::path::{Path, PathBuf};

use super::observer::Observer;
use super::read::resolved;
use super::{Manifest, Overrides, Script, Spec, SpecSettings};
use crate::checks::evaluator::toolchains;
use crate::config::layer::{Agent, GateKeys, Layer, LimitKeys};
use crate::config::reach::{Reach, is_sensitive};
use crate::config::scalar::{Command, Count, Span, Switch};
use crate::config::sources::Source;
use crate::config::{Feed, Flags, Loaded, Location, Pending, Settings, load_with, recipe};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::toolchain::Stack;
use crate::workspace::Project;

impl Spec {
    /// Absolute, with symlinks resolved. It may not exist yet.
    pub fn workspace(&self, overrides: &Overrides, host: &Host) -> PathBuf {
        resolved(&self.base(overrides, host).join(&self.dir))
    }

    /// Unlike a base among the overrides, this one comes from a file, and is approved with the workspace.
    pub(in crate::config) fn based_on(self, base: Option<PathBuf>) -> Self {
        Self { base, ..self }
    }

    fn base(&self, overrides: &Overrides, host: &Host) -> PathBuf {
        overrides
            .base
            .as_ref()
            .or(self.base.as_ref())
            .map_or_else(|| self.folder().to_owned(), |base| resolved(&host.cwd.join(base)))
    }

    fn folder(&self) -> &Path {
        self.settings.file.parent().unwrap_or(&self.settings.file)
    }

    /// Creates the workspace, and returns the host as the run sees it, from there. `ask` is as for `config::load`.
    pub fn load(
        &self,
        overrides: &Overrides,
        flags: &Flags,
        host: &Host,
        mut ask: impl FnMut(&Pending) -> bool,
    ) -> Result<(Host, Loaded)> {
        let (workspace, project) = (self.workspace(overrides, host), self.project(host));
        let is_within = |root: &Path| workspace == root || !is_sensitive(root, &workspace);
        if !is_within(project) && !overrides.base.as_ref().is_some_and(|_| is_within(&self.base(overrides, host))) {
            self.approve(&workspace, flags, host, &mut ask)?;
        }
        if flags.run.dry_run && !workspace.exists() {
            return Err(Error::config(format!("the workspace {} does not exist", workspace.display()))
                .hint("A real run creates it. For a dry run, create it yourself."));
        }
        std::fs::create_dir_all(&workspace)
            .context(|| format!("cannot create the workspace {}", workspace.display()))
            .map_err(Error::into_config)?;

        // Trust is screened from the workspace, but a file beside the spec is the project's own too.
        let (beside, screened): (Vec<_>, Vec<_>) = self.observers.iter().cloned().partition(|observer| {
            let sends = observer.otlp.as_ref().is_some_and(|otlp| otlp.endpoint.is_some());
            !sends
                && !observer.file.starts_with(&workspace)
                && !is_sensitive(project, &resolved(&observer.file))
                && resolved(&observer.file) == observer.file
        });
        let inside = Host { cwd: workspace, ..host.clone() };
        let source = self.source(overrides, flags, screened, &inside.cwd);
        let (flags, project_files) = (anchored(flags, &host.cwd), Project::open(&inside.cwd)?);
        let mut loaded = load_with(Some(source), Mode::Build, &flags, &inside, &project_files, ask)?;
        let settings = &mut loaded.settings;
        for observer in beside {
            observer.add_to(&inside.cwd, &mut settings.observers.traces, &mut settings.observers.otlp);
        }
        add_toolchains(self.settings.scripts(), settings, &project_files)?;
        loaded.warnings.extend(self.warnings.iter().cloned());
        Ok((inside, loaded))
    }

    /// What the spec may use without approval: the folder in which wgm was started if the spec is in it, or else the
    /// spec's own. A home directory is nobody's project.
    fn project<'a>(&'a self, host: &'a Host) -> &'a Path {
        let is_project = self.folder().starts_with(&host.cwd) && !resolved(&host.home).starts_with(&host.cwd);
        if is_project { &host.cwd } else { self.folder() }
    }

    fn approve(
        &self,
        workspace: &Path,
        flags: &Flags,
        host: &Host,
        ask: &mut impl FnMut(&Pending) -> bool,
    ) -> Result<()> {
        let (file, what) = (self.file_name(), format!("give the agent {workspace:?} as its workspace"));
        let refusal = format!("{file} reaches outside the project, and is not approved to {what}");
        if recipe::is_approved(Reach { file, what }, flags, host, &Project::open(self.folder())?, ask)? {
            return Ok(());
        }
        Err(Error::config(refusal)
            .hint("Run `wgm trust FILE` to approve that, or pass --trust to approve it for this run."))
    }

    fn file_name(&self) -> String {
        self.settings.file.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn source(&self, overrides: &Overrides, flags: &Flags, observers: Vec<Observer>, workspace: &Path) -> Source {
        let settings = SpecSettings {
            baseline: overrides.baseline.unwrap_or(self.settings.baseline),
            skip_preflight: overrides.skip_preflight.unwrap_or_default(),
            evaluators_on_host: flags.run.gates_on_host,
            ..self.settings.clone()
        };
        let mut layer = Layer {
            agent: self.agent.clone().map(Agent),
            commit: Some(Switch(false)),
            checkpoint_interval: Some(Count(0)),
            require_done: Some(Switch(true)),
            limits: LimitKeys {
                max_iterations: Some(Count(overrides.max_iterations.map_or(self.max_iterations, Into::into))),
                max_cost: self.max_cost.clone(),
                max_tokens: self.max_tokens.map(|tokens| Count(tokens.get())),
                agent_timeout: settings.iteration_timeout.map(Span),
                // Red iterations are a spec's ordinary course, and the evaluators judge whatever a failed agent left.
                max_no_progress_iterations: Some(Count(0)),
                max_consecutive_failures: Some(Count(0)),
                max_retries: Some(Count(0)),
                ..LimitKeys::default()
            },
            feed: Some((Location::new(workspace, &self.settings.file), Feed::Spec(Box::new(settings)))),
            ..Layer::default()
        };
        observers.into_iter().for_each(|observer| observer.add_to(workspace, &mut layer.traces, &mut layer.otlp));
        // Wherever the spec lies, a stranger may have written it.
        Source { name: self.file_name(), in_project: true, layer }
    }
}

impl Manifest {
    /// The settings for validating it alone. Its checks need the approval that gates would.
    pub fn load(&self, flags: &Flags, host: &Host, ask: impl FnMut(&Pending) -> bool) -> Result<Loaded> {
        let gates = self.checks.iter().map(|check| GateKeys::new(Command(check.script.command.clone()))).collect();
        let layer = Layer { gates: Some(gates), ..Layer::default() };
        let source = Source { name: Location::new(&host.cwd, &self.file).to_string(), in_project: true, layer };
        let project = Project::open(&host.cwd)?;
        let mut loaded = load_with(Some(source), Mode::Build, flags, host, &project, ask)?;
        add_toolchains(self.checks.iter().map(|check| &check.script), &mut loaded.settings, &project)?;
        Ok(loaded)
    }
}

/// `node test.js` needs Node, also in a workspace that has no package.json.
fn add_toolchains<'a>(
    scripts: impl Iterator<Item = &'a Script>,
    settings: &mut Settings,
    project: &Project,
) -> Result<()> {
    if settings.sandbox.enabled && settings.sandbox.toolchains.is_none() {
        let (detected, called) = (Stack::detect(project, None)?.toolchains(), toolchains(scripts));
        let lacks_one = called.iter().any(|toolchain| !detected.contains(toolchain));
        settings.sandbox.toolchains = lacks_one.then(|| [detected, called].concat());
    }
    Ok(())
}

/// Paths on the command line are relative to where wgm was started, and not to the workspace.
fn anchored(flags: &Flags, cwd: &Path) -> Flags {
    let mut flags = flags.clone();
    let run = &mut flags.run;
    let ledger = run.metrics.as_mut().filter(|path| !["off", "false"].iter().any(|word| path.as_os_str() == *word));
    let paths = [&mut run.report, &mut run.trace, &mut run.gates, &mut run.scenarios].into_iter().flatten();
    paths.chain(ledger).for_each(|path| *path = cwd.join(&path));
    for mount in flags.sandbox.devcontainer_mount.iter_mut().filter(|mount| !mount.starts_with(['/', '~'])) {
        *mount = format!("{}/{mount}", cwd.display());
    }
    flags
}
