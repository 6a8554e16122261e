//! A feature and its verdict, as one row of an evaluation set.

use serde::Serialize;

use super::{Feature, Graph};
use crate::error::{Context, Result};
use crate::journal::StepResult;
use crate::journal::graph::{Status, Verifier};

#[derive(Serialize)]
struct Row<'a> {
    feature_id: &'a str,
    description: &'a str,
    steps: &'a [String],
    status: Status,
    verdict: Option<&'a str>,
    #[serde(rename = "stepResults")]
    step_results: &'a [StepResult],
    concerns: &'a [String],
    verified_at: Option<&'a str>,
    verifier: Option<&'a Verifier>,
}

impl Graph {
    /// Returns one line of JSON for each feature, in the file's order.
    pub fn eval_rows(&self) -> Result<String> {
        let line = |feature: &Feature| serde_json::to_string(&feature.eval_row()).map(|row| row + "\n");
        self.features().map(line).collect::<Result<_, _>>().context(|| "cannot describe a feature")
    }
}

impl Feature {
    fn eval_row(&self) -> Row<'_> {
        let record = self.state.verification.as_ref();
        Row {
            feature_id: &self.id,
            description: &self.description,
            steps: &self.steps,
            status: self.state.status,
            verdict: record.map(|record| &*record.verdict),
            step_results: record.map_or(&[], |record| &record.step_results),
            concerns: record.map_or(&[], |record| &record.concerns),
            verified_at: record.map(|record| &*record.at),
            verifier: record.and_then(|record| record.verifier.as_ref()),
        }
    }
}
