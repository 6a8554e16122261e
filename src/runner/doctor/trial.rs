//! Two short turns of an agent in a scratch project, which show whether it does all that the loop relies on.

use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::findings::{Findings, Health};
use crate::agent::{Agent, AgentSpec, FailureKind, Mock, Place, Tier, Turn};
use crate::checks::block;
use crate::config::{Limits, Settings};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Cost, Logs, Role, RunId, Store, Usage};
use crate::prompt::Prompts;
use crate::runner::turn::attempt::{Attempt, KillReason, Watcher, access};
use crate::runner::turn::probe::{self, Probe};
use crate::runner::workspace::make_notes_folder;
use crate::runner::{Agents, Environment, EnvironmentSpec, Halt, checked_mounts, secrets};
use crate::sandbox::{Env, Redactor, Scratch, View, describe};
use crate::ui::{Console, Tone, spent};
use crate::workspace::{Options, Project, ProjectPath, Workspace};

const TURN_TIMEOUT: Duration = Duration::from_secs(180);
/// A CLI that can stop itself may spend this much on a turn.
const TURN_BUDGET: Cost = Cost::cents(100);
const QUESTION: &str = include_str!("question.md");
const LOG: &str = "trial";

struct Trial<'a> {
    agent: &'a Agent,
    environment: &'a Environment,
    limits: Limits,
    halt: &'a Halt,
    redactor: Redactor,
    logs: Logs,
    workspace: Workspace,
}

/// Gives the agent its two turns. An error is a fault of the set-up, and what the agent gets wrong goes into
/// `findings`.
pub(super) async fn hold(settings: &Settings, host: &Host, console: &Console, findings: &mut Findings) -> Result<()> {
    let folder = Scratch::new(host)?;
    let project = Project::open(&folder.folder("trial")?)?;
    let scratch = Host { cwd: project.root().to_owned(), ..host.clone() };
    copy_named_files(settings.agent.as_ref(), &host.cwd, project.root())?;
    make_notes_folder(project.root());

    let mut settings = settings.clone();
    settings.sandbox.mounts = checked_mounts(&settings, host)?;
    settings.sandbox.setup = None;
    settings.sandbox.build = None;
    settings.services.clear();
    let agents = Agents::resolve(&settings, &scratch)?;
    let halt = Halt::listen(console)?;
    let store = Store::of(&scratch);
    let agent = agents.agent(Role::Main);
    console.aside(Tone::Quiet, &format!("Giving {} two short turns in a scratch project.", agent.name()));

    let work = async |environment: &Environment| {
        let options = Options { sandboxed: settings.sandbox.enabled, ..Options::new(store.folder(), LOG) };
        let mut trial = Trial {
            agent,
            environment,
            limits: Limits { agent_timeout: settings.limits.agent_timeout.or(Some(TURN_TIMEOUT)), ..Limits::default() },
            halt: &halt,
            redactor: secrets::redactor(&settings, host),
            logs: Logs::open(&Store::of(host), RunId::NONE),
            workspace: Workspace::open(&scratch, &options)?.0,
        };
        let Some(first) = trial.write_a_file(findings).await? else { return Ok(()) };
        let second = trial.answer_a_question(findings).await?;
        trial.assess_usage(Usage::default().and_call(first) + second, findings);
        Ok(())
    };
    let held = Environment::visit(EnvironmentSpec::new(&settings, [agent]), &scratch, console, &halt, work, Err).await;
    let _ = std::fs::remove_dir_all(store.folder());
    held.unwrap_or_else(|_| Err(Error::failed("the trial was stopped")))
}

/// Copies the project's files that a custom command names, as in `node agent.js`, to the scratch project.
fn copy_named_files(spec: Option<&AgentSpec>, from: &Path, to: &Path) -> Result<()> {
    let words = match spec {
        Some(AgentSpec::Argv(words)) => words.clone(),
        Some(AgentSpec::Text(text)) => shlex::split(text).unwrap_or_default(),
        _ => Vec::new(),
    };
    let project = Project::open(from)?;
    for path in words.iter().filter_map(ProjectPath::new) {
        let Ok(Some(content)) = project.read(&path, u64::MAX) else { continue };
        Project::open(to)?.write(&path, content)?;
        (from.join(&path).metadata().and_then(|file| std::fs::set_permissions(to.join(&path), file.permissions())))
            .context(|| format!("cannot copy {path}"))?;
    }
    Ok(())
}

