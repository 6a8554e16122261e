//! The simple commands in a piece of bash, as far as they can be told without running it.

use std::path::{Path, PathBuf};

use crate::config::spec::Script;

/// Words that only lead up to the program.
const WRAPPERS: &str = "! { if then elif else while until do time env exec nohup timeout npx bunx xvfb-run cross-env";
/// Pairs of words that do the same.
const LAUNCHERS: [&str; 8] =
    ["uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "npm exec", "python -m", "coverage run"];
/// The flags of a launcher that take the next word as their value.
const FLAGS_WITH_VALUES: &str = "--with --extra --group --python --package --source";
const INTERPRETERS: &str = "bash sh zsh source . node tsx ts-node deno bun ruby perl php";

/// One simple command of bash: a program and its arguments, with no pipe, list or subshell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SimpleCommand {
    /// The folder that earlier `cd` commands have led to, relative to the workspace.
    pub folder: PathBuf,
    /// The `NAME=VALUE` words that come before the program.
    pub assignments: Vec<String>,
    /// The program and its arguments, without the redirections of output.
    pub words: Vec<String>,
    /// The files that its output is redirected to. Absolute paths are left out.
    pub outputs: Vec<String>,
}

impl SimpleCommand {
    /// Returns the words from the program that does the work onwards: `pytest -q` of `timeout 5 uv run pytest -q`.
    pub fn unwrapped(&self) -> &[String] {
        let mut words = &self.words[..];
        loop {
            words = match words {
                [first, second, rest @ ..] if LAUNCHERS.contains(&&*format!("{} {second}", unversioned(first))) => rest,
                [flag, _, rest @ ..] if is_among(flag, FLAGS_WITH_VALUES) => rest,
                [first, rest @ ..] if is_among(first, WRAPPERS) || first.contains('=') => rest,
                [first, rest @ ..] if first.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => rest,
                _ => return words,
            }
        }
    }

    /// Returns the name of the program that does the work, without its folder. It is empty if there is none.
    pub fn program(&self) -> &str {
        self.unwrapped().first().map_or("", |word| name(word))
    }

    /// Returns the words after the program that are not flags.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.unwrapped().iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    /// Returns the file that the command runs, directly or through an interpreter.
    pub fn script(&self) -> Option<&str> {
        if is_among(self.program(), INTERPRETERS) || unversioned(self.program()) == "python" {
            return self.operands().next();
        }
        self.unwrapped().first().map(String::as_str).filter(|word| word.contains('/'))
    }
}

/// Returns whether `word` is one of the space-separated `words`.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

fn name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Strips a program's folder and version: `/usr/bin/python3.12` becomes `python`.
fn unversioned(program: &str) -> &str {
    name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// Splits a spec's script into simple commands, starting in the script's own folder.
pub fn of_script(script: &Script) -> Vec<SimpleCommand> {
    commands(&script.command, &script.cwd)
}

/// Splits `text` into simple commands, starting in `folder`. A `cd` changes the folder of the later commands, and is
/// not returned itself.
pub fn commands(text: &str, folder: &Path) -> Vec<SimpleCommand> {
    let mut folders = vec![folder.to_owned()];
    let mut commands = Vec::new();
    for (piece, ender) in pieces(text) {
        let folder = folders.pop().unwrap_or_default();
        let simple = simple(&piece, &folder);
        let next = match (simple.program(), simple.operands().next()) {
            ("cd" | "pushd", Some(to)) if !to.contains(['$', '`']) => folder.join(to),
            _ => folder,
        };
        let is_blank = simple.words.is_empty() && simple.assignments.is_empty();
        if !is_blank && !matches!(simple.program(), "cd" | "pushd") {
            commands.push(simple);
        }
        // A subshell's folder ends with it.
        let copies = match ender {
            '(' => 2,
            ')' if !folders.is_empty() => 0,
            _ => 1,
        };
        folders.extend(std::iter::repeat_n(next, copies));
    }
    commands
}

/// Splits the text at unquoted operators, and returns each piece with the character that ends it.
fn pieces(text: &str) -> Vec<(String, char)> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut quote = None;
    let mut chars = text.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => {
                piece.push(c);
                if let Some(escaped) = chars.next() {
                    piece.push(escaped);
                }
            }
            (None, '#') if piece.chars().last().is_none_or(char::is_whitespace) => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            (None, '&') if piece.ends_with('>') => piece.push(c),
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`') => pieces.push((std::mem::take(&mut piece), c)),
            _ => {
                if quote == Some(c) {
                    quote = None;
                } else if quote.is_none() && matches!(c, '"' | '\'') {
                    quote = Some(c);
                }
                piece.push(c);
            }
        }
    }
    pieces
}

fn simple(piece: &str, folder: &Path) -> SimpleCommand {
    let mut simple = SimpleCommand { folder: folder.to_owned(), ..SimpleCommand::default() };
    let mut words = shlex::split(piece).unwrap_or_default().into_iter();
    while let Some(word) = words.next() {
        match word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('>') {
            Some(target) => {
                let attached = target.trim_start_matches('>');
                let target = if attached.is_empty() { words.next() } else { Some(attached.to_owned()) };
                if let Some(target) = target
                    && !target.starts_with(['&', '/'])
                {
                    simple.outputs.push(target);
                }
            }
            None if simple.words.is_empty() && word.contains('=') => simple.assignments.push(word),
            None => simple.words.push(word),
        }
    }
    simple
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_behind_operators_wrappers_and_changes_of_folder() {
        let text =
            "(cd web && CI=1 timeout 5 npx jest 'a;b' 2>&1 >out.txt) # it's; fine\nuv run python -m pytest -q | tee x";
        let found = commands(text, Path::new(""));
        let seen: Vec<_> =
            found.iter().map(|it| format!("{}: {}", it.folder.display(), it.unwrapped().join(" "))).collect();
        assert_eq!(seen, ["web: jest a;b", ": pytest -q", ": tee x"]);
        assert_eq!((&found[0].assignments[..], &found[0].outputs[..]), (&["CI=1".into()][..], &["out.txt".into()][..]));
    }
}
