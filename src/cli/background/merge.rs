//! Adds the arguments of `wgm restart` to those that were saved.

use clap::{Arg, ArgAction, Command};

/// One setting on a command line, as it was written.
#[derive(PartialEq)]
struct Setting {
    /// The id of the argument, or of the one that it is another way to give. `None` for one that may be repeated.
    slot: Option<String>,
    words: Vec<String>,
}

/// Returns the saved arguments with the added ones, each of which replaces an earlier value of the same setting.
/// `saved` starts with the name of its command. `added` may, and that one then takes its place. Words that no command
/// knows are kept, for the parser to report.
pub fn merge(saved: &[String], added: &[String]) -> Vec<String> {
    let mut wgm = crate::cli::command();
    wgm.build();
    let Some((saved_name, saved)) = saved.split_first() else { return added.to_vec() };
    let (name, added) = match added.split_first() {
        Some((name, rest)) if !name.starts_with('-') && !is_count(name) => (name, rest),
        _ => (saved_name, added),
    };
    let command = |name: &str| wgm.find_subcommand(name).unwrap_or(&wgm);

    let mut merged = settings(command(saved_name), saved);
    for setting in settings(command(name), added) {
        merged.retain(|earlier| *earlier != setting && (setting.slot.is_none() || earlier.slot != setting.slot));
        merged.push(setting);
    }
    // The file comes before the count, and all that follows `--` is the agent's.
    merged.sort_by_key(|setting| match setting.slot.as_deref() {
        Some("file") => 0,
        _ if is_count(&setting.words[0]) => 1,
        _ if setting.words[0] == "--" => 3,
        _ => 2,
    });
    [name.clone()].into_iter().chain(merged.into_iter().flat_map(|setting| setting.words)).collect()
}

/// Splits the words of a command line into settings.
fn settings(command: &Command, mut words: &[String]) -> Vec<Setting> {
    let mut settings = Vec::new();
    while let Some(word) = words.first() {
        let (slot, length) = match flag(command, word) {
            _ if word == "--" => (Some("agent"), words.len()),
            Some((flag, has_value)) => {
                let takes_next = flag.get_action().takes_values() && !has_value;
                (slot_of(flag), if takes_next { 2 } else { 1 })
            }
            None if word.starts_with('-') => (None, 1),
            None => {
                let slot = if is_count(word) { "iterations" } else { "file" };
                // A second count or file is a mistake, and must not pass for a new value.
                let is_second = settings.iter().any(|earlier: &Setting| earlier.slot.as_deref() == Some(slot));
                (if is_second { None } else { Some(slot) }, 1)
            }
        };
        let (own, rest) = words.split_at(length.min(words.len()));
        settings.push(Setting { slot: slot.map(str::to_owned), words: own.to_vec() });
        words = rest;
    }
    settings
}

/// Returns the flag that a word names, and whether the word holds its value too.
fn flag<'a>(command: &'a Command, word: &str) -> Option<(&'a Arg, bool)> {
    let mut flags = command.get_arguments();
    if let Some(long) = word.strip_prefix("--") {
        let name = long.split_once('=').map_or(long, |(name, _)| name);
        let flag = flags.find(|flag| flag.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name)))?;
        return Some((flag, name != long));
    }
    let letter = word.strip_prefix('-')?.chars().next()?;
    let flag = flags.find(|flag| flag.get_short() == Some(letter))?;
    Some((flag, word.len() > 2))
}

/// Flags that set the same thing share a slot. Otherwise a saved one could beat the new one, or conflict with it.
fn slot_of(flag: &Arg) -> Option<&str> {
    if matches!(flag.get_action(), ArgAction::Append) {
        return None;
    }
    Some(match flag.get_id().as_str() {
        "lane_iterations" | "max_iterations" | "max_iters" => "iterations",
        "no_verify" => "verify",
        "no_devcontainer" => "devcontainer",
        "untrusted" => "trust",
        "count" => "tasks",
        id => id,
    })
}

fn is_count(word: &str) -> bool {
    word == "only" || !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::super::arguments;

    #[test]
    fn new_arguments_add_to_the_saved_ones_and_replace_only_their_own_values() {
        for (saved, added, expected) in [
            ("build 9 --max-cost 5 --commit", "--request 'use B'", "build 9 --max-cost 5 --commit --request 'use B'"),
            ("build --max-cost=5 --request --commit", "--max-cost 7", "build --request --commit --max-cost 7"),
            ("build --commit 9", "loop only --commit", "loop only --commit"),
            ("build --env A --allow-host a.test", "--env B --env A", "build --allow-host a.test --env B --env A"),
            ("build 9 -- agent --max-cost 1", "--max-cost 2", "build 9 --max-cost 2 -- agent --max-cost 1"),
            ("build --max-cost 5 -- agent", "--agent other", "build --max-cost 5 --agent other"),
            ("build --agent one --commit", "-- other 1", "build --commit -- other 1"),
            ("build --verify --trust", "--no-verify --untrusted", "build --no-verify --untrusted"),
            ("build --max-cost 5", "review", "review --max-cost 5"),
            ("run GOAL.md --max-cost 5", "3", "run GOAL.md 3 --max-cost 5"),
            ("run GOAL.md --max-iters 9", "3", "run GOAL.md 3"),
            ("run a.loop.yaml 3 --max-cost 5", "run b.loop.yaml", "run b.loop.yaml 3 --max-cost 5"),
            ("swarm -n 4 -j2 --max-iterations 9", "3 --jobs 1", "swarm 3 -n 4 --jobs 1"),
        ] {
            let words = |text| shlex::split(text).unwrap();
            let merged = super::merge(&words(saved), &words(added));
            assert_eq!(merged, words(expected));
            arguments::check(merged, false).unwrap();
        }
    }

    #[test]
    fn a_mistake_is_kept_for_the_parser_to_refuse() {
        for added in ["--max-cots 1", "--max-cost", "--commit stray", "biuld", "status", "--max-cost -1", "3 4"] {
            let words = |text| shlex::split(text).unwrap();
            let merged = super::merge(&words("build 9 --max-cost 5 -- agent"), &words(added));
            assert!(arguments::check(merged, false).is_err(), "{added}");
        }
    }
}
