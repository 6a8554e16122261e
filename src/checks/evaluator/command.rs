//! The `command` evaluator: an exit status, and perhaps a score in the output.

use super::{Outcome, number, tail};
use crate::config::spec::CommandOptions;
use crate::journal::Check;

/// Judges a command by its exit status and, where the spec sets bounds, by the score that it printed.
pub(super) fn judge(options: &CommandOptions, outcome: &Outcome) -> Check {
    let score = read_score(options, outcome);
    let mut failure = None;
    let mut broken = false;
    if outcome.code != Some(options.exit_code) {
        let mut why = outcome.ending.clone();
        if options.exit_code != 0 {
            why += &format!(", and status {} is expected", options.exit_code);
        }
        failure = Some(why);
        // From 126 up, the status is bash's own: the program could not be run, or was killed.
        broken = outcome.code.is_none_or(|code| code >= 126);
    } else if let Some(score) = score {
        failure = options.bounds.miss(score).map(|miss| format!("scored {score}, which {miss}"));
    } else if options.bounds.are_set() {
        failure = Some("printed no score that `scoreRegex` matches".to_owned());
        broken = true;
    }
    let output = if failure.is_some() { tail(&outcome.excerpt, options.feedback_chars) } else { "" };
    Check { failure, broken, score, output: output.to_owned(), ..Check::default() }
}

/// Reads the number that `scoreRegex` captures. A command that did not exit by itself has no score.
fn read_score(options: &CommandOptions, outcome: &Outcome) -> Option<f64> {
    let regex = options.score.as_ref()?;
    let _exit_code = outcome.code?;
    let printed = format!("{}\n{}", outcome.stdout, outcome.stderr);
    number(regex.captures(&printed)?.get(1)?.as_str())
}
