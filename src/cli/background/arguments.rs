//! The arguments of a foreground run, as `wgm start` takes them.

use clap::{Parser, ValueEnum};

use crate::cli::{Cli, Command, with_default_command};
use crate::error::{Error, Result};
use crate::journal::Mode;

const FRESH: &str = "--fresh";

/// Checks that the arguments are those of a run that can go in the background. Returns them with the command's name
/// first and without `--fresh`, and whether that was among them.
pub fn check(given: Vec<String>, has_goal: bool) -> Result<(Vec<String>, bool)> {
    let names_command = with_default_command(with_program(&given).map(Into::into).collect()).len() == given.len() + 1;
    let implied: &[&str] = if names_command {
        &[]
    } else if has_goal {
        &["run", "GOAL.md"]
    } else {
        &["build"]
    };
    let mut arguments: Vec<_> = implied.iter().map(ToString::to_string).chain(given).collect();
    let matches = crate::cli::command().try_get_matches_from(with_program(&arguments)).map_err(usage_error)?;
    let is_run = |name: &str| matches!(name, "run" | "swarm") || Mode::from_str(name, false).is_ok();
    let Some((_, flags)) = matches.subcommand().filter(|(name, _)| is_run(name)) else {
        return Err(Error::config(format!("`wgm {}` is not a run, so it cannot go in the background", arguments[0]))
            .hint("After `--`, give the arguments of build, run, swarm or another mode."));
    };
    let is_set = |id| flags.try_get_one::<bool>(id).is_ok_and(|set| set == Some(&true));
    if is_set("dry_run") {
        return Err(Error::config("a dry run has nothing to do in the background").hint("Run it without `wgm start`."));
    }
    let fresh = is_set("fresh");
    if fresh {
        let agent = arguments.split_off(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
        arguments = arguments.into_iter().filter(|word| word != FRESH).chain(agent).collect();
    }
    Ok((arguments, fresh))
}

/// Parses what [`check`] returned into the command to run.
pub(in crate::cli) fn command(mut arguments: Vec<String>, fresh: bool) -> Result<Command> {
    if fresh {
        arguments.insert(1, FRESH.to_owned());
    }
    Cli::try_parse_from(with_program(&arguments)).map(|cli| cli.command).map_err(usage_error)
}

fn with_program(arguments: &[String]) -> impl Iterator<Item = &str> {
    std::iter::once("wgm").chain(arguments.iter().map(String::as_str))
}

fn usage_error(error: clap::Error) -> Error {
    Error::config(error.to_string().trim_start_matches("error: ").trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_is_made_explicit_and_only_wgms_own_fresh_is_taken_out() {
        for (given, has_goal, expected, fresh) in [
            ("", false, "build", false),
            ("5 --fresh -- agent --fresh", false, "build 5 -- agent --fresh", true),
            ("loop --request --fresh", true, "loop --request --fresh", false),
            ("", true, "run GOAL.md", false),
            ("--model m --fresh", true, "run GOAL.md --model m", true),
        ] {
            let checked = super::check(given.split_whitespace().map(Into::into).collect(), has_goal).unwrap();
            assert_eq!((checked.0.join(" ").as_str(), checked.1), (expected, fresh));
        }
    }
}
