//! A spec's checks as the text that its seal is made from.

use regex::Regex;

use super::{Bounds, CommandOptions, Evaluator, ExperimentOptions, Kind, Rule, Script};
use crate::digest::{Encode, record, variant};

/// Its place in the file and its guards are left out, since they do not change what it checks.
impl Encode for Evaluator {
    fn encode(&self) -> String {
        (&self.name, &self.script, &self.kind).encode()
    }
}

impl Encode for Script {
    fn encode(&self) -> String {
        let Self { command, cwd, env, timeout } = self;
        record("Script", &[("command", command), ("cwd", cwd), ("env", env), ("timeout", timeout)])
    }
}

impl Encode for Kind {
    fn encode(&self) -> String {
        match self {
            Self::Command(options) => variant("Command", options),
            Self::Experiment(options) => variant("Experiment", options),
        }
    }
}

impl Encode for CommandOptions {
    fn encode(&self) -> String {
        let Self { exit_code, feedback_chars, score, bounds } = self;
        record(
            "CommandOptions",
            &[("exit_code", exit_code), ("feedback_chars", feedback_chars), ("score", score), ("bounds", bounds)],
        )
    }
}

impl Encode for Regex {
    fn encode(&self) -> String {
        variant("Regex", self.as_str())
    }
}

impl Encode for ExperimentOptions {
    fn encode(&self) -> String {
        let Self { metric, file, baseline, higher_is_better, min_delta, bounds } = self;
        record(
            "ExperimentOptions",
            &[
                ("metric", metric),
                ("file", file),
                ("baseline", baseline),
                ("higher_is_better", higher_is_better),
                ("min_delta", min_delta),
                ("bounds", bounds),
            ],
        )
    }
}

impl Encode for Bounds {
    fn encode(&self) -> String {
        let Self { min, max } = self;
        record("Bounds", &[("min", min), ("max", max)])
    }
}

impl Encode for Rule {
    fn encode(&self) -> String {
        match self {
            Self::AllPass => "AllPass".to_owned(),
            Self::Pass(names) => variant("Pass", names),
            Self::Score { evaluator, bounds, equals } => {
                record("Score", &[("evaluator", evaluator), ("bounds", bounds), ("equals", equals)])
            }
            Self::All(rules) => variant("All", rules),
            Self::Any(rules) => variant("Any", rules),
            Self::Not(rule) => variant("Not", rule.as_ref()),
        }
    }
}
