//! An agent as the user named it.

use super::{Mock, Tuning};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentSpec {
    /// `{uses: NAME, model: M}`. The model may be `id,key=value,…`.
    Adapter { name: String, model: Option<String>, tuning: Box<Tuning> },
    /// `{uses: mock, steps: [...]}`.
    Mock(Mock),
    /// The words after `--`, run with no shell.
    Argv(Vec<String>),
    /// `--agent`, a variable or a scalar in a file: an adapter's bare name, or else a bash command.
    Text(String),
}

impl AgentSpec {
    /// With no tuning.
    pub fn adapter(name: impl Into<String>, model: Option<String>) -> Self {
        Self::Adapter { name: name.into(), model, tuning: Box::default() }
    }
}
