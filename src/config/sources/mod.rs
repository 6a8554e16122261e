//! The sources of settings, each as a [`Layer`], and their order.

mod file;
mod invocation;

use file::Kind;
pub(super) use invocation::variable;

use super::layer::Layer;
use super::{Flags, Location, PROMPTS_DIR};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::workspace::{Project, ProjectPath};

/// Names the settings file in a project's root, or beside a goal.
pub(super) const PROJECT_FILE: &str = "wgm.yml";
const GATE_FILE: &str = ".wgm/gates.yml";

/// Holds the settings that one file gives.
pub(super) struct Source {
    /// Names the file in messages and approvals.
    pub name: String,
    /// Is true if the file counts as the project's, so that a stranger or an agent may have written it.
    pub in_project: bool,
    pub layer: Layer,
}

/// Holds every source of a run's settings, in order of strength.
pub(super) struct Sources {
    /// Holds the flags and the variables, which beat every file.
    pub invocation: Layer,
    /// Lists the files, strongest first. The user's config is the last, but for the defaults that a plan brings.
    pub files: Vec<Source>,
    /// Lists the project's paths that settings can come from, whether or not they exist.
    pub config_files: Vec<ProjectPath>,
    /// Is true if wgm is itself running in a sandbox.
    pub nested: bool,
}

impl Sources {
    /// Reads all the sources. `run` is the file that `wgm run` was given, which beats the other files.
    pub fn read(
        run: Option<Source>,
        mode: Mode,
        flags: &Flags,
        host: &Host,
        project: &Project,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let [project_file, gate_file, prompts] = [PROJECT_FILE, GATE_FILE, PROMPTS_DIR].map(ProjectPath::fixed);
        let mut config_files = vec![project_file.clone(), gate_file.clone(), prompts];
        let read = |location: Location, kind| Source::read(&location, kind, host, project);
        let mut files = Vec::new();

        let named = flags.run.gates.as_ref().map(|path| Location::new(project.root(), path));
        if let Some(location) = &named {
            let mut source = read(location.clone(), Kind::Gates)?.ok_or_else(|| {
                Error::config(format!("gates file not found: {location}")).hint("Check the path given to --gates.")
            })?;
            // A spec or a goal works in a folder of its own, and the repository around that is no more the user's.
            let started = &host.invocation.folder;
            let file = location.absolute(project.root());
            source.in_project |= ProjectPath::from_user(started, file).is_some() && !host.home.starts_with(started);
            files.push(source);
            if let Some(path) = location.in_project()
                && !config_files.contains(path)
            {
                config_files.push(path.clone());
            }
        }
        if named.as_ref().and_then(Location::in_project) != Some(&project_file)
            && let Some(source) = read(Location::Project(project_file), Kind::Settings)?
        {
            files.push(source);
        }
        if files.iter().all(|file| file.layer.gates.is_none()) {
            if let Some(source) = read(Location::Project(gate_file), Kind::Gates)? {
                files.push(source);
            }
        } else if named.is_none() && project.exists(&gate_file) {
            warnings.push(format!("{GATE_FILE} is not read, because {PROJECT_FILE} lists the gates"));
        }
        if project.exists(&ProjectPath::fixed("wgm.yaml")) && named.is_none() {
            warnings.push(format!("wgm.yaml is not read: rename it to {PROJECT_FILE}"));
        }
        if let Some(run) = run {
            files.insert(0, run);
        } else if let Some(graph) = super::graph::source(mode, flags, &files, host, project, warnings)? {
            files.push(graph);
        }
        config_files.extend(files.iter().flat_map(|file| file.layer.config_files.iter().cloned()));
        if let Some(source) = read(user_file(host), Kind::User)? {
            files.push(source);
        }
        let defaults = Vec::from_iter(files.iter_mut().filter_map(Source::take_defaults));
        files.extend(defaults);
        if mode == Mode::Build
            && let Some(warning) = super::graph::unused_gates(&files)
        {
            warnings.push(warning);
        }

        let nested = host.var("WGM_IN_DEVCONTAINER").is_some_and(|value| value != "0");
        Ok(Self { invocation: invocation::read(flags, host, nested)?, files, config_files, nested })
    }

    /// Lists the layers, strongest first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        std::iter::once(&self.invocation).chain(self.files.iter().map(|file| &file.layer))
    }

    /// Returns the value from the strongest layer that has one.
    pub fn first<T: Clone>(&self, key: impl Fn(&Layer) -> &Option<T>) -> Option<T> {
        self.layers().find_map(|layer| key(layer).clone())
    }

    /// Lists the items of every layer, weakest first.
    pub fn all<T: Clone>(&self, key: impl Fn(&Layer) -> &Vec<T>) -> impl Iterator<Item = T> {
        self.layers().rev().flat_map(move |layer| key(layer).clone())
    }
}

impl Source {
    /// Splits off a plan's defaults as a source of their own. They need approval like the file that brings them, since
    /// a default gate is a command too.
    fn take_defaults(&mut self) -> Option<Self> {
        Some(Self { layer: *self.layer.defaults.take()?, name: self.name.clone(), in_project: self.in_project })
    }
}

/// Returns the path of the user's own config.yml.
pub(super) fn user_file(host: &Host) -> Location {
    Location::Outside(host.config_dir.join("config.yml"))
}
