//! The rules that look at the workspace.

use std::collections::BTreeSet;
use std::path::Path;

use super::Finding;
use crate::checks::evaluator::shell::{self, is_among};
use crate::checks::evaluator::{guard, is_check_script, looks_like_a_test};
use crate::config::spec::{Evaluator, Kind, Script, SpecSettings};
use crate::toolchain::Stack;
use crate::workspace::{Project, ProjectPath};

const MARKERS: &str = ".git Makefile CMakeLists.txt Gemfile pom.xml build.gradle build.gradle.kts composer.json \
    mix.exs deno.json Package.swift wgm.yml src test tests";
const BUILTINS: &str = ": . [ [[ alias builtin case command declare echo eval exit export false for function let local \
    printf pwd read readonly return select set shopt source test trap true type ulimit umask unset wait";
const SOURCES: &str = "c cc cpp cs go java js jsx kt mjs php py rb rs sh swift ts tsx";
const ARTIFACTS: &str = "css csv html json md pdf png sql svg toml txt xml yaml yml";
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

/// Reports a workspace, program or file that is missing, and required files that no check looks at.
pub(super) fn lint(spec: &SpecSettings, workspace: &Path, has_program: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let Ok(project) = Project::open(workspace) else {
        let message = format!("the workspace {} does not exist", workspace.display());
        return vec![Finding::error("SPEC-WORKDIR-MISSING", message, "Correct `workspace.dir`, or create the folder.")];
    };
    let mut findings = Vec::new();
    let is_marker = |name: &std::ffi::OsString| {
        is_among(&name.to_string_lossy(), MARKERS) || ProjectPath::new(name).is_some_and(|it| Stack::is_marker(&it))
    };
    if !project.entries(None).iter().any(|(name, _)| is_marker(name)) {
        findings.push(Finding::warning(
            "SPEC-WORKDIR-NOT-PROJECT",
            format!("{} has no repository, manifest, sources or tests", workspace.display()),
            "Check `workspace.dir`, unless the agent is to start from nothing.",
        ));
    }
    for evaluator @ Evaluator { name, line, script, .. } in &spec.evaluators {
        if let Some(program) = script.as_ref().and_then(first_program).filter(|program| !has_program(program)) {
            let hint = "Install it, or add it to the sandbox with `sandbox.packages` in wgm.yml.";
            let message = format!("`{name}` runs `{program}`, which is not installed");
            findings.push(Finding::error("SPEC-EVAL-BINARY-MISSING", message, hint).at(*line));
        }
        for path in missing(evaluator, &spec.requirements, workspace) {
            let hint = "Correct the path. If the agent is to write it, name it in the requirements.";
            let message = format!("`{name}` needs {path}, which is not in the workspace");
            findings.push(Finding::error("SPEC-EVAL-FILE-MISSING", message, hint).at(*line));
        }
    }
    findings.extend(unverified(spec, &project).into_iter().map(|file| {
        let message = format!("the requirements name {file}, and no check looks at it");
        Finding::warning(
            "SPEC-REQ-UNVERIFIED-ARTIFACT",
            message,
            "Add an evaluator for it, or it may never be written.",
        )
    }));
    findings
}

/// Returns the first program that a script runs, if that must be on `PATH`. Later commands are not looked at, since
/// they may run something that an earlier one installs or builds.
pub fn first_program(script: &Script) -> Option<String> {
    let first = shell::of_script(script).into_iter().next()?;
    if first.assignments.iter().any(|it| it.starts_with("PATH=")) {
        return None;
    }
    let program = first.words.into_iter().find(|word| !is_among(word, "! { if while until time exec"))?;
    let is_name = program.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c));
    let is_function =
        script.command.contains(&format!("{program}()")) || script.command.contains(&format!("{program} ()"));
    let is_arithmetic = script.command.trim_start().starts_with("((");
    if !is_name || is_function || is_arithmetic || is_among(&program, BUILTINS) || script.env.contains_key("PATH") {
        return None;
    }
    Some(program)
}

/// Returns the paths that an evaluator needs, that do not exist, and that the requirements do not name.
fn missing(evaluator: &Evaluator, requirements: &str, workspace: &Path) -> BTreeSet<String> {
    let mut needed = Vec::from_iter(evaluator.guard.iter().map(std::path::PathBuf::from));
    let commands = evaluator.script.iter().flat_map(shell::of_script);
    let mut written = Vec::new();
    let mut made = Vec::new();
    for (place, command) in commands.enumerate() {
        let script =
            command.script().filter(|file| file.contains(['.', '/']) && (place == 0 || is_check_script(file.as_ref())));
        let is_test_file = |word: &&str| Path::new(word).extension().is_some() && looks_like_a_test(word.as_ref());
        let files = script.into_iter().chain(command.operands().filter(is_test_file));
        let files = files
            .map(|file| file.split("::").next().unwrap_or(file))
            .filter(|file| !written.iter().any(|it| it == file));
        needed.extend(files.map(|file| command.folder.join(file)).chain([command.folder.clone()]));
        if command.program() == "mkdir" {
            made.extend(command.operands().map(|it| command.folder.join(it)));
        }
        written.extend(command.outputs);
    }
    needed.retain(|path| !made.contains(path));
    let is_missing = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or(path);
        !path.contains(['*', '?', '$', ' ', '(', '~', '='])
            && !path.ends_with("...")
            && !workspace.join(path).exists()
            && !requirements.contains(name)
    };
    needed.iter().map(|path| path.to_string_lossy().into_owned()).filter(is_missing).collect()
}

/// Returns the files that the requirements name and no check mentions. Tests reach source files through imports, so
/// those count only where there are no tests.
fn unverified(spec: &SpecSettings, project: &Project) -> BTreeSet<String> {
    let sealed =
        guard::seal(spec, &[], project).into_iter().filter(|seal| seal.guard != crate::journal::spec::Guard::Spec);
    let tests = sealed.filter_map(|seal| project.read_text(&ProjectPath::new(&seal.path)?, MAX_SEARCHED_BYTES).ok()?);
    let mut texts = Vec::from_iter(tests);
    let has_tests = !texts.is_empty() || spec.evaluators.iter().any(|evaluator| !evaluator.guard.is_empty());
    texts.extend(spec.scripts().map(|script| script.command.clone()));
    texts.extend(spec.evaluators.iter().filter_map(|evaluator| match &evaluator.kind {
        Kind::Experiment(options) => options.file.as_ref().map(ToString::to_string),
        Kind::Command(_) => None,
    }));
    let words = spec.requirements.split(|c: char| !(c.is_alphanumeric() || "./_-".contains(c)));
    let is_unverified = |word: &&str| {
        let name = word.rsplit('/').next().unwrap_or(word);
        let extension =
            name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or("", |(_, extension)| extension);
        let counts =
            is_among(extension, ARTIFACTS) || (!has_tests && is_among(extension, SOURCES) && name != "Node.js");
        counts && !word.starts_with('/') && !texts.iter().any(|text| text.contains(name))
    };
    words.map(|word| word.trim_end_matches('.')).filter(is_unverified).map(Into::into).collect()
}
