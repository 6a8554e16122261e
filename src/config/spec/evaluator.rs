//! A spec's evaluators, as they are configured. `checks::evaluator` judges what they print.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use crate::config::fields::{Field, Keys};
use crate::config::scalar::{Command, VarName};
use crate::workspace::ProjectPath;

const FEEDBACK_CHARS: usize = 3000;

/// Describes one check that judges the work of a loop spec.
#[derive(Clone, Debug)]
pub struct Evaluator {
    pub name: String,
    /// Gives the line at which the spec lists the evaluator.
    pub line: u64,
    /// Lists the paths or globs, relative to the workspace, that are guarded against the agent's changes.
    pub guard: Vec<String>,
    /// Holds the command to run. It is `None` when the evaluator only reads a file.
    pub script: Option<Script>,
    pub kind: Kind,
}

/// Describes a check's command, and how to run it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// Holds the bash text.
    pub command: String,
    /// Names the folder to run in. It is relative to the workspace, and empty for the workspace itself.
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}

/// Says how an evaluator's result is judged.
#[derive(Clone, Debug)]
pub enum Kind {
    /// The exit status decides, with a score in the output if there is one.
    Command(CommandOptions),
    /// A metric is compared with its bounds and its baseline.
    Experiment(ExperimentOptions),
}

/// Holds the options of a `command` evaluator.
#[derive(Clone, Debug)]
pub struct CommandOptions {
    /// Gives the exit status that passes.
    pub exit_code: u8,
    /// Limits how much of the end of a failure's output is kept as feedback.
    pub feedback_chars: usize,
    /// Finds the score in the output. It has a group around the number.
    pub score: Option<Regex>,
    /// Limits the scores that pass.
    pub bounds: Bounds,
}

/// Holds the options of an `experiment` evaluator.
#[derive(Clone, Debug)]
pub struct ExperimentOptions {
    /// Holds the path to the metric, as keys and indexes joined by dots.
    pub metric: String,
    /// Names the file of metrics, which is read when there is no command.
    pub file: Option<ProjectPath>,
    /// Holds the value that the metric is compared with.
    pub baseline: Option<f64>,
    pub higher_is_better: bool,
    /// Says by how much the metric must beat `baseline`.
    pub min_delta: f64,
    pub bounds: Bounds,
}

/// Holds the inclusive range in which a value passes. Either end may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Bounds {
    /// Reads the two keys of these names, and records a fault if no value could pass.
    pub(super) fn read(keys: &Keys, [low, high]: [&'static str; 2]) -> Self {
        let field = keys.get(high);
        let min = keys.get(low).number();
        let max = field.number();
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            field.fault(format!("`{high}` is below `{low}`, so no value can pass"));
        }
        Self { min, max }
    }

    /// Returns whether either end is set.
    pub fn are_set(self) -> bool {
        self != Self::default()
    }

    /// Says how a value misses the range, as in "is below 0.9". It is `None` for a value that passes.
    pub fn miss(self, value: f64) -> Option<String> {
        if let Some(min) = self.min
            && value < min
        {
            return Some(format!("is below {min}"));
        }
        if let Some(max) = self.max
            && value > max
        {
            return Some(format!("is above {max}"));
        }
        None
    }
}

type Read = fn(&Keys) -> (Option<Script>, Kind);

const KINDS: [(&str, Read); 2] = [("command", command), ("experiment", experiment)];

/// Reads a list of evaluators. It returns every name, even of one that has a fault, and then the evaluators.
pub(super) fn read_all(list: Field) -> (Vec<String>, Vec<Evaluator>) {
    let (names, evaluators): (Vec<_>, Vec<_>) = list.items().into_iter().map(read).unzip();
    (names, evaluators.into_iter().flatten().collect())
}

