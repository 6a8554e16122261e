//! The `command` evaluator: an exit status, and perhaps a score in the output.

use super::{Outcome, number, tail};
use crate::config::spec::CommandOptions;
use crate::journal::Check;

pub(super) fn judge(options: &CommandOptions, outcome: &Outcome) -> Check {
    let score =
        options.score.as_ref().filter(|_| outcome.code.is_some()).and_then(|regex| {
            number(regex.captures(&format!("{}\n{}", outcome.stdout, outcome.stderr))?.get(1)?.as_str())
        });
    let (failure, broken) = match (outcome.code, score) {
        (Some(code), Some(score)) if code == options.exit_code => {
            (options.bounds.miss(score).map(|miss| format!("scored {score}, which {miss}")), false)
        }
        (Some(code), None) if code == options.exit_code => {
            let is_needed = options.bounds.are_set();
            (is_needed.then(|| "printed no score that `scoreRegex` matches".to_owned()), is_needed)
        }
        // From 126 up, the status is bash's own: the program could not be run, or was killed.
        (code, _) => {
            let expected = (options.exit_code != 0).then(|| format!(", and status {} is expected", options.exit_code));
            (Some(outcome.ending.clone() + &expected.unwrap_or_default()), code.is_none_or(|code| code >= 126))
        }
    };
    let output = if failure.is_some() { tail(&outcome.excerpt, options.feedback_chars) } else { "" };
    Check { failure, broken, score, output: output.to_owned(), ..Check::default() }
}
