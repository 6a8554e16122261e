//! A feature graph's settings, from ralph.config.json.

mod keys;
mod migrate;
mod prompts;
#[cfg(test)]
mod tests;
mod unknown_keys;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use migrate::migrate;
pub use prompts::Override;

use super::layer::Layer;
use super::permission::is_sensitive;
use super::scalar::{Count, Span, Switch};
use super::sources::{Source, variable};
use super::{Flags, Location, PlanConfig};
use crate::agent::Tier;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::plan::graph::Unlock;
use crate::workspace::{Project, ProjectPath};

/// Names a graph's settings file, in the project's root.
pub const CONFIG_FILE: &str = "ralph.config.json";
/// Names the graph's default file, in the spec's folder.
pub const FEATURES_FILE: &str = "features.json";

/// Holds the settings that only a feature graph's run has.
#[derive(Clone, Debug)]
pub struct GraphSettings {
    /// Names the JSON file that holds the graph.
    pub file: ProjectPath,
    /// Names the folder of the PRD, the spec and the prompts. `None` is the project's root.
    pub spec_dir: Option<ProjectPath>,
    /// Says how often a feature is tried again before it is blocked.
    pub retries: u64,
    /// Says which status a feature needs before those that depend on it may start.
    pub unlock: Unlock,
    /// Makes the replanner's turn due every Nth iteration. `None` is never.
    pub replan_every: Option<NonZeroU64>,
    /// Makes the gardener's turn due every Nth iteration. `None` is never.
    pub garden_every: Option<NonZeroU64>,
    /// Says what the coder may do, or in plan mode the planner.
    pub tier: Tier,
    pub gardener_tier: Tier,
    pub dev_server: Option<DevServer>,
    /// Holds the project's own prompts, from the spec's folder.
    pub prompts: Vec<Override>,
    /// Holds the text of `--idea`, from which a graph is planned.
    pub idea: Option<String>,
    /// Is true if planning stops after the PRD.
    pub prd_only: bool,
}

/// Says how to start a graph's dev server, and how to tell that it is ready.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DevServer {
    /// Holds the bash command that starts the server.
    pub command: String,
    /// Holds a bash command to run before that.
    pub install: Option<String>,
    pub port: u16,
    /// Holds the HTTP path that answers with a status under 500 once the server is ready.
    pub ready_path: String,
    /// Limits how long the server may take to get ready.
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
}

impl DevServer {
    /// Starts the server when the settings name no command.
    pub const DEFAULT_COMMAND: &str = "npm run dev";
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Feature graph")]
pub struct GraphFlags {
    /// For `wgm plan`: turn this idea into a PRD, a spec and a feature graph
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub idea: Option<String>,
    /// Stop after the PRD, so that you can edit it first
    #[arg(long, requires = "idea")]
    pub prd_only: bool,
    /// For a command that is about the graph, even beside a Markdown plan.
    #[arg(skip)]
    pub always: bool,
}

impl GraphSettings {
    /// Returns the path of this name in the spec's folder.
    pub fn in_spec_dir(&self, name: &'static str) -> ProjectPath {
        self.spec_dir.as_ref().and_then(|folder| folder.join(name)).unwrap_or_else(|| ProjectPath::fixed(name))
    }

