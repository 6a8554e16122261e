//! A command that the user gave in full, which runs as typed.

use std::path::Path;

use super::adapters::{self, Adapter};
use crate::error::{Error, Result};

/// Linux refuses a single argument of 128 KiB or more.
const MAX_ARGUMENT: usize = 128 * 1024 - 1;

/// Holds an agent's command that the user gave in full, as arguments or as a bash script.
#[derive(Clone, Debug)]
pub(super) struct UserCommand {
    /// Holds the command's words, as far as they can be told without running a shell.
    words: Vec<String>,
    /// Holds the bash text. It is `None` for the words after `--`, which run with no shell.
    script: Option<String>,
}

impl UserCommand {
    /// Makes a command that runs with no shell. It fails if there is no program.
    pub fn argv(words: &[String]) -> Result<Self> {
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(Error::config("the agent's command is empty").hint("Name an agent, as in --agent claude."));
        }
        Ok(Self { words: words.to_vec(), script: None })
    }

    /// Makes a command that bash runs. It fails if the prompt is to be an argument, and none could follow the text.
    pub fn script(text: &str, prompt_on_stdin: bool) -> Result<Self> {
        let words = words_of(text);
        let text = trimmed(text);
        let typed = Self { script: Some(text.clone()), ..Self::argv(&words)? };
        let in_comment = shlex::split(&format!("{text} prompt")).is_some_and(|more| more.len() == words.len());
        if !prompt_on_stdin && (in_comment || text.ends_with(['&', '|'])) {
            return Err(Error::config(
                "the agent's command ends in a comment or an operator, so no prompt can follow it",
            )
            .hint("End it with the command that takes the prompt, or set WGM_PROMPT_STDIN=1 to pipe the prompt."));
        }
        Ok(typed)
    }

    /// Returns whether bash runs the command.
    pub fn is_script(&self) -> bool {
        self.script.is_some()
    }

    /// Returns the first word that is not a variable assignment.
    pub fn program(&self) -> &str {
        let is_assignment =
            |word: &str| self.script.is_some() && word.split('/').next().is_some_and(|w| w.contains('='));
        self.words.iter().find(|word| !is_assignment(word)).map_or("bash", String::as_str)
    }

    /// Returns the program without its folder.
    pub fn program_name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    /// Returns the adapter whose program the command runs, if any.
    pub fn adapter(&self) -> Option<&'static Adapter> {
        adapters::ALL.iter().copied().find(|adapter| adapter.program == self.program_name())
    }

    /// Returns whether stdout is the adapter's stream and nothing else. In a list or a pipeline, the agent's last event
    /// is not the end of the command.
    pub fn streams(&self, adapter: &Adapter) -> bool {
        let is_simple = self.script.as_ref().is_none_or(|text| !text.replace("\\\n", "").contains([';', '|', '\n']));
        let asks = |word: &String| adapter.stream_words.contains(&word.rsplit('=').next().unwrap_or_default());
        is_simple
            && !self.words.iter().any(|word| word == "&&")
            && (adapter.stream_words.is_empty() || self.words.iter().any(asks))
    }

    /// Returns the value of the command's `--model` or `-m`.
    pub fn model(&self) -> Option<&str> {
        let apart = self.words.windows(2).find(|pair| pair[0] == "--model" || pair[0] == "-m");
        apart.map(|pair| pair[1].as_str()).or_else(|| self.words.iter().find_map(|word| word.strip_prefix("--model=")))
    }

    /// Builds the command line, with `prompt` as its last argument. With `on_path` the program is named without its
    /// folder, which the sandbox does not have.
    pub fn command(&self, prompt: Option<&str>, on_path: bool) -> Result<Vec<String>> {
        let program = if on_path { self.program_name() } else { self.program() };
        let mut argv = match &self.script {
            None => [program].into_iter().chain(self.words[1..].iter().map(String::as_str)).map(Into::into).collect(),
            Some(text) => {
                let arguments = if prompt.is_some() { " \"$@\"" } else { "" };
                let script = text.replacen(self.program(), program, 1) + arguments;
                vec!["bash".to_owned(), "-c".to_owned(), script, "wgm-agent".to_owned()]
            }
        };
        if let Some(prompt) = prompt {
            if prompt.len() > MAX_ARGUMENT {
                let size = prompt.len();
                return Err(Error::config(format!(
                    "the prompt has {size} bytes, and an argument holds {MAX_ARGUMENT}"
                ))
                .hint("Set WGM_PROMPT_STDIN=1 to pipe the prompt, or name an adapter, as in --agent claude."));
            }
            // A gate's output can bring a NUL into the prompt, and an argument cannot hold one.
            argv.push(prompt.replace('\0', " "));
        }
        Ok(argv)
    }

    /// Returns whether the program is a file of the project, named by its path.
    pub fn is_in(&self, project: &Path) -> bool {
        let program = self.program();
        program.contains('/')
            && !program.starts_with(['~', '$'])
            && !program.starts_with("..")
            && project.join(program).starts_with(project)
    }
}

fn trimmed(script: &str) -> String {
    let script = script.trim().replace("\r\n", "\n");
    // After a `;` the prompt would be run as a command.
    if script.ends_with("\\;") { script } else { script.trim_end_matches([';', ' ']).to_owned() }
}

/// Splits a script into the words in which wgm looks for an agent's program and its model. Quotes inside a word hide
/// nothing.
pub fn words_of(script: &str) -> Vec<String> {
    let script = trimmed(script);
    shlex::split(&script).unwrap_or_else(|| script.split_whitespace().map(str::to_owned).collect())
}
