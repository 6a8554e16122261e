//! The independent, read-only agent that checks finished work.

use std::time::Instant;

use minijinja::context;

use crate::agent::{Tier, Turn};
use crate::checks::verdict::{self, TAG, defused};
use crate::digest;
use crate::error::Result;
use crate::journal::{Event, Feedback, Role, Verdict, Verification};
use crate::runner::Run;
use crate::runner::context::RunContext;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::runner::turn::request::AgentRequest;
use crate::sandbox::View;
use crate::text::{first_of, named, plain};
use crate::workspace::{Author, Change, ChangeKind, DiffFormat, ProjectPath, SnapshotId, Workspace};

/// Files and folders, at any depth, from which an agent CLI takes instructions, hooks or tools without being asked.
#[rustfmt::skip]
const INSTRUCTION_FILES: &[&str] = &[
    "AGENTS.md", "AGENTS.override.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "GROK.md",
    "copilot-instructions.md", "opencode.json", "opencode.jsonc", ".aider.conf.yml", ".cursorrules", ".mcp.json",
    ".agents", ".claude", ".codex", ".cursor", ".gemini", ".grok", ".opencode",
    ".github/agents", ".github/hooks", ".github/instructions", ".github/skills",
];
/// A custom command gets its prompt as one argument, which holds 128 KiB.
const MAX_DIFF: u64 = 32 << 10;
const MAX_LISTED: usize = 200;
const MAX_SEARCHED: u64 = 16 << 20;

/// What the verifier is asked about.
pub struct Assignment {
    pub title: String,
    pub description: String,
    /// The statements that the verifier must find to be true.
    pub steps: Vec<String>,
    /// The verifier is shown what has changed since this snapshot.
    pub since: SnapshotId,
}

/// Asks the verifier about the iteration's assignment, if it has one, and fails it unless the verdict is a pass.
pub async fn verify(run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
    let Some(assignment) = it.to_verify.take() else { return Ok(()) };
    if !it.is_sound() {
        return Ok(());
    }
    if let Some(ending) = run.context.spending().over_budget() {
        it.end(ending);
        return Ok(());
    }
    let began = Instant::now();
    let agent = run.context.agents.agent(Role::Verifier);
    let found = ask(run, it, &assignment).await?;
    if it.ending().is_some() {
        return Ok(());
    }
    let verification = Verification {
        task: assignment.title,
        adapter: agent.name().to_owned(),
        model: agent.model().map(str::to_owned),
        duration_ms: began.elapsed().as_millis() as u64,
        ..found
    };
    run.context.recorder.record(Event::Verified(verification.clone()))?;
    if verification.verdict != Verdict::Pass {
        it.fail(Fault::Other, rejection(&verification));
    }
    it.verification = Some(verification);
    Ok(())
}

async fn ask(run: &mut Run<'_>, it: &mut Iteration, assignment: &Assignment) -> Result<Verification> {
    let mut hidden = run.project.workspace.newly_skipped()?;
    // Claude Code keeps notes of its own there, and a read-only one loads nothing from the project.
    hidden.retain(|path| is_instruction_file(path) && !path.starts_with(&ProjectPath::fixed(".claude")));
    if !hidden.is_empty() {
        let hidden = named(&hidden, ", ");
        return Ok(verdict::inconclusive(&format!(
            "was not asked, since it would take instructions from {hidden}, which is new and which git ignores"
        )));
    }
    let now = run.project.workspace.latest();
    let written = run.project.workspace.snapshots().changes(run.project.workspace.start(), now)?;
    let rewound = instruction_files_among(run.context, &written);
    let token = digest::token();
    let prompt = prompt(run, it.number, assignment, &rewound, &token)?;
    let request =
        AgentRequest { role: Role::Verifier, tier: Tier::ReadOnly, ..run.prompter.request(it.number, prompt) };

    let mut view = View { writable: false, ..run.sessions.view(&run.project) };
    let answer = match run.project.workspace.rewind(&rewound) {
        Ok(()) => run.turns().ask(it, &request, &mut view).await,
        Err(error) => Err(error),
    };
    run.project.workspace.wind_forward()?;
    run.project.snapshot_and_guard(it, Author::Agent, Some(&view))?;
    match answer? {
        Some(answer) if it.is_sound() => {
            verdict::read(&answer, &token, || planted_verdict(&run.project.workspace, now, &written))
        }
        Some(_) => Ok(verdict::inconclusive("changed the project")),
        None => Ok(verdict::inconclusive("failed before it gave a verdict")),
    }
}

