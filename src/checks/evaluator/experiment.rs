//! The `experiment` evaluator: one number in a JSON document, against bounds and a baseline.

use serde_json::Value;

use super::{MAX_READ, Outcome, number, tail};
use crate::config::spec::ExperimentOptions;
use crate::journal::Check;
use crate::workspace::Project;

const FEEDBACK_CHARS: usize = 3000;
/// 0.3 - 0.2 is less than 0.1 in floating point, by far less than this share of either.
const ROUNDING: f64 = 1e-12;

/// Judges an experiment by its metric. If the metric cannot be read, the check counts as broken.
pub(super) fn judge(options: &ExperimentOptions, outcome: Option<&Outcome>, project: &Project) -> Check {
    let (score, failure) = match measure(options, outcome, project) {
        Ok(value) => (
            Some(value),
            miss(options, value).map(|miss| format!("measured {} = {value}, which {miss}", options.metric)),
        ),
        Err(why) => (None, Some(why)),
    };
    let output = match outcome {
        Some(outcome) if failure.is_some() => tail(&outcome.excerpt, FEEDBACK_CHARS),
        _ => "",
    };
    Check { failure, broken: score.is_none(), score, output: output.to_owned(), ..Check::default() }
}

/// Reads the metric from the command's output, or from the file if there is no command. No error quotes the file, which
/// the host reads and the agent may not be allowed to.
fn measure(options: &ExperimentOptions, outcome: Option<&Outcome>, project: &Project) -> Result<f64, String> {
    let (text, source) = match (outcome, &options.file) {
        (Some(outcome), _) if outcome.code != Some(0) => return Err(outcome.ending.clone()),
        (Some(outcome), _) => (outcome.stdout.clone(), "its standard output".to_owned()),
        (None, file) => {
            let file = file.as_ref().ok_or("has nothing to read")?;
            let text = project.read_text(file, MAX_READ as u64).map_err(|error| format!("failed: {error}"))?;
            (text.ok_or_else(|| format!("found no file {file}"))?, file.to_string())
        }
    };
    let whole: Value = serde_json::from_str(&text).map_err(|error| format!("found no JSON in {source}: {error}"))?;
    let pointer = format!("/{}", options.metric.replace('~', "~0").replace('/', "~1").replace('.', "/"));
    let found = whole.pointer(&pointer).or_else(|| whole.get(&options.metric));
    let value = found.and_then(|value| value.as_f64().or_else(|| number(value.as_str()?)));
    value.ok_or_else(|| format!("found no number at `{}` in {source}", options.metric))
}

/// Says how the value misses the bounds or the required gain over the baseline, if it does.
fn miss(options: &ExperimentOptions, value: f64) -> Option<String> {
    if let Some(miss) = options.bounds.miss(value) {
        return Some(miss);
    }
    let baseline = options.baseline?;
    let delta = options.min_delta;
    let gain = if options.higher_is_better { value - baseline } else { baseline - value };
    // No change at all is never a rounded improvement.
    let slack = if gain == 0.0 || delta == 0.0 { 0.0 } else { ROUNDING * value.abs().max(baseline.abs()) };
    if gain + slack < delta {
        let side = if options.higher_is_better { "above" } else { "below" };
        return Some(format!("is not at least {delta} {side} the baseline of {baseline}"));
    }
    None
}