    /// Returns the path of the graph that the user has named, or else of the one in the spec's folder.
    pub fn file(project: &Project, named: Option<&Path>) -> Result<ProjectPath> {
        let Some(named) = named else { return keys::read(project, Mode::Build).map(|(graph, _)| graph.file) };
        if let Some(file) = ProjectPath::from_user(project.root(), named)
            && !is_sensitive(project.root(), named)
        {
            return Ok(file);
        }
        Err(Error::config(format!("the feature graph {named:?} is outside the project's own files"))
            .hint("Move it into the project, since its statuses are committed with the code."))
    }
}

/// Reads the project's graph as a source of settings, if this run is to follow one. `stronger` are the files read so
/// far.
pub(super) fn source(
    mode: Mode,
    flags: &Flags,
    stronger: &[Source],
    host: &Host,
    project: &Project,
    warnings: &mut Vec<String>,
) -> Result<Option<Source>> {
    let named = (flags.run.plan.clone().or_else(|| host.var("WGM_PLAN").map(PathBuf::from)))
        .or_else(|| stronger.iter().find_map(|file| file.layer.plan.clone()));
    if !is_wanted(mode, &flags.graph, named.as_deref(), project)? {
        return Ok(None);
    }
    let (mut graph, mut layer) = keys::read(project, mode)?;
    let has_config = project.exists(&ProjectPath::fixed(CONFIG_FILE));
    if let Some(named) = named.filter(|named| is_json(named)) {
        graph.file = GraphSettings::file(project, Some(&named))?;
    }
    let name = if has_config { CONFIG_FILE.to_owned() } else { graph.file.to_string() };
    // The modes that only read take the graph for a plan in prose.
    if mode.is_read_only() {
        let layer = Layer { plan: Some(graph.file.as_path().to_owned()), ..Layer::default() };
        return Ok(Some(Source { name, in_project: true, layer }));
    }

    graph.idea = flags.graph.idea.clone();
    graph.prd_only = flags.graph.prd_only;
    graph.prompts = prompts::read(project, &graph.in_spec_dir("prompts"), warnings)?;
    layer.config_files = protected(&graph, mode);
    layer.require_done = Some(Switch(true));
    let timeout = variable::<Count>(host, "RALPH_AGENT_TIMEOUT_MS")?;
    layer.limits.agent_timeout = timeout.map(|count| Span(Duration::from_millis(count.0)));
    layer.plan_config = Some((Location::Project(graph.file.clone()), PlanConfig::Graph(Box::new(graph))));
    Ok(Some(Source { name, in_project: true, layer }))
}

/// Returns a warning if another file's gates take the place of the graph's. `files` are strongest first.
pub(super) fn unused_gates(files: &[Source]) -> Option<String> {
    let mut with_gates = files.iter().filter(|file| file.layer.gates.is_some());
    let strongest = &with_gates.next()?.name;
    let is_unused = with_gates.any(|file| file.name == CONFIG_FILE);
    if !is_unused {
        return None;
    }
    Some(format!("the gates of {CONFIG_FILE} are not run, because {strongest} lists the gates"))
}

fn is_wanted(mode: Mode, flags: &GraphFlags, named: Option<&Path>, project: &Project) -> Result<bool> {
    let exists = |path| project.exists(&ProjectPath::fixed(path));
    let refuse = |why: &str| Err(Error::config(why).hint("Run: wgm plan --idea \"what you want\""));
    match (mode, &flags.idea) {
        (Mode::Plan, Some(idea)) if idea.trim().is_empty() => refuse("--idea is empty"),
        (Mode::Plan, Some(_)) if named.is_some_and(|named| !is_json(named)) => {
            Err(Error::config("--idea writes a feature graph, and the plan that is named is no .json file")
                .hint("Pass --plan with a .json file, or use --request for a Markdown plan."))
        }
        (Mode::Plan, Some(_)) => Ok(true),
        (_, Some(_)) => refuse("--idea is for `wgm plan`"),
        (Mode::Plan, None) if named.is_some_and(is_json) => refuse("a feature graph is planned from an idea"),
        _ if flags.always => Ok(true),
        _ if !mode.needs_plan() => Ok(false),
        _ => match named {
            Some(named) => Ok(is_json(named)),
            None => {
                let has_markdown = exists("IMPLEMENTATION_PLAN.md") || exists(".wgm/IMPLEMENTATION_PLAN.md");
                Ok(!has_markdown && (exists(CONFIG_FILE) || exists("specs/phase1/features.json")))
            }
        },
    }
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

/// Lists the graph's files that the agent may not change. A whole folder is one mount, which outlasts each rewrite of
/// the graph in it. The next container can then be one that was started ahead.
fn protected(graph: &GraphSettings, mode: Mode) -> Vec<ProjectPath> {
    let mut paths = vec![ProjectPath::fixed(CONFIG_FILE)];
    match &graph.spec_dir {
        _ if mode == Mode::Plan => paths.push(graph.in_spec_dir("prompts")),
        Some(folder) => paths.push(folder.clone()),
        None => paths.extend(["PRD.md", "app_spec.txt", "prompts"].map(ProjectPath::fixed)),
    }
    let is_covered = paths.iter().any(|path| graph.file.starts_with(path));
    if !is_covered && (mode != Mode::Plan || graph.prd_only) {
        paths.push(graph.file.clone());
    }
    paths
}
