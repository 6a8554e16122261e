//! The rules that look at the evaluators' commands alone.

use std::collections::{BTreeMap, BTreeSet};

use super::Finding;
use crate::checks::evaluator::shell::{self, Simple, is_among};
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

pub(super) fn lint(spec: &SpecSettings) -> Vec<Finding> {
    let (mut findings, mut folders, mut users) = (Vec::new(), BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for Evaluator { name, line, script, .. } in &spec.evaluators {
        let Some(script) = script else { continue };
        let commands = shell::of_script(script);
        folders.extend(
            commands.iter().map(|it| crate::workspace::ProjectPath::new(&it.folder).map_or(".".into(), String::from)),
        );
        shared(script, &commands).into_iter().for_each(|resource| users.entry(resource).or_default().push(&**name));
        findings.extend(wipe(script, &commands).map(|wipe| {
            let message = format!("`{name}` runs `{wipe}`, and nothing says that it is on a test environment");
            Finding::warning("SPEC-EVAL-DESTRUCTIVE-ENV", message, "Select one, as with RAILS_ENV=test in its `env`.")
                .at(*line)
        }));
        findings.extend(fulfils_itself(script, &commands).map(|how| {
            let hint = "Check only what the agent's work brings about.";
            Finding::warning("SPEC-SMOKE-SELF-FULFILLING", format!("`{name}` {how}"), hint).at(*line)
        }));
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

fn settings(script: &Script, commands: &[Simple]) -> Vec<String> {
    let inline =
        commands.iter().flat_map(|it| it.assignments.iter().chain(it.words.iter().filter(|word| word.contains('='))));
    script.env.iter().map(|(name, value)| format!("{name}={value}")).chain(inline.cloned()).collect()
}

fn wipe(script: &Script, commands: &[Simple]) -> Option<String> {
    let is_on_tests = settings(script, commands).iter().any(|setting| setting.to_lowercase().contains("test"));
    let wipes = |command: &&Simple| {
        let text = command.words.join(" ").to_lowercase();
        let is_beyond =
            |path: &str| path.starts_with(['/', '~']) && !path.starts_with("/tmp/") || path.starts_with("$HOME");
        let removes = command.program() == "rm" && command.operands().any(is_beyond);
        removes || (!is_on_tests && !text.contains("test") && WIPES.iter().any(|wipe| text.contains(wipe)))
    };
    commands.iter().find(wipes).map(|command| command.words.join(" "))
}

fn fulfils_itself(script: &Script, commands: &[Simple]) -> Option<String> {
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
            made.extend(command.operands().filter(|_| is_among(command.program(), "touch mkdir")));
        }
    }
    None
}

fn shared(script: &Script, commands: &[Simple]) -> BTreeSet<String> {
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
    ports.chain(databases).chain(files.cloned()).chain(rails.then(|| "Rails's database".to_owned())).collect()
}