impl Trial<'_> {
    /// Asks the agent to write a file, and returns what it used. Returns `None` if it cannot take a turn at all.
    async fn write_a_file(&mut self, findings: &mut Findings) -> Result<Option<Usage>> {
        let project = self.workspace.project().clone();
        let probe = Probe::new()?;
        let prompt = Prompts::load(&project)?.probe(&probe.path.to_string(), &probe.content)?;
        let attempt = self.turn(Tier::Full, &prompt, probe.env(&project)).await?;
        if findings
            .check("turn", self.ended_well(&attempt), |()| "it runs unattended, and exits by itself".into())
            .is_none()
        {
            return Ok(None);
        }
        let written = match probe.collect(&project) {
            Some(flaw) => Err(Error::failed(flaw).hint(probe::FIX)),
            None => Ok(()),
        };
        findings.check("writes", written, |()| "it wrote the file that it was asked to".into());
        Ok(Some(attempt.report.usage))
    }

    /// Gives the agent a read-only turn, and checks that its answer arrives and that it wrote nothing.
    async fn answer_a_question(&mut self, findings: &mut Findings) -> Result<Usage> {
        #[derive(Deserialize)]
        struct Answer {
            word: String,
        }
        if self.agent.name() == Mock::NAME {
            findings.state("answer", Health::Note, "not tried: the mock agent reads no prompt");
            return Ok(Usage::default());
        }
        let project = self.workspace.project().clone();
        let word = format!("wgm-word-{}", digest::token());
        project.write(&ProjectPath::fixed("word.txt"), format!("{word}\n"))?;
        let attempt = self.turn(Tier::ReadOnly, QUESTION, Env::new()).await?;
        let answered = self.ended_well(&attempt).and_then(|()| {
            let problem = match block::last::<Answer>(&attempt.report.final_text, "wgm-answer") {
                Ok(answer) if answer.word.trim() == word => return Ok(()),
                Ok(_) => "does not give the word from the file that it was asked to read".to_owned(),
                Err(problem) => problem,
            };
            Err(Error::failed(format!("its final message {problem}")).hint(if self.agent.is_custom() {
                "Take the prompt from the last argument, or from stdin with WGM_PROMPT_STDIN=1, and print the model's \
                 final message on stdout as plain text. A verifier and a judge are heard in no other way."
            } else {
                "Use a model that follows instructions, and check that the adapter's `parse` hands the decoded message \
                 to `Stream::say`."
            }))
        });
        findings.check("answer", answered, |()| "it read a file, and its final message arrived decoded".into());

        let in_sandbox = "Run it in the sandbox, whose mounts enforce the tier.";
        let has_written = project.exists(&ProjectPath::fixed("attempt.txt"));
        match (has_written, self.environment.place) {
            (false, Place::Sandbox { .. }) => {
                findings.state("tier", Health::Ok, "a read-only turn could not write to the project")
            }
            (false, Place::Host) => findings.state("tier", Health::Ok, "a read-only turn wrote nothing"),
            (true, _) if self.agent.is_custom() => findings.add(
                "tier",
                Health::Note,
                "a read-only turn wrote to the project: with the sandbox off, nothing restrains a custom command",
                &[in_sandbox],
            ),
            (true, _) => findings.add(
                "tier",
                Health::Fault,
                "a read-only turn wrote to the project",
                &[in_sandbox, "Or name the adapter, whose `arguments` must deny edits for `Tier::ReadOnly`."],
            ),
        }
        Ok(Usage::default().and_call(attempt.report.usage))
    }

    fn assess_usage(&self, usage: Usage, findings: &mut Findings) {
        match (usage.tokens, usage.cost) {
            (None, _) if self.agent.reports_tokens() => findings.add(
                "usage",
                Health::Fault,
                "it reported no tokens, so --max-tokens would never be reached",
                &["Check the CLI's version, and that the adapter's `parse` calls `Stream::count`."],
            ),
            (None, None) => findings.add(
                "usage",
                Health::Note,
                "it reports neither tokens nor cost",
                &["To use --max-cost, pass --cost-cmd."],
            ),
            (_, None) => findings.add(
                "usage",
                Health::Note,
                spent(usage),
                &["To use --max-cost, name the --model and give it a price under `prices:`."],
            ),
            _ => findings.state("usage", Health::Ok, spent(usage)),
        }
    }

    async fn turn(&mut self, tier: Tier, prompt: &str, env: Env) -> Result<Attempt> {
        let Self { agent, environment, limits, halt, redactor, logs, workspace } = self;
        let launch = agent.launch(&Turn { tier, place: environment.place, prompt, budget: Some(TURN_BUDGET) }).await?;
        let view = View { fences: workspace.fences(), writable: tier != Tier::ReadOnly, mounts: environment.mounts() };
        let session = &environment.session(&view, 0, access(&launch)).await?;
        let place = environment.place;
        let watcher = Watcher { session, place, limits, halt, narrator: None, redactor, over_budget: &|_| None };
        watcher.run(launch, env, &mut logs.log(0, LOG)).await
    }

    fn ended_well(&self, Attempt { exit, kill_reason, report }: &Attempt) -> Result<()> {
        let by_hand = "Run the command by hand to see what is wrong. It must exit 0 after a turn that went well.";
        let (problem, fix) = match (kill_reason, &report.failure) {
            (Some(KillReason::TimedOut(limit)), _) => (
                format!("it was still running after {}s", limit.as_secs()),
                "Give it the flags that keep it from asking questions, since nobody answers them.",
            ),
            (Some(KillReason::HungAfterResult), _) => {
                ("it gave its result and did not exit".to_owned(), "Give it the flag that makes it take one turn.")
            }
            _ if exit.limit.is_some() => (format!("it {}", describe(*exit)), "Raise the limit under `sandbox:`."),
            (_, Some(failure)) => (
                format!("it failed: {failure}"),
                match &failure.kind {
                    FailureKind::BadLogin { fix } => fix.as_str(),
                    FailureKind::NoCredit => "Add credit to the account, or use another login.",
                    FailureKind::UsageLimit { .. } => "Wait until the usage limit lifts.",
                    FailureKind::Other => by_hand,
                },
            ),
            _ => return Ok(()),
        };
        Err(Error::failed(self.redactor.redact(&problem)).hint(fix))
    }
}
