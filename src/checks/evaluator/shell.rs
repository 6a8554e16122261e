//! The simple commands in a piece of bash, as far as they can be told without running it.

use std::path::{Path, PathBuf};

use crate::config::spec::Script;

/// Words that only lead up to the program.
const WRAPPERS: &str = "! { if then elif else while until do time env exec nohup timeout npx bunx xvfb-run cross-env";
/// Pairs of words that do the same.
const LAUNCHERS: [&str; 8] =
    ["uv run", "poetry run", "pipenv run", "bundle exec", "pnpm exec", "npm exec", "python -m", "coverage run"];
/// Those of a launcher that take the next word.
const FLAGS_WITH_VALUES: &str = "--with --extra --group --python --package --source";
const INTERPRETERS: &str = "bash sh zsh source . node tsx ts-node deno bun ruby perl php";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Simple {
    /// Where the `cd`s so far have led, relative to the workspace.
    pub folder: PathBuf,
    /// `NAME=VALUE`, before the program.
    pub assignments: Vec<String>,
    /// Without redirections.
    pub words: Vec<String>,
    /// The files that its output goes to.
    pub outputs: Vec<String>,
}

impl Simple {
    /// The words from the program that does the work: `pytest -q` of `timeout 5 uv run pytest -q`.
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

    /// Without its folder.
    pub fn program(&self) -> &str {
        self.unwrapped().first().map_or("", |word| name(word))
    }

    /// The words after the program that are no flags.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.unwrapped().iter().skip(1).map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    /// The file that it runs, directly or through an interpreter.
    pub fn script(&self) -> Option<&str> {
        if is_among(self.program(), INTERPRETERS) || unversioned(self.program()) == "python" {
            return self.operands().next();
        }
        self.unwrapped().first().map(String::as_str).filter(|word| word.contains('/'))
    }
}

pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

fn name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// `python` of `/usr/bin/python3.12`.
fn unversioned(program: &str) -> &str {
    name(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub fn of_script(script: &Script) -> Vec<Simple> {
    commands(&script.command, &script.cwd)
}

/// A `cd` is followed, and is not among them.
pub fn commands(text: &str, folder: &Path) -> Vec<Simple> {
    let (mut folders, mut commands) = (vec![folder.to_owned()], Vec::new());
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

/// The text between operators, each with the character that ends it.
fn pieces(text: &str) -> Vec<(String, char)> {
    let (mut pieces, mut piece, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = text.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => piece.extend([c].into_iter().chain(chars.next())),
            (None, '#') if piece.chars().last().is_none_or(char::is_whitespace) => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            (None, '&') if piece.ends_with('>') => piece.push(c),
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`') => pieces.push((std::mem::take(&mut piece), c)),
            _ => {
                quote = match quote {
                    None => matches!(c, '"' | '\'').then_some(c),
                    open => open.filter(|open| *open != c),
                };
                piece.push(c);
            }
        }
    }
    pieces
}

fn simple(piece: &str, folder: &Path) -> Simple {
    let mut simple = Simple { folder: folder.to_owned(), ..Simple::default() };
    let mut words = shlex::split(piece).unwrap_or_default().into_iter();
    while let Some(word) = words.next() {
        match word.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('>') {
            Some(target) => {
                let target = Some(target.trim_start_matches('>').to_owned()).filter(|target| !target.is_empty());
                simple.outputs.extend(target.or_else(|| words.next()).filter(|target| !target.starts_with(['&', '/'])));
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
