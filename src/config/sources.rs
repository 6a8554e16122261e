//! Reads each source of settings into a [`Layer`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::layer::{Agent, Baseline, GateKeys, Layer, RoleKeys, SandboxKeys};
use super::scalar::{Command, Name, Switch, VarName, with_hints};
use super::yaml::{Document, Short};
use super::{Flags, Location, PROMPTS_DIR};
use crate::agent::AgentSpec;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::sandbox::Mount;
use crate::workspace::{Project, ProjectPath};

pub(super) const PROJECT_FILE: &str = "wgm.yml";
const GATE_FILE: &str = ".wgm/gates.yml";
const GATES_HINT: &str = "List the commands that must pass, for example `gates: [make test]`.";

pub(super) struct Source {
    pub name: String,
    /// In the project, where a stranger or an agent may have written it.
    pub in_project: bool,
    pub layer: Layer,
}

pub(super) struct Sources {
    /// Flags, over variables.
    pub invocation: Layer,
    /// Strongest first. The user's config is the last, but for the defaults that a plan brings.
    pub files: Vec<Source>,
    pub config_files: Vec<ProjectPath>,
    pub nested: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Settings,
    Gates,
    User,
}

impl Sources {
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
            files.push(read(location.clone(), Kind::Gates)?.ok_or_else(|| {
                Error::config(format!("gates file not found: {location}")).hint("Check the path given to --gates.")
            })?);
            config_files.extend(location.in_project().filter(|path| !config_files.contains(path)).cloned());
        }
        if named.as_ref().and_then(Location::in_project) != Some(&project_file) {
            files.extend(read(Location::Project(project_file), Kind::Settings)?);
        }
        if files.iter().all(|file| file.layer.gates.is_none()) {
            files.extend(read(Location::Project(gate_file), Kind::Gates)?);
        } else if named.is_none() && project.exists(&gate_file) {
            warnings.push(format!("{GATE_FILE} is not read, because {PROJECT_FILE} lists the gates"));
        }
        if project.exists(&ProjectPath::fixed("wgm.yaml")) && named.is_none() {
            warnings.push(format!("wgm.yaml is not read: rename it to {PROJECT_FILE}"));
        }
        match run {
            Some(run) => files.insert(0, run),
            None => files.extend(super::graph::source(mode, flags, &files, host, project, warnings)?),
        }
        config_files.extend(files.iter().flat_map(|file| file.layer.config_files.iter().cloned()));
        files.extend(read(Location::Outside(host.config_dir.join("config.yml")), Kind::User)?);
        let defaults = Vec::from_iter(files.iter_mut().filter_map(Source::take_defaults));
        files.extend(defaults);
        warnings.extend(super::graph::unused_gates(&files).filter(|_| mode == Mode::Build));

        let nested = host.var("WGM_IN_DEVCONTAINER").is_some_and(|value| value != "0");
        Ok(Self { invocation: invocation(flags, host, nested)?, files, config_files, nested })
    }

    /// Strongest first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        std::iter::once(&self.invocation).chain(self.files.iter().map(|file| &file.layer))
    }

    /// The value from the strongest layer that has one.
    pub fn first<T: Clone>(&self, key: impl Fn(&Layer) -> &Option<T>) -> Option<T> {
        self.layers().find_map(|layer| key(layer).clone())
    }

    /// The items of every layer, weakest first.
    pub fn all<T: Clone>(&self, key: impl Fn(&Layer) -> &Vec<T>) -> impl Iterator<Item = T> {
        self.layers().rev().flat_map(move |layer| key(layer).clone())
    }
}

impl Source {
    /// They are screened like the file that brings them, since a default gate is a command too.
    fn take_defaults(&mut self) -> Option<Self> {
        Some(Self { layer: *self.layer.defaults.take()?, name: self.name.clone(), in_project: self.in_project })
    }

    /// A wgm.yml other than the project's.
    pub fn of_settings(location: &Location, host: &Host, project: &Project) -> Result<Option<Self>> {
        Self::read(location, Kind::Settings, host, project)
    }

    fn read(location: &Location, kind: Kind, host: &Host, project: &Project) -> Result<Option<Self>> {
        let text = match location {
            Location::Project(path) => project.read_text(path, Document::MAX_BYTES),
            Location::Outside(path) => read_outside(path),
        };
        // Whatever keeps a file of settings from being read is a fault of the set-up.
        let text = text.map_err(|error| error.hints().iter().fold(Error::config(error.to_string()), Error::hint))?;
        let Some(text) = text else { return Ok(None) };
        let name = location.to_string();
        // A command must not run with some of its bytes replaced.
        if text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
            return Err(Error::config(format!("{name} is not UTF-8 text")).hint("Save it as UTF-8."));
        }
        let document = Document::new(&name, &text);
        let no_gates = || format!("{name} must declare a gates: list");
        let keys = || document.parse::<BTreeMap<String, IgnoredAny>>();
        let mut layer: Layer = document.parse().map_err(|error| {
            let fields = schemars::schema_for!(Layer);
            let is_known = |key: &String| fields.get("properties").is_some_and(|known| known.get(key).is_some());
            let has_no_known_key = keys().map_or(!text.contains("gates"), |keys| !keys.keys().any(is_known));
            if has_no_known_key && kind != Kind::User { Error::config(no_gates()).caused_by(error) } else { error }
        })?;
        layer.gates = gates(&mut layer, &document)?;
        if layer.gates.is_none() && (kind == Kind::Gates || (kind == Kind::Settings && keys()?.is_empty())) {
            return Err(Error::config(no_gates()).hint(GATES_HINT));
        }
        check(&layer, kind, &document, host)?;
        Ok(Some(Self { name, in_project: location.in_project().is_some(), layer }))
    }
}

