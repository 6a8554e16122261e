//! Finds the holdouts of a project that does not name their folder.
//!
//! A folder that is not chosen is neither played nor hidden, so the choice goes by what a file seems meant to be, and
//! not by whether it is valid. Loading the folder then reports what is wrong with the file.

use std::collections::VecDeque;

use super::Document;
use crate::workspace::{Project, ProjectPath};

/// Lists the folders that are looked in, in order. The first may be the project's own, and hold something else
/// entirely.
pub(super) const DEFAULT_SCENARIOS: [&str; 2] = ["scenarios", ".wgm/scenarios"];
const MAX_ENTRIES: usize = 10_000;
const STEP_KINDS: [&str; 4] = ["action", "request", "run", "keys"];

/// Lists the default folders that hold something which is meant as a scenario.
pub(super) fn with_scenarios(project: &Project) -> Vec<ProjectPath> {
    let [shared, own] = DEFAULT_SCENARIOS.map(ProjectPath::fixed);
    let mut found = Vec::new();
    if files(project, &shared).any(|file| is_scenario(project, &file)) {
        found.push(shared);
    }
    if files(project, &own).any(|file| is_yaml(&file) || is_scenario(project, &file)) {
        found.push(own);
    }
    found
}

/// Returns whether a folder has a YAML file at any depth, among its first [`MAX_ENTRIES`] entries.
pub(super) fn has_yaml(project: &Project, folder: &ProjectPath) -> bool {
    files(project, folder).any(|file| is_yaml(&file))
}

fn files(project: &Project, folder: &ProjectPath) -> impl Iterator<Item = ProjectPath> {
    let mut queue = VecDeque::from([folder.clone()]);
    let entries = std::iter::from_fn(move || {
        let path = queue.pop_front()?;
        if project.is_dir(&path) {
            queue.extend(project.list(&path).unwrap_or_default());
        }
        Some(path)
    });
    entries.take(MAX_ENTRIES).skip(1).filter(|path| !project.is_dir(path))
}

fn extension(file: &ProjectPath) -> String {
    file.as_path().extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_yaml(file: &ProjectPath) -> bool {
    matches!(&*extension(file), "yaml" | "yml")
}

fn is_scenario(project: &Project, file: &ProjectPath) -> bool {
    let is_misnamed = matches!(&*extension(file), "" | "txt" | "json" | "yam" | "ymal" | "yalm");
    if !is_yaml(file) && !is_misnamed {
        return false;
    }
    let Ok(bytes) = project.read(file, Document::MAX_BYTES) else { return is_yaml(file) };
    let entries = entries(&bytes.unwrap_or_default());
    let has = |wanted: &str| entries.iter().any(|entry| entry.key == wanted);
    let has_a_step = has("expect") && STEP_KINDS.into_iter().any(has);
    if is_misnamed {
        return has("steps") && has_a_step;
    }
    has("steps") || has_a_step || entries.iter().any(|entry| entry.may_be_list && is_slip_for_steps(&entry.key))
}

struct Entry {
    /// In lower case, and without quotes.
    key: String,
    may_be_list: bool,
}

/// Each `key: value` of a text, whatever its syntax errors and line ends. Dropping every byte that is not ASCII, and
/// every NUL, reads the keys of UTF-16 and UTF-32 too.
fn entries(bytes: &[u8]) -> Vec<Entry> {
    let ascii = bytes.iter().filter(|byte| byte.is_ascii() && **byte != 0);
    let text: String = ascii.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    let entry = |(key, value): (&str, &str)| Entry {
        key: key.trim_matches([' ', '\t', '-', '?', '[', '"', '\'']).to_owned(),
        may_be_list: value.trim().is_empty() || value.trim_start().starts_with(['[', '#']),
    };
    let pieces = text.split(['\n', '\r', '{', ',']);
    pieces.filter_map(|piece| piece.split_once(':')).map(entry).collect()
}

/// Whether a letter is missing, added or swapped with the next. One that is replaced makes other words, such as `stops`.
fn is_slip_for_steps(key: &str) -> bool {
    let is_replacement = strsim::hamming(key, "steps") == Ok(1);
    key.len() <= "steps".len() + 1 && strsim::osa_distance(key, "steps") == 1 && !is_replacement
}
