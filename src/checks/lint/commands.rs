//! The rules that look at the evaluators' commands alone.

use std::collections::{BTreeMap, BTreeSet};

use super::Finding;
use crate::checks::evaluator::shell::{self, SimpleCommand, is_among};
use crate::config::spec::{Evaluator, Script, SpecSettings};

const WIPES: [&str; 12] = [
    "db:drop",
    "db:reset",
    "db:schema:load",
    "db:wipe",
    "migrate:fresh",
    "migrate reset",
    "manage.py flush",
    "drop database",
    "drop table",
    "dropdb",
    "flushall",
    "flushdb",
];
const WRITERS: &str = "echo printf touch mkdir";
const READERS: &str = "test [ [[ grep cat ls stat";

/// Warns of commands that wipe data, cannot fail, run in different folders, or compete for a resource.
pub(super) fn lint(spec: &SpecSettings) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut folders = BTreeSet::new();
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for Evaluator { name, line, script, .. } in &spec.evaluators {
        let Some(script) = script else { continue };
        let commands = shell::of_script(script);
        folders.extend(
            commands.iter().map(|it| crate::workspace::ProjectPath::new(&it.folder).map_or(".".into(), String::from)),
        );
        for resource in shared(script, &commands) {
            users.entry(resource).or_default().push(name.as_str());
        }
        if let Some(wipe) = wipe(script, &commands) {
            let message = format!("`{name}` runs `{wipe}`, and nothing says that it is on a test environment");
            let hint = "Select one, as with RAILS_ENV=test in its `env`.";
            findings.push(Finding::warning("SPEC-EVAL-DESTRUCTIVE-ENV", message, hint).at(*line));
        }
        if let Some(how) = fulfils_itself(script, &commands) {
            let hint = "Check only what the agent's work brings about.";
            findings.push(Finding::warning("SPEC-SMOKE-SELF-FULFILLING", format!("`{name}` {how}"), hint).at(*line));
        }
    }
    if folders.len() > 1 {
        let message = format!("the checks run in different folders: {}", Vec::from_iter(folders).join(", "));
        findings.push(Finding::warning(
            "SPEC-EVAL-CWD-MIXED",
            message,
            "Check that they all look at the same project.",
        ));
    }
    for (resource, names) in users.into_iter().filter(|(_, names)| spec.concurrency > 1 && names.len() > 1) {
        findings.push(Finding::warning(
            "SPEC-EVAL-SHARED-RESOURCE",
            format!("`{}` may run at the same time, and share {resource}", names.join("`, `")),
            "Give each its own, or set `evaluation.concurrency` to 1. Only the sandbox keeps ports and services apart.",
        ));
    }
    findings
}

/// Returns the `NAME=VALUE` settings of a script, from its `env` and from its commands.
fn settings(script: &Script, commands: &[SimpleCommand]) -> Vec<String> {
    let inline =
        commands.iter().flat_map(|it| it.assignments.iter().chain(it.words.iter().filter(|word| word.contains('='))));
    script.env.iter().map(|(name, value)| format!("{name}={value}")).chain(inline.cloned()).collect()
}

/// Returns the first command that would destroy data outside a test environment.
fn wipe(script: &Script, commands: &[SimpleCommand]) -> Option<String> {
    let is_on_tests = settings(script, commands).iter().any(|setting| setting.to_lowercase().contains("test"));
    let wipes = |command: &&SimpleCommand| {
        let text = command.words.join(" ").to_lowercase();
        let is_beyond =
            |path: &str| path.starts_with(['/', '~']) && !path.starts_with("/tmp/") || path.starts_with("$HOME");
        let removes = command.program() == "rm" && command.operands().any(is_beyond);
        removes || (!is_on_tests && !text.contains("test") && WIPES.iter().any(|wipe| text.contains(wipe)))
    };
    commands.iter().find(wipes).map(|command| command.words.join(" "))
}

/// Says how the script passes whatever the agent does, if it does.
fn fulfils_itself(script: &Script, commands: &[SimpleCommand]) -> Option<String> {
    let cannot_fail = commands.iter().all(|it| is_among(it.program(), "true : echo"));
    if cannot_fail && !script.command.contains('$') || script.command.ends_with("|| true") {
        return Some("cannot fail".to_owned());
    }
    let mut made = Vec::new();
    for command in commands {
        if is_among(command.program(), READERS)
            && let Some(file) = command.operands().find(|file| made.contains(file))
        {
            return Some(format!("creates {file}, and then checks for it"));
        }
        // What `echo "$(program)"` writes is the program's.
        if is_among(command.program(), WRITERS) && !command.words.iter().any(|word| word.contains('$')) {
            made.extend(command.outputs.iter().map(String::as_str));
            if is_among(command.program(), "touch mkdir") {
                made.extend(command.operands());
            }
        }
    }
    None
}

/// Returns the ports and databases that a script uses, for which two evaluators could compete.
fn shared(script: &Script, commands: &[SimpleCommand]) -> BTreeSet<String> {
    let settings = settings(script, commands);
    let text = format!("{} {}", script.command, settings.join(" "));
    let leads = ["localhost:", "127.0.0.1:", "PORT=", "--port ", "--port="].into_iter();
    let ports = leads.flat_map(|lead| text.split(lead).skip(1)).filter_map(|rest| {
        let port = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u16>().ok().filter(|port| *port > 0)?;
        Some(format!("port {port}"))
    });
    // The value may hold a password.
    let urls = settings.iter().filter_map(|setting| setting.strip_prefix("DATABASE_URL="));
    let databases = urls.map(|url| format!("the database {}", url.rsplit(['/', '@']).next().unwrap_or(url)));
    let files = commands
        .iter()
        .flat_map(|it| &it.words)
        .filter(|word| [".sqlite3", ".sqlite", ".db"].iter().any(|end| word.ends_with(end)));
    let rails = commands.iter().any(|it| is_among(it.program(), "rails rake rspec")) && !text.contains("DATABASE_URL=");
    let mut resources: BTreeSet<_> = ports.chain(databases).chain(files.cloned()).collect();
    if rails {
        resources.insert("Rails's database".to_owned());
    }
    resources
}
