//! Turns a project with a feature_list.json into one with a graph.

use jiff::Timestamp;

use super::{CONFIG_FILE, keys};
use crate::config::Document;
use crate::error::{Error, Result};
use crate::journal::Mode;
use crate::plan::graph::{Graph, MAX_BYTES, read_text};
use crate::workspace::{Project, ProjectPath};

const LIST: &str = "feature_list.json";
/// The loop that the list was written for.
const SCRIPTS: [&str; 5] =
    ["ralph.sh", "init.sh", "scripts/dev-up.sh", "scripts/dev-down.sh", "scripts/dev-cleanup.sh"];
const DEFAULT_CONFIG: &str = r#"{
  "version": 2,
  "specDir": "specs/phase1",
  "gates": {
    "typecheck": { "command": "npx tsc --noEmit" },
    "test": { "command": "npm test", "baselineRelative": true }
  }
}
"#;

/// Converts feature_list.json to a graph, moves the old loop's scripts aside, and returns a sentence for each step. It
/// overwrites nothing, and writes nothing when the list has a fault.
pub fn migrate(project: &Project, now: Timestamp) -> Result<Vec<String>> {
    let (graph, _) = keys::read(project, Mode::Build)?;
    let places = [graph.in_spec_dir(LIST), ProjectPath::fixed(LIST)];
    let found = places.iter().find_map(|path| Some((path, read_text(project, path, MAX_BYTES).transpose()?)));
    let (list, text) = found.ok_or_else(|| {
        Error::config(format!("there is no {} and no {LIST} to migrate", places[0]))
            .hint(format!("If the list is in another folder, name that as specDir in {CONFIG_FILE}."))
    })?;
    let converted = Graph::from_list(&list.to_string(), &text?, now)?;

    let scripts = SCRIPTS.map(ProjectPath::fixed).into_iter().filter(|script| project.exists(script));
    // Each move is a destination and its source.
    let mut moves = Vec::new();
    for script in scripts {
        if let Some(legacy) = ProjectPath::fixed(".ralph/legacy").join(&script) {
            moves.push((legacy, script));
        }
    }
    if let Some(backup) = list.join(format!("../{LIST}.v1.bak")) {
        moves.push((backup, list.clone()));
    }
    if let Some(taken) = moves.iter().map(|(to, _)| to).chain([&graph.file]).find(|path| project.exists(path)) {
        return Err(Error::config(format!("{taken} already exists")).hint("Move it away if you mean to migrate again."));
    }

    let tally = converted.tally();
    project.write(&graph.file, converted.to_text())?;
    let mut steps =
        vec![format!("Wrote {}, with {} of {} features verified.", graph.file, tally.verified, tally.total)];
    for (to, from) in moves {
        project.rename(&from, &to)?;
        steps.push(format!("Moved {from} to {to}."));
    }
    let [config, ignore] = [CONFIG_FILE, ".gitignore"].map(ProjectPath::fixed);
    if !project.exists(&config) {
        project.write(&config, DEFAULT_CONFIG)?;
        steps.push(format!("Wrote {config}."));
    }
    let rules = project.read_text(&ignore, Document::MAX_BYTES)?.unwrap_or_default();
    if !rules.lines().any(|rule| rule.trim().trim_matches('/') == ".ralph") {
        project.append(&ignore, if rules.is_empty() || rules.ends_with('\n') { ".ralph/\n" } else { "\n.ralph/\n" })?;
        steps.push(format!("Added .ralph/ to {ignore}."));
    }
    Ok(steps)
}
