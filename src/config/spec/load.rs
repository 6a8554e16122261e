//! From a spec to the settings of its run.

use std::path::{Path, PathBuf};

use super::observer::Observer;
use super::read::{project_around, resolved};
use super::{Manifest, Overrides, Spec, SpecSettings};
use crate::config::layer::{Agent, GateKeys, Layer, LimitKeys};
use crate::config::permission::{PermissionRequest, is_sensitive};
use crate::config::scalar::{Command, Count, Span, Switch};
use crate::config::sources::Source;
use crate::config::{Flags, Loaded, Location, Pending, PlanConfig, load_with, trust};
use crate::digest::Encode;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::workspace::Project;

impl Spec {
    /// Returns the folder in which the agent works. It is absolute, with symlinks resolved, and may not exist yet.
    pub fn workspace(&self, overrides: &Overrides, host: &Host) -> PathBuf {
        resolved(&self.base(overrides, host).join(&self.dir))
    }

    /// Sets the folder that `workspace.dir` is relative to. Unlike a base among the overrides, this one comes from a
    /// file, and is approved with the workspace.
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

    /// Creates the workspace and loads the run's settings. It also returns the host as the run sees it, from there.
    /// `ask` is as for `config::load`.
    pub fn load(
        &self,
        overrides: &Overrides,
        flags: &Flags,
        host: &Host,
        mut ask: impl FnMut(&Pending) -> bool,
    ) -> Result<(Host, Loaded)> {
        let workspace = self.workspace(overrides, host);
        let project = project_around(self.folder(), host);
        let is_within = |root: &Path| workspace == root || !is_sensitive(root, &workspace);
        let is_allowed =
            project.is_some_and(is_within) || overrides.base.is_some() && is_within(&self.base(overrides, host));
        if !is_allowed {
            self.approve(&workspace, flags, host, &mut ask)?;
        }
        if flags.run.dry_run && !workspace.exists() {
            return Err(Error::config(format!("the workspace {} does not exist", workspace.display()))
                .hint("A real run creates it. For a dry run, create it yourself."));
        }
        std::fs::create_dir_all(&workspace)
            .context(|| format!("cannot create the workspace {}", workspace.display()))
            .map_err(Error::into_config)?;

        // The trust filter judges paths from the workspace, but a file beside the spec is the project's own too.
        let (beside, filtered): (Vec<_>, Vec<_>) = self.observers.iter().cloned().partition(|observer| {
            let sends = observer.otlp.as_ref().is_some_and(|otlp| otlp.endpoint.is_some());
            !sends
                && !observer.file.starts_with(&workspace)
                && project.is_some_and(|project| !is_sensitive(project, &observer.file))
                && resolved(&observer.file) == observer.file
        });
        let inside = Host { cwd: workspace, ..host.clone() };
        let source = self.source(overrides, flags, filtered, &inside.cwd);
        let flags = flags.with_absolute_paths(&host.cwd);
        let project_files = Project::open(&inside.cwd)?;
        let mut loaded = load_with(Some(source), Mode::Build, &flags, &inside, &project_files, ask)?;
        let settings = &mut loaded.settings;
        for observer in beside {
            observer.add_to(&inside.cwd, &mut settings.observers.traces, &mut settings.observers.otlp);
        }
        loaded.warnings.extend(self.warnings.iter().cloned());
        Ok((inside, loaded))
    }

    fn approve(
        &self,
        workspace: &Path,
        flags: &Flags,
        host: &Host,
        ask: &mut impl FnMut(&Pending) -> bool,
    ) -> Result<()> {
        let file = self.file_name();
        let what = format!("give the agent {} as its workspace", workspace.encode());
        let refusal = format!("{file} reaches outside the project, and is not approved to {what}");
        if trust::is_approved(PermissionRequest { file, what }, flags, host, &Project::open(self.folder())?, ask)? {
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
                max_iterations: overrides.max_iterations.or(self.max_iterations).map(|limit| Count(limit.get())),
                max_cost: self.max_cost.clone(),
                max_tokens: self.max_tokens.map(|tokens| Count(tokens.get())),
                agent_timeout: settings.iteration_timeout.map(Span),
                // Red iterations are normal for a spec, and the evaluators judge whatever a failed agent left.
                max_no_progress_iterations: Some(Count(0)),
                max_consecutive_failures: Some(Count(0)),
                max_retries: Some(Count(0)),
                ..LimitKeys::default()
            },
            plan_config: Some((Location::new(workspace, &self.settings.file), PlanConfig::Spec(Box::new(settings)))),
            ..Layer::default()
        };
        layer.defaults.get_or_insert_default().limits.max_iterations = Some(Count(Self::MAX_ITERATIONS));
        for observer in observers {
            observer.add_to(workspace, &mut layer.traces, &mut layer.otlp);
        }
        // Wherever the spec lies, a stranger may have written it.
        Source { name: self.file_name(), in_project: true, layer }
    }
}

impl Manifest {
    /// Loads the settings for validating a manifest alone. Its checks need the approval that gates would.
    pub fn load(&self, flags: &Flags, host: &Host, ask: impl FnMut(&Pending) -> bool) -> Result<Loaded> {
        let gates = self.checks.iter().map(|check| GateKeys::new(Command(check.script.command.clone()))).collect();
        let layer = Layer { gates: Some(gates), ..Layer::default() };
        let source = Source { name: Location::new(&host.cwd, &self.file).to_string(), in_project: true, layer };
        load_with(Some(source), Mode::Build, flags, host, &Project::open(&host.cwd)?, ask)
    }
}
