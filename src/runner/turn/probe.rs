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

    pub fn env(&self, project: &Project) -> Env {
        Env::from([
            ("WGM_CAPABILITY_PROBE_FILE".into(), project.absolute(&self.path).into()),
            ("WGM_CAPABILITY_PROBE_CONTENT".into(), self.content.clone().into()),
        ])
    }

    /// Removes the file, and says what was wrong with it.
    pub fn collect(&self, project: &Project) -> Option<String> {
        let (path, written) = (&self.path, project.read_text(&self.path, 4096));
        let _ = project.remove(path);
        match written {
            Err(error) => Some(error.to_string()),
            Ok(None) => Some(format!("the agent exited without writing {path}")),
            Ok(Some(text)) => (text.trim() != self.content).then(|| format!("the agent wrote other text to {path}")),
        }
    }
}

impl Run<'_> {
    /// Returns the run's ending when the probe fails.
    pub async fn probe(&mut self) -> Result<Option<Ending>> {
        self.environment.lane.probe_once(self.probe_here()).await
    }

    async fn probe_here(&mut self) -> Result<Option<Ending>> {
        if !matches!(self.settings.mode, Mode::Build | Mode::Plan) {
            return Ok(None);
        }
        self.clear_old_probes();
        let (probe, mut env) = (Probe::new()?, self.env(0));
        env.extend(probe.env(self.workspace.project()));
        let prompt = self.prompts.probe(&probe.path.to_string(), &probe.content)?;

        let (mut it, mut view, plan) = (self.step_outside_iterations(0), self.view(), self.plan.clone());
        self.environment.sandbox.prepare(&view, 2);
        let request = AgentRequest { env, may_retry: false, ..self.request(&it, prompt) };
        let asked = self.ask(&mut it, &request, &mut view).await;
        let flaw = probe.collect(self.workspace.project());
        self.snapshot_and_guard(&mut it, Author::Agent, Some(&view))?;
        asked.map_err(|cause| Error::failed(FAILED).caused_by(cause))?;

        let problem = match (it.seen.fault, flaw) {
            (Some(Fault::Final(ending)), _) => return Ok(Some(ending)),
            (Some(_), _) => it.feedback.unwrap_or_default().headline,
            (None, Some(flaw)) => flaw,
            _ if differ(&plan, &self.plan) => "the agent changed the plan".to_owned(),
            _ => return self.recorder.record(Event::ProbePassed).map(|()| None),
        };
        let ending = Ending::fault(Outcome::Failed, format!("{FAILED}: {problem}")).hint(FIX);
        let undo = format!("The agent changed files. To put them back: wgm undo --to {}", it.before);
        Ok(Some(if it.changes.is_empty() { ending } else { ending.hint(undo) }))
    }

    /// A run that was killed during its probe leaves one behind.
    fn clear_old_probes(&self) {
        let project = self.workspace.project();
        let is_probe = |path: &ProjectPath| {
            let tag = path.as_bytes().strip_prefix(b".wgm/probe-");
            tag.is_some_and(|tag| tag.len() == 16 && tag.iter().all(u8::is_ascii_hexdigit))
        };
        let files = project.list(&ProjectPath::fixed(".wgm")).unwrap_or_default();
        files.into_iter().filter(is_probe).for_each(|path| drop(project.remove(&path)));
    }
}
