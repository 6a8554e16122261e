//! Mistakes in a spec or a batch that show without running it.

mod batch;
mod commands;
mod files;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;

pub use batch::batch_file;
pub use files::first_program;
use serde::Serialize;

use super::evaluator::toolchain_of;
use crate::config::spec::{Baseline, Manifest, Overrides, Spec, SpecSettings};
use crate::error::Error;
use crate::host::Host;

/// How serious a finding is. A warning sorts before an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Warning,
    Error,
}

/// One mistake that the linter found in a spec or a batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The rule's id, such as `SPEC-EVAL-FILE-MISSING`.
    pub rule: &'static str,
    pub severity: Severity,
    /// The line of the file, if the finding is about one evaluator or item.
    pub line: Option<u64>,
    pub message: String,
    /// What to do about it, in full sentences.
    pub hint: String,
}

impl Finding {
    /// Makes an error that points at no line.
    pub fn error(rule: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { rule, severity: Severity::Error, line: None, message: message.into(), hint: hint.into() }
    }

    /// Makes a warning that points at no line.
    pub fn warning(rule: &'static str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(rule, message, hint) }
    }

    fn of(rule: &'static str, error: &Error) -> Self {
        Self::error(rule, error.to_string(), error.hints().join(" "))
    }

    fn at(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, self.message)
    }
}

/// Lints the spec at `path`. A file that cannot be loaded is a finding too.
pub fn spec_file(path: &Path, overrides: &Overrides, host: &Host) -> Vec<Finding> {
    match Spec::open(path, host) {
        Ok(spec) => loaded(&spec, overrides, host),
        Err(error) => vec![Finding::of("SPEC-INVALID", &error)],
    }
}

/// Lints a spec that has been loaded. No engine is asked, so a program counts as there if this machine has it, or if
/// the sandbox provides it.
fn loaded(read: &Spec, overrides: &Overrides, host: &Host) -> Vec<Finding> {
    let is_sandboxed = !crate::config::turns_sandbox_off(host);
    let has_program =
        |program: &str| host.which(program).is_some() || (is_sandboxed && toolchain_of(program).is_some());
    let settings =
        SpecSettings { baseline: overrides.baseline.unwrap_or(read.settings.baseline), ..read.settings.clone() };
    let mut findings = spec(&settings, &read.workspace(overrides, host), &has_program);
    findings
        .extend(read.warnings.iter().map(|warning| Finding::warning("SPEC-IGNORED", warning, "Correct or remove it.")));
    let mapped = |path| super::validation::unmapped(&Manifest::open(path, host)?, &settings.evaluators);
    if let Some(path) = settings.checks.as_deref()
        && let Err(error) = mapped(path)
    {
        findings.push(Finding::of("SPEC-INVALID", &error));
    }
    findings
}

/// Lints a spec's settings against its workspace. `has_program` says whether a program will be found where the
/// evaluators run.
pub fn spec(spec: &SpecSettings, workspace: &Path, has_program: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let mut findings = files::lint(spec, workspace, has_program);
    findings.extend(commands::lint(spec));
    if spec.baseline == Baseline::Off {
        findings.push(Finding::warning(
            "SPEC-BASELINE-RECOMMENDED",
            "with no baseline, checks that pass already would count as success",
            "Remove `limits.baseline`, or set it to strict.",
        ));
    }
    findings
}
