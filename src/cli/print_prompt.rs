//! `wgm print-prompt`.

use std::path::Path;

use clap::ValueEnum;

use crate::config::Flags;
use crate::config::goal::{GOAL_FILE, workspace_of};
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::{dry_run, goal};
use crate::ui::Console;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A mode, or `goal` for the manual that a goal's agent is given [default: goal in a goal's folder, else build]
    #[arg(value_name = "MODE", value_parser = subject)]
    subject: Option<Subject>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy)]
enum Subject {
    Mode(Mode),
    Goal,
}

fn subject(text: &str) -> Result<Subject, String> {
    if text == "goal" || Path::new(text).file_name().is_some_and(|name| name.eq_ignore_ascii_case(GOAL_FILE)) {
        return Ok(Subject::Goal);
    }
    let names = || Vec::from_iter(Mode::value_variants().iter().map(|mode| mode.name())).join(", ");
    Mode::from_str(text, false).map(Subject::Mode).map_err(|_| format!("expected {} or goal", names()))
}

/// Prints the first iteration's prompt for a mode, or the manual that a goal's agent is given.
pub fn run(Args { subject, mut flags }: Args, host: &Host, console: &Console) -> Result<u8> {
    flags.run.dry_run = true;
    let subject = match subject {
        Some(subject) => subject,
        None if workspace_of(&host.cwd).is_some() => Subject::Goal,
        None => Subject::Mode(Mode::Build),
    };
    match subject {
        Subject::Mode(mode) => console.line(&dry_run::prompt(&super::load(mode, &flags, host, console)?, host)?),
        Subject::Goal => console.stdout(goal::manual(None, host)?.as_bytes()),
    }
    Ok(0)
}
