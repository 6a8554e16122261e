//! The fields of a spec.

use std::path::{Path, PathBuf};

use super::observer::Observer;
use super::{Baseline, Prompts, Spec, SpecSettings, Strictness, TaskType, driver, evaluator, rule};
use crate::config::Document;
use crate::config::fields::{Field, Keys, Node};
use crate::config::scalar::Money;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Cost;

impl Spec {
    /// Reads and checks a spec's file. `path` is as the user gave it.
    pub fn open(path: &Path, host: &Host) -> Result<Self> {
        let (file, text) = read_file(path, host)?;
        let name = path.display().to_string();
        let document = Document::new(&name, &text);
        Self::inline(&document.parse()?, &document, &file)
    }

    /// Reads a spec that is part of `document`, which was read from the absolute path `file`.
    pub fn inline(node: &Node, document: &Document, file: &Path) -> Result<Self> {
        let (spec, warnings) = node.read(document, |root| root.open_keys(|keys| spec(keys, file)))?;
        Ok(Self { warnings, ..spec })
    }
}

/// Reads a file that must exist. It returns the absolute path, with the links of its folders resolved, and the text.
pub(in crate::config) fn read_file(path: &Path, host: &Host) -> Result<(PathBuf, String)> {
    let file = host.cwd.join(path);
    let name = path.display().to_string();
    let text = if file.is_file() { Document::read(&file, &name)? } else { None };
    let text = text.ok_or_else(|| Error::config(format!("there is no file {name}")).hint("Check the path."))?;
    Ok((resolved(file.parent().unwrap_or(&file)).join(file.file_name().unwrap_or_default()), text))
}

/// Returns the folder that a file in `folder` may use without approval: the one in which wgm was started if the file is
/// in it, or else its own. A home directory is nobody's project.
pub(in crate::config) fn project_around<'a>(folder: &'a Path, host: &'a Host) -> Option<&'a Path> {
    let home = resolved(&host.home);
    let candidates = [&host.invocation.folder, folder];
    candidates.into_iter().find(|candidate| folder.starts_with(candidate) && !home.starts_with(candidate))
}

/// Returns where an absolute path leads. The part of it that does not exist yet is taken as written.
pub(super) fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, part| {
        if part == std::path::Component::ParentDir {
            so_far.pop();
            return so_far;
        }
        so_far.push(part);
        // No system has a longer path, and asking about each part of one would take minutes.
        if so_far.as_os_str().len() > 4096 { so_far } else { so_far.canonicalize().unwrap_or(so_far) }
    })
}

/// Records a fault if a `version` is given and is not 1.
pub(in crate::config) fn version(field: Field) {
    field.one_of(&[("1", ())]);
}

fn spec(keys: &Keys, file: &Path) -> Spec {
    let folder = file.parent().unwrap_or(file);
    version(keys.get("version"));
    let (names, evaluators) = evaluator::read_all(keys.get("evaluators"));
    let agent = keys.get("driver").required().keys(driver::read);
    let mut settings = SpecSettings {
        name: keys.get("name").required().non_blank_text().unwrap_or_default(),
        file: file.to_owned(),
        description: keys.get("description").text(),
        requirements: keys.get("requirements").required().non_blank_text().unwrap_or_default(),
        task: keys.section("task", |task| task_type(task.get("type"))),
        stack: keys.get("stack").keys(stack),
        success: rule::read(keys.get("success"), &names),
        evaluators,
        concurrency: keys.section("evaluation", |it| it.get("concurrency").positive()).map_or(1, |n| n.get() as usize),
        prompts: keys.section("prompts", |prompts| {
            let [system, initial, iteration] =
                ["system", "initial", "iteration"].map(|key| prompts.get(key).non_blank_text());
            Prompts { system, initial, iteration }
        }),
        checks: (keys.get("checkValidation").keys(|it| it.get("manifest").required().non_blank_text()))
            .map(|manifest| folder.join(manifest)),
        ..SpecSettings::default()
    };
    let dir = keys.section("workspace", |workspace| {
        // wgm takes its own snapshots, whatever this says.
        workspace.get("snapshot").one_of(&[("none", ()), ("git", ())]);
        settings.ignore = workspace.get("ignore").texts();
        workspace.get("dir").non_blank_text().unwrap_or_default().into()
    });
    let observers = keys.section("observability", |section| {
        section.get("observers").items().into_iter().filter_map(|item| Observer::read(item, folder)).collect()
    });
    keys.section("limits", |limits| {
        let levels = [("off", Strictness::Off), ("warn", Strictness::Warn), ("error", Strictness::Error)];
        settings.spec_guard = limits.get("specGuard").one_of(&levels).unwrap_or_default();
        settings.evaluator_guard = limits.get("evaluatorGuard").one_of(&levels).unwrap_or_default();
        settings.baseline = limits.get("baseline").parse::<Baseline>().unwrap_or_default();
        settings.iteration_timeout = limits.get("iterationTimeoutMs").milliseconds();
        let above_zero = |text: &str| text.parse::<Money>().ok().filter(|money| money.0 > Cost::ZERO);
        Spec {
            dir,
            base: None,
            agent,
            observers,
            max_iterations: limits.get("maxIterations").positive(),
            max_cost: limits.get("maxCostUsd").check("a number above 0", above_zero),
            max_tokens: limits.get("maxTokens").positive(),
            settings,
            warnings: Vec::new(),
        }
    })
}

fn task_type(field: Field) -> TaskType {
    let Some(written) = field.text() else { return TaskType::default() };
    match &*written.trim().to_lowercase() {
        "function" => TaskType::Function,
        "api" => TaskType::Api,
        "webapp" => TaskType::Webapp,
        "experiment" => TaskType::Experiment,
        "generic" => TaskType::Generic,
        _ => {
            field.warn("wgm has no advice for this type of task, and takes it as `generic`");
            TaskType::Generic
        }
    }
}

fn stack(keys: &Keys) -> Vec<String> {
    let parts = [keys.get("language").required(), keys.get("framework"), keys.get("packageManager")];
    parts.into_iter().filter_map(Field::non_blank_text).collect()
}
