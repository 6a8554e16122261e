//! What a validation rests on: its files, and that its checks are the spec's own.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::config::spec::{Evaluator, Kind, Manifest, ManifestCheck};
use crate::error::{Context, Error, Result};

/// Each fixture is copied once for every check.
const MAX_FILES: usize = 50_000;
const MAX_FILE_BYTES: u64 = 256 << 20;

/// Returns the SHA-256 of the manifest and of each file of its fixtures, by its path from the manifest's folder.
pub fn hashes(manifest: &Manifest) -> Result<BTreeMap<String, String>> {
    let folder = manifest.file.parent().unwrap_or(&manifest.file);
    let mut hashes = BTreeMap::new();
    let walks = manifest.fixtures().chain([&manifest.file]).map(ignore::WalkBuilder::new);
    for entry in walks.flat_map(|mut walk| walk.standard_filters(false).build()) {
        let entry = entry.context(|| "cannot list a fixture")?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).display().to_string();
        let found = entry.metadata().context(|| format!("cannot read {name}"))?;
        if found.is_dir() {
            continue;
        } else if !found.is_file() && entry.depth() > 0 {
            return Err(Error::config(format!(
                "{name} is a symlink or a special file, so a copy would not be the same"
            ))
            .hint("Put an ordinary file in its place."));
        } else if found.len() > MAX_FILE_BYTES || hashes.len() == MAX_FILES {
            return Err(Error::config(format!("the fixtures are too large, at {name}"))
                .hint(format!("The limits are {MAX_FILES} files, of {} MB each.", MAX_FILE_BYTES >> 20)));
        }
        let hash = Sha256::digest(std::fs::read(entry.path()).context(|| format!("cannot read {name}"))?);
        hashes.insert(name, hash.iter().map(|byte| format!("{byte:02x}")).collect());
    }
    Ok(hashes)
}

/// Returns the names of the evaluators that no check stands for. A check that is not exactly one evaluator is an error,
/// since validating it would prove nothing about the loop.
pub fn unmapped(manifest: &Manifest, evaluators: &[Evaluator]) -> Result<Vec<String>> {
    let fault = |check: &ManifestCheck| {
        let why = match Vec::from_iter(evaluators.iter().filter(|evaluator| evaluator.name == check.id))[..] {
            [evaluator] => difference(check, evaluator)?,
            _ => "is not the name of exactly one evaluator",
        };
        Some(format!("the check `{}` {why}", check.id))
    };
    let faults = Vec::from_iter(manifest.checks.iter().filter_map(fault));
    if !faults.is_empty() {
        return Err(Error::config(faults.join("; ")).hint("Make the evaluators and the manifest's checks agree."));
    }
    let names = evaluators.iter().map(|evaluator| evaluator.name.clone());
    Ok(names.filter(|name| manifest.checks.iter().all(|check| check.id != *name)).collect())
}

fn difference(check: &ManifestCheck, evaluator: &Evaluator) -> Option<&'static str> {
    const NO_COMMAND: &str = "names an evaluator that is no `command`";
    let Kind::Command(options) = &evaluator.kind else { return Some(NO_COMMAND) };
    let Some(script) = &evaluator.script else { return Some(NO_COMMAND) };
    let differences = [
        (script.command != check.script.command, "has another `command` than its evaluator"),
        (script.timeout != check.script.timeout, "needs the same `timeoutMs` to be given on its evaluator"),
        (*script != check.script, "names an evaluator with a `cwd` or an `env`"),
        (options.exit_code != 0 || options.score.is_some(), "names an evaluator with a score or an `expectExitCode`"),
    ];
    differences.into_iter().find(|(differs, _)| *differs).map(|(_, why)| why)
}
