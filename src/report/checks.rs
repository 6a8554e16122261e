//! Gates, evaluators, the verifier and the holdouts in one form, and how each stands after a run.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::journal::{Check, Scoring, Verdict, Verification};

/// One result of a gate, an evaluator, the verifier or the holdouts.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub name: String,
    pub r#type: &'static str,
    pub passed: bool,
    /// Whether it has not passed only because part of it was not run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// Whether the check gave an answer at all. One that is broken or inconclusive did not.
    pub ok: bool,
    /// Why it did not pass, in a few words.
    pub failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    pub feedback: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub duration_ms: u64,
}

impl From<Check> for Evaluation {
    fn from(check: Check) -> Self {
        use crate::journal::CheckKind::*;
        let Check { name, kind, failure, duration_ms, broken, score, failing, new_failures, output, .. } = check;
        Self {
            name,
            r#type: match kind {
                Gate => "gate",
                Size => "size",
                Command => "command",
                Experiment => "experiment",
                Validation => "validation",
            },
            passed: failure.is_none(),
            incomplete: false,
            ok: !broken,
            score,
            feedback: if output.trim().is_empty() { failure.clone().unwrap_or_default() } else { output },
            details: failing.map(|failing| json!({ "failing": failing, "newFailures": new_failures })),
            error: if broken { failure.clone() } else { None },
            failure,
            duration_ms,
        }
    }
}

impl From<Verification> for Evaluation {
    fn from(verification: Verification) -> Self {
        let Verification { task, verdict, steps, concerns, notes, adapter, model, duration_ms } = verification;
        let failed = steps.iter().filter(|step| !step.ok).map(|step| match &step.evidence {
            Some(evidence) => format!("Failed: {}: {evidence}", step.step),
            None => format!("Failed: {}", step.step),
        });
        let feedback: Vec<_> = failed.chain(concerns.iter().cloned()).chain(notes).collect();
        let failure = match verdict {
            Verdict::Pass => None,
            Verdict::Fail => Some("rejected the work".to_owned()),
            Verdict::Inconclusive => Some("was inconclusive".to_owned()),
        };
        Self {
            name: "verifier".to_owned(),
            r#type: "verifier",
            passed: failure.is_none(),
            ok: verdict != Verdict::Inconclusive,
            failure,
            feedback: feedback.join("\n"),
            details: Some(json!({
                "task": task, "verdict": verdict, "steps": steps, "concerns": concerns, "adapter": adapter, "model": model,
            })),
            duration_ms,
            ..Self::default()
        }
    }
}

impl From<&Scoring> for Evaluation {
    fn from(scoring: &Scoring) -> Self {
        let incomplete = scoring.holds && !scoring.converged();
        let failure = if incomplete {
            let total = scoring.scenarios.len() + scoring.not_played;
            Some(format!("{} of {total} scenarios not played on this work", scoring.not_played))
        } else if scoring.holds {
            None
        } else {
            Some(format!("scored {}", scoring.summary()))
        };
        Self {
            name: "holdouts".to_owned(),
            r#type: "holdouts",
            passed: scoring.converged(),
            incomplete,
            ok: true,
            failure,
            score: Some(scoring.score),
            feedback: scoring.failures(),
            details: Some(json!({ "threshold": scoring.threshold, "notPlayed": scoring.not_played })),
            ..Self::default()
        }
    }
}

/// How one check fared over the whole run.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckSummary {
    pub name: String,
    pub r#type: &'static str,
    /// The result before the agent began, or `None` where it was not run then.
    pub before: Option<CheckResult>,
    /// The last result for work that was kept, if there is one.
    pub after: Option<CheckResult>,
    pub runs: u64,
    pub failures: u64,
    pub duration_ms: u64,
}

/// One result of a check, in the short form that a [`CheckSummary`] keeps.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckResult {
    /// The iteration, from 1. A baseline's is 0.
    pub number: u64,
    pub passed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    pub failure: Option<String>,
    pub score: Option<f64>,
    /// For a relative gate, how many tests fail.
    pub failing: Option<u64>,
    /// Whether the work that it checked has been taken out of the project again.
    pub reverted: bool,
}

/// Builds a [`CheckSummary`] for each check, in the order in which they first ran.
#[derive(Default)]
pub(super) struct CheckSummaries {
    all: IndexMap<(&'static str, String), CheckSummary>,
    /// The results that a revert would bring back, by the check's index in `all`.
    earlier: BTreeMap<usize, Option<CheckResult>>,
}

impl CheckSummaries {
    /// Counts a result from iteration `number`, which is 0 for a baseline.
    pub fn add(&mut self, evaluation: &Evaluation, number: u64) {
        let Evaluation { name, r#type, passed, incomplete, failure, score, details, duration_ms, .. } = evaluation;
        let result = CheckResult {
            number,
            passed: *passed,
            incomplete: *incomplete,
            failure: failure.clone(),
            // The score of a part must not stand for the whole.
            score: if *incomplete { None } else { *score },
            failing: details.as_ref().and_then(|details| details["failing"].as_u64()),
            reverted: false,
        };
        let entry = self.all.entry((r#type, name.clone()));
        let index = entry.index();
        let summary = entry.or_insert_with(|| CheckSummary { name: name.clone(), r#type, ..CheckSummary::default() });
        summary.duration_ms += duration_ms;
        if number == 0 {
            summary.before = Some(result);
        } else {
            summary.runs += 1;
            summary.failures += u64::from(!passed && !incomplete);
            let previous = summary.after.replace(result);
            self.earlier.entry(index).or_insert(previous);
        }
    }

    /// Notes that the work checked so far stays in the project, so that no revert goes back past it.
    pub fn keep(&mut self) {
        self.earlier.clear();
    }

    /// Brings back each check's result for the last work that was kept. A check with none keeps its latest, marked as
    /// reverted.
    pub fn revert(&mut self) {
        for (index, earlier) in std::mem::take(&mut self.earlier) {
            let after = &mut self.all[index].after;
            let discarded = after.take().map(|result| CheckResult { reverted: true, ..result });
            *after = earlier.filter(|result| !result.reverted).or(discarded);
        }
    }

    /// Returns the summaries, in the order in which the checks first ran.
    pub fn into_list(self) -> Vec<CheckSummary> {
        self.all.into_values().collect()
    }
}