fn read(item: Field) -> (String, Option<Evaluator>) {
    item.keys(|keys| {
        let uses = keys.get("uses").required().one_of(&KINDS.map(|kind| (kind.0, kind)));
        let name = keys.get("as").non_blank_text().or(uses.map(|(name, _)| name.into())).unwrap_or_default();
        let guard = keys.get("guard").items().into_iter().filter_map(guarded).collect();
        let Some((_, read)) = uses else {
            keys.accept_all();
            return (name, None);
        };
        let (script, kind) = keys.section("options", read);
        (name.clone(), Some(Evaluator { name, line: item.line(), guard, script, kind }))
    })
}

fn guarded(item: Field) -> Option<String> {
    item.check("a path or a glob below the workspace, such as tests", |text| {
        let path = text.trim().trim_end_matches("/**/*").trim_end_matches("/**").trim_end_matches('/');
        let path = path.trim_start_matches("./");
        let is_glob = path.contains(['*', '?']);
        let compiles = || globset::Glob::new(path).and_then(|glob| globset::GlobSet::new([glob])).is_ok();
        let is_sound = !is_glob || (compiles() && ProjectPath::new(path).is_some());
        (is_sound && !["", ".", "..", "**", "*"].contains(&path)).then(|| path.to_owned())
    })
}

/// Reads an `env` mapping, and records a fault for each bad name.
pub(super) fn variables(field: Field) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in field.entries() {
        let name = name.parse::<VarName>();
        if let Err(why) = &name {
            value.fault(why);
        }
        // The value is read even under a bad name, so that its own fault is found too.
        let text = value.text();
        if let Ok(name) = name
            && let Some(text) = text
        {
            variables.insert(name.0, text);
        }
    }
    variables
}

fn script(keys: &Keys, command: Field) -> Option<Script> {
    let cwd = keys.get("cwd").text().unwrap_or_default();
    let env = variables(keys.get("env"));
    let cwd = PathBuf::from_iter(std::path::Path::new(&cwd).components().filter(|part| part.as_os_str() != "."));
    let timeout = keys.get("timeoutMs").milliseconds();
    Some(Script { command: command.parse::<Command>()?.0.trim_end().to_owned(), cwd, env, timeout })
}

fn command(keys: &Keys) -> (Option<Script>, Kind) {
    let pattern = keys.get("scoreRegex");
    let bounds = Bounds::read(keys, ["scoreGte", "scoreLte"]);
    if bounds.are_set() && !pattern.is_given() {
        pattern.fault("`scoreGte` and `scoreLte` need a `scoreRegex`");
    }
    let options = CommandOptions {
        exit_code: keys.get("expectExitCode").check("a status from 0 to 255", |text| text.parse().ok()).unwrap_or(0),
        feedback_chars: keys.get("feedbackChars").positive().map_or(FEEDBACK_CHARS, |count| count.get() as usize),
        score: regex(pattern),
        bounds,
    };
    (script(keys, keys.get("command").required()), Kind::Command(options))
}

fn regex(field: Field) -> Option<Regex> {
    match RegexBuilder::new(&field.text()?).multi_line(true).crlf(true).build() {
        Ok(regex) if regex.captures_len() > 1 => return Some(regex),
        Ok(_) => field.fault("`scoreRegex` needs a group around the number, as in `score: ([0-9.]+)`"),
        Err(error) => field.fault(format!("`scoreRegex`: {}", error.to_string().lines().last().unwrap_or_default())),
    }
    None
}

fn experiment(keys: &Keys) -> (Option<Script>, Kind) {
    let command = keys.get("command");
    let file = keys.get("metricsFile");
    if !command.is_given() && !file.is_given() {
        command.fault("an experiment needs a `command` or a `metricsFile`");
    }
    let options = ExperimentOptions {
        metric: keys.get("metric").required().non_blank_text().unwrap_or_default(),
        file: file.check("a relative path inside the workspace", |text| ProjectPath::new(text)),
        baseline: keys.get("baseline").number(),
        higher_is_better: keys.get("direction").one_of(&[("increase", true), ("decrease", false)]).unwrap_or(true),
        min_delta: keys.get("minDelta").number().unwrap_or(0.0),
        bounds: Bounds::read(keys, ["minValue", "maxValue"]),
    };
    (script(keys, command), Kind::Experiment(options))
}