fn read_outside(path: &Path) -> Result<Option<String>> {
    let mut text = String::new();
    match File::open(path).and_then(|file| file.take(Document::MAX_BYTES + 1).read_to_string(&mut text)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::config(format!("cannot read {}", path.display())).caused_by(error)),
        Ok(size) if size as u64 > Document::MAX_BYTES => {
            Err(Error::config(format!("{} is larger than {} bytes", path.display(), Document::MAX_BYTES)))
        }
        Ok(_) => Ok(Some(text)),
    }
}

fn gates(layer: &mut Layer, document: &Document) -> Result<Option<Vec<GateKeys>>> {
    let Some(list) = layer.written_gates.take() else { return Ok(None) };
    let entries = list.value.as_deref().unwrap_or_default();
    if entries.is_empty() {
        return Err(document.error_at(&list, "the list has no executable gate").hint(GATES_HINT));
    }
    let gate = |entry: &Spanned<Short<GateKeys>>| {
        let text = match &entry.value {
            Short::Full(gate) if gate.junit.is_some() && gate.baseline != Some(Baseline::Relative) => {
                let error = document.error_at(entry, "`junit` has no effect on a gate that its exit status decides");
                return Err(error.hint("Add `baseline: relative`, or remove `junit`."));
            }
            Short::Full(gate) => return Ok(gate.clone()),
            Short::Text(text) => text,
            Short::Typed(text) => document.as_written(entry).unwrap_or(text),
        };
        let blank = |why| {
            document
                .error_at(entry, &format!("this item is no executable gate: {why}"))
                .hint("Write a command, or remove it.")
        };
        text.parse().map(GateKeys::new).map_err(blank)
    };
    entries.iter().map(gate).collect::<Result<_>>().map(Some)
}

/// The rules that a value's own parser cannot apply.
fn check(layer: &Layer, kind: Kind, document: &Document, host: &Host) -> Result<()> {
    for mount in &layer.sandbox.mounts {
        Mount::parse(&mount.value, host).map_err(|error| document.error_at(mount, &with_hints(&error)))?;
    }
    for (name, service) in &layer.services {
        let bad = |why: String| document.error_at(service, &format!("in the service `{name}`: {why}"));
        name.parse::<Name>().map_err(bad)?;
        service.value.env.keys().try_for_each(|name| name.parse::<VarName>().map(drop)).map_err(bad)?;
    }
    let users_own = |error: Error| error.hint(format!("Move it to {}.", host.config_dir.join("config.yml").display()));
    for (name, command) in &layer.key_command {
        if kind != Kind::User {
            return Err(users_own(document.error_at(command, "`key_command` belongs in your own config")));
        }
        name.parse::<VarName>().map_err(|why| document.error_at(command, &why))?;
    }
    match &layer.sandbox.build_network {
        Some(network) if kind != Kind::User => {
            Err(users_own(document.error_at(network, "`build_network` belongs in your own config")))
        }
        _ => Ok(()),
    }
}

pub(super) fn variable<T: FromStr<Err = String>>(host: &Host, name: &str) -> Result<Option<T>> {
    let parse = |text: &str| text.parse().map_err(|why| Error::config(format!("bad {name} {text:?}: {why}")));
    host.var(name).map(parse).transpose()
}

fn invocation(flags: &Flags, host: &Host, nested: bool) -> Result<Layer> {
    let Flags { agent, run, sandbox, .. } = flags.clone();
    // Scripts pass `--notify "$HOOK"` with nothing in the variable.
    let command = |text: Option<String>| text.filter(|text| !text.trim().is_empty()).map(Command);
    let agent_in = |flag: Option<String>, name| {
        command(flag).or_else(|| command(host.var(name).map(Into::into))).map(|text| Agent(AgentSpec::Text(text.0)))
    };
    let argv = (!flags.argv.is_empty()).then(|| Agent(AgentSpec::Argv(flags.argv.clone())));
    let on = |flag: bool| flag.then_some(Switch(true));
    let enabled = if nested || run.no_devcontainer { Some(Switch(false)) } else { on(run.devcontainer) };
    Ok(Layer {
        agent: argv.or_else(|| agent_in(agent.agent, "WGM_AGENT")),
        model: agent.model,
        roles: RoleKeys { frugal: agent_in(agent.frugal_agent, "WGM_FRUGAL_AGENT"), ..RoleKeys::default() },
        plan: run.plan.or_else(|| host.var("WGM_PLAN").map(PathBuf::from)),
        commit: on(run.commit),
        checkpoint_interval: run.checkpoint_interval,
        metrics: run.metrics,
        notify: command(run.notify),
        cost_cmd: command(run.cost_cmd),
        require_done: on(run.require_done),
        scenarios: run.scenarios,
        threshold: run.threshold,
        stratified: on(run.stratified),
        verify: if run.no_verify { Some(Switch(false)) } else { on(run.verify) },
        limits: flags.limits.clone(),
        sandbox: SandboxKeys {
            enabled: enabled.or(variable(host, "WGM_DEVCONTAINER")?),
            engine: sandbox.container,
            image: sandbox.devcontainer_image.or(variable(host, "WGM_DEVCONTAINER_IMAGE")?),
            allow: sandbox.allow_host,
            network: sandbox.network,
            mounts: sandbox.devcontainer_mount.into_iter().map(in_no_file).collect(),
            env: sandbox.devcontainer_env,
            build_network: variable(host, "WGM_BUILD_NETWORK")?.map(in_no_file),
            ..SandboxKeys::default()
        },
        ..Layer::default()
    })
}

fn in_no_file<T>(value: T) -> Spanned<T> {
    Spanned { value, referenced: serde_saphyr::Location::UNKNOWN, defined: serde_saphyr::Location::UNKNOWN }
}
