//! The tests that a plain gate shows at the start of a run must still run when the work is claimed done.
//!
//! A gate's own runs are never altered. To learn the names of its tests, wgm runs it apart, as it runs a relative gate.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::gates::CheckRunner;
use crate::checks::relative::Results;
use crate::checks::{reasons, testless};
use crate::config::Gate;
use crate::digest::{self, Encode};
use crate::error::Result;
use crate::journal::{DroppedTest, Ending, Event, Feedback};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::text::{first_of, named, one_line};
use crate::ui::Tone;
use crate::workspace::{Project, Workspace};

/// For the first run of a gate that has no timeout. The task may well be to mend a test that hangs.
const START_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_REASONS_BYTES: u64 = 64 << 20;
/// How many tests the agent's feedback names. The file of reasons names all.
const MAX_TOLD: usize = 100;

/// The tests that the gates have shown in their latest runs, by the gate's number.
pub type ShownTests = BTreeMap<usize, Results>;

/// What one run of a gate showed when it was asked to name its tests.
pub(super) struct Listed {
    pub results: Results,
    pub passed: bool,
    pub timed_out: bool,
}

/// What a run remembers of a gate's first run.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    results: Results,
    /// It passed in spite of failing tests, so its exit status was never meant to follow them.
    allows_failures: bool,
    /// The last claim was refused because the gate ran no test, or hid a failure.
    is_silenced: bool,
}

fn memo(gate: &Gate) -> String {
    format!("tests-{}", digest::short((&gate.name, &gate.run).encode()))
}

/// Runs each gate that may have tests and has not yet shown them in this run. Nothing is judged by it.
pub async fn list_at_start(run: &mut Run<'_>) -> Result<Option<Ending>> {
    if run.context.recorder.history(|history| history.iterations.is_empty()) {
        clear_reasons(run.project.workspace.project())?;
    }
    let mut due = Vec::new();
    for (number, gate) in (1..).zip(&run.context.settings.gates) {
        let is_watched = !gate.relative && testless::may_run_tests(&gate.run);
        if is_watched && run.project.workspace.memo::<Start>(&memo(gate))?.is_none() {
            due.push((number, gate));
        }
    }
    if due.is_empty() {
        return Ok(None);
    }
    let mut it = run.step_outside_iterations(0);
    run.provisioner().before_turn(&mut it).await?;
    if it.ending().is_none() {
        list_on_the_first_files(&mut run.checks(), &mut it, &due).await?;
    }
    Ok(it.ending().cloned())
}

/// A resumed run may lack a list, as after an edit of its gates. The agent's work is then put aside meanwhile.
async fn list_on_the_first_files(
    checks: &mut CheckRunner<'_, '_>,
    it: &mut Iteration,
    gates: &[(usize, &Gate)],
) -> Result<()> {
    let latest = checks.project.workspace.latest();
    let mut worked_on = Vec::new();
    if checks.context.recorder.history(|history| !history.iterations.is_empty()) {
        let changes = checks.project.workspace.snapshots().changes(checks.project.workspace.start(), latest)?;
        worked_on.extend(changes.into_iter().map(|change| change.path));
        worked_on.retain(|path| !checks.project.workspace.is_protected(path));
    }
    let mut round = checks.begin_round(gates.iter().any(|(_, gate)| gate.on_host));
    let listed = match checks.project.workspace.rewind(&worked_on) {
        Ok(()) => remember_tests(checks, it, gates).await,
        Err(error) => Err(error),
    };
    checks.project.workspace.wind_forward()?;
    // Rewinding may have changed which guarded paths exist.
    round.view = checks.sessions.view(checks.project);
    checks.end_round(it, round)?;
    if !worked_on.is_empty() {
        // A file that a gate has rewritten, as a formatter does, has not been wound forward.
        checks.project.workspace.restore(latest, Some(&worked_on))?;
    }
    listed
}

async fn remember_tests(checks: &mut CheckRunner<'_, '_>, it: &mut Iteration, gates: &[(usize, &Gate)]) -> Result<()> {
    let mut view = checks.sessions.view(checks.project);
    for &(number, gate) in gates {
        let name = one_line(&gate.name, 200);
        checks.context.recorder.narrator.console.say(Tone::Quiet, &format!("Looking for tests in `{name}`"));
        let bounded = Gate { timeout: gate.timeout.or(Some(START_TIMEOUT)), ..gate.clone() };
        let Some(listed) = checks.list_tests(it, &bounded, number, &mut view).await? else { break };
        if listed.timed_out {
            checks.context.recorder.caveat(format!(
                "`{name}` timed out at the start, so wgm would not see the loss of a test that it had not reached"
            ))?;
        }
        let start = choose_start(checks, gate, listed)?;
        if start.is_silenced {
            checks.context.recorder.notice(format!(
                "An earlier run left `{name}` blind to its tests, so that run's list holds. --fresh drops it"
            ))?;
        }
        let count = start.results.runs();
        if count > 0 {
            checks.context.recorder.notice(format!("Tests of `{name}` that must still run at the end: {count}"))?;
        }
        checks.project.workspace.write_memo(&memo(gate), &start)?;
    }
    Ok(())
}

/// A gate that an agent has silenced must not grant `success` just because the command is repeated.
fn choose_start(checks: &CheckRunner, gate: &Gate, listed: Listed) -> Result<Start> {
    if !checks.context.settings.fresh
        && let Some(earlier) = checks.project.workspace.earlier_memo::<Start>(&memo(gate))?
        && earlier.is_silenced
        && objection(gate, &listed, &earlier).is_some()
    {
        return Ok(earlier);
    }
    let allows_failures = listed.passed && !listed.results.failures().is_empty();
    Ok(Start { results: listed.results, allows_failures, is_silenced: false })
}

