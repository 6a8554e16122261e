//! Runs the commands that tasks name under `validation:`, in the way that gates run.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;

use crate::config::Gate;
use crate::error::Result;
use crate::journal::{Check, CheckKind, Event};
use crate::plan::{TaskId, Validation};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::text::named;

/// A plan has nowhere to set a limit, and may name a command that never ends, such as a dev server.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Runs each command once, however many tasks name it. A failure fails the iteration.
/// Returns the tasks that have a command which did not pass, or did not get to run.
pub async fn run_all(run: &mut Run<'_>, it: &mut Iteration, validations: Vec<Validation>) -> Result<HashSet<TaskId>> {
    let mut commands: IndexMap<String, Vec<TaskId>> = IndexMap::new();
    for Validation { task, command } in validations {
        commands.entry(command).or_default().push(task);
    }
    let of = commands.len();
    let mut unproven = HashSet::new();
    for (number, (command, tasks)) in (1..).zip(commands) {
        // A gate that is still red does not say whether this task is done, so the task's own check runs all the same.
        let may_run = matches!(it.seen.fault, None | Some(Fault::Gate(_)));
        if !may_run {
            unproven.extend(tasks);
            continue;
        }
        let task_names = named(&tasks, ", ");
        let task = Some(task_names.clone());
        run.context.recorder.record(Event::GateStarted {
            number,
            of,
            name: command.clone(),
            evaluator: false,
            task,
        })?;
        let gate = as_gate(run, command);
        let Some(check) = run.checks().run_like_a_gate(it, &gate, &format!("validation-{number}")).await? else {
            unproven.extend(tasks);
            continue;
        };
        let check = Check { kind: CheckKind::Validation, ..check };
        run.context.recorder.record(Event::GateFinished(check.clone()))?;
        if let Some(failure) = check.failure {
            let headline = format!("The validation of {task_names} failed: `{}` {failure}", check.name);
            it.fail_check(check.name, headline, check.output);
            unproven.extend(tasks);
        }
    }
    Ok(unproven)
}

/// An agent may have written the plan, so its commands stay in the sandbox even where the gates leave it.
fn as_gate(run: &Run, command: String) -> Gate {
    let on_host = !run.context.settings.sandbox.enabled;
    Gate { name: command.clone(), run: command, timeout: Some(TIMEOUT), on_host, relative: false, junit: None }
}
