//! Generates docs/cli.md from the command line's own definition, and checks the groups that it shares with `--help`.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Arg, Command};
use wgm::cli::COMMAND_GROUPS;

use crate::harness::Machine;

const INTRO: &str = "# Command line

    wgm [MODE] [N|only] [FLAGS] [-- AGENT ARGV...]
    wgm COMMAND [ARGUMENTS]

wgm works on the current directory, and the default mode is `build`. [The loop](loop.md) describes a run, and
[Configuration](configuration.md) the files and variables that stand for flags.

This page is generated: `UPDATE_DOCS=1 cargo test reference`.
";

fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

fn about(command: &Command) -> String {
    command.get_about().map(cell).unwrap_or_default()
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help")
}

fn row(arg: &Arg) -> String {
    let takes_value = arg.get_num_args().is_some_and(|count| count.takes_values());
    let names = arg.get_value_names().map(|names| names.join(" "));
    let value = takes_value.then(|| names.unwrap_or_else(|| arg.get_id().as_str().to_uppercase()));
    let flag = arg.get_long().map(|long| format!("--{long}")).or_else(|| arg.is_last_set().then(|| "--".into()));
    let value =
        value.map(|value| if arg.is_require_equals_set() { format!("[={value}]") } else { format!(" {value}") });
    let usage: String =
        [arg.get_short().map(|short| format!("-{short}, ")), flag, value].into_iter().flatten().collect();

    let mut notes = Vec::from_iter(arg.get_help().map(cell));
    let choices: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    notes.extend((takes_value && !choices.is_empty()).then(|| format!("[one of: {}]", choices.join(", "))));
    let defaults = arg.get_default_values().iter().filter(|_| takes_value);
    notes.extend(defaults.map(|value| format!("[default: {}]", value.display())));
    notes.extend(arg.get_visible_aliases().into_iter().flatten().map(|alias| format!("[alias: `--{alias}`]")));
    format!("| `{}` | {} |\n", cell(usage.trim_start()), notes.join(" "))
}

fn table<'a>(arguments: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = arguments.map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

/// A flag that a run has too is only named.
fn section(path: &str, command: &Command, of_a_run: &BTreeSet<String>) -> String {
    let path = format!("{path} {}", command.get_name());
    let (shared, own): (Vec<_>, Vec<_>) = arguments(command).partition(|arg| of_a_run.contains(&row(arg)));
    let mut text = format!("\n## {path}\n\n{}.\n{}", about(command), table(own.into_iter()));
    let names: Vec<_> = shared.iter().map(|arg| row(arg).split('`').nth(1).unwrap().replace("\\|", "|")).collect();
    if shared.len() == of_a_run.len() {
        text += "\nIt takes all the [arguments of a run](#arguments-of-a-run).\n";
    } else if !shared.is_empty() {
        text += &format!("\nOf the [arguments of a run](#arguments-of-a-run), it takes `{}`.\n", names.join("`, `"));
    }
    text.extend(listed(command).map(|inner| section(&path, inner, of_a_run)));
    text
}

fn listed(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help")
}

fn page() -> String {
    let mut wgm = wgm::cli::command();
    wgm.build();
    let build = wgm.find_subcommand("build").unwrap();
    let rows = |command| arguments(command).map(row).collect::<BTreeSet<_>>();
    let (modes, others): (Vec<_>, Vec<_>) = listed(&wgm).partition(|command| rows(command) == rows(build));

    let mut text = format!("{INTRO}\n## Commands\n");
    for group in COMMAND_GROUPS {
        text += &format!("\n### {}\n\n| Command | Does |\n|---|---|\n", group.heading);
        for name in group.commands {
            let command = wgm.find_subcommand(name).unwrap();
            let mut names = format!("`{}`", command.get_name_and_visible_aliases().join("`, `"));
            if others.iter().any(|other| other.get_name() == *name) {
                names = format!("[{names}](#wgm-{name})");
            }
            text += &format!("| {names} | {} |\n", about(command));
        }
    }
    let modes: Vec<_> = modes.into_iter().map(Command::get_name).collect();
    text += &format!("\n## Arguments of a run\n\nEvery mode takes these. The modes are `{}`.\n", modes.join("`, `"));
    text += &table(arguments(build).filter(|arg| arg.get_help_heading().is_none()));
    let mut seen = BTreeSet::new();
    for heading in arguments(build).filter_map(Arg::get_help_heading).filter(|heading| seen.insert(*heading)) {
        text += &format!("\n### {heading}\n");
        text += &table(arguments(build).filter(|arg| arg.get_help_heading() == Some(heading)));
    }
    text.extend(others.into_iter().map(|command| section("wgm", command, &rows(build))));
    text
}

#[test]
fn every_visible_command_is_in_exactly_one_group() {
    let mut wgm = wgm::cli::command();
    wgm.build();
    let mut visible: Vec<_> = wgm.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
    let mut grouped: Vec<_> = COMMAND_GROUPS.iter().flat_map(|group| group.commands).copied().collect();
    visible.sort_unstable();
    grouped.sort_unstable();
    assert_eq!(grouped, visible, "put each command in one of COMMAND_GROUPS, in src/cli/help.rs");
}

#[test]
fn the_help_lists_each_group_in_order_with_the_lines_from_clap() {
    let mut wgm = wgm::cli::command();
    wgm.build();
    let mut expected = String::from("Usage: wgm <COMMAND> ");
    for group in COMMAND_GROUPS {
        expected += &format!("{}: ", group.heading);
        for name in group.commands {
            expected += &format!("{name} {} ", wgm.find_subcommand(name).unwrap().get_about().unwrap());
        }
    }
    expected += "Options: -h, --help";

    let machine = Machine::host();
    for arguments in ["--help", "-h", "help"] {
        let ran = machine.wgm(arguments);
        let words = ran.exits(0).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        let (before_alias, rest) = words.split_once(" [alias").unwrap();
        let after_alias = rest.split_once(": loop]").unwrap().1;
        assert!(format!("{before_alias}{after_alias}").contains(&expected), "{}", ran.stdout);
    }
    machine.wgm("help build").exits(0).says("--max-cost").never_says(COMMAND_GROUPS[0].heading);
    machine.wgm("help devcontainer").exits(0).says("build-base").never_says(COMMAND_GROUPS[0].heading);
}

#[test]
fn the_committed_page_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cli.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "run `UPDATE_DOCS=1 cargo test reference`");
}
