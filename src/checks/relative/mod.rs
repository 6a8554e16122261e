//! The tests in a gate's output, and how they compare with those of an earlier run. Each tool has a file of its own here.

mod cargo;
mod collector;
mod counted;
mod go;
mod jest;
mod junit;
mod losses;
mod nextest;
mod pytest;
mod reader;
mod results;
mod tap;
#[cfg(test)]
mod tests;
mod tsc;
mod unittest;
mod vitest;

use std::time::Duration;

pub use junit::Reports;
pub use reader::Reader;
use regex::Captures;
pub use results::{Regression, Results};

use super::gate::{self, Ran};
use crate::error::Result;
use crate::sandbox::{Command, Env, Redactor, Session};

/// Declares a static regular expression, which is compiled on first use.
macro_rules! pattern {
    ($name:ident = $text:expr) => {
        #[allow(clippy::unwrap_used, reason = "the tests compile it")]
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).unwrap());
    };
}
use pattern;

/// A gate's command, to be run so that its tests can be read.
pub struct Trial<'a> {
    /// The command, as bash text.
    pub run: &'a str,
    /// Where the command writes JUnit reports, which are then read in place of its output.
    pub junit: Option<&'a str>,
    pub env: Env,
    pub timeout: Option<Duration>,
}

/// Runs a gate past its failures, and reads its tests from its output or its JUnit reports. The output in [`Ran`]
/// leaves out the lines of tests that passed, which would crowd out the failures.
pub async fn run(
    session: &Session,
    Trial { run, junit, env, timeout }: Trial<'_>,
    redactor: &Redactor,
    mut show: impl FnMut(&[u8]),
) -> Result<(Ran, Results)> {
    let text = past_failures(&without_fail_fast(run));
    let (ran, mut results) = if let Some(reports) = junit {
        let stale = junit::clear(session, reports, redactor).await?;
        let command = Command { env, ..Command::check(&text).merged() };
        let ran = gate::run(session, command, timeout, redactor, |bytes, _| show(bytes)).await?;
        let results = match stale.or_else(|| ran.breakdown()) {
            Some(fault) => Results::unread(fault),
            None => junit::read(session, reports, redactor).await?,
        };
        (ran, results)
    } else {
        let command = Command { env, ..Command::check(&with_python_hook(&text)).merged() };
        let command = command.wrapped_in(include_str!("ask.sh"));
        let mut reader = Reader::default();
        let mut ran = gate::run(session, command, timeout, redactor, |bytes, _| {
            reader.push(bytes);
            show(bytes);
        })
        .await?;
        let (results, output) = reader.finish();
        ran.output = output;
        (ran, results)
    };
    // A linter can fail to compile the tests too, and will never run them.
    if !run.contains("cargo test") {
        results.forget_unloaded(results::Tool::Cargo);
    }
    results.ended(ran.failure(), ran.breakdown().is_some());
    Ok((ran, results))
}

/// Makes a failing command fail the gate at its end, so that an old failure hides no test of a later line.
fn past_failures(run: &str) -> String {
    const NOTE_FAILURES: &str =
        r#"set +e -E; trap 'wgm_status=$?; [ "$BASH_SUBSHELL" = 0 ] || exit "$wgm_status"' ERR"#;
    format!("{NOTE_FAILURES}; {run}\n\nexit \"${{wgm_status:-$?}}\"")
}

/// Keeps the folder that `ask.sh` puts on Python's path there, where the gate sets a path of its own.
fn with_python_hook(run: &str) -> String {
    pattern!(ASSIGNMENT = r"(^|[\s;&(])PYTHONPATH=(\S)");
    ASSIGNMENT.replace_all(run, r#"${1}PYTHONPATH="$$WGM_PYTHON_HOOK":${2}"#).into_owned()
}

/// Rewrites a command so that its test runner does not stop at the first failure. No variable keeps cargo going after a
/// test binary has failed, or overrides go's `-failfast` or pytest's `-x`.
fn without_fail_fast(run: &str) -> String {
    pattern!(CARGO = r"\bcargo(?: +\+\S+)? +(?:test|t|nextest +run)( |$|[;&|)\n])");
    pattern!(FAILFAST = r" -failfast( |$)");
    pattern!(EXITFIRST = r"(\bpytest\b[^;&|\n]*?) (?:-x|--exitfirst|--maxfail[= ][0-9]+)($|[\s;&|)])");
    let run = FAILFAST.replace_all(run, "$1");
    let run = EXITFIRST.replace_all(&run, "$1$2");
    if run.contains("fail-fast") || run.contains("--max-fail") {
        return run.into_owned();
    }
    let with_flag =
        |found: &Captures| format!("{} --no-fail-fast{}", &found[0][..found[0].len() - found[1].len()], &found[1]);
    CARGO.replace_all(&run, with_flag).into_owned()
}
