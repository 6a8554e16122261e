//! A spec's evaluators, as they are configured. `checks::evaluator` judges what they print.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use regex::{Regex, RegexBuilder};

use crate::config::fields::{Field, Keys};
use crate::config::scalar::{Command, VarName};
use crate::workspace::ProjectPath;

const FEEDBACK_CHARS: usize = 3000;

#[derive(Clone, Debug)]
pub struct Evaluator {
    pub name: String,
    /// Where the spec lists it.
    pub line: u64,
    /// Paths or globs, relative to the workspace.
    pub guard: Vec<String>,
    /// `None` when it only reads a file.
    pub script: Option<Script>,
    pub kind: Kind,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// Bash.
    pub command: String,
    /// Relative to the workspace, and empty for the workspace itself.
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Command(CommandOptions),
    Experiment(ExperimentOptions),
}

#[derive(Clone, Debug)]
pub struct CommandOptions {
    pub exit_code: u8,
    pub feedback_chars: usize,
    pub score: Option<Regex>,
    pub bounds: Bounds,
}

#[derive(Clone, Debug)]
pub struct ExperimentOptions {
    /// Keys and indexes, joined by dots.
    pub metric: String,
    /// Read when there is no command.
    pub file: Option<ProjectPath>,
    pub baseline: Option<f64>,
    pub higher_is_better: bool,
    pub min_delta: f64,
    pub bounds: Bounds,
}

/// Inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub min: Option<f64>,
    pub max: Option<f64>,
}

impl Bounds {
    pub(super) fn read(keys: &Keys, [low, high]: [&'static str; 2]) -> Self {
        let (field, min) = (keys.get(high), keys.get(low).number());
        let max = field.number();
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            field.fault(format!("`{high}` is below `{low}`, so no value can pass"));
        }
        Self { min, max }
    }

    pub fn are_set(self) -> bool {
        self != Self::default()
    }

    /// Such as "is below 0.9".
    pub fn miss(self, value: f64) -> Option<String> {
        let below = self.min.filter(|min| value < *min).map(|min| format!("is below {min}"));
        below.or_else(|| self.max.filter(|max| value > *max).map(|max| format!("is above {max}")))
    }
}

type Read = fn(&Keys) -> (Option<Script>, Kind);

const KINDS: [(&str, Read); 2] = [("command", command), ("experiment", experiment)];

/// Each evaluator's name, even of one that has a fault, and the evaluators.
pub(super) fn read_all(list: Field) -> (Vec<String>, Vec<Evaluator>) {
    let (names, evaluators): (Vec<_>, Vec<_>) = list.items().into_iter().map(read).unzip();
    (names, evaluators.into_iter().flatten().collect())
}

fn read(item: Field) -> (String, Option<Evaluator>) {
    item.keys(|keys| {
        let uses = keys.get("uses").required().one_of(&KINDS.map(|kind| (kind.0, kind)));
        let name = keys.get("as").filled().or(uses.map(|(name, _)| name.into())).unwrap_or_default();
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

pub(super) fn variables(field: Field) -> BTreeMap<String, String> {
    let variable = |(name, value): (&str, Field)| {
        let name = name.parse::<VarName>().map_err(|why| value.fault(why)).ok();
        name.map(|name| name.0).zip(value.text())
    };
    field.entries().filter_map(variable).collect()
}

fn script(keys: &Keys, command: Field) -> Option<Script> {
    let (cwd, env) = (keys.get("cwd").text().unwrap_or_default(), variables(keys.get("env")));
    let cwd = PathBuf::from_iter(std::path::Path::new(&cwd).components().filter(|part| part.as_os_str() != "."));
    let timeout = keys.get("timeoutMs").milliseconds();
    Some(Script { command: command.parse::<Command>()?.0.trim_end().to_owned(), cwd, env, timeout })
}

fn command(keys: &Keys) -> (Option<Script>, Kind) {
    let (pattern, bounds) = (keys.get("scoreRegex"), Bounds::read(keys, ["scoreGte", "scoreLte"]));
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
    let (command, file) = (keys.get("command"), keys.get("metricsFile"));
    if !command.is_given() && !file.is_given() {
        command.fault("an experiment needs a `command` or a `metricsFile`");
    }
    let options = ExperimentOptions {
        metric: keys.get("metric").required().filled().unwrap_or_default(),
        file: file.check("a relative path inside the workspace", |text| ProjectPath::new(text)),
        baseline: keys.get("baseline").number(),
        higher_is_better: keys.get("direction").one_of(&[("increase", true), ("decrease", false)]).unwrap_or(true),
        min_delta: keys.get("minDelta").number().unwrap_or(0.0),
        bounds: Bounds::read(keys, ["minValue", "maxValue"]),
    };
    (script(keys, command), Kind::Experiment(options))
}
