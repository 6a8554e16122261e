//! What the agent is told: the task, its checks, and how the last turn went.

use minijinja::context;

use super::Spec;
use crate::config::spec::Kind;
use crate::error::Result;
use crate::journal::{Check, Feedback};
use crate::prompt::{Context, Prompts};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::text::{named, plain};
use crate::workspace::DiffFormat;

const MAX_DIFF_BYTES: u64 = 8000;
const MAX_OUTPUT_BYTES: usize = 4000;

/// Renders the prompt of a spec's iteration.
pub(super) fn render(strategy: &Spec, prompts: &Prompts, context: &Context) -> Result<String> {
    let spec = &strategy.spec;
    let evaluators = spec.evaluators.iter().map(|evaluator| {
        let script = evaluator.script.as_ref();
        let metric = match &evaluator.kind {
            Kind::Experiment(options) => Some(options.metric.as_str()),
            Kind::Command(_) => None,
        };
        context! {
            name => evaluator.name.as_str(),
            command => script.map(|script| script.command.as_str()),
            cwd => script.map(|script| script.cwd.display().to_string()),
            metric,
        }
    });
    let own = if context.iteration == 1 { &spec.prompts.initial } else { &spec.prompts.iteration };
    let spec = context! {
        name => spec.name.as_str(),
        description => spec.description.as_deref(),
        requirements => spec.requirements.trim(),
        task => format!("{:?}", spec.task).to_lowercase(),
        stack => spec.stack.join(", "),
        system => spec.prompts.system.as_deref(),
        instructions => own.as_deref(),
        evaluators => evaluators.collect::<Vec<_>>(),
        guarded => named(&strategy.watch.seals, ", "),
        diff => strategy.diff.as_str(),
    };
    prompts.render_as("spec.md", context, context! { spec })
}

/// Returns the last iteration's diff. It only helps the agent along, so one that cannot be made is empty.
pub(super) fn last_diff(run: &Run, it: &Iteration) -> String {
    let last = run.context.recorder.history(|history| history.iterations.get(&(it.number - 1)).copied());
    let mut bytes = Vec::new();
    let is_whole = last.and_then(|last| {
        run.project
            .workspace
            .snapshots()
            .diff(last.before, last.after?, DiffFormat::Patch, MAX_DIFF_BYTES, &mut bytes)
            .ok()
    });
    plain(&String::from_utf8_lossy(&bytes))
        + if is_whole == Some(false) { "\n[... the rest is left out ...]" } else { "" }
}

/// Tells the agent how each evaluator has done, the failed ones first.
pub(super) fn feedback(checks: &[Check]) -> Feedback {
    let line = |check: &Check| match (&check.failure, check.score) {
        (Some(failure), _) => format!("  `{}` {failure}", check.name),
        (None, Some(score)) => format!("  `{}` passed, with a score of {score}", check.name),
        (None, None) => format!("  `{}` passed", check.name),
    };
    let (failed, passed): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check.failure.is_some());
    let lines = Vec::from_iter(failed.into_iter().chain(passed).map(line));
    Feedback::new(format!("The success rule does not hold:\n{}", named(&lines, "\n")))
}

/// Joins what the evaluators printed. Of a long output it keeps both ends, where the first error and the summary are.
pub(super) fn outputs(checks: &[Check]) -> String {
    let one = |Check { name, output, .. }: &Check| {
        if output.len() <= MAX_OUTPUT_BYTES {
            return format!("--- {name} ---\n{}\n", output.trim_end());
        }
        let head = &output[..output.floor_char_boundary(MAX_OUTPUT_BYTES / 4)];
        let tail = &output[output.ceil_char_boundary(output.len() - MAX_OUTPUT_BYTES / 4 * 3)..];
        format!("--- {name} ---\n{head}\n[...]\n{}\n", tail.trim_end())
    };
    checks.iter().filter(|check| !check.output.is_empty()).map(one).collect()
}
