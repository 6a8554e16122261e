//! Chooses the plan, the holdout folder, the ledger and the exemplar.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::scenario_folder::{DEFAULT_SCENARIOS, has_yaml, with_scenarios};
use super::sources::Sources;
use super::{Flags, Location, Settings};
use crate::error::{Error, Result};
use crate::journal::Mode;
use crate::workspace::{Project, ProjectPath};

impl Settings {
    /// Lists the project's folders that hold holdouts, or in which this run may write some.
    pub fn holdout_folders(&self, root: &Path) -> Vec<ProjectPath> {
        let mut folders = BTreeSet::new();
        if let Some(named) = &self.scenarios {
            let written = named.absolute(root);
            if let Ok(real) = written.canonicalize()
                && let Some(folder) = ProjectPath::from_user(root, real)
            {
                folders.insert(folder);
            }
            if let Some(folder) = ProjectPath::from_user(root, written) {
                folders.insert(folder);
            }
        }
        if self.mode != Mode::Build {
            folders.extend(DEFAULT_SCENARIOS.map(ProjectPath::fixed));
        }
        folders.into_iter().collect()
    }

    /// Returns the folder in which a planner has left scenarios, or YAML that is meant as some. One that is reached
    /// through a symlink does not count, since what is wrong with its files would be quoted to the agent.
    pub fn planned_scenarios(&self, project: &Project) -> Option<Location> {
        let folder = match &self.scenarios {
            Some(chosen) => chosen.in_project()?.clone(),
            None => {
                with_scenarios(project).into_iter().next().unwrap_or_else(|| ProjectPath::fixed(DEFAULT_SCENARIOS[1]))
            }
        };
        let path = project.absolute(&folder);
        let is_real = path.canonicalize().is_ok_and(|real| real == path);
        (is_real && has_yaml(project, &folder)).then_some(Location::Project(folder))
    }
}

/// Chooses a run's paths from its sources of settings, and checks that they exist.
pub(super) struct Paths<'a> {
    pub mode: Mode,
    pub flags: &'a Flags,
    pub sources: &'a Sources,
    pub project: &'a Project,
    pub warnings: &'a mut Vec<String>,
}

impl Paths<'_> {
    /// Reports that something which must exist does not. That is an error, but only a warning in a dry run.
    pub fn missing(&mut self, message: String, hint: &str) -> Result<()> {
        if !self.flags.run.dry_run {
            return Err(Error::config(message).hint(hint));
        }
        self.warnings.push(message);
        Ok(())
    }

    /// Returns the path of the Markdown plan, which must be in the project.
    pub fn plan(&mut self) -> Result<ProjectPath> {
        let Some(named) = self.sources.first(|layer| &layer.plan) else {
            let [kept_aside, in_root] =
                [".wgm/IMPLEMENTATION_PLAN.md", "IMPLEMENTATION_PLAN.md"].map(ProjectPath::fixed);
            return Ok(if self.project.exists(&kept_aside) { kept_aside } else { in_root });
        };
        let plan = ProjectPath::from_user(self.project.root(), &named).ok_or_else(|| {
            Error::config(format!("the plan {named:?} is outside the project"))
                .hint("Move it into the project, for example under .wgm/, where the agent can update it.")
        })?;
        if self.sources.invocation.plan.is_some() && self.mode != Mode::Plan && !self.project.exists(&plan) {
            self.missing(format!("plan file not found: {plan}"), "Check --plan and WGM_PLAN, or run `wgm plan`.")?;
        }
        Ok(plan)
    }

    /// Returns the folder that `extract` learns from. `None` is the project itself, which needs no mount of its own.
    pub fn source(&mut self) -> Result<Option<PathBuf>> {
        let Some(named) = &self.flags.run.source else { return Ok(None) };
        let source = self.project.root().join(named);
        if !source.is_dir() {
            self.missing(
                format!("source directory not found: {}", named.display()),
                "Check the path given to --source.",
            )?;
        }
        let source = source.canonicalize().unwrap_or(source);
        Ok(if source == self.project.root() { None } else { Some(source) })
    }

    /// Returns the ledger's path, or `None` if it is turned off.
    pub fn metrics(&self) -> Option<Location> {
        let named = self.sources.first(|layer| &layer.metrics).unwrap_or_else(|| ".wgm/metrics.tsv".into());
        if is_off(&named) { None } else { Some(Location::new(self.project.root(), &named)) }
    }

    /// Returns the holdout folder that is named, or else the default one that has scenarios.
    pub fn scenarios(&mut self) -> Result<Option<Location>> {
        let root = self.project.root();
        let Some(named) = self.sources.first(|layer| &layer.scenarios) else {
            return self.default_scenarios();
        };
        match root.join(&named).canonicalize() {
            Ok(real) if root.starts_with(&real) => {
                return Err(Error::config(format!("the scenarios folder {named:?} holds the whole project"))
                    .hint("Give the holdouts a folder of their own, so that it can be hidden from the agent."));
            }
            Ok(real) if real.is_dir() => {}
            _ if matches!(self.mode, Mode::Plan | Mode::Grill | Mode::Analyze | Mode::Extract) => {}
            _ => {
                self.missing(format!("scenarios folder not found: {named:?}"), "Check the path, or run `wgm plan`.")?
            }
        }
        Ok(Some(Location::new(root, &named)))
    }

    fn default_scenarios(&self) -> Result<Option<Location>> {
        let folders = with_scenarios(self.project);
        if let [first, second] = &folders[..]
            && self.mode == Mode::Build
        {
            return Err(Error::config(format!(
                "both {first}/ and {second}/ hold scenarios, and only one folder can be played and hidden"
            ))
            .hint("Move them all into one of the two, or name the one to use with --scenarios."));
        }
        Ok(folders.into_iter().next().map(Location::Project))
    }

    /// Returns the default folder that would take the place of these holdouts in the next run, and so expose them, if
    /// an agent wrote a scenario there.
    pub fn shadowing_folder(&self, scenarios: Option<&Location>) -> Option<ProjectPath> {
        let [first, second] = DEFAULT_SCENARIOS.map(ProjectPath::fixed);
        let by_default = self.sources.first(|layer| &layer.scenarios).is_none();
        (by_default && scenarios?.in_project() == Some(&second)).then_some(first)
    }
}

/// Returns whether a path given for the ledger turns it off.
pub(super) fn is_off(ledger: &Path) -> bool {
    matches!(ledger.to_str(), Some("off" | "false"))
}
