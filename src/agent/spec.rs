//! An agent as the user named it.

use super::{Mock, Tuning};

/// Holds an agent as the user named it, before [`super::Agent::resolve`] checks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentSpec {
    /// The user wrote `{uses: NAME, model: M}`. The model may be `id,key=value,…`.
    Adapter { name: String, model: Option<String>, tuning: Box<Tuning> },
    /// The user wrote `{uses: mock, steps: [...]}`.
    Mock(Mock),
    /// The user gave words after `--`, which run with no shell.
    Argv(Vec<String>),
    /// The user gave `--agent`, a variable or a scalar in a file. It is an adapter's bare name, or else a bash command.
    Text(String),
}

impl AgentSpec {
    /// Names an adapter and its model, with no other options.
    pub fn adapter(name: impl Into<String>, model: Option<String>) -> Self {
        Self::Adapter { name: name.into(), model, tuning: Box::default() }
    }
}
