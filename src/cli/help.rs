//! The list of commands in `wgm --help`, grouped by what a person is doing.

use clap::Command;

/// A heading in the list of commands, with the commands under it.
pub struct CommandGroup {
    pub heading: &'static str,
    /// The names of the commands, in the order in which they are listed.
    pub commands: &'static [&'static str],
}

/// The groups of `wgm --help` and of docs/cli.md, from the top. Every visible command is in exactly one.
pub const COMMAND_GROUPS: &[CommandGroup] = &[
    CommandGroup { heading: "Make a first build", commands: &["init", "doctor", "plan", "tasks", "build", "report"] },
    CommandGroup { heading: "Try wgm and set it up", commands: &["demo", "trust", "devcontainer", "migrate"] },
    CommandGroup {
        heading: "Prepare the work",
        commands: &["grill", "analyze", "extract", "preflight", "lint", "validate-checks", "print-prompt"],
    },
    CommandGroup { heading: "Run other kinds of work", commands: &["run", "swarm", "dev"] },
    CommandGroup {
        heading: "Leave it running",
        commands: &["start", "status", "watch", "logs", "stop", "restart", "list", "delete", "service"],
    },
    CommandGroup { heading: "Check or undo the work", commands: &["diff", "review", "validate", "export", "undo"] },
    CommandGroup { heading: "Get help", commands: &["completions", "man", "help"] },
];

/// Replaces the flat list of commands in `wgm`'s help with the groups.
///
/// clap has only one heading for subcommands, so the groups go into the help's template. The subcommands themselves
/// stay as they are, each with its own help.
pub(super) fn with_groups(wgm: Command) -> Command {
    let style = *wgm.get_styles().get_header();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n\n");
    for group in COMMAND_GROUPS {
        template += &format!("{style}{}:{style:#}\n{}\n", group.heading, render_lines(group, &wgm));
    }
    template += &format!("{style}Options:{style:#}\n{{options}}{{after-help}}");
    wgm.help_template(template)
}

/// Has clap render the lines of one group, so that they keep its styles, its aliases and its wrapping.
fn render_lines(group: &CommandGroup, wgm: &Command) -> String {
    // `help` is not defined anywhere: clap adds it.
    let has_help = group.commands.contains(&"help");
    let mut list = Command::new("wgm").help_template("{subcommands}").disable_help_subcommand(!has_help);
    for (position, name) in group.commands.iter().enumerate() {
        if let Some(command) = wgm.find_subcommand(name) {
            list = list.subcommand(command.clone().display_order(position));
        }
    }
    list.render_help().ansi().to_string()
}