/// Returns `None` unless the gate showed tests at the start.
pub(super) fn tests_at_start(workspace: &Workspace, gate: &Gate) -> Result<Option<Start>> {
    let start = workspace.memo::<Start>(&memo(gate))?;
    Ok(start.filter(|start| !gate.relative && start.results.shows_tests()))
}

/// Fails the iteration if it makes a claim that could stand, and tests have been lost.
pub async fn guard_claim(checks: CheckRunner<'_, '_>, it: &mut Iteration) -> Result<()> {
    // A lane that has a share of the plan finishes whatever is left in the rest.
    let could_stand = match &it.claim {
        Some(Claim::Made { objections }) => objections.is_empty() || checks.context.environment.lane.has_a_share(),
        _ => false,
    };
    if could_stand { fail_if_lost(checks, it).await } else { Ok(()) }
}

/// Judges the gates' latest runs, in which they have passed.
pub(super) async fn fail_if_lost(mut checks: CheckRunner<'_, '_>, it: &mut Iteration) -> Result<()> {
    if !it.is_sound() || it.shown_tests.is_empty() {
        return Ok(());
    }
    let mut lost = Vec::new();
    for (number, shown) in it.shown_tests.clone() {
        let gate = &checks.context.settings.gates[number - 1];
        let Some(mut start) = tests_at_start(&checks.project.workspace, gate)? else { continue };
        let Some(now) = best_list(&mut checks, it, gate, number, shown, &start.results).await? else { return Ok(()) };
        let objection = objection(gate, &now, &start);
        if start.is_silenced != objection.is_some() {
            start.is_silenced = objection.is_some();
            checks.project.workspace.write_memo(&memo(gate), &start)?;
        }
        match objection {
            Some(objection) => it.fail(Fault::Other, Feedback::new(objection)),
            None => lost.extend(now.results.lost_since(&start.results).into_iter().map(|name| (gate, name))),
        }
    }
    if it.is_sound() { require_reasons(&checks, it, &lost) } else { Ok(()) }
}

/// Runs the gate once more, unless its own run has shown that all is well. Returns `None` if the run was halted.
async fn best_list(
    checks: &mut CheckRunner<'_, '_>,
    it: &mut Iteration,
    gate: &Gate,
    number: usize,
    shown: Results,
    start: &Results,
) -> Result<Option<Listed>> {
    let own = Listed { results: shown, passed: true, timed_out: false };
    let is_whole = own.results.is_as_detailed_as(start) && own.results.lost_since(start).is_empty();
    if is_whole && own.results.failures().is_empty() {
        return Ok(Some(own));
    }
    let name = one_line(&gate.name, 200);
    checks
        .context
        .recorder
        .narrator
        .console
        .say(Tone::Quiet, &format!("Comparing the tests of `{name}` with the start"));
    let mut round = checks.begin_round(gate.on_host);
    let asked = checks.list_tests(it, gate, number, &mut round.view).await?;
    checks.end_round(it, round)?;
    // A tool such as make may not repeat what it has just done.
    Ok(asked.map(|asked| if asked.results.runs() < own.results.runs() { own } else { asked }))
}

/// Records the lost tests with the agent's reasons, or fails the iteration if it has not given one for each.
fn require_reasons(checks: &CheckRunner, it: &mut Iteration, lost: &[(&Gate, String)]) -> Result<()> {
    // Whatever cannot be read gives no reason, and is replaced below.
    let text = checks.project.workspace.project().read_text(&reasons::path(), MAX_REASONS_BYTES).ok().flatten();
    let text = text.unwrap_or_default();
    let names: Vec<_> = lost.iter().map(|(_, name)| name.as_str()).collect();
    let mut tests = Vec::new();
    let mut unexplained = Vec::new();
    for ((gate, name), reason) in lost.iter().zip(reasons::find(&text, &names)) {
        match reason {
            Some(reason) => tests.push(DroppedTest { gate: gate.name.clone(), name: name.clone(), reason }),
            None => unexplained.push(name.as_str()),
        }
    }
    if unexplained.is_empty() {
        return checks.context.recorder.record(Event::TestsCompared { dropped: tests });
    }
    checks
        .project
        .workspace
        .project()
        .overwrite(&reasons::path(), reasons::with_blanks(&text, &unexplained).as_bytes())?;
    let headline = format!(
        "Tests that ran at the start are now gone or skipped: {}\n\
             Bring them back. Where one is rightly gone or renamed, complete its line in {} as `NAME: REASON`, and claim again.",
        named(&unexplained, "; "),
        reasons::path()
    );
    it.fail(Fault::Other, Feedback::new(headline).with_output(first_of(&unexplained, MAX_TOLD, "\n")));
    Ok(())
}

/// An earlier run's reasons excuse nothing.
fn clear_reasons(project: &Project) -> Result<()> {
    if project.exists(&reasons::path()) { project.overwrite(&reasons::path(), b"") } else { Ok(()) }
}

/// What no reason can excuse.
fn objection(gate: &Gate, now: &Listed, start: &Start) -> Option<String> {
    let name = &gate.name;
    if !now.results.runs_a_test(&start.results) {
        return Some(format!(
            "`{name}` had tests at the start, and now runs none. Make it run them again: no reason excuses the loss of all."
        ));
    }
    // The user wrote the gate's own text, and may have told it to pass.
    let may_pass = start.allows_failures || gate.run.contains("||") || gate.run.contains("set +");
    let failures = now.results.failures();
    if now.passed && !may_pass && !failures.is_empty() {
        return Some(format!("`{name}` exits 0 although tests fail: {}", named(&failures, "; ")));
    }
    None
}