/// Returns the changed files that would tell the verifier what to do, its own program among them.
fn instruction_files_among(context: &RunContext, changes: &[Change]) -> Vec<ProjectPath> {
    let agent = context.agents.agent(Role::Verifier);
    let turn = Turn { tier: Tier::ReadOnly, place: context.environment.place, prompt: "", budget: None };
    let argv = if agent.is_custom() { agent.command(&turn).unwrap_or_default() } else { Vec::new() };
    let words = match &argv[..] {
        [_, flag, script, ..] if flag == "-c" => shlex::split(script).unwrap_or_default(),
        _ => argv,
    };
    // The second word may be a script that the first runs.
    let root = context.project.root();
    let program: Vec<_> = words.iter().take(2).filter_map(|word| ProjectPath::from_user(root, word)).collect();
    let is_program = |change: &Change| change.kind != ChangeKind::Added && program.contains(&change.path);
    let instructions = changes.iter().filter(|change| is_instruction_file(&change.path) || is_program(change));
    instructions.map(|change| change.path.clone()).collect()
}

fn prompt(run: &Run, iteration: u64, work: &Assignment, rewound: &[ProjectPath], token: &str) -> Result<String> {
    let snapshots = run.project.workspace.snapshots();
    let now = run.project.workspace.latest();
    let mut diff = Vec::new();
    let is_whole = snapshots.diff(work.since, now, DiffFormat::Patch, MAX_DIFF, &mut diff)?;
    let inert = |text: &str| defused(&plain(text));
    let variables = context! {
        title => inert(&work.title),
        description => inert(&work.description),
        steps => work.steps.iter().map(|step| inert(step)).collect::<Vec<_>>(),
        changes => inert(&first_of(&snapshots.changes(work.since, now)?, MAX_LISTED, "\n")),
        diff => inert(&String::from_utf8_lossy(&diff)),
        diff_is_cut => !is_whole,
        rewound => inert(&named(rewound, ", ")),
        token,
    };
    run.prompter.render(iteration, |context| run.context.prompts.render_as("verify.md", context, variables))
}

/// Returns the path of a changed file that holds a verdict block, in its name or its content.
fn planted_verdict(workspace: &Workspace, now: SnapshotId, written: &[Change]) -> Result<Option<String>> {
    let has_tag = |bytes: &[u8]| memchr::memmem::find(bytes, format!("{TAG}>").as_bytes()).is_some();
    for Change { path, .. } in written {
        let content = workspace.snapshots().read(now, path, MAX_SEARCHED)?.unwrap_or_default();
        if has_tag(path.as_bytes()) || has_tag(&content) {
            return Ok(Some(defused(&path.to_string())));
        }
    }
    Ok(None)
}

/// Letter case does not matter, since some file systems ignore it.
fn is_instruction_file(path: &ProjectPath) -> bool {
    let path = format!("/{path}/").to_lowercase();
    INSTRUCTION_FILES.iter().any(|name| path.contains(&format!("/{}/", name.to_lowercase())))
}

fn rejection(Verification { task, verdict, steps, concerns, notes, .. }: &Verification) -> Feedback {
    let failed = steps.iter().filter(|step| !step.ok);
    let failed = failed.map(|it| format!("{}: {}", it.step, it.evidence.as_deref().unwrap_or("not borne out")));
    let reasons: Vec<_> = failed.chain(concerns.iter().chain(notes).cloned()).collect();
    let how = if *verdict == Verdict::Fail { "rejected" } else { "could not confirm" };
    let first = reasons.first().map(|reason| format!(": {reason:.300}")).unwrap_or_default();
    Feedback::new(format!("The verifier {how} {task}{first}")).with_output(reasons.join("\n"))
}
