//! Before real money is spent, checks that the agent can write a file in the project.

use super::request::AgentRequest;
use crate::digest;
use crate::error::{Error, Result};
use crate::journal::{Ending, Event, Mode, Outcome};
use crate::runner::Run;
use crate::runner::markdown::plan_file::differ;
use crate::runner::policy::Fault;
use crate::sandbox::Env;
use crate::workspace::{Author, Project, ProjectPath};

const FAILED: &str = "Capability probe failed";
/// The hint for a probe that has failed.
pub const FIX: &str = "The agent must run unattended and be allowed to edit files. A script must write \
    $WGM_CAPABILITY_PROBE_CONTENT to $WGM_CAPABILITY_PROBE_FILE when that is set, and do nothing else.";

/// A file and a text that no agent can guess.
pub struct Probe {
    pub path: ProjectPath,
    pub content: String,
}

impl Probe {
    pub fn new() -> Result<Self> {
        let path = ProjectPath::new(format!(".wgm/probe-{}", digest::token()));
        let content = format!("wgm-probe-{}", digest::token());
        Ok(Self { path: path.ok_or_else(|| Error::failed(FAILED))?, content })
    }

    /// Returns the variables that tell the agent what to write, and where.
    pub fn env(&self, project: &Project) -> Env {
        Env::from([
            ("WGM_CAPABILITY_PROBE_FILE".into(), project.absolute(&self.path).into()),
            ("WGM_CAPABILITY_PROBE_CONTENT".into(), self.content.clone().into()),
        ])
    }

    /// Removes the file, and says what was wrong with it.
    pub fn collect(&self, project: &Project) -> Option<String> {
        let path = &self.path;
        let written = project.read_text(path, 4096);
        let _ = project.remove(path);
        match written {
            Err(error) => Some(error.to_string()),
            Ok(None) => Some(format!("the agent exited without writing {path}")),
            Ok(Some(text)) => (text.trim() != self.content).then(|| format!("the agent wrote other text to {path}")),
        }
    }
}

/// Probes the agent, unless another lane has. Returns the run's ending when the probe fails.
pub async fn probe(run: &mut Run<'_>) -> Result<Option<Ending>> {
    run.context.environment.lane.probe_once(probe_here(run)).await
}

async fn probe_here(run: &mut Run<'_>) -> Result<Option<Ending>> {
    if !matches!(run.context.settings.mode, Mode::Build | Mode::Plan) {
        return Ok(None);
    }
    clear_old_probes(run.project.workspace.project());
    let probe = Probe::new()?;
    let mut env = run.context.variables(0);
    env.extend(probe.env(run.project.workspace.project()));
    let prompt = run.context.prompts.probe(&probe.path.to_string(), &probe.content)?;

    let mut it = run.step_outside_iterations(0);
    let mut view = run.sessions.view(&run.project);
    let plan_before = run.project.plan().cloned();
    run.context.environment.sandbox.prepare(&view, 2);
    let request = AgentRequest { env, may_retry: false, ..run.prompter.request(0, prompt) };
    let asked = run.turns().ask(&mut it, &request, &mut view).await;
    let flaw = probe.collect(run.project.workspace.project());
    run.project.snapshot_and_guard(&mut it, Author::Agent, Some(&view))?;
    asked.map_err(|cause| Error::failed(FAILED).caused_by(cause))?;

    let problem = match (it.seen.fault, flaw) {
        (Some(Fault::Final(ending)), _) => return Ok(Some(ending)),
        (Some(_), _) => it.feedback.unwrap_or_default().headline,
        (None, Some(flaw)) => flaw,
        _ if differ(plan_before.as_ref(), run.project.plan()) => "the agent changed the plan".to_owned(),
        _ => {
            run.context.recorder.record(Event::ProbePassed)?;
            return Ok(None);
        }
    };
    let ending = Ending::fault(Outcome::Failed, format!("{FAILED}: {problem}")).hint(FIX);
    let undo = format!("The agent changed files. To put them back: wgm undo --to {}", it.before);
    Ok(Some(if it.changes.is_empty() { ending } else { ending.hint(undo) }))
}

/// Removes the files of runs that were killed during their probes.
fn clear_old_probes(project: &Project) {
    let is_probe = |path: &ProjectPath| {
        let tag = path.as_bytes().strip_prefix(b".wgm/probe-");
        tag.is_some_and(|tag| tag.len() == 16 && tag.iter().all(u8::is_ascii_hexdigit))
    };
    let files = project.list(&ProjectPath::fixed(".wgm")).unwrap_or_default();
    for path in files.into_iter().filter(is_probe) {
        let _ = project.remove(&path);
    }
}
