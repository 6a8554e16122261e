//! An agent as the user named it.

use super::Mock;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentSpec {
    /// `{uses: NAME, model: M}`.
    Adapter { name: String, model: Option<String> },
    /// `{uses: mock, steps: [...]}`.
    Mock(Mock),
    /// The words after `--`, run with no shell.
    Argv(Vec<String>),
    /// `--agent`, a variable or a scalar in a file: an adapter's bare name, or else a bash command.
    Text(String),
}
